"""Downloading and searching one log. Following it is in portal.live.logs."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import asdict
from itertools import islice

from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from portal.pages.access import visible_job
from scheduler.models import TaskAttempt
from scheduler.services import log_search
from scheduler.services.stores import log_store

MAX_MATCHES = 200


@require_safe
@never_cache
def download_log(
    request: HttpRequest, username: str, name: str, uid: str, stream: str
) -> StreamingHttpResponse:
    run = _visible_run(request, username, name, uid)
    filename = f"{name}.attempt-{run.job_attempt.number}.{run.role}-{run.index}.run-{run.number}.{stream}.log"
    response = StreamingHttpResponse(
        off_the_loop(log_store().chunks(uid, stream)), content_type="text/plain; charset=utf-8"
    )
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    return response


@require_safe
@never_cache
def search_log(request: HttpRequest, username: str, name: str, uid: str, stream: str) -> JsonResponse:
    _visible_run(request, username, name, uid)
    text = request.GET.get("q", "")[: log_search.MAX_SEARCH_LENGTH]
    return first_matches(log_search.lines_with(uid, stream, text) if text else iter(()))


@require_safe
@never_cache
def find_errors(request: HttpRequest, username: str, name: str, uid: str, stream: str) -> JsonResponse:
    _visible_run(request, username, name, uid)
    return first_matches(log_search.error_lines(uid, stream))


def _visible_run(request: HttpRequest, username: str, name: str, uid: str) -> TaskAttempt:
    return get_object_or_404(TaskAttempt, job=visible_job(request, username, name), uid=uid)


def first_matches(matches: Iterator[log_search.Match]) -> JsonResponse:
    first = [asdict(match) for match in islice(matches, MAX_MATCHES + 1)]
    return JsonResponse({"matches": first[:MAX_MATCHES], "hasMore": len(first) > MAX_MATCHES})


async def off_the_loop(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    # Under ASGI, Django reads a plain iterator into memory whole before it sends any of it.
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk

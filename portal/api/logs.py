"""Logs in two steps, as in OpenPAI: a list of locations, then a download that needs no header."""

from typing import Any
from urllib.parse import urlencode

from django.core import signing
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import TASK, ApiView, Routes
from portal.api.describing import Media, describe
from portal.api.errors import ApiError
from portal.api.inputs import Input, Text, read_query
from portal.api.lookups import find_attempt, find_job, find_task_attempts
from portal.pages.job_logs import first_matches, off_the_loop
from scheduler.logs.store import STREAMS
from scheduler.models import Job, TaskAttempt, User
from scheduler.services import log_search
from scheduler.services.stores import log_store
from scheduler.services.tokens import valid_tokens

LINK_SECONDS = 600
TAIL_BYTES = 16 * 1024
_SALT = "roost.log-link"
_TEXT = "text/plain; charset=utf-8"
_UTF8_CONTINUATIONS = bytes(range(0x80, 0xC0))
_MISSING = ["NoJobError", "NoTaskLogError"]


class _TailQuery(Input):
    def get_fields(self) -> dict[str, Any]:
        # OpenPAI's server reads the first spelling, and its SDK sends the second.
        return {name: serializers.BooleanField(default=False) for name in ("tail-mode", "tailMode")}


class LogLocations(ApiView):
    @describe(
        "List links to the logs of a task's attempt",
        query=_TailQuery,
        reply={"locations": [{"name": str, "uri": str}]},
        errors=_MISSING,
    )
    def get(self, request: Request, job: str, attempt: str, role: str, index: str, number: str) -> Response:
        task = _find_run(self.user, job, attempt, role, index, number)
        tail = {"tail-mode": "true"} if _wants_tail(request) else {}
        prefix = request.path.partition("/jobs/")[0]
        link = signing.dumps([self.token.pk, task.job_id, task.uid], salt=_SALT)
        query = urlencode({"token": link, **tail})
        return Response(
            {"locations": [{"name": name, "uri": f"{prefix}/logs/{name}?{query}"} for name in STREAMS]}
        )


class _SearchQuery(Input):
    text = Text(
        log_search.MAX_SEARCH_LENGTH, required=False, help_text="Without it, lines that look like errors."
    )
    stream = serializers.ChoiceField(STREAMS, default="all")


class LogSearch(ApiView):
    @describe(
        "Find lines in a log, with their byte offsets",
        query=_SearchQuery,
        reply={"matches": [{"offset": int, "text": str}], "hasMore": bool},
        errors=_MISSING,
    )
    def get(self, request: Request, **place: str) -> HttpResponse:
        uid, query = _find_run(self.user, **place).uid, read_query(request, _SearchQuery)
        if "text" in query:
            return first_matches(log_search.lines_with(uid, query["stream"], query["text"]))
        return first_matches(log_search.error_lines(uid, query["stream"]))


class _LinkQuery(_TailQuery):
    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"token": Text(allow_blank=True, default="")}


class LogDownload(ApiView):
    public_methods = ("GET",)

    @describe(
        "Download a log by its link",
        query=_LinkQuery,
        reply=Media("text/plain"),
        errors=["UnauthorizedUserError", *_MISSING],
    )
    def get(self, request: Request, stream: str) -> HttpResponseBase:
        uid = _redeem(read_query(request, _LinkQuery)["token"])
        if stream not in STREAMS:
            raise ApiError("NoTaskLogError", f"The logs are {', '.join(STREAMS)}.")
        if _wants_tail(request):
            tail = log_store().tail(uid, stream, TAIL_BYTES)
            return HttpResponse(tail.lstrip(_UTF8_CONTINUATIONS), content_type=_TEXT)
        chunks = log_store().chunks(uid, stream)
        # Django reads the whole of an iterator into memory unless it is of the server's own kind.
        is_async = isinstance(request._request, ASGIRequest)
        return StreamingHttpResponse(off_the_loop(chunks) if is_async else chunks, content_type=_TEXT)


def _find_run(user: User, job: str, attempt: str, role: str, index: str, number: str) -> TaskAttempt:
    tasks = find_task_attempts(find_attempt(find_job(user, job), attempt), role, index)
    task = next((each for each in tasks if str(each.number) == number), None)
    if task is None:
        raise ApiError("NoJobError", f"The task has no attempt {number}.")
    if task.placed_at is None:
        raise ApiError("NoTaskLogError", "This attempt has not been placed on a node, so it has no log.")
    return task


def _wants_tail(request: Request) -> bool:
    return any(read_query(request, _TailQuery).values())


def _redeem(link: str) -> str:
    """A link works only while the token that asked for it does, and its user may still see the job."""
    try:
        token_id, job_id, uid = signing.loads(link, salt=_SALT, max_age=LINK_SECONDS)
    except signing.BadSignature:
        raise ApiError(
            "UnauthorizedUserError", "The log link is wrong or expired. Ask for a new one."
        ) from None
    token = valid_tokens().select_related("user").filter(pk=token_id).first()
    if token is None:
        raise ApiError("UnauthorizedUserError", "The token that asked for this log link no longer works.")
    if not Job.objects.visible_to(token.user).filter(pk=job_id).exists():
        raise ApiError("NoJobError", "There is no such job that you can see.")
    return str(uid)


ROUTES: Routes = {
    TASK + "/{number}/logs": LogLocations,
    TASK + "/{number}/logs/search": LogSearch,
    "/logs/{stream}": LogDownload,
}

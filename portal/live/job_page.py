"""Sends a job's page those of its parts that are out of date, as {"type": "parts", "html"}.

The socket's query is the page's own. A hint only makes it look sooner: the job's signs say what has changed.
Any message from the browser asks for the parts that move with the clock.
"""

import asyncio
import time
from collections.abc import Set
from io import BytesIO

from channels.db import database_sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.middleware.csrf import CsrfViewMiddleware
from django.template.loader import render_to_string

from portal.live.jobs import HintSocket
from portal.live.signs import Signs, sign_of_tasks, signs_of
from portal.live.turns import turns
from portal.pages.access import visible_job
from portal.pages.job_parts import Part, parts_context
from scheduler.models import User

_BY_SIGN = {
    "access": set(Part),
    "state": {Part.STATE, Part.SUMMARY, Part.TASKS, Part.FIGURES, Part.EVENTS},
    "events": {Part.EVENTS},
    "tags": {Part.TAGS},
    "alerts": {Part.FIGURES},
}
_BY_TASKS = {Part.SUMMARY, Part.TASKS, Part.FIGURES}
# GPU use, the time left and the server's health have no sign.
_BY_CLOCK = {Part.FIGURES, Part.BANNERS}


def outdated_parts(drawn: Signs | None, now: Signs) -> set[Part]:
    if drawn is None:
        return set(Part)
    changed = (sign for sign in _BY_SIGN if getattr(drawn, sign) != getattr(now, sign))
    return {part for sign in changed for part in _BY_SIGN[sign]}


class JobPageSocket(HintSocket):
    PAUSE_SECONDS = 0.1

    def __init__(self) -> None:
        super().__init__()
        self._drawn: Signs | None = None
        self._drawn_tasks = 0
        self._asked: set[Part] = set()
        self._shows_waits = False
        self.changed.set()  # the page may have missed anything

    def permits(self, user: User) -> bool:
        return self.sees_job(user)

    def saw_signs(self, signs: Signs) -> None:
        if signs != self._drawn:  # a hint was lost, or is on its way
            self.changed.set()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        self._asked |= _BY_CLOCK
        self.changed.set()

    async def serve(self) -> None:
        draw = database_sync_to_async(self.draw_outdated, thread_sensitive=False)
        while await self.changed.wait():
            async with turns():
                self.changed.clear()
                began, asked, self._asked = time.monotonic(), self._asked, set()
                try:
                    html = await draw(asked)
                except Http404:
                    return
            if html:
                await self.send_json({"type": "parts", "html": html})
            # Resting for as long as it took keeps a large and busy job from taking over the process.
            await asyncio.sleep(max(self.PAUSE_SECONDS, time.monotonic() - began))

    def draw_outdated(self, asked: Set[Part] = frozenset()) -> str:
        # The signs come first: what is read after them can only be newer, and is then drawn again.
        if self.job_id is None or (signs := signs_of([self.job_id]).get(self.job_id)) is None:
            raise Http404
        parts = outdated_parts(self._drawn, signs) | asked
        if self._drawn is None or self._drawn.revision != signs.revision:
            former, self._drawn_tasks = self._drawn_tasks, sign_of_tasks(self.job_id)
            if former != self._drawn_tasks:
                parts |= _BY_TASKS
        self._drawn = signs
        if self._shows_waits:
            parts.add(Part.SUMMARY)  # reasons and estimates change with other jobs
        if not parts:
            return ""
        request = self._request()
        job = visible_job(request, **self.scope["url_route"]["kwargs"])
        context = parts_context(request, job, parts)
        self._shows_waits = bool(context.get("wait_reasons"))
        return render_to_string("pages/job/parts.html", context, request)

    def _request(self) -> HttpRequest:
        """As if the browser had asked for the page, with the cookies that it opened the socket with."""
        path = self.scope["path"].removeprefix("/ws").removesuffix("page/")
        request = ASGIRequest({**self.scope, "method": "GET", "scheme": "http", "path": path}, BytesIO())
        request.user = self.user
        CsrfViewMiddleware(lambda _: HttpResponse()).process_request(request)  # for the tokens of forms
        return request

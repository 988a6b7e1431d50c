"""Answers for the services' host names, and passes only their owners' own requests on to the tasks."""

import asyncio
import secrets
from importlib import import_module
from typing import Any
from urllib.parse import parse_qs, quote

from channels.auth import get_user
from channels.db import database_sync_to_async
from django.conf import settings
from django.http import parse_cookie
from django.utils.crypto import constant_time_compare
from django.utils.html import format_html

from portal.connect import relay, tunnel
from portal.connect.hosts import ServiceName, on_same_port
from portal.connect.passes import BEGIN, ENTER, Pass
from portal.gate import App
from scheduler.models import TaskAttempt, User
from scheduler.services.connections import Endpoint, endpoint_of, progress_of
from scheduler.services.errors import Refused

_COME_IN = "Open this from the job's page in Roost, where its owner has a link."
_PAGE = (
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
    '<meta name="color-scheme" content="light dark"><title>Roost</title><h1>{}</h1><p>{}</p></html>'
)
_OWN_HEADERS = {
    "content-type": "text/html; charset=utf-8",
    "cache-control": "no-store",
    "content-security-policy": "default-src 'none'",
    "referrer-policy": "no-referrer",
}


def with_connections(portal: App) -> App:
    async def routed(scope: Any, receive: Any, send: Any) -> None:
        host = dict(scope["headers"]).get(b"host", b"").decode("latin-1")
        if name := ServiceName.in_host(host):
            await _Visit(name, scope, receive, send).answer()
        elif scope["type"] == "websocket" and tunnel.PATH.fullmatch(scope["path"]):
            await tunnel.serve(scope, receive, send)
        else:
            await portal(scope, receive, send)

    return routed


class _Visit:
    def __init__(self, name: ServiceName, scope: Any, receive: Any, send: Any) -> None:
        self._name, self._scope, self._receive, self._send = name, scope, receive, send
        self._headers = {key.decode("latin-1"): value.decode("latin-1") for key, value in scope["headers"]}
        self._cookies = parse_cookie(self._headers.get("cookie", ""))
        self._is_page = scope["type"] == "http"
        is_tls = scope["scheme"] in ("https", "wss") or settings.PUBLIC_URL.startswith("https:")
        self._scheme = "https" if is_tls else "http"
        self._cookie_prefix = "__Host-" if is_tls else ""  # which no sibling host can set

    async def answer(self) -> None:
        if self._is_page and self._scope["path"] in (BEGIN, ENTER):
            sealed = parse_qs(self._scope["query_string"].decode("latin-1")).get("pass", [""])[0]
            await (self._begin if self._scope["path"] == BEGIN else self._enter)(sealed)
            return
        try:
            if self._is_from_another_site():
                raise Refused("Another site's page may not use this service.")
            endpoint = await self._admit()
        except Refused as refusal:
            await self._reply(403, "Not open to you", str(refusal))
            return
        forward = relay.request if self._is_page else relay.websocket
        try:
            await forward(endpoint, self._scope, self._receive, self._send, self._admit)
        except relay.NoAnswer:
            await self._explain_silence(endpoint)

    async def _begin(self, sealed: str) -> None:
        if not (invitation := Pass.INVITATION.read(self._name, sealed)):
            await self._reply(403, "This link has expired", _COME_IN)
            return
        nonce, portal = secrets.token_urlsafe(24), on_same_port(invitation["portal"], self._headers["host"])
        await self._redirect(
            f"{self._scheme}://{portal}{quote(invitation['path'])}?nonce={nonce}", nonce=nonce
        )

    async def _enter(self, sealed: str) -> None:
        ticket = Pass.TICKET.read(self._name, sealed)
        if ticket and constant_time_compare(ticket["nonce"], self._cookie("nonce")):
            await self._redirect("/", visit=Pass.VISIT.issue(self._name, session=ticket["session"]))
        else:
            await self._reply(403, "This link has expired, or was made for another browser", _COME_IN)

    def _is_from_another_site(self) -> bool:
        """The services take the gateway's token as proof, and so check none of this themselves."""
        own = f"{self._scheme}://{self._headers['host']}"
        if self._headers.get("origin", own) != own:
            return True
        is_followed_link = (
            self._scope.get("method") == "GET" and self._headers.get("sec-fetch-dest") == "document"
        )
        return (
            self._headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
            and not is_followed_link
        )

    async def _admit(self) -> Endpoint:
        if visit := Pass.VISIT.read(self._name, self._cookie("visit")):
            session = import_module(settings.SESSION_ENGINE).SessionStore(visit["session"])
            if (user := await get_user({"session": session})).is_authenticated:
                endpoint: Endpoint = await database_sync_to_async(self._find)(user)
                return endpoint
        raise Refused(_COME_IN)

    def _find(self, user: User) -> Endpoint:
        task = TaskAttempt.objects.select_related("job", "job_attempt").filter(pk=self._name.task_id).first()
        if task is None:
            raise Refused(_COME_IN)
        return endpoint_of(user, task, self._name.service)

    async def _explain_silence(self, endpoint: Endpoint) -> None:
        if problem := (await asyncio.to_thread(progress_of, endpoint)).problem:
            await self._reply(502, f"{endpoint.title} is not running", problem)
        else:
            advice = "It is probably still starting, and this page keeps trying. If not, read the task's log."
            await self._reply(503, f"{endpoint.title} does not answer yet", advice, {"refresh": "2"})

    def _cookie(self, kind: str) -> str:
        return self._cookies.get(f"{self._cookie_prefix}{relay.COOKIE}{kind}", "")

    async def _redirect(self, location: str, **cookie: str) -> None:
        ((kind, value),) = cookie.items()
        flags = "Path=/; HttpOnly; SameSite=Lax" + ("; Secure" if self._cookie_prefix else "")
        line = f"{self._cookie_prefix}{relay.COOKIE}{kind}={value}; {flags}"
        await self._reply(302, "Signing in", "", {"location": location, "set-cookie": line})

    async def _reply(self, status: int, title: str, text: str, more: dict[str, str] | None = None) -> None:
        if not self._is_page:
            await self._send({"type": "websocket.close"})
            return
        headers = [(key.encode(), value.encode()) for key, value in (_OWN_HEADERS | (more or {})).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": format_html(_PAGE, title, text).encode()})

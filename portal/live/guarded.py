"""A socket that stays open only while its user is signed in and may see what it carries."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from channels.auth import get_user
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from uvicorn.protocols.utils import ClientDisconnected

from portal.live.roll_call import RECHECK_SECONDS, Member, roll_call
from portal.live.signs import Signs
from scheduler.models import Job, User

logger = logging.getLogger(__name__)

DENIED = 4403
BROKEN = 4500


class GuardedSocket(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None  # the process listens once for all its sockets
    user: User
    member: Member

    def __init__(self) -> None:
        super().__init__()
        self.job_id: int | None = None
        self.memberships = ExitStack()  # left when the socket ends
        self._loops: list[asyncio.Task[None]] = []

    def permits(self, user: User) -> bool:
        raise NotImplementedError

    async def subscribe(self) -> None:
        """Runs before the socket opens, so that nothing slips in between."""

    async def serve(self) -> None:
        raise NotImplementedError

    def sees_job(self, user: User) -> bool:
        """The job that the URL names. It stays the same one for as long as the socket is open."""
        route = self.scope["url_route"]["kwargs"]
        jobs = Job.objects.visible_to(user).filter(owner__username=route["username"], name=route["name"])
        found = jobs.values_list("pk", flat=True).first()
        self.job_id = self.job_id or found
        return found is not None and found == self.job_id

    def saw_signs(self, signs: Signs) -> None:
        """The job's, at each roll call."""

    async def __call__(self, *args: Any) -> None:
        try:
            await super().__call__(*args)
        finally:
            self._stop_loops()
            self.memberships.close()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would tidy database connections in a thread for every message. No handler here needs that.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        if not await self._is_allowed():
            await self.close(DENIED)
            return
        member = Member(self.scope["session"].session_key, self.user.pk, self.job_id, self.saw_signs)
        self.member = self.memberships.enter_context(roll_call().including(member))
        await self.subscribe()
        await self.accept()
        self._loops = [asyncio.create_task(self._run(loop)) for loop in (self.serve, self._keep_checking)]

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Browsers have nothing to say, unless a subclass listens."""

    async def disconnect(self, code: int) -> None:
        self._stop_loops()

    async def _is_allowed(self) -> bool:
        # The scope's own session and user are copies from when the socket opened.
        session = import_module(settings.SESSION_ENGINE).SessionStore(self.scope["session"].session_key)
        user = await get_user({"session": session})
        if not user.is_authenticated:
            return False
        self.user = user
        return bool(await database_sync_to_async(self.permits)(user))

    async def _keep_checking(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(RECHECK_SECONDS):
                    await self.member.in_doubt.wait()
            if self.member.in_doubt.is_set():
                self.member.in_doubt.clear()
                if not await self._is_allowed():
                    return
            await self.send_json({"type": "alive"})  # lets the browser notice a dead connection

    async def _run(self, loop: Callable[[], Awaitable[None]]) -> None:
        code = DENIED
        try:
            await loop()
        except ClientDisconnected:
            return
        except Exception:
            logger.exception("A websocket failed; its browser will reconnect.")
            code = BROKEN
        self._stop_loops()
        await self.close(code)

    def _stop_loops(self) -> None:
        for loop in self._loops:
            if loop is not asyncio.current_task():
                loop.cancel()

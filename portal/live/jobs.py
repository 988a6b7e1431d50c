"""Tells open pages to refetch. The hints carry no data, and a burst of them becomes one."""

import asyncio

from channels.db import database_sync_to_async

from portal.live.guarded import GuardedSocket
from portal.live.signs import Signs
from portal.live.switchboard import Listener, switchboard
from scheduler.models import Job, User

_MOST_IDS_TO_CHECK = 500


class HintSocket(GuardedSocket):
    def __init__(self) -> None:
        super().__init__()
        self.changed = asyncio.Event()

    def hear(self, job_ids: set[int]) -> None:
        self.changed.set()

    async def subscribe(self) -> None:
        self.memberships.enter_context(switchboard().including(Listener(self.job_id, self.hear)))
        await switchboard().ready()


class JobSocket(HintSocket):
    PAUSE_SECONDS = 0.1

    def __init__(self) -> None:
        super().__init__()
        self._signs: Signs | None = None  # at the last roll call
        self._has_heard = False  # since then

    def permits(self, user: User) -> bool:
        return self.sees_job(user)

    def hear(self, job_ids: set[int]) -> None:
        self._has_heard = True
        self.changed.set()

    def saw_signs(self, signs: Signs) -> None:
        if signs != self._signs and not self._has_heard:  # a hint may have been lost
            self.changed.set()
        self._signs, self._has_heard = signs, False

    async def serve(self) -> None:
        while await self.changed.wait():
            self.changed.clear()
            await self.send_json({"type": "changed"})
            await asyncio.sleep(self.PAUSE_SECONDS)


class JobListSocket(HintSocket):
    PAUSE_SECONDS = 1.0

    def __init__(self) -> None:
        super().__init__()
        self._job_ids: set[int] = set()

    def permits(self, user: User) -> bool:
        return True

    def hear(self, job_ids: set[int]) -> None:
        if len(self._job_ids) <= _MOST_IDS_TO_CHECK:
            self._job_ids |= job_ids
        self.changed.set()

    async def serve(self) -> None:
        while await self.changed.wait():
            self.changed.clear()
            job_ids, self._job_ids = self._job_ids, set()
            if len(job_ids) > _MOST_IDS_TO_CHECK or await database_sync_to_async(self._sees_any)(job_ids):
                await self.send_json({"type": "changed"})
            await asyncio.sleep(self.PAUSE_SECONDS)

    def _sees_any(self, job_ids: set[int]) -> bool:
        return Job.objects.once_visible_to(self.user).filter(pk__in=job_ids).exists()

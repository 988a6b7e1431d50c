"""Hears which jobs have changed, on one subscription, and tells the sockets that watch them."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from channels.layers import get_channel_layer

from portal.live.shared import Shared, one_per_loop
from scheduler.services import announce

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1.0


@dataclass(frozen=True, eq=False, slots=True)
class Listener:
    job_id: int | None  # None listens to all
    hear: Callable[[set[int]], None]


class Switchboard(Shared[Listener]):
    def __init__(self) -> None:
        super().__init__()
        self._has_tried = asyncio.Event()
        self._by_job: dict[int | None, set[Listener]] = {}

    @contextmanager
    def including(self, member: Listener) -> Iterator[Listener]:
        self._by_job.setdefault(member.job_id, set()).add(member)
        try:
            with super().including(member):
                yield member
        finally:
            self._by_job[member.job_id].remove(member)
            if not self._by_job[member.job_id]:
                del self._by_job[member.job_id]

    async def ready(self) -> None:
        """Sockets open without Redis too: the roll call then finds what has changed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(RETRY_SECONDS):
                await self._has_tried.wait()

    async def run(self) -> None:
        while True:
            try:
                await self._listen()
            except Exception as error:
                logger.warning("Could not listen for changes to jobs: %s", error)
                await asyncio.sleep(RETRY_SECONDS)

    def stopped(self) -> None:
        self._has_tried.clear()

    async def _listen(self) -> None:
        layer = get_channel_layer()
        try:
            channel = await layer.new_channel()
            await layer.group_add(announce.ALL_JOBS_GROUP, channel)
        except Exception:
            self._has_tried.set()
            raise
        self._has_tried.set()
        try:
            while True:
                job_ids = set((await layer.receive(channel))["jobs"])
                for job_id in (None, *(self._by_job.keys() & job_ids)):
                    for listener in self._by_job.get(job_id, ()):
                        listener.hear(job_ids)
        finally:
            with suppress(Exception):
                await layer.group_discard(announce.ALL_JOBS_GROUP, channel)


switchboard = one_per_loop(Switchboard)

"""The channel layer of embedded mode."""

import asyncio
import threading
import uuid
from collections import defaultdict
from contextlib import suppress
from typing import Any

from channels.layers import BaseChannelLayer


class ThreadSafeLayer(BaseChannelLayer):  # type: ignore[misc]
    """Delivers to each channel on the event loop that made it.

    Channels' in-memory layer does not wake a loop from another thread, and scans every channel on each send.
    """

    extensions = ["groups"]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._lock = threading.Lock()
        self._channels: dict[str, tuple[asyncio.AbstractEventLoop, asyncio.Queue[Any]]] = {}
        self._groups: dict[str, set[str]] = defaultdict(set)

    async def new_channel(self, prefix: str = "specific") -> str:
        name = f"{prefix}.{uuid.uuid4().hex}"
        self._channels[name] = (asyncio.get_running_loop(), asyncio.Queue(self.capacity))
        return name

    async def receive(self, channel: str) -> Any:
        try:
            return await self._channels[channel][1].get()
        except asyncio.CancelledError:  # how Channels ends a consumer
            del self._channels[channel]
            raise

    async def send(self, channel: str, message: Any) -> None:
        self._deliver(channel, message)

    async def group_add(self, group: str, channel: str) -> None:
        with self._lock:
            self._groups[group].add(channel)

    async def group_discard(self, group: str, channel: str) -> None:
        with self._lock:
            self._groups[group].discard(channel)
            if not self._groups[group]:
                del self._groups[group]

    async def group_send(self, group: str, message: Any) -> None:
        self.group_send_now(group, message)

    def group_send_now(self, group: str, message: Any) -> None:
        """From any thread. It never blocks."""
        with self._lock:
            channels = list(self._groups.get(group, ()))
        for channel in channels:
            self._deliver(channel, message)

    def _deliver(self, channel: str, message: Any) -> None:
        loop, queue = self._channels.get(channel, (None, None))
        if loop and queue:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(_offer, queue, message)


def _offer(queue: asyncio.Queue[Any], message: Any) -> None:
    # Messages are hints, so a consumer that is far behind can do without this one.
    if not queue.full():
        queue.put_nowait(message)

"""Celery's in-memory broker, with workers that wait on their one queue instead of polling it."""

from typing import Any

from kombu.transport import memory

_WAIT_SECONDS = 1.0  # a worker then looks whether it is to stop


class Channel(memory.Channel):
    def _get(self, queue: str, timeout: float | None = None) -> Any:
        return self._queue_for(queue).get(timeout=_WAIT_SECONDS)


class Transport(memory.Transport):
    Channel = Channel
    polling_interval = None

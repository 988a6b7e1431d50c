"""Hints to browsers, the scheduler and the executor, sent after commit.

Any of them may be lost: browsers refetch, and the scheduler and the executor look again on a timer.
Those for Redis leave through a thread of their own. In embedded mode nothing blocks, so they go at once.
"""

import asyncio
import logging
import threading
from collections.abc import Iterable
from contextvars import Context
from functools import cache, partial

from celery import current_app
from channels.layers import get_channel_layer
from django.conf import settings
from django.core.cache import cache as shared_cache
from django.db import transaction

logger = logging.getLogger(__name__)

ALL_JOBS_GROUP = "jobs"
EXECUTOR_GROUP = "executor"
_WAKE_UP_PENDING = "cycle-pending"
_WAKE_UP_SECONDS = 10
# Django keeps a cache's connection in the context, so with the caller's each wake-up would open a new one.
_WAKE_UP_CONTEXT = Context()


def jobs_changed(job_ids: Iterable[int]) -> None:
    """One message, however many jobs: each web process passes it on to its own sockets."""
    if ids := list(job_ids):
        transaction.on_commit(partial(_send, ALL_JOBS_GROUP, {"type": "jobs.changed", "jobs": ids}))


def wake_executor() -> None:
    transaction.on_commit(partial(_send, EXECUTOR_GROUP, {"type": "wake"}))


def wake_scheduler() -> None:
    if settings.IS_EMBEDDED:
        transaction.on_commit(_enqueue_cycle)
    else:
        transaction.on_commit(
            partial(hint_loop().call_soon_threadsafe, _enqueue_cycle, context=_WAKE_UP_CONTEXT)
        )


def cycle_begins() -> None:
    """From here on, a change needs a cycle of its own."""
    try:
        shared_cache.delete(_WAKE_UP_PENDING)
    except Exception as error:
        logger.warning("Could not clear the wake-up flag: %s", error)


@cache
def hint_loop() -> asyncio.AbstractEventLoop:
    """One lasting loop keeps its Redis connection, and no request waits for a Redis that is down."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hints", daemon=True).start()
    return loop


def _enqueue_cycle() -> None:
    try:
        if shared_cache.add(_WAKE_UP_PENDING, True, _WAKE_UP_SECONDS):
            current_app.send_task("scheduler.run_cycle", retry=False, expires=_WAKE_UP_SECONDS)
    except Exception as error:
        logger.warning("Could not wake the scheduler; its next tick will catch up: %s", error)


def _send(group: str, message: dict[str, object]) -> None:
    if settings.IS_EMBEDDED:
        get_channel_layer().group_send_now(group, message)
        return

    async def send() -> None:
        try:
            await get_channel_layer().group_send(group, message)
        except Exception as error:
            logger.warning("Could not announce a change: %s", error)

    asyncio.run_coroutine_threadsafe(send(), hint_loop())

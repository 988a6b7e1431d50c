"""Celery's workers and its beat. Each can run in a thread or as a process of its own."""

import os
import socket

from celery.beat import Scheduler, Service

from portal.celery import make_app


def work(queue: str) -> None:
    """The solo pool runs tasks in the worker itself, where the scheduler keeps its memory."""
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks load every view, and Celery ignores the result
    app = make_app()  # Celery keeps the choice of queues on the app, so each worker needs its own
    app.WorkController(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        pool_cls="solo",
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    ).start()


def beat() -> None:
    Service(make_app(), scheduler_cls=Scheduler).start()  # in memory: the schedule has no state to keep

"""The frame around every write to a job: lock it, change it, tell the others."""

import hashlib
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from scheduler.core.states import TRANSITIONS, Change, Phase
from scheduler.models import Event, Job, JobChange, JobRevision, TaskAttempt
from scheduler.models.attempts import new_uid
from scheduler.models.changes import REVISION
from scheduler.models.events import Happening
from scheduler.models.jobs import BareJob
from scheduler.models.prepared import prepared
from scheduler.services import announce, job_news
from scheduler.services.many_rows import count_up, insert_ids, upsert


def lock_jobs(job_ids: Iterable[int]) -> dict[int, Job]:
    return {job.pk: job for job in _locked_jobs(ids)} if (ids := list(job_ids)) else {}


def lock_bare_jobs(job_ids: Collection[int]) -> dict[int, BareJob]:
    return {row[0]: BareJob._make(row) for row in _locked_bare_jobs(job_ids)} if job_ids else {}


def _locking(job_ids: Collection[int]) -> QuerySet[Job]:
    """Always in the same order, so that two writers cannot deadlock."""
    return Job.objects.filter(pk__in=job_ids).order_by("pk").select_for_update(no_key=True)


@prepared
def _locked_jobs(job_ids: Collection[int]) -> QuerySet[Job]:
    return _locking(job_ids).defer("config", "sealed_secrets")


@prepared
def _locked_bare_jobs(job_ids: Collection[int]) -> QuerySet[Job, tuple[Any, ...]]:
    return _locking(job_ids).values_list(*BareJob._fields)


def revisions_of(job_ids: Collection[int]) -> dict[int, int]:
    """Ask after locking the jobs: a query that waits for a lock still sees other tables as they were."""
    return dict(_revisions(job_ids)) if job_ids else {}


@prepared
def _revisions(job_ids: Collection[int]) -> QuerySet[Job, tuple[int, int]]:
    return Job.objects.filter(pk__in=job_ids).values_list("pk", REVISION)


def mark_changed(job_ids: Collection[int]) -> None:
    if not job_ids:
        return
    count_up(JobRevision, "job", "number", job_ids)
    mark_new(job_ids)


def mark_new(job_ids: Collection[int]) -> None:
    insert_ids(JobChange, "job", job_ids)
    announce.jobs_changed(job_ids)
    announce.wake_scheduler()


def move(attempt: TaskAttempt, change: Change) -> None:
    attempt.phase = TRANSITIONS[Phase(attempt.phase), change]


def record(happenings: Iterable[Happening], now: datetime) -> None:
    """Store events of locked jobs. One that its job attempt and task have had before raises a count."""
    listed, events = list(happenings), dict[tuple[int, str], dict[str, Any]]()
    for each in listed:
        event = _event(each, now)
        events.setdefault((event["job"], event["fingerprint"]), event)["count"] += 1
    if not events:
        return
    upsert(Event, [*events.values()], ["job", "fingerprint"], ["last_at", "task_attempt"], add_up=["count"])
    job_news.pass_on(listed)


def _event(happening: Happening, now: datetime) -> dict[str, Any]:
    """Its fields. A model would take longer to make than its row takes to store."""
    job, task = happening.job, happening.task
    identity = (job.retries, task and task.label, happening.reason, happening.message)
    return {
        "uid": new_uid(),
        "job": job.pk,
        "attempt_number": job.retries,
        "task_attempt": task and task.pk,
        "fingerprint": hashlib.blake2b(repr(identity).encode(), digest_size=16).hexdigest(),
        "type": Event.WARNING if happening.is_warning else Event.NORMAL,
        "reason": happening.reason,
        "message": happening.message,
        "count": 0,
        "first_at": now,
        "last_at": now,
    }


def note(job: Job, reason: str, message: str, now: datetime, *, is_warning: bool = False) -> None:
    """Store one event of a locked job, and announce the change."""
    record([Happening(job, reason, message, is_warning=is_warning)], now)
    mark_changed([job.pk])

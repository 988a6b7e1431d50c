"""The frame around every write to a job: lock it, change it, tell the others."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.db.models import QuerySet

from scheduler.core.states import TRANSITIONS, Change, Phase
from scheduler.models import Event, Job, JobChange, JobRevision, TaskAttempt
from scheduler.models.changes import REVISION
from scheduler.models.prepared import prepared
from scheduler.services import announce, job_news
from scheduler.services.many_rows import count_up, insert_ids, insert_rows


def lock_jobs(job_ids: Iterable[int], only: Sequence[str] = ()) -> dict[int, Job]:
    """Always in the same order, so that two writers cannot deadlock."""
    if not (ids := list(job_ids)):
        return {}
    return {job.pk: job for job in _locking(tuple(only))(ids)}


@cache
def _locking(only: tuple[str, ...]) -> Callable[[Collection[int]], list[Job]]:
    jobs = Job.objects.only(*only) if only else Job.objects.defer("config", "sealed_secrets")
    return prepared(lambda ids: jobs.filter(pk__in=ids).order_by("pk").select_for_update(no_key=True))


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


@dataclass(frozen=True, slots=True)
class Happening:
    job: Job
    reason: str
    message: str
    task: TaskAttempt | None = None
    is_warning: bool = False


def record(happenings: Iterable[Happening], now: datetime, *, are_first: bool = False) -> None:
    """Store events of locked jobs. One that its job attempt and task have had before raises a count."""
    events: dict[tuple[int, str], Event] = {}
    for each in happenings:
        identity = (each.job.retries, each.task and each.task.label, each.reason, each.message)
        fingerprint = hashlib.blake2b(repr(identity).encode(), digest_size=16).hexdigest()
        event = Event(
            job=each.job,
            attempt_number=each.job.retries,
            task_attempt=each.task,
            fingerprint=fingerprint,
            type=Event.WARNING if each.is_warning else Event.NORMAL,
            reason=each.reason,
            message=each.message,
            count=0,
            first_at=now,
            last_at=now,
        )
        events.setdefault((each.job.pk, fingerprint), event).count += 1
    if not events:
        return
    reasons = {event.reason for event in events.values()}
    for job_id, fingerprint, count in () if are_first else _counts({job_id for job_id, _ in events}, reasons):
        if (job_id, fingerprint) in events:
            events[job_id, fingerprint].count += count
    insert_rows([*events.values()], ["job", "fingerprint"], or_update=["count", "last_at", "task_attempt"])
    job_news.pass_on(events.values())


def note(job: Job, reason: str, message: str, now: datetime, *, is_warning: bool = False) -> None:
    """Store one event of a locked job, and announce the change."""
    record([Happening(job, reason, message, is_warning=is_warning)], now)
    mark_changed([job.pk])


@prepared
def _counts(job_ids: Collection[int], reasons: Collection[str]) -> QuerySet[Event, tuple[int, str, int]]:
    events = Event.objects.filter(job__in=job_ids, reason__in=reasons)
    return events.values_list("job", "fingerprint", "count").order_by()

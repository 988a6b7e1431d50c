"""The retention policy: archives and deletes jobs that ended long ago, and deletes their logs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from scheduler.core.amounts import plural
from scheduler.models import Job, JobTag, Retention, TaskAttempt
from scheduler.models.events import Happening
from scheduler.models.jobs import JobQuerySet
from scheduler.services import archive, targets
from scheduler.services.changes import lock_jobs, record
from scheduler.services.errors import Refused
from scheduler.services.stores import log_store
from scheduler.services.validation import check_fields

_BATCH = 200
_MOST_PER_RUN = 10_000  # rules and leases wait on the same worker


@dataclass(frozen=True, slots=True)
class Due:
    """How many jobs a policy would treat so now. An array counts once."""

    to_archive: int
    to_lose_logs: int
    to_delete: int


def check_policy(policy: Retention) -> None:
    check_fields(policy)
    if policy.archive_days and policy.delete_days and policy.delete_days < policy.archive_days:
        raise Refused("Jobs would be deleted before they are archived.", "delete_days")


def save_policy(policy: Retention) -> None:
    check_policy(policy)
    policy.save()


def due_under(policy: Retention) -> Due:
    now = timezone.now()
    doomed = _old(policy, policy.delete_days, now)
    with_logs = _old(policy, policy.effective_log_days, now).exclude(started_at=None)
    return Due(
        _to_archive(policy, now).exclude(pk__in=doomed).count(),
        with_logs.exclude(events__reason="LogsDeleted").exclude(pk__in=doomed).count(),
        doomed.count(),
    )


def retire_old_jobs() -> None:
    policy, now = Retention.objects.current(), timezone.now()
    doomed, stale = _old(policy, policy.delete_days, now), _to_archive(policy, now)
    for batch in _batches(doomed):
        with transaction.atomic():
            archive.erase(_locked(batch, doomed), now)
    message = f"Roost archived the job, as it does {plural(policy.archive_days or 0, 'day')} after the end."
    for batch in _batches(stale):
        with transaction.atomic():
            archive.put_away(_locked(batch, stale), message, now)


def delete_old_logs() -> None:
    """A job that is unfinished keeps the logs of all its attempts."""
    policy = Retention.objects.current()
    if not (days := policy.effective_log_days):
        return
    store, now = log_store(), timezone.now()
    cutoff = now - timedelta(days=days)
    message = f"Its logs were deleted, as they are kept for {plural(days, 'day')} after a job has ended."
    expired = _without_kept(Job.objects.filter(ended_at__lt=cutoff), policy)
    for uids in store.untouched_since(cutoff.timestamp()):
        attempts = TaskAttempt.objects.filter(uid__in=uids)
        kept = attempts.exclude(Exists(expired.filter(pk=OuterRef("job"))))
        for uid in uids - set(kept.values_list("uid", flat=True)):
            store.delete(uid)
        untold = expired.filter(task_attempts__uid__in=uids, deleted_at=None)
        with transaction.atomic():
            jobs = lock_jobs(untold.exclude(events__reason="LogsDeleted").values_list("pk", flat=True))
            record((Happening(job, "LogsDeleted", message) for job in jobs.values()), now)


def _old(policy: Retention, days: int | None, now: datetime) -> JobQuerySet:
    """An array's first job stands for it, and is as old as the array's end."""
    if not days:
        return Job.objects.all().none()
    cutoff = now - timedelta(days=days)
    jobs = Job.objects.filter(array_index=0, deleted_at=None, ended_at__lt=cutoff)
    return _without_kept(jobs.filter(Q(array=None) | Q(array__ended_at__lt=cutoff)), policy)


def _to_archive(policy: Retention, now: datetime) -> JobQuerySet:
    return _old(policy, policy.archive_days, now).filter(archived_at=None, was_restored=False)


def _without_kept(jobs: JobQuerySet, policy: Retention) -> JobQuerySet:
    """One tagged job keeps its whole array."""
    if not policy.keep_tag:
        return jobs
    tagged = JobTag.objects.filter(name=policy.keep_tag)
    in_array = tagged.filter(job__array=OuterRef("array"))
    return jobs.exclude(Exists(tagged.filter(job=OuterRef("pk")))).exclude(Exists(in_array))


def _batches(due: JobQuerySet) -> Iterator[list[int]]:
    """Single jobs in batches, and each array alone, so that no transaction is long."""
    left = _MOST_PER_RUN
    while left > 0 and (rows := list(due.values_list("pk", "array__count")[:_BATCH])):
        singles = [job_id for job_id, count in rows if not count]
        for ids, size in [(singles, len(singles)), *(([job_id], count) for job_id, count in rows if count)]:
            if ids and left > 0:
                left -= size
                yield ids


def _locked(ids: list[int], due: JobQuerySet) -> list[Job]:
    """Asks again under the locks: an owner may just have tagged, restored or deleted one."""
    array = Job.objects.for_listing().get(pk=ids[0]).array
    jobs = targets.lock(array) if array else lock_jobs(ids).values()
    still_due = set(due.filter(pk__in=ids).values_list("pk", flat=True))
    return [job for job in jobs if (ids[0] if array else job.pk) in still_due]

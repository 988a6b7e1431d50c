"""Archiving, restoring and deleting finished jobs. An array goes as a whole."""

from collections.abc import Sequence
from datetime import datetime

from django.db import models, transaction
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from scheduler.core.spec import JobSpec, RoleSpec
from scheduler.formats.stored import dump_spec
from scheduler.models import Job, JobArray, JobAttempt, JobChange, JobRevision, Preemption, TaskAttempt, User
from scheduler.models.events import Happening
from scheduler.models.storages import JobOutput
from scheduler.services import announce, leftovers, targets
from scheduler.services.changes import record
from scheduler.services.errors import Refused
from scheduler.services.stores import log_store
from scheduler.services.targets import Target

_DELETED = "deleted~"  # no job can be named so
_KEPT_TABLES = (
    *(JobAttempt, TaskAttempt, Preemption),  # usage is derived from these
    Job.former_owners.through,  # see groups.remove_user
    JobChange,  # the scheduler may not have heard of the job's end yet
    JobRevision,  # back at 0, it would let an old plan pass
    JobOutput,  # until its folder has gone, or the next job of this name would resume from its checkpoints
)
_KEPT_COLUMNS = (
    *("id", "owner_id", "vc_id", "array_id", "array_index", "priority_class", "task_count", "role_count"),
    *("gpu_count", "state", "retries", "exit_code", "submitted_at", "started_at", "ended_at"),
)
_KEPT_ROLE_KEYS = (
    "name",
    "instances",
    "sku",
    "gpus",
    "gpu_share",
    "gpu_memory_mib",
    "devices",
    "cpus",
    "memory_mib",
)


@transaction.atomic
def archive(user: User, target: Target) -> bool:
    """Returns whether it was still in the list."""
    jobs = [job for job in _lock_finished(user, target, "archive") if not job.archived_at]
    put_away(jobs, f"{user} archived the job.", timezone.now())
    if jobs:
        targets.audit(user, target, "job-archive", f"Archived {targets.noun(target)} {target.key}.")
    return bool(jobs)


@transaction.atomic
def restore(user: User, target: Target) -> bool:
    """Returns whether it was archived."""
    jobs = [job for job in _lock(user, target, "restore") if job.archived_at]
    if jobs:
        Job.objects.filter(pk__in=[job.pk for job in jobs]).update(archived_at=None, was_restored=True)
        record((Happening(job, "Restored", f"{user} restored the job.") for job in jobs), timezone.now())
        announce.jobs_changed(job.pk for job in jobs)
        targets.audit(user, target, "job-restore", f"Restored {targets.noun(target)} {target.key}.")
    return bool(jobs)


@transaction.atomic
def delete(user: User, target: Target) -> bool:
    if jobs := _lock_finished(user, target, "delete"):
        targets.audit(user, target, "job-delete", f"Deleted {targets.noun(target)} {target.key}.")
        erase(jobs, timezone.now())
    return bool(jobs)


def put_away(jobs: Sequence[Job], message: str, now: datetime) -> None:
    """For locked, finished jobs."""
    Job.objects.filter(pk__in=[job.pk for job in jobs]).update(archived_at=now)
    record((Happening(job, "Archived", message) for job in jobs), now)
    announce.jobs_changed(job.pk for job in jobs)


def erase(jobs: Sequence[Job], now: datetime) -> None:
    """For locked, finished jobs. Who held what and when stays, so no usage figure or fair share moves.

    It goes by what to keep, so a column or table that is added later is erased too.
    """
    ids = [job.pk for job in jobs]
    for relation in Job._meta.get_fields(include_hidden=True):
        is_owned = isinstance(relation, models.ManyToOneRel) and relation.on_delete is models.CASCADE
        if is_owned and relation.related_model not in _KEPT_TABLES:
            assert isinstance(relation, models.ManyToOneRel)
            relation.field.model._base_manager.filter(**{f"{relation.field.name}__in": ids}).delete()
    columns = [field.name for field in Job._meta.concrete_fields if not field.primary_key]
    Job.objects.bulk_create(
        [_remains(job, now) for job in jobs],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=columns,
    )
    JobArray.objects.filter(pk__in={job.array_id for job in jobs}).update(
        name=Concat(models.Value(_DELETED), Cast("pk", models.CharField()))
    )
    JobAttempt.objects.filter(job__in=ids).update(exit_message="")
    tasks = TaskAttempt.objects.filter(job__in=ids)
    tasks.update(exit_message="", matched_line="", last_lines="")
    uids = list(tasks.exclude(placed_at=None).values_list("uid", flat=True))
    # Not partials: Django logs a failure by `__qualname__`, which they lack.
    transaction.on_commit(lambda: _delete_logs(uids), robust=True)
    transaction.on_commit(lambda: leftovers.discard_work_folders(uids), robust=True)
    transaction.on_commit(lambda: leftovers.discard_outputs(ids), robust=True)
    announce.jobs_changed(ids)


def _remains(job: Job, now: datetime) -> Job:
    name = f"{_DELETED}{job.pk}"
    roles = tuple(
        RoleSpec(script="", image="", **{key: getattr(role, key) for key in _KEPT_ROLE_KEYS})
        for role in job.spec.roles
    )
    return Job(
        **{column: getattr(job, column) for column in _KEPT_COLUMNS},
        name=name,
        spec_document=dump_spec(JobSpec(name, roles, job.spec.vc)),
        archived_at=now,
        deleted_at=now,
    )


def _delete_logs(uids: Sequence[str]) -> None:
    store = log_store()
    for uid in uids:
        store.delete(uid)


def _lock(user: User, target: Target, verb: str) -> list[Job]:
    targets.check_may(user, target, f"{verb} it")
    if isinstance(target, Job) and target.array:
        raise Refused(f"Job {target} is part of array {target.array.name}. {verb.title()} the whole array.")
    return targets.lock(target)


def _lock_finished(user: User, target: Target, verb: str) -> list[Job]:
    jobs = _lock(user, target, verb)
    if not all(job.is_finished for job in jobs):
        raise Refused(f"{targets.noun(target).title()} {target} has not finished. Stop it first.")
    return jobs

"""A few values of a job that tell which parts of its page are out of date. One query reads them for many."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.db.models import Aggregate, BigIntegerField, F, OuterRef, QuerySet, Subquery, Sum, Value

from scheduler.models import Alert, Event, Job, JobTag, TaskAttempt
from scheduler.models.changes import REVISION
from scheduler.models.prepared import prepared

# All of a job that `JobQuerySet.visible_to` and its address depend on.
_ACCESS = ("owner", "name", "vc", "deleted_at")
_STATE = ("state", "is_deferred", "retries", "stop_requested_at", "lease_ends_at", "archived_at")
_WHICH_ROWS = Sum(F("pk") + Value(2**40, BigIntegerField()))  # their number and their ids in one value


class Signs(NamedTuple):
    revision: int
    events: int | None
    tags: int | None
    alerts: int | None
    access: tuple[object, ...]
    state: tuple[object, ...]


def signs_of(job_ids: Collection[int]) -> dict[int, Signs]:
    return {
        job_id: Signs(revision, events, tags, alerts, (*own[: len(_ACCESS)],), (*own[len(_ACCESS) :],))
        for job_id, revision, events, tags, alerts, *own in _rows(job_ids)
    }


def sign_of_tasks(job_id: int) -> int:
    """Tells whether a new revision changed any task. It reads too much to be asked of every job."""
    return hash(repr(_open_tasks(job_id)))


@prepared
def _open_tasks(job_id: int) -> QuerySet[TaskAttempt, tuple[Any, ...]]:
    tasks = TaskAttempt.objects.open().filter(job=job_id)
    return tasks.values_list(
        "pk", "phase", "not_before", "placed_at", "started_at", "address", "cell", "passed"
    )


@prepared
def _rows(job_ids: Collection[int]) -> QuerySet[Job, tuple[Any, ...]]:
    return Job.objects.filter(pk__in=job_ids).values_list(
        "pk",
        REVISION,
        _over(Event.objects.all(), Sum("count")),
        _over(JobTag.objects.all(), _WHICH_ROWS),
        _over(Alert.objects.firing(), _WHICH_ROWS),
        *_ACCESS,
        *_STATE,
    )


def _over(rows: QuerySet[Any], total: Aggregate) -> Subquery:
    of_job = rows.filter(job=OuterRef("pk")).order_by().values("job")
    return Subquery(of_job.annotate(total=total).values("total"))

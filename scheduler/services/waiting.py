"""Why jobs wait, as the last cycle saw it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, QuerySet
from django.utils import timezone

from scheduler.core.amounts import plural
from scheduler.core.phrases import some_of
from scheduler.core.reasons import Reason
from scheduler.core.states import Phase
from scheduler.core.waits import cases_of, reasons_for
from scheduler.models import Job, JobArray, TaskAttempt, WaitReason
from scheduler.models.prepared import prepared
from scheduler.services import dependencies
from scheduler.services.engine_events import start_delays

Reasons = list[dict[str, str]]  # [{code, message}]
UNCONFIRMED_AFTER = timedelta(seconds=60)  # past the time of its SIGKILL
_NOT_LOOKED_AT = [{"code": "Queued", "message": "The scheduler has not looked at it yet."}]


def wait_reasons(jobs: Iterable[Job]) -> dict[int, Reasons]:
    """The reasons of each of these jobs that has tasks yet to start, by job id, in a few queries."""
    jobs = [job for job in jobs if not job.is_finished]
    return _queued_reasons(jobs) | _deferred_reasons([job for job in jobs if job.is_deferred])


def _deferred_reasons(jobs: Sequence[Job]) -> dict[int, Reasons]:
    if not jobs:
        return {}
    pending = dependencies.pending_for(jobs)
    arrays = JobArray.objects.exclude(max_running=None).in_bulk({job.array_id for job in jobs} - {None})
    found = {}
    for job in jobs:
        reasons = [
            {"code": "Dependency", "message": dependencies.wait_message(row)} for row in pending[job.pk]
        ]
        array = arrays.get(job.array_id)
        if array and array.max_running and job.array_index >= array.max_running:
            limit = plural(array.max_running, "job")
            reasons += _one("ArrayLimit", f"Array {array.name} runs at most {limit} at once, by index.")
        found[job.pk] = reasons or [*_NOT_LOOKED_AT]
    return found


def _queued_reasons(jobs: Sequence[Job]) -> dict[int, Reasons]:
    vc_ids = {job.pk: job.vc_id for job in jobs}
    if not (groups := _unstarted_tasks(list(vc_ids)) if jobs else []):
        return {}
    stored = WaitReason.objects.filter(vc__in=set(vc_ids.values()), shape__in={row[2] for row in groups})
    cases = {case for row in groups for case in cases_of(row[3], row[4])}
    by_shape: dict[tuple[int, str], dict[str, tuple[Reason, ...]]] = defaultdict(dict)
    for row in stored.filter(case__in=cases):
        by_shape[row.vc_id, row.shape][row.case] = tuple(Reason(**each) for each in row.reasons)
    now = timezone.now()
    exits = _awaited_exits({row[0] for row in groups if row[1] == Phase.HELD}, now)
    delays = start_delays({row[0] for row in groups if row[1] == Phase.STARTING})
    found: dict[int, Reasons] = {}
    for job_id, phase, shape, user, max_runtime, until in groups:
        if phase == Phase.STARTING:
            reasons = _one(
                "Starting", f"It has its hardware and is being started. {delays.get(job_id, '')}".strip()
            )
        elif phase == Phase.HELD:
            reasons = exits[job_id]
        elif until and until > now:
            reasons = _one(
                "RetryBackoff", f"After that failure it pauses, and is retried at {until:%H:%M:%S} UTC."
            )
        else:
            told = reasons_for(user, max_runtime, by_shape[vc_ids[job_id], shape].get)
            reasons = [each._asdict() for each in told] or _NOT_LOOKED_AT
        known = found.setdefault(job_id, [])
        known += [reason for reason in reasons if reason not in known]
    return found


def last_checked(job: Job) -> datetime | None:
    """When the scheduler last recorded that the job's stored reasons hold."""
    shapes = job.task_attempts.filter(phase=Phase.QUEUED).values("shape")
    cases = cases_of(job.owner.username, job.max_runtime_seconds)
    rows = WaitReason.objects.filter(vc=job.vc_id, shape__in=shapes, case__in=cases)
    return rows.order_by("checked_at").values_list("checked_at", flat=True).first()


def _awaited_exits(job_ids: Collection[int], now: datetime) -> dict[int, Reasons]:
    if not job_ids:
        return {}
    held = TaskAttempt.objects.filter(job__in=job_ids, phase=Phase.HELD)
    stopping = TaskAttempt.objects.filter(phase=Phase.STOPPING, node__in=held.values("node"))
    kill_times = dict(stopping.values_list("node").annotate(last=Max("kill_at")).order_by())
    deadlines: dict[int, dict[str, datetime]] = {job_id: {} for job_id in job_ids}
    for job_id, node in held.filter(node__in=kill_times).values_list("job", "node"):
        deadlines[job_id][node] = kill_times[node]
    return {job_id: _waiting_for_exit(by_node, now) for job_id, by_node in deadlines.items()}


def _waiting_for_exit(kill_times: Mapping[str, datetime], now: datetime) -> Reasons:
    if late := sorted(node for node, time in kill_times.items() if time + UNCONFIRMED_AFTER < now):
        return _one(
            "ExitUnconfirmed",
            f"Hardware is held for it, but tasks on {some_of(late)} that were due to be killed by "
            f"{kill_times[late[0]]:%H:%M:%S} UTC have not been seen to exit. Tell an admin.",
        )
    message = "Hardware is held for it. It starts once the tasks there exit"
    if kill_times:
        message += f", which they must by {max(kill_times.values()):%H:%M:%S} UTC"
    return _one("WaitingForExit", f"{message}.")


def _one(code: str, message: str) -> Reasons:
    return [{"code": code, "message": message}]


@prepared
def _unstarted_tasks(job_ids: Collection[int]) -> QuerySet[TaskAttempt, Any]:
    return (
        TaskAttempt.objects.filter(job__in=job_ids, phase__in=[Phase.QUEUED, Phase.HELD, Phase.STARTING])
        .values_list("job", "phase", "shape", "job__owner__username", "job__max_runtime_seconds")
        .annotate(until=Max("not_before"))
        .order_by("job", "phase", "shape")
    )

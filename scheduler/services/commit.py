"""Stores a plan. The caller holds the locks of its jobs and has checked that they are unchanged."""

import logging
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import QuerySet

from scheduler.core import exits
from scheduler.core.cycle import Move, Plan
from scheduler.core.setup import Setup
from scheduler.core.work import Gang
from scheduler.formats.durations import format_duration
from scheduler.models import Job, Preemption, Queue, TaskAttempt, VirtualCluster
from scheduler.models.events import Happening
from scheduler.models.jobs import BareJob
from scheduler.models.prepared import prepared
from scheduler.services import announce, lifecycle
from scheduler.services.allocations import CHANGED_IN_PLACE, allocations_of, change_in_place, was_waiting
from scheduler.services.changes import lock_jobs, mark_changed, record
from scheduler.services.many_rows import Record, update_records, update_rows
from scheduler.services.narration import narrate, scaleback_notice, why_preempted

logger = logging.getLogger(__name__)


def store_plan(plan: Plan, locked: Mapping[int, BareJob], setup: Setup, now: datetime) -> None:
    evicted = (each.after for each in plan.moves if each.is_eviction)
    interrupted = lock_jobs({gang.job_id for gang in (*evicted, *plan.overdue)})
    jobs: dict[int, Job | BareJob] = {**locked, **interrupted}
    to_read = {
        each.after.job_id
        for each in plan.moves
        if not was_waiting(each) or _is_part(each.after, jobs[each.after.job_id])
    }
    rows = _open_attempts(to_read - interrupted.keys(), interrupted)
    allocations: list[Record] = []
    started: list[TaskAttempt] = []
    happenings: list[Happening] = []
    interruptions: list[tuple[Gang, int, str]] = []
    preemptions: list[Preemption] = []
    for each in plan.moves:
        if was_waiting(each):
            allocations += allocations_of(each, setup, now)
        else:  # a victim too: it may have lost its quota in this same plan, which shortens its grace period
            started += change_in_place(each.after, rows, setup, now)
        job = jobs[each.after.job_id]
        if each.is_eviction:
            preemptions.append(_preemption(each, interrupted[job.pk], now))
            interruptions.append((each.after, exits.PREEMPTED, preemptions[-1].reason))
            continue
        task = _sole_task(job, each.after, rows)
        for reason, text, is_warning in narrate(each):
            happenings.append(Happening(job, reason, text, task, is_warning))
    for gang, notice in plan.notices:
        message = scaleback_notice(notice, setup.policy(gang.vc))
        logger.warning("VC %s, job %s: %s", gang.vc, gang.label, message)
        happenings.append(Happening(jobs[gang.job_id], notice, message, is_warning=True))
    for gang in plan.overdue:
        limit = format_duration(gang.max_runtime or 0)
        interruptions.append((gang, exits.OUT_OF_TIME, f"It ran for its maxRuntime of {limit}."))

    update_records(TaskAttempt, allocations)
    update_rows(started, CHANGED_IN_PLACE)
    for gang, code, message in interruptions:
        job, reason = interrupted[gang.job_id], "Preempted" if code == exits.PREEMPTED else "OutOfTime"
        lifecycle.stop_tasks(job, [rows[task.id] for task in gang.tasks], code, message, now)
        happenings.append(Happening(job, reason, message, _sole_task(job, gang, rows), is_warning=True))
    record(happenings, now)
    Preemption.objects.bulk_create(preemptions)
    _store_queues(plan)
    for job in interrupted.values():
        lifecycle.advance(job, now)
    mark_changed(list(jobs))
    if plan.moves:
        announce.wake_executor()


def _open_attempts(moved: Collection[int], interrupted: Collection[int]) -> dict[int, TaskAttempt]:
    whole = TaskAttempt.objects.open().filter(job__in=list(interrupted)).order_by() if interrupted else ()
    return {row.pk: row for row in (*(_narrow_attempts(moved) if moved else ()), *whole)}


@prepared
def _narrow_attempts(job_ids: Collection[int]) -> QuerySet[TaskAttempt]:
    attempts = TaskAttempt.objects.open().filter(job__in=job_ids)
    return attempts.only("role", "index", *CHANGED_IN_PLACE).order_by()


def _preemption(eviction: Move, job: Job, now: datetime) -> Preemption:
    victim, cause = eviction.before, eviction.cause
    assert cause
    return Preemption(
        job=job,
        attempt_number=job.retries,
        at=now,
        rule=cause.rule,
        reason=why_preempted(eviction),
        figures=dict(cause.figures),
        winner_id=cause.winner.job_id if cause.winner else None,
        tasks=len(victim.tasks),
        gpus=victim.gpus,
        run_seconds=max(0, now.timestamp() - (victim.placed_at or now.timestamp())),
    )


def _store_queues(plan: Plan) -> None:
    if plan.queues:
        for name, vc_id in VirtualCluster.objects.filter(name__in=plan.queues).values_list("name", "pk"):
            Queue.of(vc_id, plan.queues[name]).save()


def _is_part(gang: Gang, job: Job | BareJob) -> bool:
    """Whether it is one task of several, which its events then name."""
    return len(gang.tasks) == 1 < job.task_count


def _sole_task(job: Job | BareJob, gang: Gang, rows: Mapping[int, TaskAttempt]) -> TaskAttempt | None:
    return rows[gang.tasks[0].id] if _is_part(gang, job) else None

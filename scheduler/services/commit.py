"""Stores a plan. The caller holds the locks of its jobs and has checked that they are unchanged."""

import logging
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

from django.db.models import QuerySet

from scheduler.core import exits
from scheduler.core.claims import make_claims
from scheduler.core.cycle import Move, Plan
from scheduler.core.setup import Setup
from scheduler.core.states import Change, Phase
from scheduler.core.work import Gang
from scheduler.formats.durations import format_duration
from scheduler.models import Job, Preemption, Queue, TaskAttempt, VirtualCluster
from scheduler.models.events import Happening
from scheduler.models.prepared import prepared
from scheduler.services import announce, lifecycle
from scheduler.services.changes import lock_jobs, mark_changed, move, record
from scheduler.services.many_rows import update_rows
from scheduler.services.narration import narrate, scaleback_notice, why_preempted

logger = logging.getLogger(__name__)

JOB_FIELDS = ("retries", "task_count")  # all that is needed of a job that is not interrupted
_ALLOCATION = [
    "phase",
    "gang_id",
    "node",
    "address",
    "chain",
    "sku",
    "cell",
    "cell_changes",
    "claims",
    "grants",
    "placed_at",
    "passed",
    "first_since",
    "kill_at",
]
_CHANGES = {Phase.QUEUED: Change.RELEASE_HOLD, Phase.HELD: Change.HOLD, Phase.STARTING: Change.PLACE}


def store_plan(plan: Plan, jobs: Mapping[int, Job], setup: Setup, now: datetime) -> None:
    evicted = (each.after for each in plan.moves if each.is_eviction)
    interrupted = lock_jobs({gang.job_id for gang in (*evicted, *plan.overdue)})
    rows, jobs = _open_attempts(jobs.keys() - interrupted.keys(), interrupted), {**jobs, **interrupted}
    seated: list[TaskAttempt] = []
    happenings: list[Happening] = []
    interruptions: list[tuple[Gang, int, str]] = []
    preemptions: list[Preemption] = []
    for each in plan.moves:
        # A victim too: it may have lost its quota in this same plan, which shortens its grace period.
        seated += _reseat(each.after, rows, setup, now)
        job = jobs[each.after.job_id]
        if each.is_eviction:
            preemptions.append(_preemption(each, job, now))
            interruptions.append((each.after, exits.PREEMPTED, preemptions[-1].reason))
            continue
        task = _sole_task(job, each.after, rows)
        happenings += [
            Happening(job, reason, text, task, is_warning) for reason, text, is_warning in narrate(each)
        ]
    for gang, notice in plan.notices:
        message = scaleback_notice(notice, setup.policy(gang.vc))
        logger.warning("VC %s, job %s: %s", gang.vc, gang.label, message)
        happenings.append(Happening(jobs[gang.job_id], notice, message, is_warning=True))
    for gang in plan.overdue:
        limit = format_duration(gang.max_runtime or 0)
        interruptions.append((gang, exits.OUT_OF_TIME, f"It ran for its maxRuntime of {limit}."))

    update_rows(seated, _ALLOCATION)
    for gang, code, message in interruptions:
        job, reason = jobs[gang.job_id], "Preempted" if code == exits.PREEMPTED else "OutOfTime"
        lifecycle.stop_tasks(job, [rows[task.id] for task in gang.tasks], code, message, now)
        happenings.append(Happening(job, reason, message, _sole_task(job, gang, rows), is_warning=True))
    record(happenings, now)
    Preemption.objects.bulk_create(preemptions)
    _store_queues(plan)
    for job in interrupted.values():
        lifecycle.advance(job, now)
    mark_changed(list(jobs))
    if seated:
        announce.wake_executor()


def _open_attempts(moved: Collection[int], interrupted: Collection[int]) -> dict[int, TaskAttempt]:
    whole = TaskAttempt.objects.open().filter(job__in=list(interrupted)).order_by() if interrupted else ()
    return {row.pk: row for row in (*(_allocations(moved) if moved else ()), *whole)}


@prepared
def _allocations(job_ids: Collection[int]) -> QuerySet[TaskAttempt]:
    return TaskAttempt.objects.open().filter(job__in=job_ids).only("role", "index", *_ALLOCATION).order_by()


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


def _reseat(gang: Gang, rows: Mapping[int, TaskAttempt], setup: Setup, now: datetime) -> list[TaskAttempt]:
    for task in gang.tasks:
        row, seat, amounts = rows[task.id], task.seat, task.need.amounts
        row.passed = sorted(gang.passed)
        row.first_since = None if gang.first_since is None else datetime.fromtimestamp(gang.first_since, UTC)
        if seat and row.placed_at:
            if bool(row.cell) != bool(seat.cell):
                row.cell_changes = [*row.cell_changes, now.timestamp()]
            row.cell = seat.cell  # promoted or demoted where it sits
            if row.kill_at and not seat.cell:  # as a borrower it may keep the owner waiting only so long
                row.kill_at = min(row.kill_at, now + timedelta(seconds=setup.reclaim_grace_seconds))
            continue
        if row.phase == task.phase == Phase.QUEUED:
            continue
        move(row, _CHANGES[task.phase])
        if seat is None:
            row.gang_id, row.claims, row.grants = None, [], []
            row.node = row.address = row.chain = row.sku = row.cell = ""
            continue
        row.gang_id, row.node, row.chain, row.cell = gang.id, seat.node, seat.chain, seat.cell
        row.address, row.sku = setup.node(seat.node).address, setup.hardware.chains[seat.chain].sku.name
        row.claims = make_claims(
            seat.gpus, amounts.cpu_milli, amounts.memory_mib, seat.ports, seat.share, seat.grants
        )
        row.grants = list(seat.grants)
        row.placed_at = now if task.phase is Phase.STARTING else None
    return [rows[task.id] for task in gang.tasks]


def _sole_task(job: Job, gang: Gang, rows: Mapping[int, TaskAttempt]) -> TaskAttempt | None:
    return rows[gang.tasks[0].id] if len(gang.tasks) == 1 < job.task_count else None

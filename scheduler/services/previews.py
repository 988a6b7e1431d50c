"""What a submission or an admin's change would do, from the real cycle on a copy. Nothing is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal

from django.db.models import QuerySet

from scheduler.core import sequencing
from scheduler.core.amounts import exact_gpus, plural
from scheduler.core.capacity import Gap
from scheduler.core.cycle import Move, plan_cycle
from scheduler.core.effects import Outcome, effects_of
from scheduler.core.evictions import Rule
from scheduler.core.hardware import Quota
from scheduler.core.holds import Hold
from scheduler.core.phrases import some_of
from scheduler.core.reasons import Reason
from scheduler.core.setup import Setup
from scheduler.core.spec import JobSpec
from scheduler.core.work import TRIAL_ID, Gang, queued_gangs
from scheduler.models import Job, NodeHold, User, VirtualCluster
from scheduler.services import dependencies, holds, jobs, setup
from scheduler.services.mirror import current_cluster
from scheduler.services.outlook import Outlook, outlook_in
from scheduler.services.quota_moves import QuotaMove


@dataclass(frozen=True, slots=True)
class Victim:
    job: Job | None  # None if the user may not see it
    vc: str
    gpus: float
    rule: Rule


@dataclass(frozen=True, slots=True)
class Preview:
    decision: Literal["start", "preempt", "partial", "wait"]
    summary: str
    nodes: Sequence[str]
    is_borrowed: bool
    is_backfilled: bool
    victims: Sequence[Victim]
    reasons: Sequence[Reason]
    outlook: Outlook | None  # unless all of it gets hardware


@dataclass(frozen=True, slots=True)
class Affected:
    job: Job
    outcome: Outcome
    message: str


@dataclass(frozen=True, slots=True)
class Impact:
    jobs: Sequence[Affected]  # worst first
    gaps: Sequence[Gap]  # guarantees that could no longer be kept


def preview_job(user: User, text: bytes | str, *, cloned_from: Job | None = None) -> Preview:
    """Raises what `submit` would, but for a name that is taken."""
    file, spec, vc = jobs.admit(user, text, cloned_from)
    awaited = [(each, dependencies.outcome_now(each)) for each in dependencies.resolve(user, file)]
    if unmet := [each for each, outcome in awaited if outcome is sequencing.Outcome.UNMET]:
        return _deferred("Would be stopped at once.", map(dependencies.unmet_message, unmet))
    if pending := [each for each, outcome in awaited if outcome is sequencing.Outcome.PENDING]:
        return _deferred("Waits.", map(dependencies.wait_message, pending))
    preview = _preview(user, spec, vc)
    if not file.array:
        return preview
    return replace(preview, summary=f"{preview.summary} That is the first job of {file.array.count:,}.")


def _deferred(summary: str, messages: Iterable[str]) -> Preview:
    return Preview("wait", summary, [], False, False, [], [Reason("Dependency", m) for m in messages], None)


def _preview(user: User, spec: JobSpec, vc: VirtualCluster) -> Preview:
    with current_cluster() as cluster, cluster.trial():
        gangs = queued_gangs(spec, TRIAL_ID, vc.name, user.username, count(TRIAL_ID))
        for gang in gangs:
            cluster.put(gang)
        plan = plan_cycle(cluster, cluster.now, vc.name)
        placed = {m.after.id: m.after for m in plan.moves if m.after.job_id == TRIAL_ID and m.after.seats}
        waiting = [gang for gang in gangs if gang.id not in placed]
        outlook = outlook_in(cluster, waiting, spec) if waiting and not placed else None
    reasons = list(dict.fromkeys(reason for gang in waiting for reason in plan.reasons_of(gang)))
    victims = _victims(
        user, [m for m in plan.moves if m.is_eviction and m.winner and m.winner.job_id == TRIAL_ID]
    )
    seated = list(placed.values())
    return Preview(
        "wait" if not seated else "partial" if waiting else "preempt" if victims else "start",
        _summary(seated, waiting, victims),
        sorted({seat.node for gang in seated for seat in gang.seats}),
        any(gang.is_borrowed for gang in seated),
        any(gang.passed and gang.backfill for gang in seated),
        victims,
        reasons,
        outlook,
    )


def preview_vc(vc: VirtualCluster, quota: Quota) -> Impact:
    """Of saving the VC, with the settings that it has in memory, and this quota. Refused as that would be."""
    current = setup.current_setup()
    quotas = {**current.quotas, vc.name: Quota({p: n for p, n in quota.cells.items() if n}, quota.pins)}
    setup.check_quotas(current.hardware, quotas)
    policy = vc.policy_with(vc.limits.select_related("user") if vc.pk else ())
    return impact_of(replace(current, quotas=quotas, policies={**current.policies, vc.name: policy}))


def preview_quota_move(move: QuotaMove) -> Impact:
    current = setup.current_setup()
    return impact_of(replace(current, quotas=move.applied_to(current.quotas)))


def preview_hold(author: User, request: holds.HoldRequest) -> Impact:
    current = setup.current_setup()
    return impact_of(
        replace(current, holds=(*current.holds, *(d.hold for d in holds.drafts(author, request))))
    )


def preview_amendment(chosen: QuerySet[NodeHold], changes: Mapping[str, Any]) -> Impact:
    current, pairs = setup.current_setup(), holds.amended(chosen, changes)
    replaced = {old.hold for old, _ in pairs}
    kept = (hold for hold in current.holds if hold not in replaced)
    changed = (piece for old, new in pairs for piece in _pieces(old.hold, new.hold))
    return impact_of(replace(current, holds=(*kept, *changed)))


def _pieces(old: Hold, new: Hold) -> list[Hold]:
    """An extension is tried as a hold of its own, so that the guarantees are checked for the added time."""
    if old.starts_at <= new.starts_at < old.ends_at < new.ends_at:
        return [replace(new, ends_at=old.ends_at), replace(new, starts_at=old.ends_at)]
    return [new]


def impact_of(changed: Setup) -> Impact:
    with current_cluster() as cluster:
        effects, gaps = effects_of(cluster, changed)
    rows = Job.objects.for_listing().in_bulk([effect.job_id for effect in effects])
    return Impact([Affected(rows[job_id], outcome, message) for job_id, outcome, message in effects], gaps)


def _victims(user: User, moves: Sequence[Move]) -> list[Victim]:
    visible: Mapping[int, Job] = (
        Job.objects.visible_to(user).for_listing().in_bulk([m.after.job_id for m in moves])
    )
    victims: dict[int, Victim] = {}
    for move in moves:
        gang, cause = move.after, move.cause
        assert cause
        gpus = exact_gpus(gang.gpus + (victims[gang.job_id].gpus if gang.job_id in victims else 0))
        victims[gang.job_id] = Victim(visible.get(gang.job_id), gang.vc, gpus, cause.rule)
    return list(victims.values())


def _summary(seated: Sequence[Gang], waiting: Sequence[Gang], victims: Sequence[Victim]) -> str:
    if not seated:
        return "Waits."
    nodes = some_of(sorted({seat.node for gang in seated for seat in gang.seats}))
    if victims:
        text = (
            f"Would preempt {plural(len(victims), 'job')}, and start on {nodes} once that hardware is clear."
        )
    elif any(gang.is_held for gang in seated):
        text = f"Starts on {nodes} once the tasks that are stopping there have exited."
    else:
        text = f"Starts now, on {nodes}."
    if waiting:
        tasks = [sum(len(gang.tasks) for gang in gangs) for gangs in (seated, waiting)]
        text += f" That is {tasks[0]} of its {sum(tasks)} tasks; the others wait."
    if any(gang.is_borrowed for gang in seated):
        text += " The hardware is borrowed, and may be taken back."
    elif any(gang.passed and gang.backfill for gang in seated):
        text += " It passes waiting jobs, and may be preempted for them."
    return text

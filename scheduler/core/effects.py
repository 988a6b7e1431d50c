"""What another setup would do to the jobs that are there now."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from enum import StrEnum
from math import inf
from typing import NamedTuple

from scheduler.core.capacity import Gap, guarantee_gaps
from scheduler.core.caps import Allowance
from scheduler.core.charging import load
from scheduler.core.cluster import Cluster
from scheduler.core.cycle import Move, plan_cycle
from scheduler.core.evictions import Rule
from scheduler.core.holds import Hold, clock_time
from scheduler.core.placement import place_now, terms_when_empty
from scheduler.core.setup import Setup
from scheduler.core.states import Phase
from scheduler.core.work import Gang

_MOST_WINDOWS = 10  # the booked ones that are looked at, soonest first


class Outcome(StrEnum):
    """Worst first."""

    PREEMPTED = "preempted"
    CANNOT_RUN = "cannotRun"
    BORROWS = "borrows"
    WAITS = "waits"
    KEEPS_RUNNING = "keepsRunning"
    GUARANTEED = "guaranteed"
    STARTS = "starts"


class Effect(NamedTuple):
    job_id: int
    outcome: Outcome
    message: str


def effects_of(cluster: Cluster, setup: Setup) -> tuple[list[Effect], list[Gap]]:
    """The worst effect on each job, beyond what would happen anyway, and the new gaps in guarantees."""
    now = cluster.now
    stored = list((cluster.gangs | cluster.misfits).values())
    changed = Cluster(setup)
    changed.queues, changed.past_use = cluster.queues, cluster.past_use
    if setup.hardware.skus == cluster.setup.hardware.skus:
        changed.mixes = cluster.mixes
    load(changed, stored)
    anyway = {_outcome(move) for move in plan_cycle(cluster, now).moves}
    moves = (_outcome(move) for move in plan_cycle(changed, now).moves)
    effects = [effect for effect in moves if effect and effect not in anyway]
    for vc, policy in setup.policies.items():
        if policy.rebalances and policy != cluster.setup.policy(vc):
            effects += _rebalanced_soon(cluster, changed, vc, {effect.job_id for effect in effects})
    added = set(setup.holds) - set(cluster.setup.holds)
    for hold in added:
        effects += _under_hold(changed, hold)
    waiting = [gang for gang in stored if gang.is_queued or gang.is_held]
    if added:
        stranded = _stranded(cluster.setup, setup, now, waiting)
        effects += (
            Effect(job, Outcome.WAITS, "It cannot start until this hardware is back.") for job in stranded
        )
    if (setup.quotas, setup.policies) != (cluster.setup.quotas, cluster.setup.policies):
        effects = _with_lost_causes(effects, cluster, setup, waiting)
    worst: dict[int, Effect] = {}
    for effect in sorted(effects, key=lambda each: (list(Outcome).index(each.outcome), each)):
        worst.setdefault(effect.job_id, effect)
    return list(worst.values()), _new_gaps(cluster, changed, added)


def _rebalanced_soon(cluster: Cluster, changed: Cluster, vc: str, known: set[int]) -> list[Effect]:
    """Jobs that only the minimum run time still protects."""
    now = cluster.now
    ripe_at = now + max(1, changed.setup.policy(vc).min_run_seconds)
    victims = []
    for each in (cluster, changed):
        moves = plan_cycle(each, ripe_at, vc).moves
        victims.append({m.after.job_id for m in moves if m.cause and m.cause.rule is Rule.REBALANCE})
        each.advance_to(now)
    message = f"It is preempted to rebalance by {clock_time(ripe_at)}, unless other jobs end first."
    return [Effect(job_id, Outcome.PREEMPTED, message) for job_id in victims[1] - victims[0] - known]


def _new_gaps(cluster: Cluster, changed: Cluster, added: Collection[Hold]) -> list[Gap]:
    """Now, and whenever booked maintenance begins while the change lasts."""
    now = cluster.now
    start = max([now, *(hold.starts_at for hold in added)])
    end = max((hold.ends_at for hold in added), default=inf)
    later = sorted({hold.starts_at for hold in changed.setup.holds if start < hold.starts_at < end})
    first_seen: dict[Gap, float] = {}
    for moment in (start, *later[:_MOST_WINDOWS]):
        known = _gaps_at(cluster, moment)
        for gap in _gaps_at(changed, moment):
            if gap not in known:
                first_seen.setdefault(gap, moment)
    return [
        gap if moment == now else gap._replace(message=f"From {clock_time(moment)}: {gap.message}")
        for gap, moment in first_seen.items()
    ]


def _gaps_at(cluster: Cluster, moment: float) -> list[Gap]:
    """Without the gangs that holds will have cleared away by then. The cluster is left as it was."""
    now = cluster.now
    clearing = (hold for hold in cluster.setup.holds if hold.empty_by <= moment < hold.ends_at)
    with cluster.trial():
        for gang_id in {gang.id for hold in clearing for gang in _in_the_way(cluster, hold)}:
            cluster.drop(gang_id)
        cluster.advance_to(moment)
        gaps = guarantee_gaps(cluster)
        cluster.advance_to(now)
    return gaps


def _outcome(move: Move) -> Effect | None:
    before, after = move.before, move.after
    if move.is_eviction:
        return Effect(after.job_id, Outcome.PREEMPTED, "It is preempted now, and retried for free.")
    if after.is_queued:
        return (
            Effect(after.job_id, Outcome.WAITS, "It loses the hardware held for it.")
            if before.is_held
            else None
        )
    if before.is_queued:
        return Effect(after.job_id, Outcome.STARTS, "It gets its hardware.")
    if after.is_borrowed and not (before.is_borrowed or after.is_leaving):
        return Effect(after.job_id, Outcome.BORROWS, "It keeps running as a borrower, and may be preempted.")
    if before.is_borrowed and not after.is_borrowed:
        return Effect(after.job_id, Outcome.GUARANTEED, "It stops borrowing and is guaranteed.")
    return None


def _in_the_way(cluster: Cluster, hold: Hold) -> Iterator[Gang]:
    for chain in cluster.setup.hardware.chains:
        if host := cluster.tree.hosts.get((hold.node, chain)):
            tenants = host.ledger.tenants.values()
            yield from (gang for gang, task in tenants if task.seat and hold.touches(task.seat.gpus))


def _under_hold(cluster: Cluster, hold: Hold) -> Iterator[Effect]:
    for gang in _in_the_way(cluster, hold):
        if gang.is_leaving or gang.is_held:
            continue
        ends_at, stop_at = gang.deadline(cluster.now), hold.empty_by - gang.grace_in(cluster.setup)
        if stop_at < ends_at:
            when = f"at {clock_time(stop_at)} if it still runs" if stop_at > cluster.now else "now"
            yield Effect(gang.job_id, Outcome.PREEMPTED, f"It is preempted {when}, and retried for free.")
        else:
            until = (
                "and has no maxRuntime" if ends_at == inf else f"until {clock_time(ends_at)} at the latest"
            )
            yield Effect(gang.job_id, Outcome.KEEPS_RUNNING, f"It keeps running, {until}.")


def _with_lost_causes(
    effects: list[Effect], cluster: Cluster, new: Setup, waiting: list[Gang]
) -> list[Effect]:
    """Adds which jobs the new quotas and caps leave no way to start, or to start again."""
    exposed = {each.job_id for each in effects if each.outcome in (Outcome.PREEMPTED, Outcome.BORROWS)}
    gangs = [*waiting, *(gang for job_id in exposed for gang in cluster.by_job[job_id].values())]
    lost = _stranded(replace(cluster.setup, holds=()), replace(new, holds=()), cluster.now, gangs)
    warning = "It could not start again, even in an empty VC."
    return [
        *(
            each._replace(message=f"{each.message} {warning}")
            if each.job_id in lost and each.job_id in exposed
            else each
            for each in effects
        ),
        *(
            Effect(job_id, Outcome.CANNOT_RUN, "It waits, and could no longer start even in an empty VC.")
            for job_id in lost - exposed
        ),
    ]


def _stranded(old: Setup, new: Setup, now: float, gangs: list[Gang]) -> set[int]:
    """The jobs with a gang that fits an empty cluster under the old setup, but not under the new."""
    empty = [Cluster(setup) for setup in (old, new)] if gangs else []
    for cluster in empty:
        cluster.advance_to(now)
    verdicts: dict[Hashable, bool] = {}
    stranded = set()
    for gang in gangs:
        key = gang.vc, gang.shape, gang.user, gang.max_runtime
        if key not in verdicts:
            queued = gang.in_phase(Phase.QUEUED)
            verdicts[key] = [_could_run(cluster, queued) for cluster in empty] == [True, False]
        if verdicts[key]:
            stranded.add(gang.job_id)
    return stranded


def _could_run(empty: Cluster, gang: Gang) -> bool:
    allowance = Allowance.of(empty, gang.vc, gang.user)
    policy = empty.setup.policy(gang.vc)
    return any(place_now(empty, gang, terms_when_empty(policy, way, allowance)) for way in gang.ways)

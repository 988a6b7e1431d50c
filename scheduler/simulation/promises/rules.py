"""What the setup and a gang's own wishes allow, apart from room."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import inf

from scheduler.core.amounts import Amounts
from scheduler.core.holds import ASSUMED_RUNTIME_SECONDS
from scheduler.core.setup import Setup
from scheduler.core.work import Gang, Need
from scheduler.simulation.promises.layout import Layout

Skus = Mapping[Need, str]
_SLACK = 1e-6  # for sums of shares


def bad_gpus(setup: Setup, node: str, now: float) -> set[int]:
    holds = (hold for hold in setup.holds if hold.node == node and hold.starts_at <= now < hold.ends_at)
    return {hold.gpu for hold in holds if hold.gpu is not None}


def closed_nodes(setup: Setup, gang: Gang, now: float) -> set[str]:
    """Those out of service, and those that must be empty before the gang would have left."""
    gone_by = now + (gang.max_runtime or ASSUMED_RUNTIME_SECONDS) + gang.grace
    return {
        hold.node
        for hold in setup.holds
        if hold.gpu is None and now < hold.ends_at and (hold.starts_at <= now or hold.empty_by < gone_by)
    }


def meets_constraints(need: Need, labels: Mapping[str, str]) -> bool:
    return all(
        rule.soft or (labels.get(rule.label) in rule.values) != rule.negated for rule in need.constraints
    )


def spread_counts(layout: Layout, gangs: Iterable[Gang]) -> Counter[tuple[str, str]]:
    """The seated tasks of one job's gangs, by role and by the node or rack that they are spread over."""
    return Counter(
        (task.need.role, layout.nodes[task.seat.node].labels[task.need.spread.over])
        for gang in gangs
        for task in gang.tasks
        if task.seat and task.need.spread
    )


def sku_choices(setup: Setup, layout: Layout, gang: Gang) -> Iterator[Skus]:
    """The tasks of one role share a SKU."""
    needs = list(dict.fromkeys(task.need for task in gang.tasks))
    options = [
        [
            name
            for name, sku in setup.hardware.skus.items()
            if (layout.pins[need.pin].sku if need.pin else need.sku or name) == name
            and (sku.gpus or not need.charge.gpus)
            and need.gpu_memory_mib <= (sku.gpu_memory_mib or 0)
        ]
        for need in needs
    ]
    return (dict(zip(needs, choice, strict=True)) for choice in product(*options))


def choices_clear_of(setup: Setup, layout: Layout, gang: Gang, rivals: Iterable[Gang]) -> Iterator[Skus]:
    """Those of its choices that none of the rivals could use."""
    wanted = {pool for rival in rivals for skus in sku_choices(setup, layout, rival) for pool in _pools(skus)}
    return (skus for skus in sku_choices(setup, layout, gang) if wanted.isdisjoint(_pools(skus)))


def _pools(skus: Skus) -> set[tuple[str, str]]:
    return {(sku, need.pin or "") for need, sku in skus.items()}


def skus_of(layout: Layout, gang: Gang) -> Skus:
    return {task.need: layout.nodes[task.seat.node].sku for task in gang.tasks if task.seat}


def is_within_caps(setup: Setup, layout: Layout, gang: Gang, skus: Skus, others: Iterable[Gang]) -> bool:
    """A cap binds only what the gang asks more of. Tasks that are stopping no longer count."""
    caps = setup.policy(gang.vc).caps_of(gang.user)
    if not caps:
        return True
    held = [
        (other.job_id, layout.nodes[task.seat.node].sku, task.need.charge)
        for other in others
        for task in other.tasks
        if task.seat and (other.vc, other.user) == (gang.vc, gang.user) and not other.is_leaving
    ]
    for sku, cap in caps.items():
        if wanted := [amounts for on, amounts in _charges(setup, gang, skus) if sku in ("", on)]:
            counted = [(job_id, amounts) for job_id, on, amounts in held if sku in ("", on)]
            jobs = {job_id for job_id, _ in counted}
            before = (*Amounts.total(amounts for _, amounts in counted)[:3], len(jobs))
            more = (*Amounts.total(wanted)[:3], gang.job_id not in jobs)
            limits = (inf if limit is None else limit for limit in cap)
            if any(m and b + m > limit + _SLACK for b, m, limit in zip(before, more, limits, strict=True)):
                return False
    return True


def is_within_borrowing_limit(setup: Setup, gang: Gang, skus: Skus, others: Iterable[Gang]) -> bool:
    limit = setup.policy(gang.vc).max_borrowed_gpus
    if limit is None or not gang.gpus:
        return True
    borrowers = (other for other in others if other.vc == gang.vc and other.is_borrowed)
    wanted = sum(amounts.gpus for _, amounts in _charges(setup, gang, skus))
    return sum(other.gpus for other in borrowers if not other.is_leaving) + wanted <= limit + _SLACK


def _charges(setup: Setup, gang: Gang, skus: Skus) -> list[tuple[str, Amounts]]:
    return [
        (skus[task.need], task.need.on(setup.hardware.skus[skus[task.need]]).charge) for task in gang.tasks
    ]


def may_evict(setup: Setup, winner: Gang, victim: Gang) -> bool:
    """Without the rebalancer."""
    if victim.is_borrowed:
        return True
    if victim.vc != winner.vc:
        return False
    has_passed = victim.backfill and winner.id in victim.passed
    return victim.priority_class.rank < winner.priority_class.rank or (
        has_passed and setup.policy(winner.vc).queue_policy == "backfill"
    )

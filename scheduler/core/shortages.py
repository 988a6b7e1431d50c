"""Wait reasons that concern one role and one pool's hardware."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from scheduler.core.amounts import Amounts, plural
from scheduler.core.holds import Hold, HoldKind, clock_time
from scheduler.core.phrases import TASK_SLOTS, all_of, figure, quantity, some_of
from scheduler.core.survey import Survey
from scheduler.core.work import Need

_STATES = {
    HoldKind.CORDON: "cordoned",
    HoldKind.DRAIN: "being drained",
    HoldKind.MAINTENANCE: "under maintenance",
    HoldKind.FAULT: "faulty",
}


class Reason(NamedTuple):
    code: str
    message: str


def shortages(survey: Survey, need: Amounts, count: int, place: str, borrowing: bool) -> Iterator[Reason]:
    """One reason for all resources of which too little is free, and one for all that are scattered."""
    scarce: list[tuple[int, float]] = []  # each resource, with how much of it is free
    scattered: list[tuple[int, float]] = []
    for resource in _short(survey.free, need, count):
        free = _sum(survey.free, resource)
        (scattered if free >= need[resource] * count else scarce).append((resource, free))
    if beyond := [r for r, _ in scarce if need[r] * count > survey.total[r]][:1]:
        yield Reason(
            "QuotaTooSmall",
            f"It needs {quantity(beyond[0], need[beyond[0]] * count)}, but {place} now have only "
            f"{figure(beyond[0], survey.total[beyond[0]])} in all. "
            "Ask an admin for more, or submit a smaller job.",
        )
    elif scarce:
        wants = all_of(quantity(resource, need[resource] * count) for resource, _ in scarce)
        has = all_of(f"{figure(r, free)} of {quantity(r, survey.total[r])}" for r, free in scarce)
        message = f"It needs {wants}. In {place}, {has} are free."
        # Only inside a VC: its members may see its jobs, and nobody else's.
        if survey.holders:
            message += f" In use by {some_of(survey.holders)}."
        code = "TaskLimit" if scarce[0][0] == TASK_SLOTS else "NoIdleHardware" if borrowing else "QuotaInUse"
        yield Reason(code, message)
    if scattered:
        wants = all_of(quantity(resource, need[resource]) for resource, _ in scattered)
        wants = f"{count} times {wants}, each" if count > 1 else wants
        has = "; ".join(
            f"{quantity(r, free)} are free, but at most {quantity(r, _most(survey.free, r))} together"
            + (f", with room for {_copies(survey.free, r, need[r])} of its tasks" if count > 1 else "")
            for r, free in scattered
        )
        yield Reason("Fragmented", f"It needs {wants} on one node. In {place}, {has}.")


def futile_preemption(survey: Survey, need: Amounts, count: int) -> Iterator[Reason]:
    for resource in _short(survey.freeable, need, count)[:1]:
        yield Reason(
            "PreemptionWouldNotHelp",
            "Preempting lower classes would not make enough room: at most "
            f"{quantity(resource, _most(survey.freeable, resource))} could be freed on any node, "
            f"and {figure(resource, _sum(survey.freeable, resource))} in all.",
        )


def unavailable(survey: Survey, sku: str) -> Iterator[Reason]:
    if holds := [_described(hold) for hold in survey.holds if not hold.is_standby]:
        yield Reason("OutOfService", f"Some {sku} hardware takes no new tasks: {some_of(holds, '; ')}.")
    if len(holds) < len(survey.holds):
        yield Reason(
            "NodesNotStarted",
            f"{sku} nodes are started on demand, for jobs within their VC's quota. That takes some minutes.",
        )
    if survey.others_hosts:
        used = Amounts.total(host.ledger.outside for host in survey.others_hosts)
        nodes = some_of([host.node for host in survey.others_hosts])
        yield Reason("UsedByOthers", f"Work that is not Roost's takes {used} on {nodes}.")


def windows_in_the_way(survey: Survey, sku: str, gone_by: float, has_limit: bool) -> Iterator[Reason]:
    found = {host.availability.window for host in survey.hosts if host.is_open}
    windows = sorted((w for w in found if w and w.empty_by < gone_by), key=lambda w: (w.empty_by, w.node))
    if windows:
        first, nodes = windows[0], list(dict.fromkeys(window.node for window in windows))
        all_nodes = plural(len({host.node for host in survey.hosts}), f"{sku} node")
        limit = "Its maxRuntime would not end by then" if has_limit else "It has no maxRuntime"
        yield Reason(
            "Maintenance",
            f"{len(nodes)} of {all_nodes} ({some_of(nodes)}) "
            f"must be empty for maintenance from {clock_time(first.empty_by)}{_why(first)}. {limit}. "
            "Give one that ends before that, or wait until the maintenance is over.",
        )


def node_rules(surveys: list[Survey], need: Need) -> Iterator[Reason]:
    hard = [constraint for constraint in need.constraints if not constraint.soft]
    rules = [str(constraint) for constraint in hard]
    if need.spread:
        rules.append(f"at most {plural(need.spread.max_per, 'task')} per {need.spread.over}")
    if rules:
        hosts = {host for survey in surveys for host in survey.hosts}
        fitting = [host for host in hosts if all(constraint.allows(host.labels) for constraint in hard)]
        racks = (
            f", in {plural(len({host.labels['rack'] for host in fitting}), 'rack')}" if need.spread else ""
        )
        yield Reason(
            "Constraints",
            f"It only accepts nodes by these rules: {'; '.join(rules)}. "
            f"That leaves {len(fitting)} of {plural(len(hosts), 'node')}{racks}.",
        )


def _described(hold: Hold) -> str:
    until = f" until {clock_time(hold.ends_at)}" if hold.ends_at < float("inf") else ""
    return f"{hold.place} is {_STATES[hold.kind]}{until}{_why(hold)}"


def _why(hold: Hold) -> str:
    return f" ({hold.reason})" if hold.reason else ""


def _short(parts: Counter[Amounts], need: Amounts, count: int) -> list[int]:
    short = [r for r, wanted in enumerate(need) if wanted and _copies(parts, r, wanted) < count]
    return short if parts else short[:1]  # with no room at all, naming every resource says no more


def _copies(parts: Counter[Amounts], resource: int, wanted: float) -> float:
    return sum(max(0, part[resource]) // wanted * count for part, count in parts.items())


def _sum(parts: Counter[Amounts], resource: int) -> float:
    return sum(max(0, part[resource]) * count for part, count in parts.items())


def _most(parts: Counter[Amounts], resource: int) -> float:
    return max((part[resource] for part in parts), default=0)

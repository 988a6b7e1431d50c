"""Idle hardware goes to the gangs that found no room in their own VC and may borrow."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from heapq import heappop, heappush

from scheduler.core.actions import Actions
from scheduler.core.cluster import Cluster
from scheduler.core.lines import OWNER_MARK
from scheduler.core.queue import Line
from scheduler.core.turn import Turn
from scheduler.core.waits import Wait, Waits, likeness_of, reason_key
from scheduler.core.work import Gang


def lend(
    cluster: Cluster, turns: Mapping[str, Turn], actions: Actions, waits: Waits, is_full: Callable[[], bool]
) -> None:
    """The VC with the fewest borrowed GPUs for its weight goes first, and then the earlier submission."""
    failed: dict[str, set[Hashable]] = {vc: set() for vc in turns}
    lines = {vc: _worth_trying(cluster, turn.line, failed[vc]) for vc, turn in turns.items()}
    too_large: set[str] = set()
    heads: list[tuple[float, int, str, Hashable, Gang, str]] = []

    def call_next(vc: str) -> None:
        if head := next(lines[vc], None):
            borrowed = cluster.usage.borrowed_gpus[vc] / cluster.setup.policy(vc).borrowing_weight
            heappush(heads, (borrowed, head[1].job_id, vc, *head))

    for vc in turns:
        call_next(vc)
    while heads and not is_full():
        _, _, vc, likeness, gang, kind = heappop(heads)
        allowance = turns[vc].allowance(gang)
        # Where nothing but the hardware can be in the way, a kind that fails for one VC fails for all.
        is_limited = allowance or cluster.setup.policy(vc).max_borrowed_gpus is not None
        is_free = not is_limited and all(task.need.is_plain for task in gang.tasks)
        kind = kind.partition(OWNER_MARK)[0] if is_free else ""
        if kind in too_large or not actions.borrow(gang, allowance):
            if kind:
                too_large.add(kind)
            failed[vc].add(likeness)
            waits.add(Wait(gang, allowance))
        call_next(vc)


def _worth_trying(
    cluster: Cluster, line: Line, failed: set[Hashable]
) -> Iterator[tuple[Hashable, Gang, str]]:
    """Where one found no room, its like need not look."""
    for gang, kind in line.without(failed):
        if True not in gang.ways:
            if kind:
                failed.add(kind)
        elif gang.is_queued and gang.not_before <= cluster.now and cluster.gangs[gang.id] is gang:
            likeness = kind or (reason_key(cluster, gang), likeness_of(cluster, gang))
            if likeness not in failed:
                yield likeness, gang, kind

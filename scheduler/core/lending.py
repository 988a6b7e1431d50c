"""Idle hardware goes to the gangs that found no room in their own VC and may borrow."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from heapq import heappop, heappush

from scheduler.core.actions import Actions
from scheduler.core.cluster import Cluster
from scheduler.core.queue import Line, Settled
from scheduler.core.spec import PriorityClass
from scheduler.core.turn import Turn
from scheduler.core.waits import Wait, Waits, likeness_of, likeness_under_caps
from scheduler.core.work import Gang


def lend(
    cluster: Cluster, turns: Mapping[str, Turn], actions: Actions, waits: Waits, is_full: Callable[[], bool]
) -> None:
    """The VC with the fewest borrowed GPUs for its weight goes first, and then the earlier submission."""
    settled = {vc: Settled() for vc in turns}
    failed: dict[str, set[Hashable]] = {vc: set() for vc in turns}  # likenesses, for gangs of no kind
    lines = {vc: _worth_trying(cluster, turn.line, settled[vc], failed[vc]) for vc, turn in turns.items()}
    too_large: set[str] = set()
    heads: list[tuple[float, int, str, Gang, str]] = []

    def call_next(vc: str) -> None:
        if head := next(lines[vc], None):
            borrowed = cluster.usage.borrowed_gpus[vc] / cluster.setup.policy(vc).borrowing_weight
            heappush(heads, (borrowed, head[0].job_id, vc, *head))

    for vc in turns:
        call_next(vc)
    while heads and not is_full():
        _, _, vc, gang, kind = heappop(heads)
        allowance = turns[vc].capping.allowance(gang)
        # Where nothing but the hardware can be in the way, a kind that fails for one VC fails for all.
        is_limited = allowance or cluster.setup.policy(vc).max_borrowed_gpus is not None
        is_free = kind and not is_limited and all(task.need.is_plain for task in gang.tasks)
        if (is_free and kind in too_large) or not actions.borrow(gang, allowance):
            if is_free:
                too_large.add(kind)
            if not kind:
                failed[vc].add((likeness_under_caps if allowance else likeness_of)(cluster, gang))
            settled[vc].add(kind, gang.user if allowance else None)
            if allowance and kind:
                turns[vc].capping.settle(gang, allowance, settled[vc], borrowing=True)
            if gang.priority_class is PriorityClass.OPPO:  # the others have had a turn
                waits.add(Wait(gang))
        call_next(vc)


def _worth_trying(
    cluster: Cluster, line: Line, settled: Settled, failed: set[Hashable]
) -> Iterator[tuple[Gang, str]]:
    """Where one found no room, its like need not look."""
    for gang, kind in line.without(settled):
        if True not in gang.ways:
            settled.add(kind)
        elif gang.is_queued and gang.not_before <= cluster.now and cluster.gangs[gang.id] is gang:
            likenesses = () if kind else (likeness_of(cluster, gang), likeness_under_caps(cluster, gang))
            if failed.isdisjoint(likenesses):
                yield gang, kind

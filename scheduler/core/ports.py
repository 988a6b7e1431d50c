"""Port numbers. Their count is part of a placement; the numbers are chosen at the start."""

from collections.abc import Sequence
from itertools import chain, filterfalse, islice

from scheduler.core.cluster import Cluster
from scheduler.core.work import Gang, Seat

_STRIDE = 7919  # a prime: each attempt begins far from the last, so a retry escapes a port that is taken


def with_ports(cluster: Cluster, gang: Gang, seats: Sequence[Seat]) -> list[Seat] | None:
    """None if the ports have run out, which can happen only where nodes share an address."""
    given: dict[str, set[int]] = {}
    seated = []
    for task, seat in zip(gang.tasks, seats, strict=True):
        address, count = cluster.tree.hosts[seat.node, seat.chain].address, task.need.amounts.ports
        own = given.setdefault(address, set())
        numbers = _first_free(cluster.setup.ports, task.id, count, cluster.taken_ports[address], own)
        if len(numbers) < count:
            return None
        own.update(numbers)
        seated.append(seat.with_ports(numbers))
    return seated


def _first_free(ports: range, task_id: int, count: int, taken: set[int], own: set[int]) -> tuple[int, ...]:
    first = task_id * _STRIDE % len(ports)
    in_a_row = tuple(ports[first : first + count])
    if len(in_a_row) == count and taken.isdisjoint(in_a_row) and own.isdisjoint(in_a_row):
        return in_a_row
    free = filterfalse(taken.__contains__, chain(ports[first:], ports[:first]))
    return tuple(islice(filterfalse(own.__contains__, free), count))

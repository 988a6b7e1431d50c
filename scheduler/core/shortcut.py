"""The commonest placement without the search: one plain task, on free hardware of its VC.

It gives the seat that the search would. The simulator's checker compares the two.
"""

from math import inf

from scheduler.core.amounts import Amounts
from scheduler.core.cells import closest_gpus
from scheduler.core.cluster import Cluster
from scheduler.core.pools import Bin, Pool
from scheduler.core.rooms import usable_slots
from scheduler.core.work import Gang, Seat


def is_simple(cluster: Cluster, gang: Gang) -> bool:
    need = gang.tasks[0].need
    has_rules = need.constraints or need.spread or gang.failed_on
    return cluster.uses_caches and len(gang.tasks) == 1 and need.is_plain and not has_rules


def thriftiest_seat(cluster: Cluster, gang: Gang, pool: Pool) -> tuple[Seat, int] | None:
    """With the leaves of the cell, if that is unused so far. None leaves it to the search."""
    cluster.refresh_indexes(for_borrowers=False)
    size = gang.amounts
    scores = cluster.mixes.waste(gang.vc, pool.sku).scores(size)
    state = scores.best(pool.states)
    if state and scores[state] <= scores.of_opening(pool.unused_states()):
        bin = pool.by_state[state][0]
        seat = _seat_in(bin, bin.indexed_free, size)
        return seat and (seat, 0)
    for name, level in usable_slots(cluster, pool, [gang.tasks[0].need]):
        if cell := next(cluster.buddies[name].candidates(level), None):
            bin = Bin.of(pool, cell, cell.hosts[0])
            seat = _seat_in(bin, bin.free, size)
            return seat and (seat, cell.leaves)
    return None


def _seat_in(bin: Bin, free: Amounts, size: Amounts) -> Seat | None:
    host, cell, state = bin.host, bin.cell, bin.host.availability
    if state.window or not (state.is_open and bin.owned and free.covers(size)):
        return None
    gpus = closest_gpus(cell, int(size.gpus), set(cell.gpus).difference(host.taken_gpus, state.bad_gpus))
    return Seat(host.node, cell.chain.name, bin.owned.id, tuple(sorted(gpus)))


def is_full(cluster: Cluster, gang: Gang, pool: Pool) -> bool:
    """Then the search would find no free room either."""
    scores = cluster.mixes.waste(gang.vc, pool.sku).scores(gang.amounts)
    return not any(pool.unbound.values()) and scores.least(pool.states) == inf

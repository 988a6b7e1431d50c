"""The commonest placement without the search: one plain task, into a cell that its VC uses already.

It gives the seat that the search would. The simulator's checker compares the two.
"""

from math import inf

from scheduler.core.cells import closest_gpus
from scheduler.core.cluster import Cluster
from scheduler.core.pools import Pool
from scheduler.core.work import Gang, Seat


def is_simple(cluster: Cluster, gang: Gang) -> bool:
    need = gang.tasks[0].need
    has_rules = need.constraints or need.spread or gang.failed_on
    return cluster.uses_caches and len(gang.tasks) == 1 and need.is_plain and not has_rules


def thriftiest_seat(cluster: Cluster, gang: Gang, pool: Pool) -> Seat | None:
    """None leaves it to the search."""
    cluster.refresh_indexes(for_borrowers=False)
    size = gang.amounts
    scores = cluster.mixes.waste(gang.vc, pool.sku).scores(size)
    state = next(scores.ranked(pool.states), None)
    if state is None or scores[state] > scores.of_opening(pool.unused_states()):
        return None
    bin = pool.by_state[state][0]
    host, cell = bin.host, bin.cell
    if host.availability.window or not (bin.owned and bin.indexed_free.covers(size)):
        return None
    idle = set(cell.gpus).difference(host.taken_gpus, host.availability.bad_gpus)
    gpus = closest_gpus(cell, int(size.gpus), idle)
    return Seat(host.node, cell.chain.name, bin.owned.id, tuple(sorted(gpus)))


def is_full(cluster: Cluster, gang: Gang, pool: Pool) -> bool:
    """Then the search would find no free room either."""
    scores = cluster.mixes.waste(gang.vc, pool.sku).scores(gang.amounts)
    return not any(pool.unbound.values()) and scores.least(pool.states) == inf

"""Whether waiting can help a gang: a lowered quota or hardware out of service may leave it no room."""

from itertools import islice

from scheduler.core.choices import own_pools, remember
from scheduler.core.cluster import Cluster
from scheduler.core.placement import OWN_CELLS, Placement, Terms, place_by_evicting
from scheduler.core.victims import Reach
from scheduler.core.work import Gang


def could_fit(cluster: Cluster, gang: Gang, terms: Terms = OWN_CELLS) -> bool:
    """If its VC were empty. Of the terms, only an allowance counts."""
    if terms.allowance and terms.allowance.rules_out(cluster, gang):
        return False
    # Clearing all of a large VC takes long.
    if cluster.uses_caches and (_fitted_before(cluster, gang, terms) or _fits_a_corner(cluster, gang, terms)):
        return True
    everyone = [*cluster.charged[gang.vc].values(), *leaving_cells_of(cluster, gang.vc)]
    with cluster.without(everyone), cluster.fully_grown():
        return place_by_evicting(cluster, gang, Reach(gang.vc), terms) is not None


def leaving_cells_of(cluster: Cluster, vc: str) -> list[Gang]:
    """Until they have gone, their cells cannot be bound elsewhere."""
    return [gang for gang in cluster.leaving.values() if gang.vc == vc and not gang.is_borrowed]


def _fits_a_corner(cluster: Cluster, gang: Gang, terms: Terms) -> bool:
    """Once as many open bins of each pool are cleared as it has tasks."""
    tenants: dict[int, Gang] = {}
    for pool in own_pools(cluster, gang):
        bins = (bin for each in pool.bound.values() for bin in each.values() if bin.host.is_open)
        for bin in islice(bins, len(gang.tasks)):
            tenants |= {tenant.id: tenant for tenant, _ in bin.ledger.tenants.values()}
    with cluster.without(tenants.values()):
        placement = place_by_evicting(cluster, gang, Reach(gang.vc), terms)
    if placement:
        _note_fit(cluster, gang, placement)
    return placement is not None


def _note_fit(cluster: Cluster, gang: Gang, placement: Placement) -> None:
    """Unless time, or the tasks of others, could change it."""
    places = []
    for (_, need, *_), seat in zip(gang.tasks, placement.seats, strict=True):
        host = cluster.host_of(seat)
        pool = host and cluster.pool_of(gang.vc, need, host)
        if not (pool and need.is_plain) or need.spread or host in cluster.holds:
            return
        places.append((need, pool, cluster.tree.cells[seat.cell]))
    remember(cluster.known_fits, (gang.vc, gang.build), places)


def _fitted_before(cluster: Cluster, gang: Gang, terms: Terms) -> bool:
    """On cells that its VC still has."""
    places = cluster.known_fits.get((gang.vc, gang.build))
    if not (places and all(cell in pool.bound for _, pool, cell in places)):
        return False
    return not terms.allowance or terms.allowance.allows(gang, {need: pool for need, pool, _ in places})

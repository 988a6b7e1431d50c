"""A pool's room, counted for explaining rather than for placing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.cells import Host, share_of
from scheduler.core.cluster import Cluster
from scheduler.core.holds import Hold
from scheduler.core.pools import Bin, Pool
from scheduler.core.spec import PriorityClass
from scheduler.core.victims import room_without


@dataclass
class Survey:
    """Room is counted in equal parts, none larger than a node."""

    hosts: list[Host]  # where the pool's tasks could be
    total: Amounts = NOTHING
    free: Counter[Amounts] = field(default_factory=Counter)
    counted: Counter[Amounts] = field(default_factory=Counter)  # the part of it in cells that have no bin
    holders: list[str] = field(default_factory=list)  # the largest first; only of a VC's own cells
    bins: list[Bin] = field(default_factory=list)  # in use, or standing for unused cells
    holds: list[Hold] = field(default_factory=list)  # the active ones that take room from it
    others_hosts: list[Host] = field(default_factory=list)  # where work that is not Roost's does

    @cached_property
    def freeable(self) -> Counter[Amounts]:
        """If all `test` jobs went."""
        return self.counted + Counter(
            _room_without(b, PriorityClass.TEST) for b in self.bins if b.host.is_open
        )


def survey_of(cluster: Cluster, pool: Pool) -> Survey:
    cluster.refresh_indexes()
    hosts = cluster.tree.hosts_by_sku[pool.sku.name]
    survey = Survey(hosts)
    is_idle_pool = pool is cluster.idle_pools[pool.sku.name]
    if is_idle_pool:
        bins = [cluster.idle_bins[host] for host in hosts]
    else:
        bins = [bin for bins in pool.bound.values() for bin in bins.values()]
        if not +pool.unbound:
            survey.hosts = [bin.host for bin in bins]
    for capacity, count in Counter(bin.ledger.capacity for bin in bins).items():
        survey.total = survey.total.plus(capacity, count)
    survey.holders = sorted(sorted(pool.holders), key=pool.holders.__getitem__, reverse=True)
    touched = dict.fromkeys(bin.host for bin in bins)
    unused = list(_unused_bins(cluster, pool, survey, touched))
    survey.bins = bins + unused
    survey.free.update(
        _room_without(bin, None) if bin.owned and bin.host.yielding_tasks else bin.indexed_free
        for bin in bins
        if bin.host.is_open
    )
    survey.free.update(_room_without(bin, None) for bin in unused if bin.host.is_open)
    holds = (hold for host in touched for hold in cluster.holds.get(host, ()) if hold.is_active(cluster.now))
    survey.holds = sorted(set(holds), key=lambda hold: (hold.place, hold.kind, hold.reason))
    survey.others_hosts = sorted((h for h in touched if any(h.ledger.outside)), key=lambda h: h.cell.order)
    return survey


def _unused_bins(cluster: Cluster, pool: Pool, survey: Survey, touched: dict[Host, None]) -> Iterator[Bin]:
    """On sound hardware unused cells are just counted. Otherwise the best candidates stand for them."""
    for (chain_name, level), count in (+pool.unbound).items():
        hosts = [host for host in survey.hosts if host.cell.chain.name == chain_name]
        leaves, buddy = hosts[0].cell.chain.leaves[level], cluster.buddies[chain_name]
        part, parts = share_of(hosts[0], leaves), count * max(1, leaves // hosts[0].cell.leaves)
        survey.total = survey.total.plus(part, parts)
        if not (buddy.closed_leaves or any(any(host.ledger.outside) for host in hosts)):
            survey.free[part] += parts
            survey.counted[part] += parts
            continue
        cells = list(islice(buddy.candidates(level), count))
        is_short = len(cells) < count or any(cell.closed_leaves for cell in cells)
        touched |= dict.fromkeys(hosts if is_short else (host for cell in cells for host in cell.hosts))
        yield from (Bin.of(pool, cell, host) for cell in cells for host in cell.hosts)


def _room_without(bin: Bin, lower: PriorityClass | None) -> Amounts:
    """Once the borrowers have left, and the jobs of that class."""
    ledger = bin.host.ledger
    if not (lower or bin.host.yielding_tasks):
        return bin.free
    gone = {
        gang.id: gang
        for gang, _ in ledger.tenants.values()
        if gang.is_borrowed or gang.priority_class is lower
    }
    return room_without(bin, gone)[0]

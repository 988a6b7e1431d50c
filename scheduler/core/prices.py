"""What evicting in each bin would give and cost, kept in order of harm from one decision to the next."""

from collections.abc import Collection, Iterable, Iterator
from heapq import merge

from scheduler.core.amounts import Amounts
from scheduler.core.cluster import Cluster
from scheduler.core.index import Key
from scheduler.core.pools import Bin, Pool, Price, PriceList
from scheduler.core.victims import HARMLESS, Eviction, Reach, gangs_in_reach, harm, harm_to
from scheduler.core.work import Gang, Need

MAX_LISTS_PER_POOL = 32

Offer = tuple[Amounts, Key, Bin]


def price_of(bin: Bin, need: Need, reach: Reach) -> Price | None:
    """None if there is nothing to evict or wait for."""
    gone = gangs_in_reach([bin], reach)
    if not gone:
        return None
    eviction = Eviction({bin: [need]}, gone, reach.vc)
    room = eviction.rooms[bin]
    if not eviction.makes_room():
        return Price(room, (), [])
    victims = eviction.fewest_victims()
    return Price(room, (*harm(victims), bin.cell.order), victims)


def listed_victims(bin: Bin, need: Need, reach: Reach) -> list[Gang] | None:
    """For one task, if pricing has found them already. The indexes must be fresh."""
    listed = bin.pool.price_lists.get((need, reach))
    price = listed.prices.get(bin) if listed and bin not in listed.changed else None
    return price.victims if price and price.harm else None


class Prices:
    """Of a pool's bins, for one need and reach. Valid while the cluster does not change."""

    def __init__(self, cluster: Cluster, pool: Pool, need: Need, reach: Reach) -> None:
        self._listed, self._need, self._reach = PriceList(), need, reach
        if not cluster.uses_caches:
            bins: Iterable[Bin] = (bin for each in pool.bound.values() for bin in each.values())
        elif (only := reach.only if reach.only is not None else reach.only_guaranteed) is not None:
            bins = [*pool.with_yielding_work, *_bins_beside(cluster, pool, only)]
        else:
            # Passers differ from gang to gang, so the list leaves them out and their bins are priced afresh.
            self._listed = _up_to_date(
                pool, need, reach._replace(named=frozenset()) if reach.named else reach
            )
            bins = _bins_beside(cluster, pool, reach.named)
        prices = ((bin, price_of(bin, need, reach)) for bin in dict.fromkeys(bins) if bin.host.is_open)
        self._fresh = {bin: price for bin, price in prices if price}

    def __contains__(self, bin: Bin) -> bool:
        return bin in self._fresh or bin in self._listed.prices

    def gentlest_first(self) -> Iterator[Offer]:
        listed = self._listed_offers()
        fresh = sorted(((p.room, p.harm, bin) for bin, p in self._fresh.items() if p.harm), key=_harm)
        return iter(merge(listed, fresh, key=_harm)) if fresh else listed

    def _listed_offers(self) -> Iterator[Offer]:
        """A bin is listed under the least harm that it could do, and priced only once it comes up."""
        listed, position = self._listed, 0
        while position < len(listed.by_harm):
            bin = listed.by_harm[position]
            if bin in self._fresh:
                position += 1
            elif price := listed.prices[bin]:
                yield price.room, price.harm, bin
                position += 1
            else:
                listed.prices[bin] = price = price_of(
                    bin, self._need, self._reach._replace(named=frozenset())
                )
                if price and price.harm:
                    listed.by_harm.put(bin, price.harm)
                else:
                    listed.by_harm.discard(bin)


def _harm(offer: Offer) -> Key:
    return offer[1]


def _bins_beside(cluster: Cluster, pool: Pool, gang_ids: Iterable[int]) -> Iterator[Bin]:
    for gang in filter(None, map(cluster.gangs.get, gang_ids)):
        for host in filter(None, map(cluster.host_of, gang.seats)):
            yield from (bin for bin in cluster.owned_bins[host] if bin.pool is pool)


def _up_to_date(pool: Pool, need: Need, reach: Reach) -> PriceList:
    listed = pool.price_lists.pop((need, reach), None)
    if listed is None:
        listed = PriceList(changed=pool.with_yielding_work | pool.with_preemptible_work)
    if len(pool.price_lists) == MAX_LISTS_PER_POOL:
        del pool.price_lists[next(iter(pool.price_lists))]
    pool.price_lists[need, reach] = listed  # last, as the most recently used
    for bin in listed.changed:
        listed.drop(bin)
        if pool.may_be_contested(bin, reach.rank) and (gone := gangs_in_reach([bin], reach)):
            listed.prices[bin] = None
            listed.by_harm.put(bin, (*_least_harm(bin, need, gone.values()), bin.cell.order))
    listed.changed.clear()
    return listed


def _least_harm(bin: Bin, need: Need, in_reach: Collection[Gang]) -> Key:
    if bin.free.covers(need.amounts) or any(gang.is_held or gang.is_leaving for gang in in_reach):
        return HARMLESS
    return min(map(harm_to, in_reach))

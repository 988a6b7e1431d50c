"""The room that a pool offers one gang, best first, found as it is asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import chain, islice
from math import inf

from scheduler.core.amounts import Amounts
from scheduler.core.cells import Cell, Host
from scheduler.core.cluster import Cluster
from scheduler.core.fragmentation import Waste
from scheduler.core.node_rules import NodeRules
from scheduler.core.pools import Bin, Pool, Slot
from scheduler.core.prices import Offer, Prices, price_of
from scheduler.core.victims import HARMLESS, Reach, gangs_in_reach, room_without
from scheduler.core.work import Need

# Free cells come least lent first: after this many with no room, the rest have none either, or nearly.
_MAX_FULL_CELLS = 16
MAX_CANDIDATES = 64


@dataclass(slots=True, eq=False)
class Room:
    bin: Bin
    free: Amounts


class Rooms:
    """Iterable any number of times. Unbound cells are bound on trial, until `close`."""

    def __init__(
        self,
        cluster: Cluster,
        pool: Pool,
        needs: Sequence[Need],
        rules: NodeRules,
        reach: Reach | None,
        within: Cell | None,
        left_on_host: dict[Host, Amounts],
        *,
        emptiest_first: bool = False,
        waste: Waste | None = None,
        may_open_early: bool = False,
    ) -> None:
        self._cluster, self._pool, self._needs = cluster, pool, needs
        self._rules, self._reach, self._within = rules, reach, within
        self._least = needs[0].charge if len(needs) == 1 else _least(need.charge for need in needs)
        # What stands for the gang when the harm of making room is estimated.
        self._probe = needs[0] if len(needs) == 1 else Need(_least(need.amounts for need in needs))
        self._found: list[Room] = []
        self._bound_on_trial: list[Cell] = []
        self._left_on_host = left_on_host  # shared with the gang's other pools on the same hosts
        if emptiest_first:
            offers = self._emptiest_first()
        elif waste:
            offers = self._thriftiest_first(waste, may_open_early)
        else:
            offers = self._gentlest_first(self._unbound())
        self._source = (self._room(bin, free) for free, bin in offers if self._is_useful(bin, free))

    def __iter__(self) -> Iterator[Room]:
        yield from self._found
        for room in self._source:
            self._found.append(room)
            yield room

    def close(self) -> None:
        self._source.close()  # it refers to this object, which would leave both to the garbage collector
        for cell in reversed(self._bound_on_trial):
            self._cluster.buddies[cell.chain.name].release(cell)
        self._bound_on_trial.clear()

    def all_possible(self) -> list[Room]:
        """In used cells, and in the cells that an unused one could be bound to. Those exclude each other."""
        offers = list(self._gentlest_first(iter(())))
        for name, level in usable_slots(self._cluster, self._pool, self._needs):
            candidates = self._candidates(name, level, any)
            offers += [(free, bin) for _, each in islice(candidates, MAX_CANDIDATES) for free, _, bin in each]
        return [Room(bin, free) for free, bin in offers]

    def on_host(self, bin: Bin) -> Amounts:
        """The room on the bin's whole host."""
        if self._reach and (gone := gangs_in_reach([bin], self._reach)):
            return room_without(bin, gone)[1]
        return bin.host.ledger.free._replace(gpus=bin.host.spare_gpus(bin.host.cell, bin.host.taken_gpus))

    def _emptiest_first(self) -> Iterator[tuple[Amounts, Bin]]:
        yield from ((free, bin) for free, _, bin in self._unbound())
        yield from ((bin.free, bin) for bin in self._pool.rooms.emptiest(self._least))

    def _thriftiest_first(self, waste: Waste, may_open_early: bool) -> Iterator[tuple[Amounts, Bin]]:
        """By the waste that the largest task adds. An unused cell comes last, unless it saves enough."""
        pool, size = self._pool, max(need.charge for need in self._needs)
        unbound = ((free, bin) for free, _, bin in self._unbound())
        scores = waste.scores(size)
        to_open = scores.of_opening(pool.unused_states()) if may_open_early else inf
        for state in scores.ranked(pool.states):
            if scores[state] > to_open:
                yield from unbound
            yield from ((bin.free, bin) for bin in pool.by_state[state])
        if len(self._needs) > 1:
            too_small = (
                bin for bin in pool.rooms.fitting(self._least) if bin.state and scores[bin.state] == inf
            )
            yield from ((bin.free, bin) for bin in too_small)
        yield from unbound

    def _gentlest_first(self, unbound: Iterator[Offer]) -> Iterator[tuple[Amounts, Bin]]:
        """Free room in used cells, then borrowers' room in them, unused cells, and the VC's own work."""
        pool = self._pool
        indexed = chain(pool.rooms.fitting(self._least), pool.rooms_beside_owners.fitting(self._least))
        if self._reach is None:
            yield from ((bin.free, bin) for bin in indexed)
            yield from ((free, bin) for free, _, bin in unbound)
            return
        prices = Prices(self._cluster, pool, self._probe, self._reach)
        yield from ((bin.free, bin) for bin in indexed if bin not in prices)
        for free, _, bin in merge(prices.gentlest_first(), unbound, key=lambda offer: offer[1][:1]):
            yield free, bin

    def _unbound(self) -> Iterator[Offer]:
        """Bind the VC's unused cells one at a time."""
        for name, level in usable_slots(self._cluster, self._pool, self._needs):
            for _ in range(self._pool.unbound[name, level]):
                # A cell that only some roles may use comes second, or it could use up the only slot.
                found = next(self._candidates(name, level, all), None)
                if not found and len(self._needs) > 1:
                    found = next(self._candidates(name, level, any), None)
                if not found:
                    break
                self._cluster.buddies[name].bind(found[0])
                self._bound_on_trial.append(found[0])
                yield from found[1]

    def _candidates(
        self, chain_name: str, level: int, enough: Callable[[Iterator[bool]], bool]
    ) -> Iterator[tuple[Cell, list[Offer]]]:
        full_cells = 0
        for cell in self._cluster.buddies[chain_name].candidates(level, self._within):
            if not any(
                h.is_open and enough(self._rules.allows(n, h) for n in self._needs) for h in cell.hosts
            ):
                continue
            bins = [Bin.of(self._pool, cell, host) for host in cell.hosts if host.is_open]
            priced = [self._offer(bin) for bin in bins]
            roomy = [each for each in priced if any(each[0].covers(need.amounts) for need in self._needs)]
            offers = [offer for offer in roomy if self._is_useful(offer[2], offer[0])]
            if offers and (enough is any or self._has_devices_for_all(bins)):
                yield cell, sorted(offers, key=lambda offer: offer[1])
            elif roomy and any(need.devices for need in self._needs):
                continue  # other cells may have other devices
            elif (full_cells := full_cells + 1) == _MAX_FULL_CELLS:
                return

    def _offer(self, bin: Bin) -> Offer:
        price = self._reach and price_of(bin, self._probe, self._reach)
        return (price.room, price.harm, bin) if price else (bin.free, HARMLESS, bin)

    def _has_devices_for_all(self, bins: list[Bin]) -> bool:
        return all(any(self._rules.takes(need, bin) for bin in bins) for need in self._needs if need.devices)

    def _is_useful(self, bin: Bin, free: Amounts) -> bool:
        return any(free.covers(need.amounts) and self._rules.takes(need, bin) for need in self._needs)

    def _room(self, bin: Bin, free: Amounts) -> Room:
        """Bins on one host share what it has left; splitting that here makes rooms independent."""
        if bin.cell is not bin.host.cell:
            if bin.host not in self._left_on_host:
                self._left_on_host[bin.host] = self.on_host(bin)
            free = free.capped_at(self._left_on_host[bin.host])
            self._left_on_host[bin.host] = self._left_on_host[bin.host].minus(free)
        return Room(bin, free)


def usable_slots(cluster: Cluster, pool: Pool, needs: Sequence[Need]) -> Iterator[Slot]:
    """The kinds of unused cell that one of the tasks would fit, smallest first."""
    chains = cluster.setup.hardware.chains
    unused = [(chains[name].leaves[level], name, level) for (name, level), n in pool.unbound.items() if n > 0]
    for _, name, level in sorted(unused):
        largest_bin = chains[name].leaves[min(level, chains[name].node_level)]
        if any(pool.sku.fits(need.amounts, largest_bin) for need in needs):
            yield name, level


def _least(parts: Iterable[Amounts]) -> Amounts:
    return Amounts._make(map(min, zip(*parts, strict=True)))

"""Where tasks may go: a VC's cells of one SKU, a pinned cell, or all hardware of a SKU for borrowers."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.cells import Cell, Host, Ledger, share_of
from scheduler.core.claims import WHOLE
from scheduler.core.fragmentation import RoomState
from scheduler.core.hardware import Chain, Sku
from scheduler.core.index import Key, RoomIndex, SortedIndex
from scheduler.core.work import Gang

Slot = tuple[str, int]  # a chain and a level
_NO_TASK = 1 << 62


@dataclass(eq=False, slots=True, repr=False)
class Bin:
    """The part of an owned cell that lies on one host, or a whole host as borrowers see it.

    A guaranteed task is charged to one bin. Two cells that happen to be bound to one node never add up.
    """

    pool: "Pool"
    host: Host
    owned: Cell | None
    ledger: Ledger
    preemptible_tasks: int = 0
    state: RoomState | None = None  # under which its pool lists it
    indexed_free: Amounts = NOTHING  # `free`, as of the pool's last refresh

    @classmethod
    def of(cls, pool: "Pool", owned: Cell, host: Host) -> "Bin":
        return cls(pool, host, owned, Ledger(share_of(host, owned.leaves)))

    @property
    def cell(self) -> Cell:
        return self.owned if self.owned and self.owned.level < self.host.cell.level else self.host.cell

    @property
    def free(self) -> Amounts:
        host, own = self.host, self.ledger
        free = host.ledger.free
        if not own.equals(host.ledger):  # they are mostly equal where the cell is a whole node
            free = free.capped_at(own.free)
        gpus = host.spare_gpus(self.cell, host.taken_gpus)
        return free if gpus == free.gpus else free.with_gpus(gpus)


class Price(NamedTuple):
    """Of evicting in one bin."""

    room: Amounts  # that it could make
    harm: Key  # of making room for one task; empty if none fits
    victims: list[Gang]  # for that task


@dataclass(slots=True)
class PriceList:
    """See prices.py. The pool notes which bins have changed since they were priced."""

    prices: dict[Bin, Price | None] = field(default_factory=dict)  # None until it is needed
    by_harm: SortedIndex[Bin] = field(default_factory=SortedIndex)
    changed: dict[Bin, None] = field(default_factory=dict)

    def drop(self, bin: Bin) -> None:
        self.prices.pop(bin, None)
        self.by_harm.discard(bin)


@dataclass(eq=False, slots=True, repr=False)
class Pool:
    sku: Sku
    pin: str | None = None
    unbound: Counter[Slot] = field(default_factory=Counter)
    slot_states: dict[Slot, RoomState] = field(default_factory=dict)  # what an unused cell has on one node
    bound: dict[Cell, dict[Host, Bin]] = field(default_factory=dict)
    task_counts: Counter[Cell] = field(default_factory=Counter)
    holders: Counter[str] = field(default_factory=Counter)  # tasks plus GPUs, by the job's label
    rooms: RoomIndex[Bin] = field(default_factory=RoomIndex)
    # A VC's bins by what they have left, so that equal ones are weighed once.
    by_state: dict[RoomState, SortedIndex[Bin]] = field(default_factory=dict)
    states: list[RoomState] = field(default_factory=list)  # its keys, sorted
    # Borrowers only: hosts with a bound cell, which they try last as the owner is likelier to come there.
    rooms_beside_owners: RoomIndex[Bin] = field(default_factory=RoomIndex)
    # The only bins where evicting or waiting can gain anything. Dicts, as their order is repeatable.
    with_yielding_work: dict[Bin, None] = field(default_factory=dict)
    with_preemptible_work: dict[Bin, None] = field(default_factory=dict)
    price_lists: dict[Hashable, PriceList] = field(default_factory=dict)  # by need and reach

    def may_be_contested(self, bin: Bin, rank: int | None) -> bool:
        return bin in self.with_yielding_work or (rank is not None and bin in self.with_preemptible_work)

    def own(self, chain: Chain, level: int, count: int) -> None:
        size = self.sku.times(chain.leaves[min(level, chain.node_level)])
        self.slot_states[chain.name, level] = int(size.gpus) * WHOLE, size.cpu_milli, size.memory_mib
        self.unbound[chain.name, level] += count

    def unused_states(self) -> list[RoomState]:
        return [state for slot, state in self.slot_states.items() if self.unbound[slot]]

    def refresh(self, bin: Bin, *, is_beside_owner: bool = False) -> None:
        if not bin.host.is_open:
            self.forget(bin)
            return
        cell = bin.cell
        bin.indexed_free = free = bin.free
        left = sorted(remainders.values()) if (remainders := bin.host.remainders(cell)) else ()
        largest = free.gpus or (left[-1] / WHOLE if left else 0)
        if not bin.owned:
            (self.rooms if is_beside_owner else self.rooms_beside_owners).discard(bin)
            key = (largest, *free[1:], 0, cell.order)
            (self.rooms_beside_owners if is_beside_owner else self.rooms).put(bin, key)
            return
        # Inside a VC, ties go to the cell with the oldest task, wherever it happens to be bound.
        key = (largest, *free[1:], min(bin.ledger.tenants, default=_NO_TASK), cell.order)
        self.rooms.put(bin, key)
        self._list(bin, (round(largest * WHOLE), free.cpu_milli, free.memory_mib, *left), key[3:])
        _mark(self.with_yielding_work, bin, bin.host.yielding_tasks > 0)
        _mark(self.with_preemptible_work, bin, bin.preemptible_tasks > 0)
        for listed in self.price_lists.values():
            listed.changed[bin] = None

    def forget(self, bin: Bin) -> None:
        self.rooms.discard(bin)
        self.rooms_beside_owners.discard(bin)
        self.with_yielding_work.pop(bin, None)
        self.with_preemptible_work.pop(bin, None)
        self._unlist(bin)
        for listed in self.price_lists.values():
            listed.drop(bin)
            listed.changed.pop(bin, None)

    def _list(self, bin: Bin, state: RoomState, tie_break: Key) -> None:
        if state != bin.state:
            self._unlist(bin)
            bin.state = state
        if (alike := self.by_state.get(state)) is None:
            alike = self.by_state[state] = SortedIndex()
            insort(self.states, state)
        alike.put(bin, tie_break)

    def _unlist(self, bin: Bin) -> None:
        if bin.state:
            if len(alike := self.by_state[bin.state]) > 1:
                alike.discard(bin)
            else:
                del self.by_state[bin.state], self.states[bisect_left(self.states, bin.state)]
            bin.state = None


def _mark(bins: dict[Bin, None], bin: Bin, is_member: bool) -> None:
    if is_member:
        bins[bin] = None
    else:
        bins.pop(bin, None)

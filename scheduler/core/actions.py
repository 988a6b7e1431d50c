"""What a cycle can do for one gang: start it, hold hardware for it, evict for it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf

from scheduler.core.amounts import NOTHING, Amounts, exact_gpus
from scheduler.core.backfill import widest_reach
from scheduler.core.caps import Allowance
from scheduler.core.cells import Host, Ledger
from scheduler.core.choices import own_pools
from scheduler.core.cluster import Cluster
from scheduler.core.evictions import Cause, Figures, cause_of
from scheduler.core.fitting import has_room_for, taken_on
from scheduler.core.placement import Placement, Terms, place_by_evicting, place_now
from scheduler.core.policy import Fitness
from scheduler.core.ports import with_ports
from scheduler.core.rebinding import place_by_rebinding
from scheduler.core.shortcut import is_simple
from scheduler.core.spec import PriorityClass
from scheduler.core.states import Phase
from scheduler.core.topology import drawn_together
from scheduler.core.victims import Reach, harm
from scheduler.core.work import Gang, Seat, Task


class Actions:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._started: set[int] = set()
        self.causes: dict[int, Cause] = {}  # by the id of the gang that gives way

    def find_guaranteed(self, gang: Gang, terms: Terms) -> Placement | None:
        """Allocate, or else reclaim, or else preempt, or else move a cell."""
        cluster = self._cluster
        if cluster.uses_caches and self._is_short_of_gpus(gang):
            return None
        placement = place_now(cluster, gang, terms)
        if self._could_save_a_cell(gang, placement) if placement else self._could_reclaim(gang):
            reclaimed = place_by_evicting(cluster, gang, Reach(gang.vc), terms)
            if placement is None or (reclaimed and reclaimed.opened_leaves < placement.opened_leaves):
                placement = reclaimed
        if placement is None:
            reach = widest_reach(cluster, gang)
            placement = place_by_evicting(cluster, gang, reach, terms)
            if placement is None:
                return place_by_rebinding(cluster, gang, reach, terms)
        return drawn_together(cluster, gang, placement, terms)

    def borrow(self, gang: Gang, allowance: Allowance | None) -> bool:
        cluster = self._cluster
        limit = cluster.setup.policy(gang.vc).max_borrowed_gpus
        left = inf if limit is None else max(0, exact_gpus(limit - cluster.usage.borrowed_gpus[gang.vc]))
        terms = Terms(borrowing=True, allowance=allowance, most_gpus=left)
        placement = place_now(cluster, gang, terms)
        return bool(placement and self.start(gang, drawn_together(cluster, gang, placement, terms).seats))

    def take(self, gang: Gang, placement: Placement, terms: Terms, drus: Mapping[int, Figures]) -> bool:
        """Start the gang, or evict the victims and hold their hardware. False if ports have run out.

        `drus` has the figures of the victims that only the rebalancer may evict.
        """
        if placement.reach is None:
            return self.start(gang, placement.seats)
        cluster = self._cluster
        if not placement.demoted:
            placement = self._with_lazy_victims_demoted(gang, placement, placement.reach, terms)
        for victim in {victim.id: victim for victim in (*placement.victims, *placement.demoted)}.values():
            self.causes[victim.id] = cause_of(cluster, victim, gang, drus.get(victim.id))
        for victim in placement.demoted:
            cluster.put(victim.without_quota())
        for victim in placement.victims:
            has_no_process = victim.is_held or victim.id in self._started
            cluster.put(victim.in_phase(Phase.QUEUED if has_no_process else Phase.STOPPING))
        held = gang.seated(placement.seats, Phase.HELD)
        cluster.put(held)
        if self._is_clear(held):
            self.start(held, placement.seats)
        return True

    def start_held(self, held: Gang) -> None:
        """Start on the held hardware once it is clear, or sooner on other hardware that has come free."""
        cluster = self._cluster
        if self._is_clear(held):
            self.start(held, held.seats)
        elif held.backfill:  # otherwise only these seats are known to delay nobody
            cells = {seat.cell for seat in held.seats}
            with cluster.trial():
                cluster.drop(held.id)
                elsewhere = place_now(
                    cluster, held, Terms(allowance=Allowance.of(cluster, held.vc, held.user))
                )
                # Not at the price of a cell that the held seats would leave whole.
                bound = {cell.id for pool in own_pools(cluster, held) for cell in pool.bound}
            opened = sum(cluster.tree.cells[cell].leaves for cell in cells - bound)
            if elsewhere and elsewhere.opened_leaves <= opened:
                self.start(held, elsewhere.seats)

    def start(self, gang: Gang, seats: Iterable[Seat]) -> bool:
        seated = with_ports(self._cluster, gang, list(seats))
        if seated:
            self._cluster.put(gang.seated(seated, Phase.STARTING, placed_at=self._cluster.now))
            self._started.add(gang.id)
        return seated is not None

    def _is_short_of_gpus(self, gang: Gang) -> bool:
        """A count that spares the searches for most of a full VC's line."""
        if gang.priority_class is PriorityClass.PROD:
            return False
        cluster = self._cluster
        missing = gang.gpus + cluster.usage.guaranteed_gpus[gang.vc] - cluster.owned_gpus.get(gang.vc, 0)
        if missing <= 0:
            return False
        return exact_gpus(missing - sum(each.gpus for each in cluster.passers.get(gang.id, {}).values())) > 0

    def _could_reclaim(self, gang: Gang) -> bool:
        """With no borrower anywhere, the search would only repeat that for free room."""
        return bool(self._cluster.borrowed_tasks) or not is_simple(self._cluster, gang)

    def _could_save_a_cell(self, gang: Gang, free: Placement) -> bool:
        """Breaking into an unused cell to spare a borrower would cost the VC a shape that it has alone."""
        return (
            free.opened_leaves > 0
            and not free.meets_wishes
            and self._cluster.setup.policy(gang.vc).fitness is Fitness.PACK
            and any(pool.with_yielding_work for pool in own_pools(self._cluster, gang))
        )

    def _with_lazy_victims_demoted(
        self, gang: Gang, placement: Placement, reach: Reach, terms: Terms
    ) -> Placement:
        """Victims that asked for lazy preemption keep running as borrowers, if that spares anyone."""
        lazy = [v for v in placement.victims if v.is_lazy and not (v.is_borrowed or v.is_held)]
        if not lazy:
            return placement
        with self._cluster.trial():
            for victim in lazy:
                self._cluster.put(victim.as_borrower())
            # Nobody new is drawn in, but for borrowers.
            others = frozenset(victim.id for victim in placement.victims)
            gentler = place_by_evicting(self._cluster, gang, reach._replace(only_guaranteed=others), terms)
        if gentler is None or harm(gentler.victims)[1:3] >= harm(placement.victims)[1:3]:
            return placement
        return replace(gentler, demoted=tuple(lazy))

    def _is_clear(self, held: Gang) -> bool:
        wanted: dict[Ledger, Amounts] = {}
        for task, seat in zip(held.tasks, held.seats, strict=True):
            host = self._cluster.host_of(seat)
            if not (host and _are_devices_clear(held, task, host)):
                return False
            bins = self._cluster.owned_bins[host]
            for ledger in (host.ledger, *(bin.ledger for bin in bins if task.id in bin.ledger.tenants)):
                wanted[ledger] = wanted.get(ledger, NOTHING).plus(task.need.amounts)
        return all(ledger.capacity.minus(ledger.present).covers(need) for ledger, need in wanted.items())


def _are_devices_clear(held: Gang, task: Task, host: Host) -> bool:
    if task.need.is_plain:
        return bool(task.seat and all(host.taken_gpus[gpu] == 1 for gpu in task.seat.gpus))
    here = [seat for seat in held.seats if (seat.node, seat.chain) == (host.node, host.cell.chain.name)]
    return has_room_for(host, taken_on(host, held.vc, only_present=True), here)

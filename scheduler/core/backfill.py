"""Letting later gangs pass those that do not fit, without starving them."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from scheduler.core.choices import own_pools
from scheduler.core.cluster import Cluster
from scheduler.core.empty_vc import could_fit, leaving_cells_of
from scheduler.core.placement import Placement, place_by_evicting
from scheduler.core.policy import QueuePolicy
from scheduler.core.pools import Pool
from scheduler.core.queue_state import Kept
from scheduler.core.rebinding import place_by_rebinding
from scheduler.core.spec import PriorityClass
from scheduler.core.states import Phase
from scheduler.core.victims import Reach
from scheduler.core.work import Gang, Seat

# Enough to keep anyone from starving: a gang further back is recorded once it has moved up.
MAX_PASSED = 20


def widest_reach(cluster: Cluster, gang: Gang) -> Reach:
    """Borrowers, the VC's lower classes, and the backfilled gangs that passed this one."""
    backfills = cluster.setup.policy(gang.vc).queue_policy is QueuePolicy.BACKFILL
    return Reach(gang.vc, gang.rank, frozenset(cluster.passers.get(gang.id, ()) if backfills else ()))


class Ahead:
    """The gangs of one VC that have had their turn in this cycle and still wait."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._now = cluster, cluster.now
        self._waiting: dict[Pool, list[Gang]] = {}
        self._pools_by_shape: dict[str, list[Pool]] = {}
        self._hopeless: dict[int, bool] = {}
        self._shadows: dict[int, tuple[float, list[Gang]]] = {}

    def add(self, gang: Gang) -> bool:
        """A gang holds up only the hardware that it could use. False if it is too far back to be recorded."""
        is_recorded = False
        for pool in self._pools_of(gang):
            rivals = self._waiting.setdefault(pool, [])
            # The first of each class is always recorded.
            if len(rivals) < MAX_PASSED or rivals[-1].priority_class is not gang.priority_class:
                rivals.append(gang)
                is_recorded = True
        return is_recorded

    def of_higher_class(self, gang: Gang) -> Gang | None:
        firsts = (self._waiting[pool][0] for pool in self._pools_of(gang) if pool in self._waiting)
        return next((first for first in firsts if first.priority_class is not gang.priority_class), None)

    def rivals(self, gang: Gang, seats: tuple[Seat, ...]) -> list[list[Gang]]:
        """For each pool that these seats are in, who waits for it, first in line first."""
        if not self._waiting:
            return []
        hosts = (
            (task.need, self._cluster.host_of(seat)) for task, seat in zip(gang.tasks, seats, strict=True)
        )
        pools = dict.fromkeys(self._cluster.pool_of(gang.vc, need, host) for need, host in hosts if host)
        lines = (
            [r for r in self._waiting.get(pool, ()) if r.job_id != gang.job_id] for pool in pools if pool
        )
        return [line for line in lines if line]

    def wanted_pools(self, gang: Gang) -> frozenset[Pool]:
        """Those that it could use and another job waits for."""
        lines = ((pool, self._waiting.get(pool, ())) for pool in self._pools_of(gang))
        return frozenset(pool for pool, line in lines if any(each.job_id != gang.job_id for each in line))

    def passed_by(self, gang: Gang, placement: Placement) -> list[Gang]:
        """Those of its own class; a higher one may evict it anyway."""
        if not self._waiting:
            return []
        rivals = (rival for line in self.rivals(gang, placement.seats) for rival in line)
        passed = [rival for rival in rivals if rival.priority_class is gang.priority_class]
        if placement.demoted or any(not victim.is_borrowed for victim in placement.victims):
            # Or three gangs could evict each other in a ring. Ids rise with each time of queueing.
            return [rival for rival in passed if rival.id < gang.id]
        return passed

    def would_be_delayed(self, gang: Gang, placement: Placement) -> Gang | None:
        """The first in line that this gang, which cannot be evicted for it, could keep waiting longer."""
        for first, *_ in self.rivals(gang, placement.seats):
            start, ended = self._shadow(first)
            if gang.max_runtime and self._latest_start(placement) + gang.max_runtime <= start < inf:
                continue
            if first.id not in self._hopeless:
                self._hopeless[first.id] = start == inf and not could_fit(self._cluster, first)
            if self._hopeless[first.id]:
                continue
            with self._cluster.without([*ended, *placement.victims, *placement.demoted]):
                self._cluster.put(replace(gang.seated(placement.seats, Phase.HELD), passed=frozenset()))
                if not self._fits(first):
                    return first
        return None

    def kept_for(self, first: Gang) -> Iterator[Kept]:
        """The idle GPUs among those on which it is expected to start."""
        start, ended = self._shadow(first)
        # With no time limit to go by, that is where the least work is in its way.
        anyone = Reach(first.vc, PriorityClass.PROD.rank)
        placement = place_by_evicting(self._cluster, first, anyone) if start == inf else None
        if placement is None:
            with self._cluster.without(ended):
                placement = self._fits(first)
        for seat in placement.seats if placement else ():
            host = self._cluster.host_of(seat)
            if host and (idle := tuple(gpu for gpu in seat.gpus if gpu not in host.taken_gpus)):
                yield Kept(first.job_id, seat.node, idle)

    def _latest_start(self, placement: Placement) -> float:
        cluster, in_the_way = self._cluster, list(placement.victims)
        for seat in placement.seats if placement.reach else ():
            if host := cluster.host_of(seat):
                in_the_way += (gang for gang, _ in host.ledger.tenants.values() if gang.is_leaving)
        return max([self._now, *(gang.exits_by(self._now, cluster.setup) for gang in in_the_way)])

    def _pools_of(self, gang: Gang) -> list[Pool]:
        if gang.shape not in self._pools_by_shape:
            self._pools_by_shape[gang.shape] = own_pools(self._cluster, gang)
        return self._pools_by_shape[gang.shape]

    def _shadow(self, first: Gang) -> tuple[float, list[Gang]]:
        """When `first` starts at the latest, going by time limits, and what has ended by then."""
        if first.id not in self._shadows:
            ends = [
                (gang.deadline(self._now), gang)
                for gang in self._cluster.charged[first.vc].values()
                # Those let in for their small size must leave room all together, not each by itself.
                if gang.max_runtime or first.id not in gang.passed
            ]
            ends += [(self._now, gang) for gang in leaving_cells_of(self._cluster, first.vc)]

            def ended_by(time: float) -> list[Gang]:
                return [gang for end, gang in ends if end <= time]

            def fits_at(time: float) -> bool:
                with self._cluster.without(ended_by(time)):
                    return self._fits(first) is not None

            times = sorted({inf, *(end for end, _ in ends)})
            start = times[bisect_left(times, True, hi=len(times) - 1, key=fits_at)]
            self._shadows[first.id] = start, ended_by(start)
        return self._shadows[first.id]

    def _fits(self, gang: Gang) -> Placement | None:
        cluster, reach = self._cluster, widest_reach(self._cluster, gang)
        return place_by_evicting(cluster, gang, reach) or place_by_rebinding(cluster, gang, reach)

"""The queue policy that evicts nobody: fewer gangs are considered while the first keeps losing."""

from fractions import Fraction
from math import inf

from scheduler.core.choices import own_pools
from scheduler.core.cluster import Cluster
from scheduler.core.pools import Pool
from scheduler.core.queue_state import QueueState
from scheduler.core.work import Gang

FLOOR_WARNING, FLOOR_RESET = "ScalebackFloor", "ScalebackReset"


class Scaleback:
    """For one turn of one VC. Only gangs of the first one's class and hardware are counted and kept back."""

    def __init__(self, cluster: Cluster, vc: str, state: QueueState) -> None:
        self._cluster, self._policy = cluster, cluster.setup.policy(vc)
        self._floor_since, self._is_reported = state.floor_since, state.is_floor_reported
        self.considered = min(state.considered or self._policy.max_considered, self._policy.max_considered)
        self.first: Gang | None = None
        self.next_due = inf
        self._pools: frozenset[Pool] = frozenset()
        self._competes: dict[str, bool] = {}  # by shape
        self._seen = 0
        self._has_first_started = self._was_first_passed = False
        self._is_reset = (
            self._floor_since is not None and self._time_left(self._policy.floor_reset_seconds) <= 0
        )
        if self._is_reset:
            self.considered = self._policy.max_considered

    def barred_to(self, gang: Gang) -> frozenset[Pool]:
        """Call for each gang that could start, in line. The pools for which it is too far back."""
        if self.first is None:
            self.first, self._pools = gang, frozenset(own_pools(self._cluster, gang))
        if self._has_first_started or not self._competes_with_first(gang):
            return frozenset()
        self._seen += 1
        return self._pools if self._seen > self.considered else frozenset()

    def is_counting(self, gang: Gang) -> bool:
        """Whether more gangs like it would still bring the limit nearer."""
        return (
            not self._has_first_started and self._seen <= self.considered and self._competes_with_first(gang)
        )

    def could_hold_up_others(self, gang: Gang) -> bool:
        return gang is self.first and self.considered < len(self._cluster.waiting[gang.vc])

    def pass_over_first(self) -> None:
        """No room that gathers would let it start, so the next gang is first."""
        self.first, self._seen = None, 0
        self._competes.clear()

    def note_start(self, gang: Gang, ahead_of_first: bool) -> None:
        self._has_first_started |= gang is self.first
        self._was_first_passed |= ahead_of_first and self._competes_with_first(gang)

    def conclude(self, state: QueueState) -> tuple[QueueState, str]:
        """The next state, and any notice for the first gang. A turn with no start leaves the count."""
        notice = FLOOR_RESET if self._is_reset and not self._has_first_started else ""
        considered = self.considered
        if self._has_first_started:
            considered = self._policy.max_considered
        elif self._was_first_passed:
            considered = max(1, int(considered * Fraction(str(self._policy.scaleback))))
        # Where only one is ever considered, that is strict order and nothing to warn of.
        is_at_floor = considered == 1 < self._policy.max_considered
        if not is_at_floor or self._is_reset or self._has_first_started or self.first is None:
            self._floor_since, self._is_reported = None, False
        else:
            self._floor_since = self._cluster.now if self._floor_since is None else self._floor_since
            waits = [self._policy.floor_warning_seconds, self._policy.floor_reset_seconds]
            if not self._is_reported and self._time_left(waits[0]) <= 0:
                self._is_reported, notice = True, FLOOR_WARNING
            self.next_due = self._floor_since + min(waits[self._is_reported :])
        return state._replace(
            considered=considered if considered < self._policy.max_considered else None,
            floor_since=self._floor_since,
            is_floor_reported=self._is_reported,
        ), notice

    def _time_left(self, seconds: int) -> float:
        assert self._floor_since is not None
        return self._floor_since + seconds - self._cluster.now

    def _competes_with_first(self, gang: Gang) -> bool:
        if gang.shape not in self._competes:
            is_same_class = self.first is not None and gang.priority_class is self.first.priority_class
            self._competes[gang.shape] = is_same_class and not self._pools.isdisjoint(
                own_pools(self._cluster, gang)
            )
        return self._competes[gang.shape]

"""One VC's turn in a cycle: its own cells go to its gangs, in line."""

from collections.abc import Callable, Hashable
from math import inf

from scheduler.core.actions import Actions
from scheduler.core.backfill import Ahead
from scheduler.core.capping import Capping
from scheduler.core.caps import Allowance
from scheduler.core.charging import charged_in_place
from scheduler.core.cluster import Cluster
from scheduler.core.empty_vc import could_fit
from scheduler.core.evictions import Figures
from scheduler.core.placement import OWN_CELLS, Placement, Terms
from scheduler.core.policy import QueuePolicy
from scheduler.core.queue import Line, Settled
from scheduler.core.queue_state import QueueState
from scheduler.core.rebalancer import Rebalancer
from scheduler.core.scaleback import Scaleback
from scheduler.core.spec import PriorityClass
from scheduler.core.waits import Wait, Waits, likeness_of, likeness_under_caps
from scheduler.core.work import Gang


class Turn:
    def __init__(self, cluster: Cluster, vc: str, state: QueueState, actions: Actions, waits: Waits) -> None:
        self._cluster, self._actions, self._waits = cluster, actions, waits
        policy = cluster.setup.policy(vc)
        self._ahead = Ahead(cluster)
        self._scaleback = (
            Scaleback(cluster, vc, state) if policy.queue_policy is QueuePolicy.SCALEBACK else None
        )
        self.rebalancer = Rebalancer(cluster, vc, state) if policy.rebalances else None
        # A gang never passes its like, so where one found no room the others need not look.
        self._failed: set[Hashable] = set()
        self.capping = Capping(cluster, vc)
        self._settled = Settled()
        self._protected: dict[int, Gang] = {}  # those for whose sake others wait
        self.state, self.next_due = state, inf
        self.line = Line(cluster, vc)
        self.notices: list[tuple[Gang, str]] = []

    def run(self, is_plan_full: Callable[[], bool]) -> None:
        cluster = self._cluster
        for gang, kind in self.line.without(self._settled):
            if is_plan_full():
                break
            if (changed := cluster.gangs[gang.id]) is not gang:  # it gave way earlier in this cycle
                if changed.is_queued:
                    self._ahead.add(changed)
            elif gang.not_before > cluster.now:
                self.next_due = min(self.next_due, gang.not_before)
            elif gang.is_held:
                self._actions.start_held(gang)
            elif not gang.is_queued:
                self._promote(gang)
            elif gang.priority_class is PriorityClass.OPPO:
                self._settled.add(kind)
            else:
                self._serve(gang, kind)
        self._conclude()

    def _serve(self, gang: Gang, kind: str) -> None:
        cluster, allowance = self._cluster, self.capping.allowance(gang)
        if allowance and allowance.rules_out(cluster, gang):
            self.capping.note_ruled_out(gang, allowance)
            self._settled.add(kind, gang.user)
            if kind:
                self.capping.settle(gang, allowance, self._settled, borrowing=False)
            return
        barred = self._scaleback.barred_to(gang) if self._scaleback else frozenset()
        terms = Terms(allowance=allowance, barred=barred) if allowance or barred else OWN_CELLS
        common = likeness_of(cluster, gang)
        likeness = likeness_under_caps(cluster, gang) if allowance else common
        has_failed = common in self._failed or likeness in self._failed
        placement = None if has_failed else self._actions.find_guaranteed(gang, terms)
        drus: dict[int, Figures] = {}
        if not placement and self.rebalancer and (found := self.rebalancer.find(gang, likeness, terms)):
            placement, drus = found
        delayed = self._delayed_by(gang, placement) if placement else None
        if placement and not delayed and self._take(gang, placement, terms, drus):
            return
        if delayed and self._start_out_of_the_way(gang, allowance):
            return
        if likeness not in self._failed or delayed:
            self._failed.add(likeness)
            self._note_wait(gang, terms, delayed)
        if self._scaleback and self._scaleback.could_hold_up_others(gang) and not could_fit(cluster, gang):
            self._scaleback.pass_over_first()
        elif not self._ahead.add(gang):
            self._settle(gang, kind, is_near_cap=allowance is not None)

    def _settle(self, gang: Gang, kind: str, *, is_near_cap: bool) -> None:
        """It found no room, and is too far back to be recorded. So are the further gangs of its kind."""
        if not kind or (self._scaleback and self._scaleback.is_counting(gang)):
            return
        self._settled.add(kind, gang.user)
        if not (is_near_cap or self._could_rebalance_for_another(gang, kind)):
            self._settled.add(kind)

    def _could_rebalance_for_another(self, gang: Gang, kind: str) -> bool:
        hopeful = self.rebalancer.hopeful(gang.rank) if self.rebalancer else ()
        return any(kind in each.kinds and kind not in self._settled.for_user[each.user] for each in hopeful)

    def _note_wait(self, gang: Gang, terms: Terms, delayed: Gang | None) -> None:
        scaleback = self._scaleback if terms.barred else None
        wait = Wait(
            gang,
            is_near_cap=terms.allowance is not None,
            would_delay=delayed,
            outranked_by=self._ahead.of_higher_class(gang),
            scaled_back_for=scaleback.first if scaleback else None,
            considered=scaleback.considered if scaleback else 0,
        )
        self._waits.add(wait)
        if protected := wait.would_delay or wait.scaled_back_for:
            self._protected[protected.id] = protected

    def _delayed_by(self, gang: Gang, placement: Placement) -> Gang | None:
        return None if gang.backfill or self._scaleback else self._ahead.would_be_delayed(gang, placement)

    def _start_out_of_the_way(self, gang: Gang, allowance: Allowance | None) -> bool:
        """On another SKU that it accepts, for which nobody ahead waits."""
        terms = Terms(allowance=allowance, barred=self._ahead.wanted_pools(gang))
        placement = self._actions.find_guaranteed(gang, terms)
        return bool(placement and self._take(gang, placement, terms, {}))

    def _take(self, gang: Gang, placement: Placement, terms: Terms, drus: dict[int, Figures]) -> bool:
        passed = self._ahead.passed_by(gang, placement)
        if self.rebalancer and drus:
            passed = [rival for rival in passed if not self.rebalancer.would_evict_again(gang, rival)]
        ids = frozenset() if self._scaleback else frozenset(rival.id for rival in passed)
        if not self._actions.take(
            gang if ids == gang.passed else gang.changed(passed=ids), placement, terms, drus
        ):
            return False
        if self._scaleback:
            self._scaleback.note_start(gang, any(self._ahead.rivals(gang, placement.seats)))
        if self.rebalancer:
            self.rebalancer.note_start(is_rebalanced=bool(drus))
        return True

    def _promote(self, gang: Gang) -> None:
        if not self._ahead.rivals(gang, gang.seats) and (promoted := charged_in_place(self._cluster, gang)):
            self._cluster.put(promoted)
            if self.rebalancer:
                self.rebalancer.note_start(is_rebalanced=False)

    def _conclude(self) -> None:
        kept = (each for gang in self._protected.values() for each in self._ahead.kept_for(gang))
        state = QueueState(kept=tuple(kept))
        if self._scaleback:
            state, notice = self._scaleback.conclude(state)
            self.next_due = min(self.next_due, self._scaleback.next_due)
            if notice and self._scaleback.first:
                self.notices.append((self._scaleback.first, notice))
        if self.rebalancer:
            state = self.rebalancer.conclude(state)
            self.next_due = min(self.next_due, self.rebalancer.next_due)
        self.state = state

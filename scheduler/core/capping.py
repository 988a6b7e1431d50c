"""A VC's caps in one cycle: whom they stop, and for whom they keep room."""

from collections.abc import Iterator

from scheduler.core.caps import Allowance
from scheduler.core.choices import pool_choices
from scheduler.core.cluster import Cluster
from scheduler.core.empty_vc import could_fit
from scheduler.core.lines import Demand
from scheduler.core.placement import Terms
from scheduler.core.queue import Settled, leads_at
from scheduler.core.work import Gang


class Capping:
    def __init__(self, cluster: Cluster, vc: str) -> None:
        self._cluster, self._vc = cluster, vc
        self._has_caps = bool(cluster.setup.policy(vc).caps)
        self.leaders: dict[str, Gang] = {}  # by user: the gang for which room under their caps is kept
        self._sifted: set[tuple[str, int, bool]] = set()

    def allowance(self, gang: Gang) -> Allowance | None:
        """None if no cap is in its way.

        Room under the caps is kept for a gang that leads, or its owner's smaller ones would starve it.
        """
        if not (self._has_caps and (allowance := Allowance.of(self._cluster, self._vc, gang.user))):
            return None
        if (leader := self.leaders.get(gang.user)) and leader.job_id != gang.job_id:
            allowance = allowance.keeping_room_for(leader, next(pool_choices(self._cluster, leader, False)))
        return None if allowance.is_ample_for(gang) else allowance

    def note_ruled_out(self, gang: Gang, allowance: Allowance) -> None:
        """It holds up no other owner: freeing hardware would not let it start."""
        leads = gang.user not in self.leaders and leads_at(self._cluster, gang) <= self._cluster.now
        if leads and could_fit(self._cluster, gang, Terms(allowance=Allowance(allowance.caps))):
            self.leaders[gang.user] = gang

    def settle(self, gang: Gang, allowance: Allowance, settled: Settled, *, borrowing: bool) -> None:
        """A cap is near. Its owner's kinds of that class that it rules out need no turn."""
        if (question := (gang.user, gang.rank, borrowing)) in self._sifted:
            return
        self._sifted.add(question)
        if demand := self._cluster.lines[self._vc].demand(gang.payer):

            def kinds() -> set[str]:
                alike = (e for e in demand.samples if e.minus_rank == -gang.rank and borrowing in e.gang.ways)
                return {
                    e.kind for e in alike if e.kind and allowance.rules_out(self._cluster, e.gang, borrowing)
                }

            settled.for_user[gang.user] |= allowance.answer(("kinds", *question), kinds, about=demand)

    def near_a_cap(self) -> Iterator[tuple[Demand, Allowance]]:
        """The owners for some of whose waiting gangs one may be in the way."""
        for demand in self._cluster.lines[self._vc].demands() if self._has_caps else ():
            allowance = Allowance.of(self._cluster, self._vc, demand.user)
            is_in_doubt = demand.asks_for_video_memory or demand.user in self.leaders
            if allowance and (is_in_doubt or not allowance.has_room_for(demand.largest)):
                yield demand, allowance

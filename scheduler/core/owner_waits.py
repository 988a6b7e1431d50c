"""What caps and the rebalancer add to the waits that a VC's owners have in common.

A turn tries one gang of a kind for all owners. Only those to whom more applies get waits of their own.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from scheduler.core.caps import Allowance
from scheduler.core.cluster import Cluster
from scheduler.core.lines import Demand
from scheduler.core.rebalancer import Rebalancer
from scheduler.core.waits import Postponed, ReasonKey, Wait, common_key, own_key
from scheduler.core.work import Gang


class OwnerWaits:
    """Valid once a cycle has made all its moves. `leaders` are the gangs for which room under a cap is kept."""

    def __init__(
        self,
        cluster: Cluster,
        vc: str,
        rebalancer: Rebalancer | None,
        leaders: Mapping[str, Gang],
        allowance: Callable[[Gang], Allowance | None],
    ) -> None:
        self._cluster, self._vc = cluster, vc
        self._rebalancer, self._leaders, self._allowance = rebalancer, leaders, allowance
        self._demands = list(cluster.lines[vc].demands())
        # By user and rank: the one postponement of all such gangs, unless theirs may differ.
        self._uniform: dict[tuple[str, int], Postponed | None] = {}
        for demand in self._demands:
            for rank in demand.ranks:
                best, worst = rebalancer.postponements(demand, rank) if rebalancer else (None, None)
                if best == worst:
                    self._uniform[demand.user, rank] = best
        votes = Counter((rank, each) for (_, rank), each in self._uniform.items())
        self._usual = dict(pair for pair, _ in reversed(votes.most_common()))  # by rank

    def added_to(self, noted: Mapping[ReasonKey, Wait]) -> dict[ReasonKey, Wait]:
        cluster, waits = self._cluster, {}
        for key, wait in noted.items():
            is_common = key == common_key(cluster, wait.gang) and wait.gang.backfill
            waits[key] = self._as_usual(wait) if is_common else self._postponed(wait)
        for gang, is_near_cap in self._singled_out():
            key = own_key(gang)
            if (wait := noted.get(key) or noted.get(common_key(cluster, gang))) is None:
                continue
            if is_near_cap and not wait.allowance:
                wait = self._under_caps(wait, gang)
            elif key in noted:
                continue
            wait = self._postponed(wait._replace(gang=gang))
            if wait.allowance or key in noted or wait.rebalancer_waits != self._usual.get(gang.rank):
                waits[key] = wait
        return waits

    def _singled_out(self) -> Iterator[tuple[Gang, bool]]:
        for demand in self._demands:
            is_near_cap = self._is_near_cap(demand)
            unusual = {rank for rank in demand.ranks if not self._is_usual(demand.user, rank)}
            if is_near_cap or unusual:
                yield from ((g, is_near_cap) for g in demand.samples if is_near_cap or g.rank in unusual)

    def _is_usual(self, user: str, rank: int) -> bool:
        return (user, rank) in self._uniform and self._uniform[user, rank] == self._usual[rank]

    def _is_near_cap(self, demand: Demand) -> bool:
        allowance = Allowance.of(self._cluster, self._vc, demand.user)
        is_in_doubt = demand.asks_for_video_memory or demand.user in self._leaders
        return bool(allowance and (is_in_doubt or not allowance.has_room_for(demand.largest)))

    def _under_caps(self, wait: Wait, gang: Gang) -> Wait:
        leader, allowance = self._leaders.get(gang.user), self._allowance(gang)
        if leader and leader.rank < gang.rank:  # it had its turn before the leader
            leader, allowance = None, Allowance.of(self._cluster, self._vc, gang.user)
        if not allowance or allowance.is_ample_for(gang):
            return wait
        wait = Wait(gang) if allowance.rules_out(self._cluster, gang) else wait
        return wait._replace(allowance=allowance, cap_kept_for=leader)

    def _as_usual(self, wait: Wait) -> Wait:
        usual = self._usual.get(wait.gang.rank)
        return wait._replace(rebalancer_waits=usual) if usual else wait

    def _postponed(self, wait: Wait) -> Wait:
        """The rebalancer has no say for a gang that fits, or that its cap stops anyway."""
        gang = wait.gang
        if not self._rebalancer or wait.would_delay:
            return wait
        whose = gang.user, gang.rank
        postponed = self._uniform[whose] if whose in self._uniform else self._rebalancer.postponement(gang)
        is_moot = not postponed or (wait.allowance and wait.allowance.rules_out(self._cluster, gang))
        return wait if is_moot else wait._replace(rebalancer_waits=postponed)

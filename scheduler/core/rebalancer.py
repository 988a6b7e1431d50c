"""Evicting gangs of users far above their share for those of users below it, inside one VC and class."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cache
from math import inf

from scheduler.core.backfill import widest_reach
from scheduler.core.cluster import Cluster
from scheduler.core.evictions import Figures
from scheduler.core.lines import Demand
from scheduler.core.placement import Placement, Terms, place_by_evicting
from scheduler.core.policy import ANY_SKU
from scheduler.core.queue_state import QueueState
from scheduler.core.ranking import Beyond, Claimant, Ranked, Ranking
from scheduler.core.shares import Shares
from scheduler.core.spec import PriorityClass
from scheduler.core.usage import Holding
from scheduler.core.waits import Postponed
from scheduler.core.work import Gang


class Rebalancer:
    """For one turn of one VC. Past use plays no part, so that time alone never reverses a decision."""

    def __init__(self, cluster: Cluster, vc: str, state: QueueState) -> None:
        self._cluster, self._vc, self._policy = cluster, vc, cluster.setup.policy(vc)
        self._shares = Shares(cluster, vc)
        self._since, self._served = state.rebalancing_since, state.rebalanced
        if self._since is None or self._since + self._policy.rebalance_interval_seconds <= cluster.now:
            self._since, self._served = None, 0
        self._failed: set[Hashable] = set()
        self._awaited: set[int] = set()  # the ranks of the gangs that were brought to it
        self.next_due = inf
        # These three hold until the next start.
        self._ranking: Ranking | None = None
        self._hopeful: dict[int, list[Demand]] = {}  # by rank
        self._postponements: dict[Hashable, Postponed] = {}

    def find(
        self, gang: Gang, likeness: Hashable, terms: Terms
    ) -> tuple[Placement, dict[int, Figures]] | None:
        """The placement whose lowest victim has the highest DRU, and the figures for each such victim."""
        self._awaited.add(gang.rank)
        question = likeness, gang.user, gang.priority
        if self._busy_until() is None and question not in self._failed:
            if found := self._search(gang, terms):
                return None if self._invites_reversal(gang, found[0]) else found
            self._failed.add(question)
        return None

    def hopeful(self, rank: int) -> list[Demand]:
        """The owners for whose gangs of this class there may be anyone to evict."""
        if self._busy_until() is not None:
            return []
        if rank not in self._hopeful:
            ripe = self._rank().ripe(rank)
            demands = self._demands(rank) if ripe else ()
            self._hopeful[rank] = [each for each in demands if any(self._at_best(ripe, each, rank))]
        return self._hopeful[rank]

    def postponement(self, gang: Gang) -> Postponed | None:
        if (until := self._busy_until()) is not None:
            return Postponed(until, 0)
        beyond = self._rank().beyond(self._rank().young(gang.rank), self._claimant(gang))
        return self._until_ripe(gang.rank, beyond._replace(own=_of_other_jobs(gang, beyond.own)))

    def postponements(self, demand: Demand, rank: int) -> tuple[Postponed | None, Postponed | None]:
        """For the strongest and the weakest claim that the owner's gangs of a class could have."""
        if rank == PriorityClass.OPPO.rank:
            return None, None
        if (until := self._busy_until()) is not None:
            return Postponed(until, 0), Postponed(until, 0)
        young, largest = self._rank().young(rank), dict.fromkeys(self._shares.of(demand.user), demand.largest)
        at_worst = self._rank().beyond(young, Claimant(demand.user, rank, demand.top_priority, largest))
        at_best = self._at_best(young, demand, rank)
        return self._until_ripe(rank, at_best), self._until_ripe(rank, at_worst._replace(own=[]))

    def would_evict_again(self, winner: Gang, rival: Gang) -> bool:
        """Such a rival must not evict the winner for passing it, or they would take turns for ever."""
        return self._rank().is_beyond(self._claim(rival, None), self._claim(winner, rival.user))

    def note_start(self, *, is_rebalanced: bool) -> None:
        self._ranking, self._hopeful, self._postponements = None, {}, {}
        if is_rebalanced:
            self._since = self._cluster.now if self._since is None else self._since
            self._served += 1

    def conclude(self, state: QueueState) -> QueueState:
        self.next_due = min(map(self._next_chance, self._awaited), default=inf)
        return state._replace(rebalancing_since=self._since, rebalanced=self._served)

    def _search(self, gang: Gang, terms: Terms) -> tuple[Placement, dict[int, Figures]] | None:
        if not (ripe := self._rank().ripe(gang.rank)):
            return None
        eligible = _of_other_jobs(gang, self._rank().beyond(ripe, self._claimant(gang)).among(ripe))
        usual = widest_reach(self._cluster, gang)

        @cache
        def place(count: int) -> Placement | None:
            named = usual.named.union(tenure.gang_id for _, tenure, _ in eligible[:count])
            return place_by_evicting(self._cluster, gang, usual._replace(named=named), terms)

        # Trying many victims takes long, and the first few mostly do.
        too_few, enough = 0, min(1, len(eligible))
        while enough > too_few and not place(enough):
            too_few, enough = enough, min(4 * enough, len(eligible))
        if enough == too_few:
            return None
        placement = place(bisect_left(range(enough), True, too_few + 1, key=lambda count: bool(place(count))))
        assert placement
        victims = {victim.id for victim in placement.victims} - usual.named
        return placement, {
            tenure.gang_id: self._figures(gang, tenure.gang, dru)
            for dru, tenure, _ in eligible
            if tenure.gang_id in victims
        }

    def _busy_until(self) -> float | None:
        if self._since is None or self._served < self._policy.max_preemption:
            return None
        return self._since + self._policy.rebalance_interval_seconds

    def _next_chance(self, rank: int) -> float:
        """When time alone may give it more to offer the gangs of a class."""
        if (until := self._busy_until()) is not None:
            return until
        young = self._rank().young(rank)
        claims = (self._at_best(young, demand, rank) for demand in self._demands(rank) if young)
        return min((each.until for beyond in claims if (each := self._until_ripe(rank, beyond))), default=inf)

    def _demands(self, rank: int) -> Iterable[Demand]:
        return (demand for demand in self._cluster.lines[self._vc].demands() if rank in demand.ranks)

    def _at_best(self, ranked: list[Ranked], demand: Demand, rank: int) -> Beyond:
        """With a claim as strong as that of any of the owner's gangs."""
        size = {ANY_SKU: demand.smallest} if len(self._shares.of(demand.user)) == 1 else {}
        return self._rank().beyond(ranked, Claimant(demand.user, rank, demand.top_priority, size))

    def _until_ripe(self, rank: int, beyond: Beyond) -> Postponed | None:
        question = rank, beyond.of_others, *(tenure.gang_id for _, tenure, _ in beyond.own)
        if any(beyond) and question not in self._postponements:
            young = [tenure for _, tenure, _ in beyond.among(self._rank().young(rank))]
            until = min([each.placed_at for each in young]) + self._rank().ripens_after
            self._postponements[question] = Postponed(until, len({each.job_id for each in young}))
        return self._postponements.get(question)

    def _figures(self, gang: Gang, victim: Gang, dru: float) -> Figures:
        return {
            "dru": dru,
            "winner_dru": float(self._claim(gang, victim.user)),
            "safe_dru_threshold": self._policy.safe_dru_threshold,
            "min_dru_diff": self._policy.min_dru_diff,
        }

    def _invites_reversal(self, gang: Gang, placement: Placement) -> bool:
        """A user who loses several gangs at once may fall so low that one of them could evict the winner."""
        ranking, guaranteed = self._rank(), [each for each in placement.victims if not each.is_borrowed]

        def left_with(victim: Gang) -> Fraction:
            others = [each for each in guaranteed if each.user == victim.user and each is not victim]
            return ranking.dru_without(victim.user, self._size_of(others))

        return any(
            ranking.is_beyond(self._claim(gang, None), left_with(victim))
            for victim in guaranteed
            if victim.priority_class is gang.priority_class and victim.user != gang.user
        )

    def _claim(self, gang: Gang, against: str | None) -> Fraction:
        return self._rank().claim(self._claimant(gang), against)

    def _claimant(self, gang: Gang) -> Claimant:
        return Claimant(gang.user, gang.rank, gang.priority, self._size_of([gang]))

    def _size_of(self, gangs: list[Gang]) -> Holding:
        total = Holding()
        for gang in gangs:
            self._shares.add(total, gang)
        return total

    def _rank(self) -> Ranking:
        if self._ranking is None:
            self._ranking = Ranking(self._cluster, self._vc, self._shares)
        return self._ranking


def _of_other_jobs(gang: Gang, ranked: list[Ranked]) -> list[Ranked]:
    """A job never evicts its own tasks."""
    return [each for each in ranked if each[1].job_id != gang.job_id]

"""Evicting gangs of users far above their share for those of users below it, inside one VC and class."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable
from fractions import Fraction
from math import inf
from operator import attrgetter
from typing import NamedTuple

from scheduler.core.backfill import widest_reach
from scheduler.core.cluster import Cluster
from scheduler.core.evictions import Figures
from scheduler.core.placement import Placement, Terms, place_by_evicting
from scheduler.core.queue_state import QueueState
from scheduler.core.shares import Shares
from scheduler.core.spec import PriorityClass
from scheduler.core.usage import Holding
from scheduler.core.waits import Postponed
from scheduler.core.work import Gang

_CLOSE = 1e-9  # relative


class _Ranked(NamedTuple):
    dru: float  # of its owner, up to and including it
    held: Holding  # which gives that DRU exactly
    gang: Gang


class _Ranking:
    """A VC's guaranteed gangs."""

    def __init__(self) -> None:
        self.running: dict[str, list[Gang]] = defaultdict(list)  # in each user's order
        self.totals: dict[str, list[Holding]] = defaultdict(lambda: [{}])  # of their first 0, 1, 2...
        # Highest DRU first: those that have had their minimum run time, and those that have not.
        self.ripe: dict[PriorityClass, list[_Ranked]] = defaultdict(list)
        self.young: dict[PriorityClass, list[_Ranked]] = defaultdict(list)
        self.postponements: dict[Hashable, Postponed | None] = {}  # for gangs whose claims are alike


class Rebalancer:
    """For one turn of one VC. Past use plays no part, so that time alone never reverses a decision."""

    def __init__(self, cluster: Cluster, vc: str, state: QueueState) -> None:
        self._cluster, self._vc, self._policy = cluster, vc, cluster.setup.policy(vc)
        self._threshold = Fraction(str(self._policy.safe_dru_threshold))
        self._difference = Fraction(str(self._policy.min_dru_diff))
        self._shares = Shares(cluster, vc)
        self._since, self._served = state.rebalancing_since, state.rebalanced
        if self._since is None or self._since + self._policy.rebalance_interval_seconds <= cluster.now:
            self._since, self._served = None, 0
        self._ranking: _Ranking | None = None
        self._failed: set[Hashable] = set()
        self.postponed: dict[int, Postponed] = {}  # by gang
        self.next_due = inf

    def find(
        self, gang: Gang, likeness: Hashable, terms: Terms
    ) -> tuple[Placement, dict[int, Figures]] | None:
        """The placement whose lowest victim has the highest DRU, and the figures for each such victim."""
        if self._since is not None and self._served >= self._policy.max_preemption:
            self._postpone(gang, Postponed(self._since + self._policy.rebalance_interval_seconds, 0))
            return None
        question = likeness, gang.user, gang.priority
        if question in self._failed:
            return None
        eligible, usual = self._eligible(gang), widest_reach(self._cluster, gang)

        def place(count: int) -> Placement | None:
            reach = usual._replace(named=usual.named.union(each.gang.id for each in eligible[:count]))
            return place_by_evicting(self._cluster, gang, reach, terms)

        if not (eligible and place(len(eligible))):
            self._failed.add(question)
            return None
        placement = place(bisect_left(range(len(eligible)), True, lo=1, key=lambda count: bool(place(count))))
        assert placement
        if self._invites_reversal(gang, placement):
            return None
        victims = {victim.id for victim in placement.victims} - usual.named
        return placement, {e.gang.id: self._figures(gang, e) for e in eligible if e.gang.id in victims}

    def would_evict_again(self, winner: Gang, rival: Gang) -> bool:
        """Such a rival must not evict the winner for passing it, or they would take turns for ever."""
        return self._is_beyond(self._claim(rival, None), self._claim(winner, rival.user))

    def note_start(self, *, is_rebalanced: bool) -> None:
        self._ranking = None
        if is_rebalanced:
            self._since = self._cluster.now if self._since is None else self._since
            self._served += 1

    def conclude(self, state: QueueState) -> QueueState:
        return state._replace(rebalancing_since=self._since, rebalanced=self._served)

    def _eligible(self, gang: Gang) -> list[_Ranked]:
        """Highest DRU first."""
        ranking = self._rank()
        young, ripe = ranking.young[gang.priority_class], ranking.ripe[gang.priority_class]
        of_others = self._held_with(gang, None)
        claims = of_others, self._held_with(gang, gang.user) if ranking.running[gang.user] else of_others
        of_anyone, of_owner = counts = self._beyond(young, gang.user, claims)
        has_siblings = len(self._cluster.by_job.get(gang.job_id, ())) > 1
        key = gang.priority_class, counts, of_owner > of_anyone and gang.user, has_siblings and gang.job_id
        if key not in ranking.postponements:
            ranking.postponements[key] = self._until_ripe(_open_to(gang, young, *counts))
        if postponed := ranking.postponements[key]:
            self._postpone(gang, postponed)
        return _open_to(gang, ripe, *self._beyond(ripe, gang.user, claims)) if ripe else []

    def _beyond(self, ranked: list[_Ranked], user: str, claims: tuple[Holding, Holding]) -> tuple[int, int]:
        """How many are beyond each claim. Only close calls need fractions."""

        def count(claim: Holding) -> int:
            policy = self._policy
            bar = max(policy.safe_dru_threshold, self._shares.dru(user, claim) + policy.min_dru_diff)
            beyond = bisect_left(ranked, -bar * (1 + _CLOSE), key=_minus_dru)
            if beyond == len(ranked) or ranked[beyond].dru < bar * (1 - _CLOSE):
                return beyond
            exact = self._shares.exact_dru(user, claim)
            return bisect_left(
                ranked, True, beyond, key=lambda e: not self._is_beyond(self._exact_dru(e), exact)
            )

        first = count(claims[0]) if ranked else 0
        return first, first if claims[1] == claims[0] or not ranked else count(claims[1])

    def _until_ripe(self, young: list[_Ranked]) -> Postponed | None:
        if not young:
            return None
        jobs = {each.gang.job_id for each in young}
        return Postponed(min(self._ripe_at(each.gang) for each in young), len(jobs))

    def _exact_dru(self, ranked: _Ranked) -> Fraction:
        return self._shares.exact_dru(ranked.gang.user, ranked.held)

    def _figures(self, gang: Gang, victim: _Ranked) -> Figures:
        return {
            "dru": victim.dru,
            "winner_dru": float(self._claim(gang, victim.gang.user)),
            "safe_dru_threshold": self._policy.safe_dru_threshold,
            "min_dru_diff": self._policy.min_dru_diff,
        }

    def _ripe_at(self, gang: Gang) -> float:
        """Never in the cycle that starts it, or those that it evicted would have died for nothing."""
        return inf if gang.placed_at is None else gang.placed_at + max(1, self._policy.min_run_seconds)

    def _invites_reversal(self, gang: Gang, placement: Placement) -> bool:
        """A user who loses several gangs at once may fall so low that one of them could evict the winner."""
        gone, running = {victim.id for victim in placement.victims}, self._rank().running
        return any(
            self._is_beyond(
                self._claim(gang, None),
                self._dru_of([victim, *(each for each in running[victim.user] if each.id not in gone)]),
            )
            for victim in placement.victims
            if not victim.is_borrowed
            and victim.priority_class is gang.priority_class
            and victim.user != gang.user
        )

    def _postpone(self, gang: Gang, postponed: Postponed) -> None:
        self.postponed[gang.id] = postponed
        self.next_due = min(self.next_due, postponed.until)

    def _is_beyond(self, dru: Fraction, claim: Fraction) -> bool:
        return dru >= self._threshold and dru - claim > self._difference

    def _claim(self, gang: Gang, against: str | None) -> Fraction:
        """A waiting gang's DRU. Its own priority lowers that only against its owner's other jobs."""
        return self._shares.exact_dru(gang.user, self._held_with(gang, against))

    def _held_with(self, gang: Gang, against: str | None) -> Holding:
        ranking = self._rank()
        running, totals = ranking.running[gang.user], ranking.totals[gang.user]
        counted = len(running)
        if against == gang.user:
            counted = bisect_right(running, _order(gang)[:2], key=lambda each: _order(each)[:2])
        self._shares.add(held := dict(totals[counted]), gang)
        return held

    def _dru_of(self, gangs: list[Gang]) -> Fraction:
        total = Holding()
        for each in gangs:
            self._shares.add(total, each)
        return self._shares.exact_dru(gangs[0].user, total)

    def _rank(self) -> _Ranking:
        if self._ranking is None:
            ranking = self._ranking = _Ranking()
            gangs = sorted(self._cluster.charged[self._vc].values(), key=_order)
            for gang in gangs:
                ranking.running[gang.user].append(gang)
            of_users = {}
            for user, running in ranking.running.items():
                totals, drus = self._shares.running_totals(user, running)
                ranking.totals[user] += totals
                of_users[user] = map(_Ranked, drus, totals, running)
            ranked = [next(of_users[gang.user]) for gang in gangs]
            ranked.reverse()  # so that of equal DRUs the later start comes first
            for each in sorted(ranked, key=attrgetter("dru"), reverse=True):
                if each.gang.placed_at is not None:
                    is_ripe = self._ripe_at(each.gang) <= self._cluster.now
                    (ranking.ripe if is_ripe else ranking.young)[each.gang.priority_class].append(each)
        return self._ranking


def _minus_dru(ranked: _Ranked) -> float:
    return -ranked.dru


def _open_to(gang: Gang, ranked: list[_Ranked], of_anyone: int, of_owner: int) -> list[_Ranked]:
    """The first so many, and its owner's among some more. A job never evicts its own tasks."""
    own = (each for each in ranked[of_anyone:of_owner] if each.gang.user == gang.user)
    return [each for each in (*ranked[:of_anyone], *own) if each.gang.job_id != gang.job_id]


def _order(gang: Gang) -> tuple[int, int, bool, float, int]:
    """Backfilled gangs come last only among those of their priority, so they never go before a lower one."""
    is_backfilled = gang.backfill and bool(gang.passed)
    started = inf if gang.placed_at is None else gang.placed_at
    return -gang.rank, -gang.priority, is_backfilled, started, gang.id

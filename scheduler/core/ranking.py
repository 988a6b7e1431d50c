"""A VC's guaranteed gangs by DRU, and which of them lie beyond a waiting gang's claim."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import count
from math import inf
from operator import itemgetter
from typing import NamedTuple

from scheduler.core.amounts import Amounts, exact_gpus
from scheduler.core.claims import WHOLE
from scheduler.core.cluster import Cluster
from scheduler.core.policy import ANY_SKU
from scheduler.core.seniority import Tenure
from scheduler.core.shares import Shares
from scheduler.core.usage import Holding, add_to

_CLOSE = 1e-9  # relative

# The DRU of its owner up to and including it, the gang, and how many of its owner's gangs that DRU counts.
Ranked = tuple[float, Tenure, int]


class Claimant(NamedTuple):
    """A waiting gang, as far as its claim depends on it."""

    user: str
    rank: int
    priority: int
    size: Holding  # under the keys of the user's share


class Beyond(NamedTuple):
    """The first so many of a ranked list, and further down some of the claimant's own."""

    of_others: int
    own: list[Ranked]

    def among(self, ranked: list[Ranked]) -> list[Ranked]:
        return ranked[: self.of_others] + self.own


class Ranking:
    """Valid until one of the VC's gangs starts or gives way."""

    def __init__(self, cluster: Cluster, vc: str, shares: Shares) -> None:
        self._shares, self._seniority, self._policy = shares, cluster.seniority[vc], cluster.setup.policy(vc)
        # Never in the cycle that starts it, or those that it evicted would have died for nothing.
        self.ripens_after = max(1, self._policy.min_run_seconds)
        self._now = cluster.now
        self._totals_by_sku: dict[str, list[Holding]] = {}
        self._ranked = [each for user in self._seniority.by_user for each in self._above_threshold(user)]
        self._ranked.sort(reverse=True)  # of equal DRUs, the later start comes first
        self._lists: dict[int, tuple[list[Ranked], list[Ranked]]] = {}

    def ripe(self, rank: int) -> list[Ranked]:
        """Those of a class that have had their minimum run time, highest DRU first."""
        return self._of_class(rank)[0]

    def young(self, rank: int) -> list[Ranked]:
        return self._of_class(rank)[1]

    def beyond(self, ranked: list[Ranked], claimant: Claimant) -> Beyond:
        if not ranked:
            return Beyond(0, [])
        user = claimant.user
        of_others = self._count_beyond(ranked, user, self._held_with(claimant, None))
        if self._counted(claimant, user) == len(self._tenures(user)):
            return Beyond(of_others, [])
        further = ranked[of_others : self._count_beyond(ranked, user, self._held_with(claimant, user))]
        return Beyond(of_others, [each for each in further if each[1].gang.user == user])

    def claim(self, claimant: Claimant, against: str | None) -> Fraction:
        """A waiting gang's DRU. Its own priority lowers that only against its owner's other jobs."""
        return self._shares.exact_dru(claimant.user, self._held_with(claimant, against))

    def dru_without(self, user: str, gone: Holding) -> Fraction:
        held = self._held(user, len(self._tenures(user)))
        for sku, amounts in gone.items():
            add_to(held, sku, amounts, -1)
        return self._shares.exact_dru(user, held)

    def is_beyond(self, dru: Fraction, claim: Fraction) -> bool:
        threshold, difference = self._policy.safe_dru_threshold, self._policy.min_dru_diff
        return dru >= Fraction(str(threshold)) and dru - claim > Fraction(str(difference))

    def _tenures(self, user: str) -> Sequence[Tenure]:
        return self._seniority.by_user.get(user, ())

    def _count_beyond(self, ranked: list[Ranked], user: str, held: Holding) -> int:
        """Only close calls need fractions."""
        bar = max(self._policy.safe_dru_threshold, self._shares.dru(user, held) + self._policy.min_dru_diff)
        clearly = bisect_left(ranked, -bar * (1 + _CLOSE), key=_minus_dru)
        nearly = bisect_right(ranked, -bar * (1 - _CLOSE), clearly, key=_minus_dru)
        if clearly == nearly:
            return clearly
        claim = self._shares.exact_dru(user, held)

        def is_safe(each: Ranked) -> bool:
            owner = each[1].gang.user
            return not self.is_beyond(self._shares.exact_dru(owner, self._held(owner, each[2])), claim)

        return bisect_left(ranked, True, clearly, nearly, key=is_safe)

    def _counted(self, claimant: Claimant, against: str | None) -> int:
        tenures = self._tenures(claimant.user)
        if against != claimant.user:
            return len(tenures)
        return bisect_right(tenures, (-claimant.rank, -claimant.priority), key=itemgetter(0, 1))

    def _held_with(self, claimant: Claimant, against: str | None) -> Holding:
        held = self._held(claimant.user, self._counted(claimant, against))
        for sku, amounts in claimant.size.items():
            add_to(held, sku, amounts)
        return held

    def _held(self, user: str, first: int) -> Holding:
        """With the first so many of their gangs."""
        if not first:
            return {}
        if user in self._totals_by_sku:
            return dict(self._totals_by_sku[user][first - 1])
        gpus, cpus, memory = self._seniority.totals(user)
        return {ANY_SKU: Amounts(exact_gpus(gpus[first] / WHOLE), cpus[first], memory[first])}

    def _above_threshold(self, user: str) -> list[Ranked]:
        tenures, share = self._tenures(user), self._shares.of(user)
        if len(share) == 1:
            drus = share[ANY_SKU].drus(*self._seniority.totals(user))[1:]
        else:
            totals = self._totals_by_sku[user] = self._shares.running_totals(each.gang for each in tenures)
            drus = [self._shares.dru(user, each) for each in totals]
        safe = bisect_left(drus, self._policy.safe_dru_threshold * (1 - _CLOSE))
        return list(zip(drus[safe:], tenures[safe:], count(safe + 1)))

    def _of_class(self, rank: int) -> tuple[list[Ranked], list[Ranked]]:
        if rank not in self._lists:
            ripe, young = self._lists[rank] = [], []
            for each in self._ranked:
                if each[1].minus_rank == -rank and (placed_at := each[1].placed_at) < inf:
                    (ripe if placed_at + self.ripens_after <= self._now else young).append(each)
        return self._lists[rank]


def _minus_dru(ranked: Ranked) -> float:
    return -ranked[0]

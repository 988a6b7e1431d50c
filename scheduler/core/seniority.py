"""Each user's guaranteed gangs, in the order in which the rebalancer would let them keep running."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import accumulate
from math import inf
from typing import NamedTuple

from scheduler.core.claims import WHOLE
from scheduler.core.work import Gang


class Tenure(NamedTuple):
    """The first five fields are the order. The others spare a ranking its visit to each gang."""

    minus_rank: int
    minus_priority: int
    is_backfilled: bool  # last only among those of its priority, so it never goes before a lower one
    placed_at: float  # infinite while its hardware is only held
    gang_id: int
    gpu_milli: int
    cpu_milli: int
    memory_mib: int
    job_id: int
    gang: Gang

    @classmethod
    def of(cls, gang: Gang) -> "Tenure":
        placed_at = inf if gang.placed_at is None else gang.placed_at
        order = -gang.rank, -gang.priority, gang.backfill and bool(gang.passed), placed_at, gang.id
        gpus, cpus, memory, *_ = gang.amounts
        return cls(*order, round(gpus * WHOLE), cpus, memory, gang.job_id, gang)


class Seniority:
    """That of one VC."""

    def __init__(self) -> None:
        self.by_user: dict[str, list[Tenure]] = {}
        self._totals: dict[str, tuple[Sequence[int], ...]] = {}

    def enter(self, gang: Gang, sign: int) -> None:
        tenures, tenure = self.by_user.setdefault(gang.user, []), Tenure.of(gang)
        self._totals.pop(gang.user, None)
        if sign > 0:
            insort(tenures, tenure)
        elif len(tenures) > 1:
            del tenures[bisect_left(tenures, tenure[:5])]
        else:
            del self.by_user[gang.user]

    def totals(self, user: str) -> tuple[Sequence[int], ...]:
        """Of the three amounts, over the user's first 0, 1, 2... gangs."""
        if user not in self._totals:
            _, _, _, _, _, *amounts, _, _ = zip(*self.by_user[user], strict=True)
            self._totals[user] = tuple(list(accumulate(column, initial=0)) for column in amounts)
        return self._totals[user]

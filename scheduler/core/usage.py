"""What users and VCs hold, summed from the gangs that are seated and staying, and what they held before."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from scheduler.core.amounts import NOTHING, Amounts, exact_gpus
from scheduler.core.policy import ANY_SKU
from scheduler.core.setup import Setup
from scheduler.core.work import Gang, Payer, Seat

Counted = TypeVar("Counted")
Holding = dict[str, Amounts]  # by SKU
Average = tuple[float, float, float]  # GPUs, thousandths of a CPU, MiB
NO_USE: Average = (0, 0, 0)


def add_to(holding: Holding, sku: str, amounts: Amounts, times: int = 1) -> None:
    holding[sku] = holding.get(sku, NOTHING).plus(amounts, times)


def count_in(counts: Counter[Counted], item: Counted, change: int) -> None:
    """Leaves no zero behind, so that `in` and `len` can be trusted."""
    if count := counts.get(item, 0) + change:
        counts[item] = count
    else:
        counts.pop(item)


class Usage:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._skus = {name: chain.sku.name for name, chain in setup.hardware.chains.items()}
        self.holdings: dict[Payer, Holding] = defaultdict(dict)
        self.guaranteed_gpus: dict[str, float] = defaultdict(int)  # by VC
        self.borrowed_gpus: dict[str, float] = defaultdict(int)
        # Tasks by job, under (VC, user, SKU or ANY_SKU). Only for VCs with caps.
        self.jobs: dict[tuple[str, str, str], Counter[int]] = defaultdict(Counter)
        self.allowances: dict[tuple[str, str], Any] = {}  # by VC and user, until that changes: see caps.py

    def enter(self, gang: Gang, sign: int) -> None:
        holding, has_caps = self.holdings[gang.payer], self._setup.policy(gang.vc).caps
        if has_caps:
            self.allowances.pop((gang.vc, gang.user), None)
        for task in gang.tasks:
            sku = self.sku_of(task.seat) if task.seat else ANY_SKU
            add_to(holding, sku, task.need.charge, sign)
            for scope in {sku, ANY_SKU} if has_caps else ():
                count_in(self.jobs[gang.vc, gang.user, scope], gang.job_id, sign)
        gpus = self.borrowed_gpus if gang.is_borrowed else self.guaranteed_gpus
        total = gpus[gang.vc] + sign * gang.gpus
        gpus[gang.vc] = total if type(total) is int else exact_gpus(total)

    def sku_of(self, seat: Seat) -> str:
        return self._skus.get(seat.chain, ANY_SKU)

    def held_by(self, vc: str, user: str) -> Holding:
        """In all classes."""
        holding = dict(self.holdings.get((vc, user, False), {}))
        for sku, amounts in self.holdings.get((vc, user, True), {}).items():
            add_to(holding, sku, amounts)
        return holding


class PastUse:
    """Each user's average holding of their VC's own cells, with a weight that halves every half-life.

    Someone who has held 4 GPUs for many half-lives has an average of 4; one half-life after stopping, 2.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        # By VC and user, each with the time as of which it holds.
        self._ended: dict[str, dict[str, tuple[Average, float]]] = defaultdict(dict)

    def add(self, vc: str, user: str, amounts: Amounts, start: float, end: float) -> None:
        """Count a guaranteed task that has ended. The order of calls does not matter."""
        if half_life := self._setup.policy(vc).half_life_seconds:
            known, as_of = self._ended[vc].get(user, (NO_USE, end))
            latest = max(as_of, end)
            weight = _left(latest - end, half_life) - _left(latest - min(start, end), half_life)
            faded = _plus(NO_USE, known, _left(latest - as_of, half_life))
            self._ended[vc][user] = _plus(faded, amounts[:3], weight), latest

    def averages(self, vc: str, seated: Iterable[Gang], now: float) -> dict[str, Average]:
        """By user, with the time so far of the VC's gangs that still run."""
        half_life = self._setup.policy(vc).half_life_seconds
        if not half_life:
            return {}
        averages = {
            user: _plus(NO_USE, known, _left(now - as_of, half_life))
            for user, (known, as_of) in self._ended[vc].items()
        }
        for gang in sorted(seated, key=lambda each: each.id):  # sums of floats depend on their order
            if gang.placed_at is not None:
                weight = 1 - _left(now - gang.placed_at, half_life)
                averages[gang.user] = _plus(averages.get(gang.user, NO_USE), gang.amounts[:3], weight)
        return averages


def _left(age: float, half_life: int) -> float:
    return float(0.5 ** (max(0, age) / half_life))


def _plus(total: Average, more: Average, weight: float) -> Average:
    return total[0] + more[0] * weight, total[1] + more[1] * weight, total[2] + more[2] * weight

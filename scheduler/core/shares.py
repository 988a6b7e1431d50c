"""Each user's share of a VC, and dominant resource usage (DRU): 1 means exactly at that share."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import lcm

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.choices import pools_for
from scheduler.core.claims import WHOLE
from scheduler.core.cluster import Cluster
from scheduler.core.policy import ANY_SKU, Bounds
from scheduler.core.usage import NO_USE, Holding, add_to
from scheduler.core.work import Gang


class Portion:
    """A share of GPUs, CPUs and memory. Its arithmetic is in whole numbers, so equal DRUs come out equal."""

    def __init__(self, amounts: Sequence[Fraction]) -> None:
        self.amounts = tuple(amounts)
        units = (amounts[0] * WHOLE, *amounts[1:])
        self.denominator = lcm(*(amount.numerator for amount in units))
        self.weights = [int(self.denominator / amount) for amount in units]

    def numerator(self, held: Amounts) -> int:
        gpus, cpus, memory = self.weights
        return max(round(held[0] * WHOLE) * gpus, held[1] * cpus, held[2] * memory)

    def drus(self, gpu_milli: Iterable[int], cpu_milli: Iterable[int], mib: Iterable[int]) -> list[float]:
        """Of many holdings at once."""
        (per_gpu, per_cpu, per_mib), denominator = self.weights, self.denominator
        holdings = zip(gpu_milli, cpu_milli, mib, strict=True)
        return [max(g * per_gpu, c * per_cpu, m * per_mib) / denominator for g, c, m in holdings]


Share = Mapping[str, Portion]  # by SKU; ANY_SKU measures all those that have no portion of their own


class Shares:
    """Valid while the VC's active users stay the same."""

    def __init__(self, cluster: Cluster, vc: str) -> None:
        self._cluster, self._vc = cluster, vc
        self._policy, self._sizes = cluster.setup.policy(vc), cluster.sizes.get(vc, {})
        self.active_users = max(1, len(cluster.active_users[vc]))
        self._known: dict[str, Share] = {}

    def of(self, user: str) -> Share:
        key = user if user in self._policy.shares else ""
        if key not in self._known:
            given = self._policy.shares_of(user)
            sizes: Holding = {ANY_SKU: NOTHING}
            for sku, size in self._sizes.items():
                add_to(sizes, sku if sku in given else ANY_SKU, size)
            self._known[key] = {sku: self._portion(size, given.get(sku)) for sku, size in sizes.items()}
        return self._known[key]

    def sorted_in(self, user: str, holding: Holding) -> Holding:
        """The holding under the keys of the user's share."""
        share, total = self.of(user), Holding()
        for sku, amounts in holding.items():
            add_to(total, sku if sku in share else ANY_SKU, amounts)
        return total

    def add(self, total: Holding, gang: Gang) -> None:
        """A waiting task that accepts several SKUs counts on the first that it would try."""
        share = self.of(gang.user)
        if len(share) == 1:
            add_to(total, ANY_SKU, self._cluster.asked_by(gang) if gang.is_queued else gang.amounts)
            return
        for task in gang.tasks:
            sku = ANY_SKU
            if task.seat:
                sku = self._cluster.usage.sku_of(task.seat)
            elif pools := pools_for(self._cluster, gang.vc, task.need, False):
                sku = pools[0].sku.name
            charge = task.need.charge if task.seat else task.need.waiting_charge(self._cluster.setup, gang.vc)
            add_to(total, sku if sku in share else ANY_SKU, charge)

    def dru(self, user: str, total: Holding) -> float:
        share, dru = self.of(user), 0.0
        for sku, held in total.items():
            dru = max(dru, share[sku].numerator(held) / share[sku].denominator)
        return dru

    def running_totals(self, gangs: Iterable[Gang]) -> list[Holding]:
        """What one user holds with each of these gangs and those before it."""
        totals, total = [], Holding()
        for gang in gangs:
            self.add(total, gang)
            totals.append(dict(total))
        return totals

    def exact_dru(self, user: str, total: Holding) -> Fraction:
        share = self.of(user)
        parts = (Fraction(share[sku].numerator(held), share[sku].denominator) for sku, held in total.items())
        return max(parts, default=Fraction())

    def whole(self, user: str) -> tuple[float, ...]:
        """The user's GPUs, CPUs and memory over all SKUs."""
        share = self.of(user)
        # Where every SKU has a portion of its own, that of the rest is a placeholder.
        named = [share[sku] for sku in self._sizes if sku in share]
        portions = named if named and len(named) == len(self._sizes) else share.values()
        return tuple(float(sum(each)) for each in zip(*(p.amounts for p in portions), strict=True))

    def past_drus(self) -> dict[str, float]:
        cluster = self._cluster
        averages = cluster.past_use.averages(self._vc, cluster.charged[self._vc].values(), cluster.now)
        return {
            user: max(used / owed for used, owed in zip(average, self.whole(user), strict=True))
            for user, average in averages.items()
            if average != NO_USE
        }

    def _portion(self, size: Amounts, given: Bounds | None) -> Portion:
        """A resource that a share leaves out gets as large a part of the VC as the largest that it names."""
        pairs = list(zip((max(1, int(each)) for each in size[:3]), (given or Bounds())[:3], strict=True))
        parts = (Fraction(own, whole) for whole, own in pairs if own)
        part = max(parts, default=Fraction(1, self.active_users))
        return Portion([Fraction(own) if own else whole * part for whole, own in pairs])

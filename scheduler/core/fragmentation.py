"""Expected waste: how much of a room's free GPU capacity the tasks to come will probably not use.

It is counted in thousandths of a GPU. A task goes where it adds the least.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import gcd, inf

from scheduler.core.amounts import Amounts
from scheduler.core.claims import WHOLE

# The largest GPU request that fits, thousandths of a CPU, MiB, and what is left of each shared GPU.
RoomState = tuple[int, ...]

# A sliver that no share fits is lost for good. Capacity that one kind of task cannot use may suit the next.
MISFIT_WEIGHT = 0.1
OPENING_COST = 5  # so that an unused cell stays whole unless breaking into it saves something
# Small shares are scarce, so a gap may stay empty. That counts like this part of all the sharing tasks.
UNFILLED_WEIGHT = 0.05
_MOST_RATIOS = 16
_MOST_SIZES = 1000
_MOST_SCORES = 200_000


class Waste:
    """For one SKU. `sizes` are the recent GPU tasks that could run on it, out of `total`."""

    def __init__(self, sizes: Mapping[Amounts, int], total: int) -> None:
        shares, self._counts, ratios = Counter[int](), Counter[int](), Counter[tuple[float, float]]()
        for size, count in sizes.items():
            milli = round(size.gpus * WHOLE)
            if milli < WHOLE:
                shares[milli] += count
            elif milli > WHOLE:
                self._counts[milli // WHOLE] += count
            ratios[milli / max(1, size.cpu_milli), milli / max(1, size.memory_mib)] += count
        self._weight = MISFIT_WEIGHT / max(1, total)
        self._barred = total - sum(sizes.values())
        self._slivers = _Slivers(shares)
        common = sorted(ratios.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_RATIOS]
        self._ratios = [(*ratio, count) for ratio, count in common]
        self._of_rooms: dict[RoomState, float] = {}
        self._scores: dict[Amounts, Scores] = {}

    def scores(self, size: Amounts) -> "Scores":
        scores = self._scores.get(size)
        if scores is None or len(scores) * len(self._scores) > _MOST_SCORES:
            if len(self._scores) > _MOST_SIZES or len(self._of_rooms) > _MOST_SCORES:
                self._scores, self._of_rooms = {}, {}
            scores = self._scores[size] = Scores(self, size)
        return scores

    def best_gpu(self, left: Mapping[int, int], share: int) -> int | None:
        fitting = (
            (self._sliver_added(rest, share), rest, gpu) for gpu, rest in left.items() if rest >= share
        )
        return min(fitting, default=(0, 0, None))[2]

    def added(self, state: RoomState, milli: int, cpu_milli: int, memory_mib: int) -> float:
        """By a task that fits."""
        largest, cpus, memory, *left = state
        idle = largest // WHOLE
        free = idle * WHOLE + sum(left)
        if milli % WHOLE:
            added = min((self._sliver_added(rest, milli) for rest in left if rest >= milli), default=inf)
            if idle:
                added = min(added, self._sliver_added(WHOLE, milli) + self._too_few_added(idle, 1))
        else:
            added = self._too_few_added(idle, milli // WHOLE)
        if state not in self._of_rooms:
            self._of_rooms[state] = self._stranded(free, cpus, memory)
        after = self._stranded(free - milli, cpus - cpu_milli, memory - memory_mib)
        return round(added + after - self._of_rooms[state], 3)

    def _sliver_added(self, rest: int, share: int) -> float:
        return self._slivers[rest - share] - (self._slivers[rest] if rest < WHOLE else 0)

    def _too_few_added(self, idle: int, taken: int) -> float:
        """Idle GPUs that are too few for another of the larger tasks."""
        if not (taken and self._counts):
            return 0
        change = sum(count * ((idle - taken) % size - idle % size) for size, count in self._counts.items())
        return change * WHOLE * self._weight

    def _stranded(self, free: int, cpus: int, memory: int) -> float:
        """GPU capacity that tasks cannot use for want of CPUs or memory, or because they need another SKU."""
        stranded: float = self._barred * free
        for per_cpu, per_mib, count in self._ratios:
            by_cpus, by_memory = cpus * per_cpu, memory * per_mib
            usable = by_cpus if by_cpus < by_memory else by_memory
            if usable < free:
                stranded += count * (free - usable)
        return stranded * self._weight


class Scores(dict[RoomState, float]):
    """The waste that one size of task adds to each room, or inf. Lists of rooms must be sorted."""

    def __init__(self, waste: Waste, size: Amounts) -> None:
        self._waste, self._size = waste, (round(size.gpus * WHOLE), size.cpu_milli, size.memory_mib)

    def __missing__(self, state: RoomState) -> float:
        size = self._size
        fits = state[0] >= size[0] and state[1] >= size[1] and state[2] >= size[2]
        score = self[state] = self._waste.added(state, *size) if fits else inf
        return score

    def least(self, states: Sequence[RoomState]) -> float:
        return min(map(self.__getitem__, states[bisect_left(states, self._size) :]), default=inf)

    def of_opening(self, unused: Iterable[RoomState]) -> float:
        return min(map(self.__getitem__, unused), default=inf) + OPENING_COST

    def best(self, states: Sequence[RoomState]) -> RoomState | None:
        """The first of `ranked`."""
        roomy = states[bisect_left(states, self._size) :]
        return best if roomy and self[best := min(roomy, key=self.__getitem__)] < inf else None

    def ranked(self, states: Sequence[RoomState]) -> Iterator[RoomState]:
        """Those that it fits, by waste and then the tightest. Mostly only the first is asked for."""
        if best := self.best(states):
            yield best
            roomy = states[bisect_left(states, self._size) :]
            yield from (state for state in sorted(roomy, key=self.__getitem__)[1:] if self[state] < inf)


class _Slivers(dict[int, float]):
    """By what is left of a GPU: the mean of what each share that fits would waste, and of all of it."""

    def __init__(self, shares: Counter[int]) -> None:
        self._shares, self._unfilled = sorted(shares.items()), UNFILLED_WEIGHT * max(1, shares.total())
        self._step = gcd(WHOLE, *shares)

    def __missing__(self, rest: int) -> float:
        for each in range(rest % self._step, rest + 1, self._step):
            if each in self:
                continue
            fitting = [(share, count) for share, count in self._shares if share <= each]
            left = sum(count * self[each - share] for share, count in fitting)
            self[each] = (left + self._unfilled * each) / (
                self._unfilled + sum(count for _, count in fitting)
            )
        return self[rest]

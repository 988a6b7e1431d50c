"""Each owner's gangs that wait for hardware or for promotion, kept in the owner's order."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from sys import intern
from typing import NamedTuple

from scheduler.core.amounts import Amounts, exact_gpus
from scheduler.core.claims import WHOLE
from scheduler.core.work import Gang, Payer


class Entry(NamedTuple):
    """The first five fields are the order. The others spare `Columns` a visit to each gang."""

    minus_rank: int
    is_queued: bool
    minus_priority: int
    job_id: int
    gang_id: int
    gpu_milli: int  # 0 for a gang that is in its owner's holdings already
    cpu_milli: int
    memory_mib: int
    kind: str
    gang: Gang


class Columns(NamedTuple):
    """One owner's line as it was at some time, with running totals."""

    entries: Sequence[Entry]
    kinds: Sequence[str]
    newest_job_ids: Sequence[int]
    totals: tuple[Sequence[int], ...]  # of the entries' three amounts

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Columns":
        _, _, _, job_ids, _, *amounts, kinds, _ = zip(*entries, strict=True)
        totals = tuple(list(accumulate(column)) for column in amounts)
        return cls(tuple(entries), kinds, list(accumulate(job_ids, max)), totals)


class Demand(NamedTuple):
    """One owner's queued gangs in brief."""

    user: str
    samples: Sequence[Entry]  # the first of each kind, or the like, and time limit
    kinds: frozenset[str]
    ranks: frozenset[int]
    top_priority: int
    smallest: Amounts  # these two in each resource by itself
    largest: Amounts
    asks_for_video_memory: bool

    @classmethod
    def of(cls, queued: Sequence[Entry]) -> "Demand":
        minus_ranks, _, minus_priorities, _, _, gpus, cpus, memory, kinds, _ = zip(*queued, strict=True)
        firsts: dict[Hashable, Entry] = {}
        for entry in queued:
            gang = entry.gang
            firsts.setdefault((entry.kind or (gang.build, bool(gang.not_before)), gang.max_runtime), entry)
        samples = list(firsts.values())
        return cls(
            queued[0].gang.user,
            samples,
            frozenset(kinds),
            frozenset(-each for each in set(minus_ranks)),
            -min(minus_priorities),
            Amounts(exact_gpus(min(gpus) / WHOLE), min(cpus), min(memory)),
            Amounts(exact_gpus(max(gpus) / WHOLE), max(cpus), max(memory)),
            any(each.gang.asks_for_video_memory for each in samples),
        )


def _order(gang: Gang) -> tuple[int, bool, int, int, int]:
    return -gang.rank, gang.is_queued, -gang.priority, gang.job_id, gang.id


class Lines:
    """Those of one VC."""

    def __init__(self, *, by_time_limit: bool = False) -> None:
        self._by_time_limit = by_time_limit
        self.by_payer: dict[Payer, list[Entry]] = {}
        self.timed: dict[int, Gang] = {}  # those with a `first_since`
        self._columns: dict[Payer, Columns] = {}
        self._demands: dict[Payer, Demand | None] = {}

    def _kind_of(self, gang: Gang) -> str:
        """Queued gangs of one kind fit alike, whoever owns them. Some gangs have none."""
        if not (gang.is_queued and gang.backfill) or gang.not_before or gang.tasks[0].need.spread:
            return ""
        kind = gang.shape if len(gang.tasks) == 1 else f"{gang.shape} {len(gang.tasks)}"
        return intern(f"{kind} {gang.max_runtime} {gang.grace}" if self._by_time_limit else kind)

    def add(self, gang: Gang, asked: Amounts) -> None:
        gpus, cpus, memory, *_ = asked
        entry = Entry(*_order(gang), round(gpus * WHOLE), cpus, memory, self._kind_of(gang), gang)
        self._columns.pop(gang.payer, None)
        self._demands.pop(gang.payer, None)
        insort(self.by_payer.setdefault(gang.payer, []), entry)
        if gang.first_since is not None:
            self.timed[gang.id] = gang

    def remove(self, gang: Gang) -> None:
        entries = self.by_payer[gang.payer]
        del entries[0 if entries[0].gang is gang else self.position(gang)]
        self._columns.pop(gang.payer, None)
        self._demands.pop(gang.payer, None)
        if not entries:
            del self.by_payer[gang.payer]
        self.timed.pop(gang.id, None)

    def position(self, gang: Gang) -> int:
        return bisect_left(self.by_payer[gang.payer], _order(gang))

    def columns(self, payer: Payer) -> Columns:
        if payer not in self._columns:
            self._columns[payer] = Columns.of(self.by_payer[payer])
        return self._columns[payer]

    def demand(self, payer: Payer) -> Demand | None:
        if payer not in self._demands:
            queued = [entry for entry in self.by_payer.get(payer, ()) if entry.is_queued]
            self._demands[payer] = Demand.of(queued) if queued else None
        return self._demands[payer]

    def demands(self) -> Iterator[Demand]:
        """An owner's `oppo` gangs make one apart."""
        return filter(None, map(self.demand, sorted(self.by_payer)))

    def firsts(self) -> Iterator[Gang]:
        """Each user's first queued gang in each class but `oppo`."""
        for (_, _, is_oppo), entries in self.by_payer.items():
            for minus_rank in () if is_oppo else {entries[0].minus_rank, entries[-1].minus_rank}:
                position = bisect_left(entries, (minus_rank, True))
                if position < len(entries) and entries[position][:2] == (minus_rank, True):
                    yield entries[position].gang

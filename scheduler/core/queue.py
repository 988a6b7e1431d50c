"""The order in which a VC's waiting gangs get their turn."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from heapq import merge
from itertools import chain, compress, count, starmap
from math import inf
from operator import not_
from typing import NamedTuple

from scheduler.core.claims import WHOLE
from scheduler.core.cluster import Cluster
from scheduler.core.lines import Columns, Entry
from scheduler.core.policy import ANY_SKU
from scheduler.core.shares import Shares
from scheduler.core.usage import Holding
from scheduler.core.work import Gang, Payer

_LEADS_BY_AGE, _GOES_BY_DRU = range(2)
# After the class, age or DRU, ties go by submission, but never against the owner's order.
_Ranked = tuple[int, int, float, int, Entry]
_DruAt = Callable[[int], float]


class Settled:
    """The kinds whose further gangs would change nothing: those of any owner, or only those of one."""

    def __init__(self) -> None:
        self.for_all: set[str] = set()
        self.for_user: dict[str, set[str]] = defaultdict(set)

    def add(self, kind: str, user: str | None = None) -> None:
        if kind:
            (self.for_all if user is None else self.for_user[user]).add(kind)


class _Owner(NamedTuple):
    columns: Columns
    dru_at: _DruAt
    past_dru: float

    def ranked(self, position: int) -> _Ranked:
        entry, newest = self.columns.entries[position], self.columns.newest_job_ids[position]
        return entry.minus_rank, _GOES_BY_DRU, self.dru_at(position) + self.past_dru, newest, entry


class Line:
    """Those that wait for hardware or for promotion: by class, then those that lead by age, then by DRU.

    A gang's DRU is that of its owner with all that they hold, with it, and with their gangs before it. So a
    job's own priority only reorders its owner's gangs. Later changes to the cluster leave a line as it is.
    """

    def __init__(self, cluster: Cluster, vc: str) -> None:
        lines, shares, policy = cluster.lines[vc], Shares(cluster, vc), cluster.setup.policy(vc)
        past = shares.past_drus()
        self._owners: dict[Payer, _Owner] = {}
        for payer in lines.by_payer:
            user, columns = payer[1], lines.columns(payer)
            held = shares.sorted_in(user, cluster.usage.holdings[payer])
            self._owners[payer] = _Owner(columns, _dru_at(shares, user, held, columns), past.get(user, 0))
        # Unlike the others of its kind, a gang may lead by age, may evict those that passed it, or may be
        # part of a job that counts under a cap already.
        self._unusual: dict[int, _Ranked] = {}
        waiting, aged_since = cluster.waiting[vc], cluster.now - policy.max_wait_seconds
        passed = map(waiting.__getitem__, waiting.keys() & cluster.passers.keys())
        parts = (
            g for job in cluster.divided_jobs[vc] for g in cluster.by_job[job].values() if g.id in waiting
        )
        for gang in chain(passed, parts if policy.caps else ()):
            self._unusual[gang.id] = self._owners[gang.payer].ranked(lines.position(gang))
        for gang in lines.timed.values():
            if gang.first_since is not None and gang.first_since <= aged_since:
                ties = self._owners[gang.payer].ranked(lines.position(gang))[3:]
                self._unusual[gang.id] = -gang.rank, _LEADS_BY_AGE, gang.first_since, *ties

    def __iter__(self) -> Iterator[Gang]:
        return (gang for gang, _ in self.without(Settled()))

    def without(self, settled: Settled) -> Iterator[tuple[Gang, str]]:
        """Each with its kind, which is empty for an unusual gang.

        Leaves out the usual gangs of the settled kinds, which may grow meanwhile. They cost next to nothing.
        """
        unusual, for_all, for_user = self._unusual, settled.for_all, settled.for_user

        def usual(payer: Payer, owner: _Owner) -> Iterator[_Ranked]:
            kinds, own = owner.columns.kinds, for_user[payer[1]]
            for position in compress(count(), map(not_, map(for_all.__contains__, kinds))):
                if kinds[position] not in own and owner.columns.entries[position].gang_id not in unusual:
                    yield owner.ranked(position)

        for _, _, _, _, entry in merge(sorted(unusual.values()), *starmap(usual, self._owners.items())):
            if entry.gang_id in unusual:
                yield entry.gang, ""
            elif entry.kind not in for_all:
                yield entry.gang, entry.kind


def _dru_at(shares: Shares, user: str, held: Holding, columns: Columns) -> _DruAt:
    """The user's DRU with the gang at a position and all before it."""
    share = shares.of(user)
    if len(share) > 1:
        return list(_drus_by_sku(shares, user, held, columns)).__getitem__
    portion, (gpus, cpus, memory, *_) = share[ANY_SKU], held.get(ANY_SKU, (0, 0, 0))
    gpu_milli, (more_gpus, more_cpus, more_memory) = round(gpus * WHOLE), columns.totals
    per_gpu, per_cpu, per_mib = portion.weights

    def dru_at(position: int) -> float:
        dominant = max(
            (gpu_milli + more_gpus[position]) * per_gpu,
            (cpus + more_cpus[position]) * per_cpu,
            (memory + more_memory[position]) * per_mib,
        )
        return dominant / portion.denominator

    return dru_at


def _drus_by_sku(shares: Shares, user: str, held: Holding, columns: Columns) -> Iterator[float]:
    for entry in columns.entries:
        if entry.is_queued:
            shares.add(held, entry.gang)
        yield shares.dru(user, held)


def leads_at(cluster: Cluster, gang: Gang) -> float:
    """When it has waited so long as its owner's first that it goes ahead of its class."""
    wait = cluster.setup.policy(gang.vc).max_wait_seconds
    return inf if gang.first_since is None else gang.first_since + wait


def note_who_is_first(cluster: Cluster, vc: str) -> float:
    """Start the clock of each user's first waiting gang in each class, and stop the others'.

    Returns when the next of them comes to lead.
    """
    lines = cluster.lines[vc]
    firsts = {gang.id: gang for gang in lines.firsts()}
    for gang in list(lines.timed.values()):
        if gang.is_queued and gang.id not in firsts:
            cluster.put(gang.changed(first_since=None))
    for gang in firsts.values():
        if gang.first_since is None:
            cluster.put(gang.changed(first_since=cluster.now))
    times = (leads_at(cluster, cluster.gangs[gang_id]) for gang_id in firsts)
    return min((time for time in times if time > cluster.now), default=inf)

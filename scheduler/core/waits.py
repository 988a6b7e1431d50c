"""The gangs that a cycle left waiting: one of each kind, with what the cycle knew about it."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from typing import NamedTuple

from scheduler.core.cluster import Cluster
from scheduler.core.policy import EVERYONE
from scheduler.core.shortages import Reason
from scheduler.core.work import Gang

Reasons = tuple[Reason, ...]
_CAP = "cap"  # in a case, in place of the time limit
_MOOT_UNDER_A_CAP = frozenset({"GangDoesNotFit", "MinimumRunTime", "RebalancerBusy"})


class Postponed(NamedTuple):
    """Why the rebalancer cannot act for a gang yet."""

    until: float
    young_jobs: int  # beyond the thresholds, but short of their minimum run time; 0 if its budget is spent


class ReasonKey(NamedTuple):
    """Gangs with one key wait for the same reasons. The case is empty unless owner or time limit matter."""

    vc: str
    shape: str
    case: str = ""


def case_of(user: str, max_runtime: int | None) -> str:
    return f"{user} {max_runtime or ''}"


def cap_case_of(user: str) -> str:
    return f"{user} {_CAP}"


def cases_of(user: str, max_runtime: int | None) -> list[str]:
    """Those under which a job's reasons may be stored."""
    return [cap_case_of(user), case_of(user, max_runtime), case_of(EVERYONE, max_runtime), ""]


def reasons_for(user: str, max_runtime: int | None, by_case: Callable[[str], Reasons | None]) -> Reasons:
    """Those of the owner's caps, and then those of the narrowest other case that has any."""
    of_caps, *others = map(by_case, cases_of(user, max_runtime))
    rest = next(filter(None, others), ())
    return (*of_caps, *(each for each in rest if each.code not in _MOOT_UNDER_A_CAP)) if of_caps else rest


def falls_to_the_empty_case(key: ReasonKey, stored: Container[ReasonKey]) -> bool:
    """Whether its jobs would be told the reasons of that case if it had none of its own."""
    user, _, limit = key.case.rpartition(" ")
    if not key.case or limit == _CAP:
        return False
    return user == EVERYONE or key._replace(case=f"{EVERYONE} {limit}") not in stored


def own_key(gang: Gang) -> ReasonKey:
    return ReasonKey(gang.vc, gang.shape, case_of(gang.user, gang.max_runtime))


def common_key(cluster: Cluster, gang: Gang) -> ReasonKey:
    """That of the gangs that wait like it, apart from what concerns their owners."""
    if not gang.backfill:
        return own_key(gang)
    return ReasonKey(gang.vc, gang.shape, case_of(EVERYONE, gang.max_runtime) if cluster.has_windows else "")


def likeness_of(cluster: Cluster, gang: Gang) -> Hashable:
    """Equal for gangs of one VC that fit, or fail to fit, alike, if no cap is near."""
    passers = cluster.passers.get(gang.id)
    return (
        gang.build,
        gang.tasks[0].need.spread and gang.job_id,
        not gang.backfill and (gang.user, gang.max_runtime),
        cluster.has_windows and (gang.max_runtime, gang.grace),
        passers and frozenset(passers),
    )


def likeness_under_caps(cluster: Cluster, gang: Gang) -> Hashable:
    """A job that is partly running already counts under a cap on jobs."""
    divided_job = len(cluster.by_job[gang.job_id]) > 1 and gang.job_id
    return likeness_of(cluster, gang), gang.user, divided_job


class Wait(NamedTuple):
    gang: Gang
    is_near_cap: bool = False
    would_delay: Gang | None = None
    outranked_by: Gang | None = None
    scaled_back_for: Gang | None = None
    considered: int = 0
    rebalancer_waits: Postponed | None = None


class Waits:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.by_vc: dict[str, dict[ReasonKey, Wait]] = defaultdict(dict)

    def add(self, wait: Wait) -> None:
        """The first of a key stands for all, unless its cap may have hidden what holds up the others."""
        key = common_key(self._cluster, wait.gang)
        first = self.by_vc[key.vc].setdefault(key, wait)
        if first.is_near_cap and not first.scaled_back_for and (wait.scaled_back_for or not wait.is_near_cap):
            self.by_vc[key.vc][key] = wait

    def still_waiting(self, vc: str) -> dict[ReasonKey, Wait]:
        """A gang that was noted may have gone on to borrow; one like it then stands in, if any waits."""
        cluster, waits = self._cluster, dict(self.by_vc[vc])
        gone = {key: waits.pop(key) for key in list(waits) if not cluster.gangs[waits[key].gang.id].is_queued}
        shapes = {key.shape for key in gone}
        for gang in cluster.waiting[vc].values() if gone else ():
            if gang.shape in shapes and gang.is_queued and (key := common_key(cluster, gang)) in gone:
                waits[key] = gone[key]
        return waits

"""The gangs that a cycle left waiting: one of each kind, with what the cycle knew about it."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from scheduler.core.caps import Allowance
from scheduler.core.cluster import Cluster
from scheduler.core.policy import EVERYONE
from scheduler.core.work import Gang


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


def cases_of(user: str, max_runtime: int | None) -> list[str]:
    """Those under which a job's reasons may be stored."""
    return [case_of(user, max_runtime), case_of(EVERYONE, max_runtime), ""]


def for_everyone(key: ReasonKey) -> ReasonKey:
    """Where the reasons of an owner's case are looked for next."""
    return key._replace(case=EVERYONE + key.case[key.case.rindex(" ") :])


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
        gang.shape,
        len(gang.tasks),
        gang.tasks[0].need.spread and gang.job_id,
        not gang.backfill and (gang.user, gang.max_runtime),
        cluster.has_windows and (gang.max_runtime, gang.grace),
        passers and frozenset(passers),
    )


def likeness_under_caps(cluster: Cluster, gang: Gang) -> Hashable:
    """A job that is partly running already counts under a cap on jobs."""
    divided_job = len(cluster.by_job[gang.job_id]) > 1 and gang.job_id
    return likeness_of(cluster, gang), gang.user, gang.max_runtime, divided_job


class Wait(NamedTuple):
    gang: Gang
    allowance: Allowance | None = None  # only if a cap is near
    cap_kept_for: Gang | None = None  # its owner's, for which room under the caps is kept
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
        key = own_key(wait.gang) if wait.allowance else common_key(self._cluster, wait.gang)
        self.by_vc[key.vc].setdefault(key, wait)

    def still_waiting(self, vc: str) -> dict[ReasonKey, Wait]:
        """A gang that was noted may have gone on to borrow; one like it then stands in, if any waits."""
        cluster, waits = self._cluster, dict(self.by_vc[vc])
        gone = {key: waits.pop(key) for key in list(waits) if not cluster.gangs[waits[key].gang.id].is_queued}
        shapes = {key.shape for key in gone}
        for gang in cluster.waiting[vc].values() if gone else ():
            if gang.shape in shapes and gang.is_queued:
                waits |= {key: gone[key] for key in (own_key(gang), common_key(cluster, gang)) if key in gone}
        return waits

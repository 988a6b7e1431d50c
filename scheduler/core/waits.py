"""The gangs that a cycle left waiting: one of each kind, with what the cycle knew about it."""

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


def reason_key(cluster: Cluster, gang: Gang) -> ReasonKey:
    if cluster.setup.policy(gang.vc).is_personal or not gang.backfill:
        return ReasonKey(gang.vc, gang.shape, case_of(gang.user, gang.max_runtime))
    return ReasonKey(gang.vc, gang.shape, case_of(EVERYONE, gang.max_runtime) if cluster.has_windows else "")


def likeness_of(cluster: Cluster, gang: Gang) -> Hashable:
    """Equal for gangs of one VC that fit, or fail to fit, alike."""
    passers, has_caps = cluster.passers.get(gang.id), bool(cluster.setup.policy(gang.vc).caps)
    return (
        gang.shape,
        len(gang.tasks),
        gang.tasks[0].need.spread and gang.job_id,
        (has_caps or not gang.backfill) and (gang.user, gang.max_runtime),
        cluster.has_windows and (gang.max_runtime, gang.grace),
        has_caps and len(cluster.by_job[gang.job_id]) > 1 and gang.job_id,
        passers and frozenset(passers),
    )


class Wait(NamedTuple):
    gang: Gang
    allowance: Allowance | None = None
    cap_kept_for: Gang | None = None  # its owner's, for which room under the caps is kept
    would_delay: Gang | None = None
    outranked_by: Gang | None = None
    scaled_back_for: Gang | None = None
    considered: int = 0
    rebalancer_waits: Postponed | None = None


class Waits:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.by_key: dict[ReasonKey, Wait] = {}

    def add(self, wait: Wait) -> None:
        self.by_key.setdefault(reason_key(self._cluster, wait.gang), wait)

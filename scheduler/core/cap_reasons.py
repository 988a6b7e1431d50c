"""The wait reasons that come of an owner's caps.

They are stored apart from the other reasons, which are the same for most owners and change far more often.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

from scheduler.core.capping import Capping
from scheduler.core.caps import Allowance, Excess
from scheduler.core.choices import pool_choices
from scheduler.core.cluster import Cluster
from scheduler.core.lines import Demand
from scheduler.core.phrases import cap_text, figure
from scheduler.core.shortages import Reason
from scheduler.core.waits import ReasonKey, Reasons, cap_case_of
from scheduler.core.work import Gang

Told = dict[ReasonKey, Reasons]


def cap_reasons(cluster: Cluster, capping: Capping) -> Iterator[tuple[Demand, Told]]:
    """Of each owner who has any."""
    for demand, allowance in capping.near_a_cap():
        leader = capping.leaders.get(demand.user)
        work_out = partial(_told, cluster, demand, allowance, leader)
        if told := allowance.answer(("told", demand.ranks), work_out, about=(demand, leader)):
            yield demand, told


def _told(cluster: Cluster, demand: Demand, allowance: Allowance, leader: Gang | None) -> Told:
    told, case = Told(), cap_case_of(demand.user)
    for entry in demand.samples:
        gang = entry.gang
        kept_for = leader if leader and leader.job_id != gang.job_id else None
        if kept_for or not allowance.is_ample_for(gang):
            work_out = partial(_reasons, cluster, gang, allowance, kept_for)
            if reasons := allowance.answer(
                ("reasons", allowance.likeness_of(gang)), work_out, about=kept_for
            ):
                told.setdefault(ReasonKey(gang.vc, gang.shape, case), reasons)
    return told


def _reasons(cluster: Cluster, gang: Gang, allowance: Allowance, leader: Gang | None) -> Reasons:
    left = leader and allowance.keeping_room_for(leader, next(pool_choices(cluster, leader, False)))
    reasons: list[Reason] = []
    for borrowing in gang.ways:
        for choice in pool_choices(cluster, gang, borrowing):
            if excesses := list(allowance.excesses(gang, choice)):
                reasons += [_over_cap(gang.vc, gang.user, excess) for excess in excesses]
            # A higher class has its turn before the leader, but borrows after it.
            elif leader and left and (borrowing or gang.rank <= leader.rank):
                reasons += [_kept_for(leader, excess) for excess in left.excesses(gang, choice)][:1]
    return tuple(dict.fromkeys(reasons))


def _kept_for(leader: Gang, excess: Excess) -> Reason:
    return Reason(
        "UserCap",
        f"Room under the cap of {leader.user}, {cap_text(excess)}, is kept for their job {leader.label}, "
        "which has waited longer.",
    )


@lru_cache(maxsize=1024)
def _over_cap(vc: str, user: str, excess: Excess) -> Reason:
    held, wanted = figure(excess.resource, excess.held), figure(excess.resource, excess.wanted)
    remedy = "Stop one of them, wait for one to end, or ask" if excess.wanted <= excess.cap else "Ask"
    return Reason(
        "UserCap",
        f"The cap of {user} in VC {vc} is {cap_text(excess)}. Their jobs hold {held}, and this one "
        f"needs {wanted}. {remedy} an admin for a higher cap.",
    )

"""When a waiting job will start, found by running the real cycle forwards on what is known."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

from scheduler.core.caps import Allowance
from scheduler.core.choices import own_pools
from scheduler.core.cluster import Cluster
from scheduler.core.cycle import Cycle
from scheduler.core.empty_vc import could_fit
from scheduler.core.phrases import some_of
from scheduler.core.placement import Terms
from scheduler.core.queue import Line
from scheduler.core.spec import PriorityClass
from scheduler.core.states import Phase
from scheduler.core.work import Gang

MAX_WORK = 40_000  # gangs looked at, over all steps
_WORK_PER_STEP = 100
_ASSUMPTION = "It supposes that jobs use their whole time limit and that nothing new goes ahead."
_NO_TIME = "It waits for hardware, quota or a higher cap, and no time is set for that."


class Estimate(NamedTuple):
    at: float | None
    note: str  # what it rests on, or why there is none


class Place(NamedTuple):
    """Among the VC's waiting jobs. `oppo` jobs have a line of their own."""

    position: int
    length: int
    first_ahead: tuple[str, ...]


def place_in_line(cluster: Cluster, gang: Gang) -> Place | None:
    line = [each for each in Line(cluster, gang.vc) if each.is_queued and each.payer[2] == gang.payer[2]]
    labels = {each.job_id: each.label for each in line}
    if gang.job_id not in labels:
        return None
    position = list(labels).index(gang.job_id)
    return Place(position + 1, len(labels), tuple(labels.values())[: min(position, 3)])


def estimate_start(cluster: Cluster, gang: Gang) -> Estimate:
    """For a gang that is in the cluster, which is left as it was."""
    if gang.priority_class is PriorityClass.OPPO and gang.is_queued:
        return Estimate(None, "It only uses idle hardware, and Roost cannot know when that comes free.")
    began = cluster.now
    try:
        with cluster.trial():
            return _run_forwards(cluster, gang)
    finally:
        cluster.advance_to(began)


def _run_forwards(cluster: Cluster, gang: Gang) -> Estimate:
    now, queues, work = cluster.now, cluster.queues, 0
    exits = {
        each.id: each.exits_by(now, cluster.setup)
        for each in cluster.leaving.values()
        if each.vc == gang.vc or each.is_borrowed
    }
    returning: set[int] = set()
    while work < MAX_WORK:
        cycle = Cycle(cluster, now, queues)
        cycle.run(gang.vc)
        state = cluster.gangs[gang.id]
        if not (state.is_queued or state.is_held):
            return Estimate(now, _ASSUMPTION)
        for each in (*cycle.overdue, *map(cluster.gangs.__getitem__, cycle.actions.causes)):
            if cluster.gangs[each.id].is_leaving:
                exits[each.id] = each.exits_by(now, cluster.setup)
        gave_way = map(cluster.gangs.__getitem__, cycle.actions.causes)
        returning.update(each.id for each in gave_way if each.vc == gang.vc and each.is_leaving)
        queues = cycle.queues
        if not cycle.actions.causes:  # or else the next cycle follows at once, as the real one does
            now = min([cycle.next_due, *exits.values()])
        if now == inf:
            return Estimate(None, _why_there_is_none(cluster, gang))
        for gang_id in [key for key, time in exits.items() if time <= now]:
            del exits[gang_id]
            if gang_id in returning:
                returning.remove(gang_id)
                cluster.put(replace(cluster.gangs[gang_id].in_phase(Phase.QUEUED), first_since=None))
            else:
                cluster.drop(gang_id)
        work += _WORK_PER_STEP + len(cluster.waiting[gang.vc])
    return Estimate(None, "Too much has to happen before its turn to look that far ahead.")


def _why_there_is_none(cluster: Cluster, gang: Gang) -> str:
    alone = Terms(allowance=Allowance(cluster.setup.policy(gang.vc).caps_of(gang.user)))
    if not could_fit(cluster, gang, alone):
        if gang.may_borrow:
            return "It needs borrowed hardware, and Roost cannot know when that comes free."
        return f"It would not fit even its empty VC. {_NO_TIME}"
    bins = (bin for pool in own_pools(cluster, gang) for bins in pool.bound.values() for bin in bins.values())
    labels = {tenant.label for bin in bins for tenant, _ in bin.ledger.tenants.values()}
    if cluster.setup.policy(gang.vc).caps_of(gang.user):
        own = (each for each in cluster.gangs.values() if (each.vc, each.user) == (gang.vc, gang.user))
        labels |= {each.label for each in own if not (each.is_queued or each.max_runtime)}
    if labels := labels - {gang.label}:
        return f"It depends on jobs that have no time limit: {some_of(sorted(labels))}."
    return _NO_TIME

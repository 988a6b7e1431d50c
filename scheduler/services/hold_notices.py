"""Telling the owners of jobs that a hold's deadline will preempt them, or no longer will."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from scheduler.core import claims
from scheduler.core.amounts import plural
from scheduler.core.holds import Hold, clock_time
from scheduler.core.phrases import some_of
from scheduler.core.states import OCCUPYING_PHASES
from scheduler.models import Event, Job, NodeHold, TaskAttempt, User
from scheduler.models.attempts import new_uid
from scheduler.models.events import Happening
from scheduler.services.capacity import longest_stays
from scheduler.services.changes import lock_jobs, mark_changed, record
from scheduler.services.notifications import Message, job_path, tell

_NEEDED, _NOT_NEEDED = "NodeNeeded", "NodeNotNeeded"


def tell_of_change(before: Iterable[NodeHold], after: Iterable[NodeHold]) -> None:
    """Call it in the transaction that replaces the one set of holds with the other."""
    before, after = list(before), list(after)
    changed, nodes = {hold.pk for hold in before + after}, {hold.node for hold in before + after}
    others = [hold for hold in NodeHold.objects.standing().exclude(empty_by=None) if hold.pk not in changed]
    jobs = TaskAttempt.objects.filter(node__in=nodes, phase__in=OCCUPYING_PHASES).values("job")
    tasks = TaskAttempt.objects.filter(job__in=jobs)
    was, now = (_in_the_way(holds + others, tasks) for holds in (before, after))
    warned = {job: hold for job, hold in now.items() if job not in was or was[job].empty_by != hold.empty_by}
    _tell(warned, {job: hold for job, hold in was.items() if job not in now})


def tell_latecomers() -> None:
    """A job without a time limit may start on a node whose maintenance is more than a week away."""
    if booked := list(NodeHold.objects.standing().filter(empty_by__gt=timezone.now())):
        told = Event.objects.filter(job=OuterRef("job"), reason=_NEEDED, last_at__gte=OuterRef("placed_at"))
        later = TaskAttempt.objects.filter(placed_at__gt=min(hold.created_at for hold in booked))
        with transaction.atomic():
            _tell(_in_the_way(booked, later.exclude(Exists(told))), {})


def _in_the_way(holds: Iterable[NodeHold], tasks: QuerySet[TaskAttempt]) -> dict[int, Hold]:
    """By job, the first deadline that its time limit does not keep it clear of."""
    deadlines = defaultdict(list)
    for row in holds:
        if row.empty_by:
            deadlines[row.node].append(row.hold)
    live = tasks.filter(node__in=deadlines, phase__in=OCCUPYING_PHASES, kill_at=None)
    rows = list(live.values_list("job", "node", "claims", "placed_at"))
    stays, clashes = longest_stays({job_id for job_id, *_ in rows}), list[tuple[int, Hold]]()
    for job_id, node, held, placed_at in rows:
        gone_by = (placed_at + stays[job_id]).timestamp() if placed_at and job_id in stays else math.inf
        gpus = claims.claimed(held, claims.GPU)
        clashes += (
            (job_id, each) for each in deadlines[node] if each.touches(gpus) and gone_by > each.empty_by
        )
    return dict(sorted(clashes, key=lambda clash: -clash[1].empty_by))


def _tell(warned: Mapping[int, Hold], spared: Mapping[int, Hold]) -> None:
    jobs = lock_jobs([*warned, *spared])
    happenings = [
        *(Happening(jobs[key], _NEEDED, _warning(hold), is_warning=True) for key, hold in warned.items()),
        *(Happening(jobs[key], _NOT_NEEDED, _all_clear(hold)) for key, hold in spared.items()),
    ]
    record(happenings, timezone.now())
    mark_changed(list(jobs))
    _notify(warned, "will be preempted", _warning)
    _notify(spared, "will not be preempted after all", _all_clear)


def _notify(holds: Mapping[int, Hold], news: str, explain: Callable[[Hold], str]) -> None:
    """One message for each owner, however many jobs they have there."""
    by_owner: dict[User, list[Job]] = defaultdict(list)
    for job in Job.objects.for_listing().filter(pk__in=holds).order_by("pk"):
        by_owner[job.owner].append(job)
    for owner, jobs in by_owner.items():
        first, hold = jobs[0], holds[jobs[0].pk]
        if len(jobs) == 1:
            subject = f"Job {first.name} {news}: {hold.reason}"
            message = Message(new_uid(), "maintenance", subject, explain(hold), job_path(first), first)
        else:
            subject = f"{plural(len(jobs), 'job')} of yours {news}: {hold.reason}"
            body = f"They are {some_of([job.name for job in jobs])}.\n\n{first.name}: {explain(hold)}"
            message = Message(new_uid(), "maintenance", subject, body, "/jobs/?state=RUNNING")
        tell([owner], message)


def _warning(hold: Hold) -> str:
    return (
        f"{hold.author} needs {hold.place} empty by {clock_time(hold.empty_by)}: {hold.reason}. "
        "If the job still runs then, it is preempted and retried for free."
    )


def _all_clear(hold: Hold) -> str:
    return f"{hold.place} need no longer be empty by {clock_time(hold.empty_by)}: {hold.reason}."

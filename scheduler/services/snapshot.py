"""Reads unfinished jobs into the core's types."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from math import inf
from sys import intern
from typing import Any

from django.db.models import QuerySet

from scheduler.core import claims, exits
from scheduler.core.groups import Grant
from scheduler.core.spec import JobSpec
from scheduler.core.states import Phase
from scheduler.core.work import Gang, Need, Seat, Task, gang_name
from scheduler.formats.stored import load_spec, outline_of
from scheduler.models import Job, TaskAttempt
from scheduler.models.changes import REVISION
from scheduler.models.prepared import prepared

_TASK_COLUMNS = (
    *("id", "job_id", "role", "index", "phase", "shape", "not_before", "first_since"),
    *("gang_id", "node", "chain", "cell", "claims", "grants", "passed", "placed_at", "kill_at"),
)
_NONE: frozenset[Any] = frozenset()  # shared, as each empty set takes 200 bytes


@dataclass(slots=True)
class Snapshot:
    revisions: dict[int, int] = field(default_factory=dict)  # by job
    gangs: list[Gang] = field(default_factory=list)


def _job_rows(jobs: QuerySet[Job]) -> QuerySet[Any, Any]:
    return jobs.values_list("id", REVISION, "owner__username", "vc__name", "spec_document")


def _task_rows(jobs: QuerySet[Job]) -> QuerySet[Any, Any]:
    return (
        TaskAttempt.objects.filter(job__in=jobs.values("id")).open().values_list(*_TASK_COLUMNS, named=True)
    )


def _failures(jobs: QuerySet[Job]) -> QuerySet[Any, Any]:
    ended = TaskAttempt.objects.filter(job__in=jobs.values("id"), phase=Phase.ENDED)
    return ended.exclude(exit_code__in=exits.BLAMELESS).values_list("job_id", "node").order_by().distinct()


@cache
def _by_ids(query: Callable[[QuerySet[Job]], QuerySet[Any, Any]]) -> Callable[[Collection[int]], list[Any]]:
    return prepared(lambda ids: query(Job.objects.released().filter(pk__in=ids)))


def read_jobs(job_ids: Collection[int] | None = None) -> Snapshot:
    """The released jobs: all, or those among `job_ids`.

    Revisions are read before tasks, so a change in between makes a plan look outdated, never current.
    """
    job_rows, task_rows, failures = (
        list(query(Job.objects.released())) if job_ids is None else _by_ids(query)(job_ids)
        for query in (_job_rows, _task_rows, _failures)
    )
    rows_by_job = defaultdict(list)
    for row in task_rows:
        rows_by_job[row.job_id].append(row)
    failed_on = defaultdict(set)
    for job_id, node in failures:
        failed_on[job_id].add(node)

    snapshot, known = Snapshot(), dict[str, tuple[JobSpec, dict[str, Need]]]()
    for job_id, revision, user, vc, document in job_rows:
        snapshot.revisions[job_id] = revision
        # Jobs with one outline share their needs, so a long line is quick to read and small in memory.
        if (key := repr(outline := outline_of(document))) not in known:
            spec = load_spec(outline)
            known[key] = spec, {role.name: Need.of(role) for role in spec.roles}
        spec, needs = known[key]
        for rows, not_before in _grouped(spec, rows_by_job[job_id]):
            first = rows[0]
            tasks = [_task(row, needs[row.role]) for row in rows]
            gang = Gang.of(
                *(spec, job_id, intern(vc), intern(user), tasks),
                id=first.gang_id or first.id,
                not_before=not_before,
                placed_at=first.placed_at and first.placed_at.timestamp(),
                kill_at=first.kill_at and first.kill_at.timestamp(),
                failed_on=frozenset(failed_on[job_id]) if job_id in failed_on else _NONE,
                passed=frozenset(first.passed) if first.passed else _NONE,
                first_since=first.first_since and first.first_since.timestamp(),
                shape=intern(first.shape),
                label=f"{user}~{document['name']}",
            )
            snapshot.gangs.append(gang)
    return snapshot


def _grouped(spec: JobSpec, rows: list[Any]) -> Iterator[tuple[list[Any], float]]:
    """Each gang's rows, and the time before which it may not start."""
    groups = defaultdict(list)
    leaving = set()
    for row in rows:
        name = gang_name(spec, spec.role(row.role), row.index)
        groups[name, row.gang_id].append(row)
        if row.phase == Phase.STOPPING:
            leaving.add(name)
    for (name, gang_id), members in groups.items():
        if gang_id:
            yield members, 0
        elif name in leaving:
            yield members, inf  # an evicted affinity group comes back together
        else:
            yield members, max((row.not_before.timestamp() for row in members if row.not_before), default=0)


def _task(row: Any, need: Need) -> Task:
    if row.phase == Phase.QUEUED:
        return Task(row.id, need)
    seat = _seat(row)
    return Task(row.id, need.at(seat), Phase(row.phase), seat)


def _seat(row: Any) -> Seat:
    gpus, ports = claims.claimed(row.claims, claims.GPU), claims.claimed(row.claims, claims.PORT)
    grants = tuple(map(Grant._make, row.grants))
    return Seat(row.node, row.chain, row.cell, gpus, ports, claims.gpu_share(row.claims), grants)

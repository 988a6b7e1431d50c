"""Reads unfinished jobs into the core's types."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from math import inf
from sys import intern
from typing import Any, NamedTuple

import orjson
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from scheduler.core import claims, exits
from scheduler.core.groups import Grant
from scheduler.core.spec import JobSpec
from scheduler.core.states import Phase
from scheduler.core.work import Gang, Need, Seat, Task, gang_name
from scheduler.formats.stored import load_spec, outline_of
from scheduler.models import Job, TaskAttempt
from scheduler.models.changes import REVISION
from scheduler.models.prepared import prepared
from scheduler.services.many_rows import among

_NONE: frozenset[Any] = frozenset()  # shared, as each empty set takes 200 bytes


class Outline(NamedTuple):
    """Jobs with one outline share it, so a long line is quick to read and small in memory."""

    spec: JobSpec
    needs: dict[str, Need]  # by role


class _TaskRow(NamedTuple):
    id: int
    job_id: int
    role: str
    number: int  # its index in the role
    phase: str
    shape: str
    not_before: datetime | None
    first_since: datetime | None
    gang_id: int | None
    node: str
    chain: str
    cell: str
    placed_at: datetime | None
    kill_at: datetime | None
    # JSON as text: a waiting task needs none of it.
    claims: str
    grants: str
    passed: str


@dataclass(slots=True)
class Snapshot:
    revisions: dict[int, int] = field(default_factory=dict)  # by job
    outlines: dict[int, tuple[str, Outline]] = field(default_factory=dict)  # by job, with its VC
    gangs: list[Gang] = field(default_factory=list)


def _as_text(column: str) -> Cast:
    return Cast(column, TextField())


def _job_rows(jobs: QuerySet[Job]) -> QuerySet[Any, Any]:
    return jobs.values_list("id", REVISION, "owner__username", "vc__name", _as_text("spec_document"))


def _task_rows(jobs: QuerySet[Job]) -> QuerySet[Any, Any]:
    *plain, claimed, granted, passed = ("index" if name == "number" else name for name in _TaskRow._fields)
    tasks = TaskAttempt.objects.filter(job__in=jobs.values("id")).open()
    return tasks.values_list(*plain, *map(_as_text, (claimed, granted, passed)))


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
    for row in map(_TaskRow._make, task_rows):
        rows_by_job[row.job_id].append(row)
    failed_on = defaultdict(set)
    for job_id, node in failures:
        failed_on[job_id].add(node)

    snapshot = Snapshot()
    for job_id, revision, user, vc, text in job_rows:
        document, vc, user = orjson.loads(text), intern(vc), intern(user)
        spec, needs = outline = _outline(document)
        snapshot.revisions[job_id], snapshot.outlines[job_id] = revision, (vc, outline)
        for rows, not_before in _grouped(spec, rows_by_job[job_id]):
            first = rows[0]
            gang = Gang.of(
                *(spec, job_id, vc, user, [_task(row, needs[row.role]) for row in rows]),
                id=first.gang_id or first.id,
                not_before=not_before,
                placed_at=first.placed_at and first.placed_at.timestamp(),
                kill_at=first.kill_at and first.kill_at.timestamp(),
                failed_on=frozenset(failed_on[job_id]) if job_id in failed_on else _NONE,
                passed=_NONE if first.passed == "[]" else frozenset(orjson.loads(first.passed)),
                first_since=first.first_since and first.first_since.timestamp(),
                shape=intern(first.shape),
                label=f"{user}~{document['name']}",
            )
            snapshot.gangs.append(gang)
    return snapshot


def read_outlines(job_ids: Collection[int]) -> dict[int, tuple[str, Outline]]:
    """Of finished jobs too."""
    jobs = Job.objects.filter(pk__in=among(job_ids))
    rows = jobs.values_list("id", "vc__name", _as_text("spec_document"))
    return {key: (vc, _outline(orjson.loads(text))) for key, vc, text in rows}


def _outline(document: dict[str, Any]) -> Outline:
    return _loaded(orjson.dumps(outline_of(document)))


@lru_cache(maxsize=4096)
def _loaded(text: bytes) -> Outline:
    spec = load_spec(orjson.loads(text))
    return Outline(spec, {role.name: Need.of(role) for role in spec.roles})


def _grouped(spec: JobSpec, rows: list[_TaskRow]) -> Iterator[tuple[list[_TaskRow], float]]:
    """Each gang's rows, and the time before which it may not start."""
    if len(rows) == 1 and not rows[0].not_before:
        yield rows, 0
        return
    groups = defaultdict(list)
    leaving = set()
    for row in rows:
        name = gang_name(spec, spec.role(row.role), row.number)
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


def _task(row: _TaskRow, need: Need) -> Task:
    if row.phase == Phase.QUEUED:
        return Task(row.id, need)
    seat = _seat(row)
    return Task(row.id, need.at(seat), Phase(row.phase), seat)


def _seat(row: _TaskRow) -> Seat:
    held, grants = orjson.loads(row.claims), tuple(map(Grant._make, orjson.loads(row.grants)))
    gpus, ports = claims.claimed(held, claims.GPU), claims.claimed(held, claims.PORT)
    return Seat(row.node, row.chain, row.cell, gpus, ports, claims.gpu_share(held), grants)

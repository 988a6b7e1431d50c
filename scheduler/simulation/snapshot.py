"""A stored job as the core's gangs."""

from collections.abc import Iterator
from math import inf

from scheduler.core import exits
from scheduler.core.states import Phase
from scheduler.core.work import Gang, Task
from scheduler.simulation.records import JobRecord, TaskRecord


def open_gangs(job: JobRecord) -> Iterator[tuple[list[TaskRecord], float]]:
    """Each gang's attempts, oldest first, and the time before which it may not start."""
    groups: dict[tuple[str, int | None], list[TaskRecord]] = {}
    leaving = set()
    for task in sorted(job.tasks, key=lambda each: each.id):
        if task.phase is not Phase.ENDED:
            groups.setdefault((task.gang_name, task.gang_id), []).append(task)
        if task.phase is Phase.STOPPING:
            leaving.add(task.gang_name)
    for (name, gang_id), members in groups.items():
        # An evicted affinity group comes back together.
        yield members, 0 if gang_id else inf if name in leaving else max(t.not_before for t in members)


def read_job(job: JobRecord) -> Iterator[Gang]:
    spec = job.spec
    failed_on = frozenset(
        task.seat.node
        for task in job.all_tasks
        if task.phase is Phase.ENDED and task.seat and task.exit_code not in exits.BLAMELESS
    )
    for members, not_before in open_gangs(job):
        first = members[0]
        tasks = (Task(task.id, task.need.at(task.seat), task.phase, task.seat) for task in members)
        yield Gang.of(
            *(spec, job.id, spec.vc, job.user, tasks),
            id=first.gang_id or first.id,
            not_before=not_before,
            placed_at=first.placed_at,
            kill_at=first.kill_at,
            failed_on=failed_on,
            passed=first.passed,
            first_since=first.first_since,
            shape=first.shape,
        )

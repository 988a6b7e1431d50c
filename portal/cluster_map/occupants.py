"""The tasks that hold hardware, as one viewer may see them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from scheduler.core import claims
from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.holds import clock_time
from scheduler.core.states import OCCUPYING_PHASES, Phase
from scheduler.models import Job, Queue, TaskAttempt, User
from scheduler.services import series
from scheduler.services.many_rows import among


class CellState(StrEnum):
    FREE = "free"
    ALLOCATED = "allocated"
    BORROWED = "borrowed"
    HELD = "held"
    STOPPING = "stopping"
    OUTSIDE = "outside"

    @property
    def label(self) -> str:
        names = {CellState.HELD: "Held for a job", CellState.OUTSIDE: "Used outside Roost"}
        return names.get(self, self.title())


class Activity(StrEnum):
    """What a GPU that a task holds really does."""

    WORKING = "working"
    IDLE = "idle"
    UNKNOWN = "unknown"

    @classmethod
    def at(cls, percent: float | None) -> "Activity":
        if percent is None:
            return cls.UNKNOWN
        return cls.WORKING if round(percent) > series.IDLE_PERCENT else cls.IDLE

    @property
    def label(self) -> str:
        return {Activity.IDLE: "Allocated but idle", Activity.UNKNOWN: "Use unknown"}.get(self, "Working")


@dataclass(slots=True)
class Occupant:
    state: CellState
    owner: str
    vc: str
    job_name: str | None  # None where the viewer may not see the job
    amounts: Amounts
    gpus: tuple[int, ...]
    use: Mapping[int, float] = field(default_factory=dict)  # lately, in percent by GPU
    lease_end: datetime | None = None  # of a job that has started, and that the viewer may see

    @property
    def share(self) -> float:
        """Of each of its GPUs."""
        return self.amounts.gpus if 0 < self.amounts.gpus < 1 else 1

    def __str__(self) -> str:
        verb = {
            CellState.BORROWED: "Borrowed by",
            CellState.HELD: "Held for",
            CellState.STOPPING: "Stopping:",
        }
        job = f"\nJob {self.job_name}" if self.job_name else ""
        size = self.amounts if self.amounts.tasks else "It stays idle so that this waiting job can start"
        lease = f"\nLease ends {clock_time(self.lease_end.timestamp())}" if self.lease_end else ""
        return f"{verb.get(self.state, 'Allocated to')} {self.owner} in VC {self.vc}{job}\n{size}{lease}"


def occupants_by_part(viewer: User, shown: Collection[str]) -> dict[tuple[str, str], list[Occupant]]:
    """By node and chain, oldest first. Only those on the nodes that are shown have their job and its use."""
    tasks = TaskAttempt.objects.filter(phase__in=(*OCCUPYING_PHASES, Phase.HELD))
    rows = tasks.values_list(
        "pk", "node", "chain", "phase", "cell", "claims", "job", "job__owner__username", "job__vc__name"
    )
    in_view = {task_id: job_id for task_id, node, *_, job_id, _, _ in rows if node in shown}
    jobs = Job.objects.visible_to(viewer).filter(pk__in=among(in_view.values()))
    named = jobs.only("name", "started_at", "lease_seconds", "lease_ends_at")
    visible, uses = {job.pk: (job.name, job.lease_end) for job in named}, series.recent_use_by_task(in_view)
    found: dict[tuple[str, str], list[Occupant]] = {}
    for task_id, node, chain, phase, cell, held, job_id, owner, vc in rows:
        name, lease_end = visible.get(job_id, (None, None))
        gpus = claims.claimed(held, claims.GPU)
        use = _matched(gpus, uses[task_id]) if task_id in uses else {}
        occupant = Occupant(_state(phase, cell), owner, vc, name, claims.amounts(held), gpus, use, lease_end)
        found.setdefault((node, chain), []).append(occupant)
    return found


def keepers_by_gpu(viewer: User) -> dict[tuple[str, int], Occupant]:
    """By node and GPU, the waiting job for which it is kept idle. These occupants are no tasks yet."""
    kept = [each for queue in Queue.objects.order_by("pk") for each in queue.state.kept]
    if not kept:
        return {}
    jobs = Job.objects.unfinished().filter(pk__in={each.job_id for each in kept})
    visible = set(jobs.visible_to(viewer).values_list("pk", flat=True))
    by_id = jobs.for_listing().in_bulk()
    return {
        (node, gpu): Occupant(
            CellState.HELD,
            job.owner.username,
            job.vc.name,
            job.name if job_id in visible else None,
            NOTHING,
            (gpu,),
        )
        for job_id, node, gpus in kept
        if (job := by_id.get(job_id))
        for gpu in gpus
    }


def _matched(gpus: Sequence[int], read: Mapping[int, float]) -> dict[int, float]:
    """Kubernetes picks a task's devices itself, so those that were read may not be the ones drawn."""
    elsewhere = [read[gpu] for gpu in sorted(read) if gpu not in gpus]
    unread = [gpu for gpu in gpus if gpu not in read]
    return {gpu: read[gpu] for gpu in gpus if gpu in read} | dict(zip(unread, elsewhere, strict=False))


def _state(phase: str, cell: str) -> CellState:
    if phase in (Phase.HELD, Phase.STOPPING):
        return CellState(phase)
    return CellState.ALLOCATED if cell else CellState.BORROWED

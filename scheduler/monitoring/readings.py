"""What a reader reports. None always means unknown, never zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Watched:
    """A task attempt that holds hardware."""

    uid: str
    node: str
    gpus: tuple[int, ...]


@dataclass(slots=True)
class GpuReading:
    node: str
    gpu: int
    uid: str | None = None  # of the task that has it
    utilisation: float | None = None  # 0 to 100
    memory_mib: float | None = None
    memory_total_mib: float | None = None
    power_watts: float | None = None
    power_limit_watts: float | None = None
    temperature: float | None = None
    ecc_errors: float | None = None  # uncorrected, since the driver was loaded
    stray_mib: float | None = None  # held by what belongs to no task


@dataclass(frozen=True, slots=True)
class TaskReading:
    cpu_percent: float | None = None  # 100 for each busy core
    memory_mib: float | None = None


@dataclass(slots=True)
class Sweep:
    gpus: list[GpuReading] = field(default_factory=list)
    tasks: dict[str, TaskReading] = field(default_factory=dict)  # by uid
    problem: str = ""  # why some or all of it is missing


class Reader(Protocol):
    source: str  # as pages name it

    def read(self, tasks: Sequence[Watched]) -> Sweep: ...


def holders(tasks: Sequence[Watched]) -> dict[tuple[str, int], str]:
    return {(task.node, gpu): task.uid for task in tasks for gpu in task.gpus}


def for_each_holder(readings: Sequence[GpuReading], sharing: Sequence[Watched]) -> list[GpuReading]:
    """Readers name one holder of a shared GPU. Whose work it does is not known, so each gets its reading."""
    uids: dict[tuple[str, int], list[str | None]] = {}
    for task in sharing:
        uids.setdefault((task.node, task.gpus[0]), []).append(task.uid)
    return [
        each if uid == each.uid else replace(each, uid=uid)
        for each in readings
        for uid in uids.get((each.node, each.gpu), [each.uid])
    ]

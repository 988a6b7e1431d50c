"""What to ask for next time, from what a role's tasks were seen to use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import fmean

from scheduler.core.amounts import plural
from scheduler.core.spec import RoleSpec

_LOW_GPU_PERCENT = 50
_BUSY, _SPARE = 0.9, 0.4  # as parts of what was asked for
_HEADROOM = 1.5


@dataclass(frozen=True, slots=True)
class Seen:
    """What was not read is empty or None."""

    gpu_percents: Sequence[float] = ()  # the mean of each GPU
    idle_gpus: int = 0  # of those, how many never did any work
    busy_cpus: float | None = None  # in a task, on average
    memory_mib: float | None = None  # the highest reading of any task

    @property
    def gpu_percent(self) -> float | None:
        return fmean(self.gpu_percents) if self.gpu_percents else None


def advice_for(role: RoleSpec, seen: Seen) -> list[str]:
    return [*_on_gpus(role, seen), *_on_cpus(role, seen), *_on_memory(role, seen)]


def _on_gpus(role: RoleSpec, seen: Seen) -> Iterator[str]:
    percent = seen.gpu_percent
    if percent is None or role.gpu_share or role.gpu_memory_mib:  # a shared GPU's reading is not the task's
        return
    if seen.idle_gpus == len(seen.gpu_percents):
        yield "No GPU did any work. Ask for none, or check that the program finds them."
    elif seen.idle_gpus:
        part = seen.idle_gpus / len(seen.gpu_percents)
        yield f"{part:.0%} of the GPUs did no work. Ask for fewer, or check that the program uses them all."
    elif percent < _LOW_GPU_PERCENT:
        if (seen.busy_cpus or 0) >= _BUSY * role.cpus:
            remedy = "All CPUs were busy, so more of them may feed the GPUs faster."
        elif role.gpus * role.instances > 1:
            remedy = "Fewer GPUs or a larger batch may do the same work."
        else:
            remedy = "Part of a GPU or a larger batch may do the same work."
        yield f"GPU use was only {percent:.0f}%. {remedy}"


def _on_cpus(role: RoleSpec, seen: Seen) -> Iterator[str]:
    """CPUs come with a GPU, so giving those back frees nothing that others lack."""
    if seen.busy_cpus is not None and not role.gpus and seen.busy_cpus < _SPARE * role.cpus:
        enough = max(1, ceil(seen.busy_cpus * _HEADROOM))
        if enough < role.cpus:
            used = f"A task kept {seen.busy_cpus:.1f} of its {role.cpus} CPUs busy."
            yield f"{used} Ask for {plural(enough, 'CPU')}."


def _on_memory(role: RoleSpec, seen: Seen) -> Iterator[str]:
    if seen.memory_mib is None:
        return
    read = f"The highest reading of a task's memory was {seen.memory_mib:,.0f} of {role.memory_mib:,} MiB."
    enough = 1024 * max(1, ceil(seen.memory_mib * _HEADROOM / 1024))
    if seen.memory_mib >= _BUSY * role.memory_mib:
        yield f"{read} Ask for more."
    elif seen.memory_mib < _SPARE * role.memory_mib and enough < role.memory_mib:
        yield f"{read} Try {enough:,} MiB."

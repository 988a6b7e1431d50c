"""A finished replay in numbers. The fields' names are those of `--json`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, inf
from statistics import fmean

from scheduler.core import exits
from scheduler.core.evictions import Rule
from scheduler.simulation.records import JobRecord, TaskRecord
from scheduler.simulation.replay import Replay

LARGE_GPUS = 8
_SIZES = {"no GPU": 0, "1 GPU": 1, "2 to 7 GPUs": LARGE_GPUS - 1, "8 to 15 GPUs": 15, "16 GPUs or more": inf}
_MAX_REFUSALS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Waits:
    """Of finished jobs, in seconds. None if there are none."""

    jobs: int
    mean_wait: float | None = None  # all time in line, after preemptions too
    median_wait: float | None = None
    p95_wait: float | None = None
    max_wait: float | None = None
    mean_delay: float | None = None  # the wait, and the time that was run in vain


@dataclass(frozen=True, slots=True)
class VcFigures:
    owned_gpus: int
    guaranteed_gpu_hours: float
    borrowed_gpu_hours: float
    waits: Waits


@dataclass(frozen=True, slots=True)
class Preemptions:
    count: int
    gpu_hours_lost: float


@dataclass(frozen=True, slots=True)
class Figures:
    settings: dict[str, str]
    notes: list[str]
    gpus: int
    jobs: dict[str, int]  # by outcome
    last_submission: float
    last_exit: float
    # Parts of all GPU time up to the last submission, as the cluster only empties after that.
    gpu_use: float
    useful_gpu_use: float
    waits: Waits
    waits_by_size: dict[str, Waits]
    vcs: dict[str, VcFigures]
    preemptions: dict[str, Preemptions]  # by rule


def figures_of(replay: Replay) -> Figures:
    store, hardware = replay.store, replay.store.setup.hardware
    finished = [job for job in store.jobs.values() if job.is_finished]
    gpus = sum((chain := hardware.chains[root.type]).leaves[-1] * chain.sku.gpus for root in hardware.roots)
    last_submission = max(job.submit_seconds for job in replay.workload)
    last_exit = max([last_submission, *(task.ended_at or 0 for task in store.exited)])
    use, useful = _use(replay, last_submission or last_exit)
    by_size: dict[str, list[JobRecord]] = {name: [] for name in _SIZES}
    for job in finished:
        by_size[next(name for name, most in _SIZES.items() if job.spec.gpu_count <= most)].append(job)
    refusals = (f"{job.spec.name} was refused: {why}" for job, why in replay.refusals[:_MAX_REFUSALS_SHOWN])
    out_of_time = sum(job.exit_code == exits.OUT_OF_TIME for job in finished)
    return Figures(
        replay.settings.described(),
        [*replay.notes, *refusals],
        gpus,
        {
            "succeeded": len(finished) - out_of_time,
            "out_of_time": out_of_time,
            "refused": len(replay.refusals),
            "left_waiting": len(store.unfinished),
        },
        last_submission,
        last_exit,
        use / (gpus or 1),
        useful / (gpus or 1),
        waits_of(replay, finished),
        {name: waits_of(replay, jobs) for name, jobs in by_size.items() if jobs},
        _vcs(replay, finished, last_exit),
        _preemptions(replay),
    )


def wait_of(job: JobRecord) -> float:
    attempts = job.all_tasks[:: job.spec.task_count]
    return sum(task.placed_at - task.queued_at for task in attempts if task.placed_at is not None)


def waits_of(replay: Replay, jobs: Sequence[JobRecord]) -> Waits:
    if not jobs:
        return Waits(0)
    waits = sorted(map(wait_of, jobs))
    lost = fmean(sum(_lost_seconds(replay, t) for t in job.all_tasks[:: job.spec.task_count]) for job in jobs)
    median, p95 = (waits[ceil(part * len(waits)) - 1] for part in (0.5, 0.95))
    return Waits(len(jobs), fmean(waits), median, p95, waits[-1], fmean(waits) + lost)


def _lost_seconds(replay: Replay, task: TaskRecord) -> float:
    if task.placed_at is None or task.ended_at is None:
        return 0
    return task.ended_at - task.placed_at - replay.kept_seconds(task)


def _use(replay: Replay, until: float) -> tuple[float, float]:
    """The mean number of GPUs that were given out, and of those whose work was kept."""
    given = kept = 0.0
    for task in replay.store.exited:
        if task.placed_at is not None and task.ended_at is not None and task.placed_at < until:
            given += task.charge.gpus * (min(until, task.ended_at) - task.placed_at) / until
            kept += task.charge.gpus * min(until - task.placed_at, replay.kept_seconds(task)) / until
    return given, kept


def _vcs(replay: Replay, finished: Iterable[JobRecord], end: float) -> dict[str, VcFigures]:
    quotas, hardware = replay.store.setup.quotas, replay.store.setup.hardware
    jobs: dict[str, list[JobRecord]] = {vc: [] for vc in quotas}
    for job in finished:
        jobs[job.spec.vc].append(job)
    guaranteed, borrowed = dict.fromkeys(quotas, 0.0), dict.fromkeys(quotas, 0.0)
    for at, vc, change in replay.changes:
        guaranteed[vc] += change.guaranteed_gpus * (end - at)
        borrowed[vc] += change.borrowed_gpus * (end - at)
    return {
        vc: VcFigures(
            quota.gpus(hardware),
            guaranteed[vc] / 3600,
            borrowed[vc] / 3600,
            waits_of(replay, jobs[vc]),
        )
        for vc, quota in quotas.items()
    }


def _preemptions(replay: Replay) -> dict[str, Preemptions]:
    counts, lost = Counter[Rule](), dict.fromkeys(Rule, 0.0)
    for task in replay.store.exited:
        if task.eviction:
            counts[task.eviction.rule] += task.index == 0
            lost[task.eviction.rule] += task.charge.gpus * _lost_seconds(replay, task) / 3600
    return {rule.value: Preemptions(counts[rule], lost[rule]) for rule in Rule if counts[rule]}

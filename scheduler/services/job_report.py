"""What a job or an array took and left: GPU-hours, its output folder, and advice on its size."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from django.conf import settings
from django.db.models import F, Max, QuerySet, Sum
from django.utils import timezone

from scheduler.core import claims, exits
from scheduler.models import Job, Reading, TaskAttempt
from scheduler.models.prepared import prepared
from scheduler.monitoring.sizing import Seen, advice_for
from scheduler.services.outputs import output_of
from scheduler.services.readings import mean_of
from scheduler.services.series import IDLE_PERCENT

_SAMPLED_RUNS = 16  # a report is made while the job is locked, so it reads a bounded number of rows
_FEWEST_SWEEPS = 4


@dataclass(frozen=True, slots=True)
class Report:
    gpu_hours: float
    lost_gpu_hours: float  # of those, in attempts that were preempted
    gpu_percent: float | None
    output: str
    advice: list[str]

    @property
    def hours_text(self) -> str:
        parts = [_hours(self.gpu_hours)]
        if self.lost_gpu_hours:
            parts.append(f"of which {_hours(self.lost_gpu_hours)} in preempted attempts")
        if self.gpu_percent is not None:
            parts.append(f"at {self.gpu_percent:.0f}% mean use")
        return ", ".join(parts)

    def __str__(self) -> str:
        lines = {"Output": self.output, "GPU-hours": self.hours_text, "Sizing": " ".join(self.advice)}
        return "\n".join(f"{label}: {text}" for label, text in lines.items() if text)


def report_on(job: Job, *, of_array: bool = False) -> Report:
    """With `of_array`, on all jobs of its array."""
    runs = _runs_of_array(job.array_id) if of_array else _runs_of_job(job.pk)
    hours, lost, now = 0.0, 0.0, timezone.now()
    for *_, held, start, end, code in runs:
        spent = claims.amounts(held).gpus * ((end or now) - start).total_seconds() / 3600
        hours, lost = hours + spent, lost + spent * (code == exits.PREEMPTED)
    seen = _seen_by_role({key: role for key, role, *_ in runs[:_SAMPLED_RUNS]})
    percents = [percent for each in seen.values() for percent in each.gpu_percents]
    mean = fmean(percents) if percents else None
    return Report(hours, lost, mean, _output_text(job, of_array), _advice(job, seen, mean))


def _placed(runs: QuerySet[TaskAttempt]) -> QuerySet[TaskAttempt, Any]:
    columns = "pk", "role", "claims", "placed_at", "ended_at", "exit_code"
    return runs.filter(placed_at__isnull=False).order_by("index", "-pk").values_list(*columns)


@prepared
def _runs_of_job(job_id: int) -> QuerySet[TaskAttempt, Any]:
    return _placed(TaskAttempt.objects.filter(job=job_id))


def _runs_of_array(array_id: int | None) -> list[Any]:
    return list(_placed(TaskAttempt.objects.filter(job__array=array_id)))


@prepared
def _use_by_gpu(task_ids: Collection[int]) -> QuerySet[Reading, Any]:
    return (
        Reading.objects.filter(task__in=task_ids)
        .values("task", "gpu")
        .annotate(
            span=Sum("seconds"),
            measured=Sum("measured_seconds"),
            percent=mean_of("utilisation"),
            highest=Max("peak"),
            cpus=mean_of("cpu_percent") / 100,
            memory=Max(F("memory_mib")),
        )
        .order_by()
    )


def _seen_by_role(sample: Mapping[int, str]) -> dict[str, Seen]:
    """From the roles of some task attempts."""
    rows = _use_by_gpu(sample.keys()) if sample else []
    enough, seen = _FEWEST_SWEEPS * settings.READING_SECONDS, {}
    for role in set(sample.values()):
        own = [row for row in rows if sample[row["task"]] == role]
        gpus = [row for row in own if row["gpu"] is not None and row["measured"] >= enough]
        tasks = [row for row in own if row["gpu"] is None and row["span"] >= enough]
        cpus = [row["cpus"] for row in tasks if row["cpus"] is not None]
        seen[role] = Seen(
            gpu_percents=[row["percent"] for row in gpus],
            idle_gpus=sum(row["highest"] <= IDLE_PERCENT for row in gpus),
            busy_cpus=fmean(cpus) if cpus else None,
            memory_mib=max((row["memory"] for row in tasks if row["memory"] is not None), default=None),
        )
    return seen


def _advice(job: Job, seen: dict[str, Seen], gpu_percent: float | None) -> list[str]:
    if not seen:
        return []
    advice = [
        f"Role {role.name}: {line}" if job.role_count > 1 else line
        for role in job.spec.roles
        for line in advice_for(role, seen.get(role.name, Seen()))
    ]
    if all(each == Seen([]) for each in seen.values()):
        return ["There are too few readings to judge its size."]
    if job.gpu_count and gpu_percent is None:
        return ["Its GPUs have too few readings to judge.", *advice]
    return advice or ["What was read suggests no other size."]


def _output_text(job: Job, of_array: bool) -> str:
    output = output_of(job)
    if not output.is_lasting:
        return "Not kept, as no storage holds output folders."
    if not output.path:
        return ""
    place = f"in storage {output.storage}" if output.storage else "on the server"
    if of_array:
        return f"A folder for each job under {output.path.rpartition('/')[0]}, {place}"
    return f"{output.path}, {place}"


def _hours(hours: float) -> str:
    return "under 0.01" if 0 < hours < 0.01 else f"{round(hours, 2 if hours < 10 else 1):,.12g}"

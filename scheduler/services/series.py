"""Readings as evenly spaced points, for charts. A point without readings is None."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil
from typing import Any

from django.conf import settings
from django.db.models import F, Max, Min, QuerySet, Sum
from django.utils import timezone

from scheduler.models import Reading, TaskAttempt, UseSum
from scheduler.models.prepared import prepared
from scheduler.services.many_rows import among
from scheduler.services.readings import TIERS, mean_of
from scheduler.services.use_sums import NEXT_TO_NOTHING, SUMS

GPU_COLUMNS = ("utilisation", "memory_mib", "power_watts", "temperature", "ecc_errors")
TASK_COLUMNS = ("cpu_percent", "memory_mib")
POINTS = 120
MEAN = "Average"
IDLE_PERCENT = 2  # a GPU that reads no more than this does no work

Points = list[float | None]
Lines = dict[str, dict[str, Points]]  # by column, then by the line's name


@dataclass(frozen=True, slots=True)
class Axis:
    start: int
    width: int  # seconds for each point
    points: int

    @classmethod
    def over(cls, since: datetime, until: datetime | None = None, points: int = POINTS) -> "Axis":
        """No finer than the oldest rows in it."""
        now = timezone.now()
        first, last = int(since.timestamp()), int((until or now).timestamp())
        steps = (step for age, step in TIERS if (now - since).total_seconds() > age + step)
        step = max(steps, default=2 * settings.READING_SECONDS)
        width = step * max(1, ceil((last - first) / points / step))
        start = first // width * width
        return cls(start, width, max(0, last - start) // width + 1)

    @property
    def end(self) -> int:
        return self.start + self.width * self.points

    def group(
        self, rows: QuerySet[Reading] | QuerySet[UseSum], *keys: str, **aggregates: Any
    ) -> Iterable[Mapping[str, Any]]:
        inside = rows.filter(at__gte=self.start, at__lt=self.end).annotate(
            point=(F("at") - self.start) / self.width
        )
        return inside.values("point", *keys).annotate(**aggregates).order_by(*keys, "point")

    def blank(self) -> Points:
        return [None] * self.points


@dataclass(frozen=True, slots=True)
class Activity:
    """Numbers of GPUs."""

    allocated: Points
    busy: Points  # the sum of the utilisations that are known
    unknown: Points  # allocated, with no reading


def task_gpu_lines(axis: Axis, tasks: QuerySet[TaskAttempt]) -> Lines:
    rows = Reading.objects.filter(task__in=tasks, gpu__isnull=False)
    return _lines(axis, rows, GPU_COLUMNS, ("task__role", "task__index", "gpu"), "{} {}, GPU {}")


def task_process_lines(axis: Axis, tasks: QuerySet[TaskAttempt]) -> Lines:
    rows = Reading.objects.filter(task__in=tasks, gpu=None)
    return _lines(axis, rows, TASK_COLUMNS, ("task__role", "task__index"), "{} {}")


def node_lines(axis: Axis, node: str) -> Lines:
    return _lines(axis, Reading.objects.filter(node=node, gpu__isnull=False), GPU_COLUMNS, ("gpu",), "GPU {}")


def spread(axis: Axis, tasks: QuerySet[TaskAttempt], *, of_gpus: bool) -> Lines:
    """Three lines for each column, however many GPUs or tasks there are."""
    rows = Reading.objects.filter(task__in=tasks, gpu__isnull=not of_gpus)
    columns = GPU_COLUMNS if of_gpus else TASK_COLUMNS
    summaries: dict[str, Callable[[str], Any]] = {"Highest": Max, "Lowest": Min, MEAN: mean_of}
    aggregates = {f"{name}_{column}": of(column) for column in columns for name, of in summaries.items()}
    lines: Lines = {}
    for row in axis.group(rows, **aggregates):
        for key in aggregates:
            if row[key] is not None:
                name, _, column = key.partition("_")
                lines.setdefault(column, {}).setdefault(name, axis.blank())[row["point"]] = row[key]
    return lines


def first_reading() -> datetime | None:
    first = Reading.objects.aggregate(first=Min("at"))["first"]
    return None if first is None else datetime.fromtimestamp(first, UTC)


def recent_seconds() -> float:
    """Long enough that a pause between two batches does not make a GPU idle."""
    return float(max(60, 4 * settings.READING_SECONDS))


def seconds_since(at: int) -> float:
    return timezone.now().timestamp() - at


def recent_use_by_job(job_ids: Iterable[int]) -> dict[int, float]:
    """In percent, over the GPUs that were read. Jobs without any are left out."""
    return dict(_use_by_job(ids, _recent_start())) if (ids := list(job_ids)) else {}


def use_by_job(axis: Axis, job_ids: Collection[int]) -> dict[int, Points]:
    """As `recent_use_by_job`, for each point."""
    rows = _read_since(axis.start).filter(task__in=TaskAttempt.objects.open().filter(job__in=job_ids))
    found: dict[int, Points] = {}
    for row in axis.group(rows, "task__job", use=mean_of("utilisation")) if job_ids else ():
        found.setdefault(row["task__job"], axis.blank())[row["point"]] = row["use"]
    return found


def recent_use_by_task(task_ids: Iterable[int]) -> dict[int, dict[int, float]]:
    """In percent, by task and then GPU."""
    rows = _read_since(_recent_start()).filter(task__in=among(task_ids))
    found: dict[int, dict[int, float]] = {}
    for task, gpu, use in rows.values_list("task", "gpu").annotate(use=mean_of("utilisation")).order_by():
        found.setdefault(task, {})[gpu] = use
    return found


def mean_utilisation(axis: Axis, tasks: QuerySet[TaskAttempt]) -> Points:
    rows = Reading.objects.filter(task__in=tasks, gpu__isnull=False)
    return _lines(axis, rows, ["utilisation"], (), "").get("utilisation", {}).get("", axis.blank())


def activity(axis: Axis, **job_filter: object) -> Activity:
    """Of the jobs that match, as in `vc=...` or `owner=...`, or of all."""
    found = Activity(axis.blank(), axis.blank(), axis.blank())
    swept = {
        row["point"]: row["span"] for row in axis.group(Reading.objects.filter(node=""), span=Sum("seconds"))
    }
    for point in swept:
        found.allocated[point] = found.busy[point] = found.unknown[point] = 0
    for row in axis.group(UseSum.objects.filter(**job_filter), **SUMS):
        if (span := swept.get(point := row["point"])) and row["all_held"] > NEXT_TO_NOTHING:
            found.allocated[point] = row["all_held"] / span
            is_known = row["all_measured"] > NEXT_TO_NOTHING
            found.busy[point] = max(0, row["all_busy"]) / span if is_known else None
            unread = row["all_held"] - row["all_measured"]
            found.unknown[point] = unread / span if unread > NEXT_TO_NOTHING else 0
    return found


def _recent_start() -> int:
    return int(timezone.now().timestamp() - recent_seconds())


def _read_since(start: int) -> QuerySet[Reading]:
    return Reading.objects.filter(at__gte=start, task__isnull=False, measured_seconds__gt=0)


def _lines(
    axis: Axis, rows: QuerySet[Reading], columns: Sequence[str], keys: Sequence[str], name: str
) -> Lines:
    """Leaves out the lines and columns that have no value at all."""
    lines: Lines = {}
    for row in axis.group(rows, *keys, **{f"mean_{column}": mean_of(column) for column in columns}):
        for column in columns:
            if (value := row[f"mean_{column}"]) is not None:
                line = lines.setdefault(column, {}).setdefault(name.format(*map(row.get, keys)), axis.blank())
                line[row["point"]] = value
    return lines


@prepared
def _use_by_job(job_ids: Collection[int], start: int) -> QuerySet[Reading, Any]:
    rows = _read_since(start).filter(task__in=TaskAttempt.objects.open().filter(job__in=job_ids))
    return rows.values_list("task__job").annotate(use=mean_of("utilisation")).order_by()

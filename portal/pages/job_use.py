"""How busy running jobs have kept their GPUs lately."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

from django.utils import timezone

from scheduler.core.states import State
from scheduler.models import Job
from scheduler.services import series

TREND, TREND_POINTS = timedelta(minutes=10), 10


@dataclass(frozen=True, slots=True)
class GpuUse:
    percent: int | None  # None is unknown

    @property
    def is_idle(self) -> bool:
        return self.percent is not None and self.percent <= series.IDLE_PERCENT


def gpu_uses(jobs: Iterable[Job]) -> dict[int, GpuUse]:
    """By id, of those that hold GPUs."""
    holders = _holders(jobs)
    read = series.recent_use_by_job(holders)
    return {job_id: GpuUse(round(read[job_id]) if job_id in read else None) for job_id in holders}


def use_trends(jobs: Iterable[Job]) -> dict[int, str]:
    """By id, of those that have readings: an SVG path in a box of 100 by 100."""
    now = timezone.now()
    axis = series.Axis.over(now - TREND, now, TREND_POINTS)
    return {job_id: _line(points) for job_id, points in series.use_by_job(axis, _holders(jobs)).items()}


def _holders(jobs: Iterable[Job]) -> list[int]:
    return [job.pk for job in jobs if job.state == State.RUNNING and job.gpu_count]


def _line(points: series.Points) -> str:
    """Missing readings leave a gap, and a lone one is a dot."""
    steps = []
    for at, (former, use) in enumerate(pairwise([None, *points])):
        if use is not None:
            place = f"{100 * at / (len(points) - 1):.0f} {100 - use:.0f}"
            steps.append(f"M{place}h0" if former is None else f"L{place}")
    return "".join(steps)

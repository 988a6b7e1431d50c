"""What the tasks of a job's latest attempt were given, and how many of them run."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, F, QuerySet

from scheduler.core.states import Phase
from scheduler.models import Job, TaskAttempt
from scheduler.models.prepared import prepared


@dataclass(slots=True)
class Placed:
    skus: list[str] = field(default_factory=list)  # none while it waits
    running: int = 0


def placed_tasks(jobs: Iterable[Job]) -> dict[int, Placed]:
    """By id, for every job."""
    found: dict[int, Placed] = defaultdict(Placed)
    for job_id, sku, phase, count in _groups([job.pk for job in jobs]):
        if sku not in found[job_id].skus:
            found[job_id].skus.append(sku)
        found[job_id].running += count if phase == Phase.RUNNING else 0
    return found


@prepared
def _groups(job_ids: Collection[int]) -> QuerySet[TaskAttempt, Any]:
    latest = TaskAttempt.objects.filter(
        job_attempt__job__in=job_ids, job_attempt__number=F("job_attempt__job__retries"), is_latest=True
    )
    return latest.exclude(sku="").values_list("job", "sku", "phase").annotate(Count("pk")).order_by("sku")

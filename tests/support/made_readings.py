"""Readings for tests of pages, stored as sweeps store them."""

from datetime import timedelta

from django.utils import timezone

from scheduler.models import Monitor, Reading
from scheduler.services import use_sums


def backdate(job, seconds):
    """As if it had started that long ago."""
    then = timezone.now() - timedelta(seconds=seconds)
    for rows in (type(job).objects.filter(pk=job.pk), job.attempts, job.task_attempts):
        rows.update(started_at=then)
    job.refresh_from_db()


def store_readings(job, percents, *, ages=(0,), source="NVML", **columns):
    """One sweep for each age in seconds. The job's GPUs read the percents in turn; None is unknown."""
    now, tasks = int(timezone.now().timestamp()), job.task_attempts.exclude(node="")
    gpus = [(task, gpu) for task in tasks.filter(job_attempt__number=job.retries) for gpu in task.gpus]
    rows = []
    for age in ages:
        rows.append(Reading(at=now - age, seconds=15))
        for index, (task, gpu) in enumerate(gpus):
            use = percents[index % len(percents)]
            values = {
                "utilisation": use,
                "peak": use,
                "measured_seconds": 0 if use is None else 15,
                **columns,
            }
            rows.append(Reading(at=now - age, seconds=15, node=task.node, gpu=gpu, task=task, **values))
    use_sums.add(Reading.objects.filter(pk__in=[row.pk for row in Reading.objects.bulk_create(rows)]))
    Monitor.objects.update_or_create(pk=1, defaults={"source": source, "swept_at": now - min(ages)})

"""The job list as CSV: all that its filters find, in its order, and each job of an array."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from portal.csv_files import csv_download
from portal.pages.access import viewer
from scheduler.core.spec import PriorityClass
from scheduler.formats.table_cells import inert
from scheduler.models import Job, JobTag
from scheduler.services.job_search import JobSearch, ids_between, search_jobs
from scheduler.services.many_rows import among

MOST_ROWS = 20_000
_HEADINGS = (
    *("name", "user", "vc", "state", "ending", "priority", "gpus", "tasks", "retries"),
    *("submitted_utc", "started_utc", "ended_utc", "run_seconds", "total_seconds", "tags"),
)


def export_jobs(request: HttpRequest, search: JobSearch) -> HttpResponse:
    found = search_jobs(viewer(request), replace(search, folds_arrays=False))
    job_ids = list(ids_between(found, 0, MOST_ROWS + 1))
    if len(job_ids) > MOST_ROWS:
        messages.error(
            request,
            f"A CSV file holds at most {MOST_ROWS:,} jobs, and more than that match. "
            "Narrow the filters, or page through the API's list of jobs.",
        )
        filters = {name: value for name, value in request.GET.items() if name != "format"}
        return redirect(reverse("jobs", query=filters))
    jobs = {job.pk: job for job in Job.objects.for_listing().filter(pk__in=among(job_ids))}
    tags = defaultdict(list)
    for job_id, name in JobTag.objects.filter(job__in=among(job_ids)).values_list("job", "name"):
        tags[job_id].append(name)
    now = timezone.now()
    return csv_download("jobs.csv", [_HEADINGS, *(_row(jobs[pk], tags[pk], now) for pk in job_ids)])


def _row(job: Job, tags: list[str], now: datetime) -> list[object]:
    end = job.ended_at or now
    return [
        *map(inert, (job.name, job.owner.username, job.vc.name)),
        job.state,
        job.exit_spec.reason if job.exit_spec else "",
        job.priority_class or PriorityClass.TEST,
        *(job.gpu_count, job.task_count, job.retries),
        *(at and f"{at:%Y-%m-%d %H:%M:%S}" for at in (job.submitted_at, job.started_at, job.ended_at)),
        *(start and round((end - start).total_seconds()) for start in (job.started_at, job.submitted_at)),
        inert(", ".join(tags)),
    ]

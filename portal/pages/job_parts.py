"""The live parts of a job's page. A request gets them all, and the page's socket those that have changed."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from portal.connect.ways import connect_context
from portal.pages.access import viewer
from portal.pages.job_alerts import firing_alerts
from portal.pages.job_hardware import placed_tasks
from portal.pages.job_lease import Lease
from portal.pages.job_preemptions import preemption_context
from portal.pages.job_rows import can_stop
from portal.pages.job_selection import Window, select
from portal.pages.job_summary import summarise
from portal.pages.job_use import gpu_uses
from scheduler.core.states import State
from scheduler.logs.store import STREAMS
from scheduler.models import Event, Job, JobAttempt, TaskAttempt
from scheduler.models.prepared import prepared
from scheduler.services.outlook import outlook_of
from scheduler.services.waiting import last_checked, wait_reasons

TASKS_PER_PAGE = 10
EVENTS_PER_PAGE = 30


class Part(StrEnum):
    """pages/job/parts.html says which elements each consists of."""

    STATE = auto()
    SUMMARY = auto()
    TASKS = auto()
    FIGURES = auto()
    EVENTS = auto()
    TAGS = auto()
    BANNERS = auto()


@dataclass(frozen=True, slots=True)
class RunRow:
    run: TaskAttempt
    key: str  # names the task in URLs
    ports: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, job: Job, run: TaskAttempt) -> "RunRow":
        return cls(run, f"{run.role}.{run.index}", run.ports(job.spec.role(run.role)))


def parts_context(request: HttpRequest, job: Job, parts: Collection[Part]) -> dict[str, Any]:
    context = {"job": job, "parts": parts, "may_stop": job.may_be_stopped_by(viewer(request))}
    for part, read in _READERS.items():
        if part in parts:
            context |= read(request, job)
    return context


def _state(request: HttpRequest, job: Job) -> dict[str, Any]:
    return {"can_stop": can_stop(job, viewer(request))}


def _tasks(request: HttpRequest, job: Job) -> dict[str, Any]:
    selection, stream = select(job, request.GET), request.GET.get("stream")
    return {
        "selection": selection,
        "current": RunRow.of(job, selection.run),
        "runs": [RunRow.of(job, run) for run in selection.runs],
        "stream": stream if stream in STREAMS else "all",
        **preemption_context(job, viewer(request)),
        **connect_context(request, job, selection.run),
        **(_task_table(request, job, selection.attempt) if job.task_count > 1 else {}),
    }


def _task_table(request: HttpRequest, job: Job, attempt: JobAttempt) -> dict[str, Any]:
    role_order = {role.name: position for position, role in enumerate(job.spec.roles)}
    outlines = attempt.task_attempts.filter(is_latest=True).only(
        "job_attempt", "role", "index", "started_at", "ended_at", "exit_code"
    )
    # By role and index, so that a retried task keeps its place.
    tasks = sorted(outlines, key=lambda task: (role_order[task.role], task.index))
    counts = Counter(task.state for task in tasks)
    wanted = request.GET.get("state", "")
    ids = [task.pk for task in tasks if not wanted or task.state == wanted]
    page = Paginator(ids, TASKS_PER_PAGE).get_page(request.GET.get("page"))
    by_id = TaskAttempt.objects.defer("last_lines").in_bulk(list(page))
    return {
        "page": page,
        "tasks": [RunRow.of(job, by_id[task_id]) for task_id in page],
        "task_counts": [(state, counts[state]) for state in State if counts[state] or state == wanted],
        "task_state": wanted,
    }


def _summary(request: HttpRequest, job: Job) -> dict[str, Any]:
    reasons = wait_reasons([job]).get(job.pk, [])
    is_in_line = any(reason["code"] != "Starting" for reason in reasons)
    return {
        "summary": summarise(job),
        "wait_reasons": reasons,
        "reasons_checked_at": last_checked(job) if is_in_line else None,
        "outlook": outlook_of(job) if is_in_line else None,
    }


def _figures(request: HttpRequest, job: Job) -> dict[str, Any]:
    return {
        "skus": placed_tasks([job])[job.pk].skus or sorted({role.sku for role in job.spec.roles if role.sku}),
        "lease": Lease.of(job),
        "use": gpu_uses([job]).get(job.pk),
        "alerts": firing_alerts(job, viewer(request)),
    }


def _events(request: HttpRequest, job: Job) -> dict[str, Any]:
    attempt_number = Window.around(request.GET.get("attempt"), job.retries).chosen
    types = [Event.WARNING] if request.GET.get("events") == "warnings" else [Event.NORMAL, Event.WARNING]
    events: list[Event] | QuerySet[Event] = _first_events(job.pk, attempt_number, types)
    if len(events) > EVENTS_PER_PAGE:
        events = _all_events(job.pk, attempt_number, types)
    page = Paginator(events, EVENTS_PER_PAGE).get_page(request.GET.get("events_page"))
    return {"events": page, "attempt_number": attempt_number}


def _all_events(job_id: int, attempt_number: int, types: Collection[str]) -> QuerySet[Event]:
    events = Event.objects.filter(job=job_id, attempt_number=attempt_number, type__in=types)
    shown = ("type", "reason", "message", "count", "first_at", "last_at")
    return events.select_related("task_attempt").only(*shown, "task_attempt__role", "task_attempt__index")


@prepared
def _first_events(job_id: int, attempt_number: int, types: Collection[str]) -> QuerySet[Event]:
    return _all_events(job_id, attempt_number, types)[: EVENTS_PER_PAGE + 1]


_READERS = {
    Part.STATE: _state,
    Part.SUMMARY: _summary,
    Part.TASKS: _tasks,
    Part.FIGURES: _figures,
    Part.EVENTS: _events,
}

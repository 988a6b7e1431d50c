"""Stores what Kubernetes or a container engine says about attempts among their jobs' events."""

import hashlib
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from django.db.models import Q

from scheduler.core.states import Phase
from scheduler.executors.interface import Note
from scheduler.models import Event, Job, TaskAttempt
from scheduler.services.validation import storable

_LONGEST_MESSAGE = 2000


def store_notes(notes: Iterable[tuple[Job, TaskAttempt, Note]]) -> set[int]:
    """Returns the jobs that got news. The engine counts repeats, so a note told twice counts once."""
    events = [_event(*each) for each in notes]
    if not events:
        return set()
    stored = Event.objects.filter(job__in={event.job_id for event in events}).order_by()
    stored = stored.filter(task_attempt__in={event.task_attempt_id for event in events})
    counts = dict(stored.values_list("fingerprint", "count"))
    news = [event for event in events if event.count > counts.get(event.fingerprint, 0)]
    Event.objects.bulk_create(
        news, update_conflicts=True, unique_fields=["job", "fingerprint"], update_fields=["count", "last_at"]
    )
    return {event.job_id for event in news}


def start_delays(job_ids: Collection[int]) -> dict[int, str]:
    """For each job, the latest word on what keeps one of its tasks from starting."""
    events = Event.objects.filter(job__in=job_ids, task_attempt__phase=Phase.STARTING)
    telling = events.filter(Q(reason="Pulling") | Q(reason__startswith="Failed"))
    telling = telling.exclude(message__startswith="Kubernetes: Error: ")  # only a code, after the explanation
    return dict(telling.order_by("last_at", "pk").values_list("job", "message"))


def _event(job: Job, task: TaskAttempt, note: Note) -> Event:
    at = datetime.fromtimestamp(note.at, UTC)
    return Event(
        job=job,
        attempt_number=job.retries,
        task_attempt=task,
        fingerprint=hashlib.blake2b(f"{task.uid} {note.key}".encode(), digest_size=16).hexdigest(),
        type=Event.WARNING if note.is_warning else Event.NORMAL,
        reason=note.reason[:40],
        message=engine_text(note.message),
        count=note.count,
        first_at=at,
        last_at=at,
    )


def engine_text(message: str) -> str:
    return storable(message[:_LONGEST_MESSAGE])

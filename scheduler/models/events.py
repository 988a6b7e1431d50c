from dataclasses import dataclass

from django.db import models

from scheduler.models.attempts import TaskAttempt, new_uid
from scheduler.models.jobs import BareJob, Job


class Event(models.Model):
    """Something that happened to a job. A repeat raises `count` and adds no row."""

    NORMAL = "Normal"
    WARNING = "Warning"

    uid = models.CharField(max_length=32, default=new_uid)
    job = models.ForeignKey(Job, models.CASCADE, related_name="events", db_index=False)
    attempt_number = models.PositiveIntegerField()  # of the job
    # The latest, if the event has been repeated.
    task_attempt = models.ForeignKey(TaskAttempt, models.CASCADE, null=True, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=32)
    type = models.CharField(max_length=8, default=NORMAL)
    reason = models.CharField(max_length=40)
    message = models.TextField()
    count = models.PositiveIntegerField(default=1)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()

    class Meta:
        ordering = ["-last_at", "-pk"]
        constraints = [models.UniqueConstraint(fields=["job", "fingerprint"], name="repeats_are_counted")]
        indexes = [
            models.Index(
                fields=["task_attempt"], condition=models.Q(task_attempt__isnull=False), name="event_by_task"
            )
        ]


@dataclass(slots=True)
class Happening:
    """An event that is yet to be stored."""

    job: Job | BareJob  # whole, if its owner may be told of it
    reason: str
    message: str
    task: TaskAttempt | None = None
    is_warning: bool = False

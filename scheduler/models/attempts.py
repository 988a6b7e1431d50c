import secrets
import uuid

from django.db import models
from django.utils import timezone

from scheduler.core import claims, exits
from scheduler.core.exits import ExitSpec, describe_exit
from scheduler.core.retries import count_accountable
from scheduler.core.spec import RoleSpec
from scheduler.core.states import OPEN_PHASES, Phase, State, final_state
from scheduler.core.work import port_labels
from scheduler.models.jobs import Job
from scheduler.models.quick_json import QuickJsonField


def new_uid() -> str:
    return secrets.token_hex(16)


class Attempt(models.Model):
    number = models.PositiveIntegerField(default=0)
    uid = models.CharField(max_length=32, default=new_uid)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    # OpenPAI's code. It is set as soon as the outcome is decided, which may be before the attempt has ended.
    exit_code = models.IntegerField(null=True)
    exit_hint = models.CharField(max_length=16, blank=True)  # see core.exits.describe_exit
    exit_message = models.TextField(blank=True)
    earlier_exits = models.JSONField(default=dict)  # exit code -> how many earlier attempts ended so

    class Meta:
        abstract = True

    @property
    def state(self) -> State:
        if self.exit_code is None:
            return State.RUNNING if self.started_at else State.WAITING
        if self.ended_at:
            return final_state(self.exit_code)
        return State.STOPPING if self.exit_code in exits.STOP_CODES else State.RUNNING

    @property
    def exit_spec(self) -> ExitSpec | None:
        return describe_exit(self.exit_code, self.exit_hint)

    @property
    def was_preempted(self) -> bool:
        return self.exit_code == exits.PREEMPTED

    @property
    def history(self) -> dict[int, int]:
        return {int(code): count for code, count in self.earlier_exits.items()}

    @property
    def accountable_retries(self) -> int:
        return count_accountable(self.history)


class JobAttempt(Attempt):
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts", db_index=False)
    # The task whose end decided the attempt, if one did.
    trigger_role = models.CharField(max_length=255, null=True)
    trigger_index = models.PositiveIntegerField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["job", "number"], name="one_job_attempt_per_number"),
            models.UniqueConstraint(fields=["uid"], name="one_job_attempt_per_uid"),
        ]


class TaskAttemptQuerySet(models.QuerySet["TaskAttempt"]):
    def open(self) -> "TaskAttemptQuerySet":
        return self.filter(phase__in=OPEN_PHASES)


class TaskAttempt(Attempt):
    """One run of one task. A task is the rows that share job attempt, role and index."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="task_attempts")
    job_attempt = models.ForeignKey(JobAttempt, models.CASCADE, related_name="task_attempts", db_index=False)
    role = models.CharField(max_length=255)
    index = models.PositiveIntegerField()
    is_latest = models.BooleanField(default=True)
    phase = models.CharField(max_length=10, default=Phase.QUEUED)
    not_before = models.DateTimeField(null=True)
    first_since = models.DateTimeField(null=True)  # first among its owner's waiting gangs
    shape = models.CharField(max_length=32)  # with the VC, the key of its WaitReason

    # The allocation. It counts from HELD until ENDED, and stays as history.
    gang_id = models.BigIntegerField(null=True)  # shared by the attempts that were placed together
    node = models.CharField(max_length=253, blank=True)
    address = models.CharField(max_length=253, blank=True)
    chain = models.CharField(max_length=255, blank=True)
    sku = models.CharField(max_length=255, blank=True)
    cell = models.TextField(blank=True)  # the VC's cell that it is charged to; empty if borrowed
    cell_changes = QuickJsonField(default=list)  # epoch seconds at which it began or ceased to borrow
    claims = QuickJsonField(default=list)
    grants = QuickJsonField(default=list)  # which provider serves which request group: core.groups.Grant
    passed = QuickJsonField(default=list)  # ids of the waiting gangs that it started ahead of
    placed_at = models.DateTimeField(null=True)

    kill_at = models.DateTimeField(null=True)
    exit_status = models.IntegerField(null=True)  # the command's own
    matched_line = models.TextField(blank=True)  # the line of output that the diagnosis rests on
    last_lines = models.TextField(blank=True)

    objects = TaskAttemptQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["job_attempt", "role", "index", "number"], name="one_task_attempt_per_number"
            ),
            models.UniqueConstraint(fields=["uid"], name="one_task_attempt_per_uid"),
        ]
        # Not `unique` or `db_index` on the fields: for text, PostgreSQL would get a second index for LIKE.
        indexes = [
            models.Index(fields=["phase"], name="task_attempt_by_phase"),
            models.Index(
                fields=["ended_at"], condition=models.Q(exit_code=exits.PREEMPTED), name="preempted"
            ),
        ]

    @property
    def label(self) -> str:
        return f"{self.role} {self.index}"

    @property
    def task_uid(self) -> str:
        return uuid.uuid5(uuid.UUID(self.job_attempt.uid), self.label).hex

    @property
    def gpus(self) -> tuple[int, ...]:
        return claims.claimed(self.claims, claims.GPU)

    @property
    def is_borrowed(self) -> bool:
        return bool(self.node) and not self.cell

    def ports(self, role: RoleSpec) -> dict[str, tuple[int, ...]]:
        """Its ports by label; empty until it is placed."""
        numbers = iter(claims.claimed(self.claims, claims.PORT))
        labels = port_labels(role) if self.placed_at else {}
        return {label: tuple(next(numbers) for _ in range(count)) for label, count in labels.items()}

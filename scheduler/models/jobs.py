import hashlib
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from scheduler.core.exits import ExitSpec, describe_exit
from scheduler.core.leases import Lease
from scheduler.core.sequencing import ArraySpec, Outcome
from scheduler.core.spec import JobSpec
from scheduler.core.states import FINAL_STATES, State
from scheduler.formats.stored import load_spec
from scheduler.models.accounts import User
from scheduler.models.cluster import DEFAULT_LEASE_SECONDS, VirtualCluster
from scheduler.models.gpu_amounts import GpusField
from scheduler.models.name_families import FamilyIndex
from scheduler.models.substring_index import SubstringIndex

TAG_RULE = RegexValidator(r"\A[^,\x00-\x1f]+\Z", "A tag is one line, with no comma.")

# The job list reads only the rows that it shows, however many are archived, deleted or inside arrays.
_NEWEST = ["-submitted_at", "-id"]
_LISTED = models.Q(array_index=0, archived_at=None)
_STORED = models.Q(array_index=0, deleted_at=None)
_IN_ARRAY = models.Q(array__isnull=False)
_SIFTED_BY = ("archived_at", "vc", "state", "array_index", "array", "owner", "deleted_at")


def _in_order(name: str, *columns: str, also: tuple[str, ...] = ()) -> models.Index:
    """For one order of the job list. Its last columns let a filter skip jobs without reading the table."""
    sifted = [column for column in _SIFTED_BY if column not in columns]
    return models.Index(fields=[*columns, "id", *sifted, *also], name=f"job_in_order_of_{name}")


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: User) -> "JobQuerySet":
        """The one visibility rule for pages, API and sockets: the owner, the VC's members and admins."""
        return self.filter(deleted_at=None).once_visible_to(user)

    def once_visible_to(self, user: User) -> "JobQuerySet":
        """With those that are deleted."""
        if user.is_admin:
            return self
        return self.filter(models.Q(owner=user) | models.Q(vc__in=user.usable_vcs().values("pk")))

    def unfinished(self) -> "JobQuerySet":
        return self.filter(state__in=[State.WAITING, State.RUNNING, State.STOPPING])

    def deferred(self) -> "JobQuerySet":
        return self.filter(state=State.WAITING, is_deferred=True)

    def released(self) -> "JobQuerySet":
        """Unfinished, and in the scheduler's hands."""
        return self.unfinished().filter(is_deferred=False)

    def for_listing(self) -> "JobQuerySet":
        return self.select_related("owner", "vc", "array").defer("config", "spec_document", "sealed_secrets")


class Owned(models.Model):
    """A job or an array. No two of one owner's have the same name."""

    owner: "models.ForeignKey[User, User]"
    owner_id: int
    name = models.CharField(max_length=255)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.key

    @property
    def key(self) -> str:
        return f"{self.owner.username}~{self.name}"

    def may_be_stopped_by(self, user: User) -> bool:
        return self.owner_id == user.pk or user.is_admin


class JobArray(Owned):
    """Jobs that were made from one file. Its state is always derived from theirs."""

    owner = models.ForeignKey(User, models.PROTECT, related_name="arrays")
    count = models.PositiveIntegerField()
    max_running = models.PositiveIntegerField(null=True)
    ended_at = models.DateTimeField(null=True, db_index=True)  # when its last job was seen to have ended

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="array_name_per_owner")]

    @property
    def spec(self) -> ArraySpec:
        return ArraySpec(self.count, self.max_running)


class Job(Owned):
    owner = models.ForeignKey(User, models.PROTECT, related_name="jobs", db_index=False)
    vc = models.ForeignKey(VirtualCluster, models.PROTECT, related_name="jobs", db_index=False)
    config = models.TextField()  # as submitted, with secret values masked
    spec_document = models.JSONField()
    sealed_secrets = models.TextField(blank=True)
    array = models.ForeignKey(JobArray, models.PROTECT, null=True, related_name="jobs", db_index=False)
    array_index = models.PositiveIntegerField(
        default=0
    )  # 0 outside arrays too: each 0 is one row of the list
    former_owners = models.ManyToManyField(User, related_name="+")  # so that its old addresses lead to it

    # Copied from the spec, for lists to filter and sort by.
    priority_class = models.CharField(max_length=8, null=True)
    task_count = models.PositiveIntegerField()
    role_count = models.PositiveIntegerField()
    gpu_count = GpusField()
    max_runtime_seconds = models.PositiveIntegerField(null=True)

    state = models.CharField(max_length=10, default=State.WAITING)
    is_deferred = models.BooleanField(default=False)  # by a dependency, or its array's maxRunning
    stop_requested_at = models.DateTimeField(null=True)
    lease_seconds = models.PositiveIntegerField(default=DEFAULT_LEASE_SECONDS)
    lease_ends_at = models.DateTimeField(null=True)  # once it has been moved; see `lease_end`
    lease_warned_at = models.DateTimeField(null=True)
    is_transferred = models.BooleanField(default=False)
    retries = models.PositiveIntegerField(default=0)  # also the number of the latest attempt
    accountable_retries = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)  # the end of the latest attempt's backoff
    exit_code = models.IntegerField(null=True)
    exit_hint = models.CharField(max_length=16, blank=True)  # see core.exits.describe_exit
    submitted_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    archived_at = models.DateTimeField(null=True)
    was_restored = models.BooleanField(default=False)  # then the retention policy does not archive it again
    deleted_at = models.DateTimeField(null=True)  # see services.archive.erase

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="job_name_per_owner")]
        indexes = [
            # With its last columns it counts jobs without reading the table.
            models.Index(
                fields=["owner", "vc", "archived_at", "state", "deleted_at"], name="job_by_owner_and_vc"
            ),
            SubstringIndex(fields=["name"], name="job_by_part_of_name"),
            FamilyIndex(fields=["name", "id", "priority_class", *_SIFTED_BY], name="job_by_family_of_name"),
            _in_order("time", "submitted_at", also=("name",)),
            _in_order("owner", "owner", "submitted_at", also=("name",)),
            _in_order("vc", "vc", "submitted_at", also=("name",)),
            _in_order("state", "state", "submitted_at"),
            _in_order("name", "name"),
            _in_order("class", "priority_class"),
            _in_order("gpus", "gpu_count"),
            _in_order("tasks", "task_count"),
            _in_order("retries", "retries"),
            _in_order("end", "ended_at"),
            models.Index(fields=_NEWEST, condition=_LISTED, name="listed_newest"),
            models.Index(fields=["owner", *_NEWEST], condition=_LISTED, name="listed_newest_by_owner"),
            models.Index(fields=["vc", *_NEWEST], condition=_LISTED, name="listed_newest_by_vc"),
            models.Index(fields=["ended_at", "id"], condition=_STORED, name="stored_by_end"),
            models.Index(fields=["array", "array_index"], condition=_IN_ARRAY, name="member_by_index"),
            models.Index(
                fields=["array", "state", "is_deferred"], condition=_IN_ARRAY, name="member_by_state"
            ),
        ]

    @property
    def submitted_name(self) -> str:
        """The name in its file, which for an array's job is the array's."""
        return self.array.name if self.array else self.name

    @property
    def debug_id(self) -> str:
        return hashlib.md5(self.key.encode(), usedforsecurity=False).hexdigest()

    @cached_property
    def spec(self) -> JobSpec:
        return load_spec(self.spec_document)

    @property
    def is_finished(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def exit_spec(self) -> ExitSpec | None:
        return describe_exit(self.exit_code, self.exit_hint)

    @property
    def lease_end(self) -> datetime | None:
        """None until it has started."""
        if self.started_at is None:
            return None
        return self.lease_ends_at or self.started_at + timedelta(seconds=self.lease_seconds)

    @property
    def lease(self) -> Lease | None:
        end = self.lease_end
        return Lease(self.lease_seconds, end, self.lease_warned_at is not None) if end else None

    def lends_secrets_to(self, user: User) -> bool:
        """Only whoever gave them may use them again in a clone."""
        return self.owner_id == user.pk and not self.is_transferred


class BareJob(NamedTuple):
    """All that a plan needs of a job that it does not interrupt. A model takes five times as long to read."""

    pk: int
    retries: int
    task_count: int


class Dependency(models.Model):
    """A job waits for another job or an array. An array's dependencies are stored with its first job."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="dependencies")
    on_job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+")
    on_array = models.ForeignKey(JobArray, models.PROTECT, null=True, related_name="+")
    name = models.CharField(max_length=255)  # as the file gave it
    on = models.CharField(max_length=10)  # see core.sequencing.Condition
    outcome = models.CharField(max_length=10, default=Outcome.PENDING.value, db_index=True)

    class Meta:
        ordering = ["pk"]

    @property
    def target(self) -> Job | JobArray:
        target = self.on_job or self.on_array
        assert target
        return target


class JobTag(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="tags", db_index=False)
    name = models.CharField(max_length=255, validators=[TAG_RULE], db_index=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["job", "name"], name="each_tag_once")]

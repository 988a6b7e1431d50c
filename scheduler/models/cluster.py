from functools import lru_cache

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from scheduler.core.hardware import Hardware, Quota
from scheduler.core.spec import DEFAULT_GRACE_SECONDS
from scheduler.formats.stored_hardware import load_hardware
from scheduler.models.policy import LONGEST_SECONDS, PolicySettings
from scheduler.models.prepared import prepared

MAX_GRACE_SECONDS = 24 * 3600
DEFAULT_LEASE_SECONDS = 7 * 24 * 3600


class ClusterManager(models.Manager["Cluster"]):
    def current(self) -> "Cluster":
        return (_stored_cluster() or self.get_or_create(pk=1))[0]


class Cluster(models.Model):
    """The one row of cluster-wide settings."""

    hardware_document = models.JSONField(default=dict)
    # New whenever hardware, nodes, quotas or settings change: plans made under an older one are refused.
    setup_version = models.CharField(max_length=32, default="")
    is_simulated = models.BooleanField(default=False)
    source_digest = models.CharField(max_length=64, default="")  # of the cluster file that was last installed
    reclaim_grace_seconds = models.PositiveIntegerField(
        default=120,
        validators=[MaxValueValidator(MAX_GRACE_SECONDS)],
        help_text="The longest that a borrower may take to exit when the owner wants its hardware back.",
    )
    reason_backoff_seconds = models.PositiveIntegerField(
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(24 * 3600)],
        help_text="A wait reason that has not changed is written again after this long, and then ever less "
        "often. A changed one is always written at once.",
    )
    # New with every cycle that consumes changes, so a worker can tell that its memory is out of date.
    cycle_version = models.CharField(max_length=32, default="")
    cycles = models.PositiveBigIntegerField(default=0)
    cycle_seconds = models.FloatField(default=0)  # in all
    scheduler_seen_at = models.DateTimeField(null=True)
    executor_seen_at = models.DateTimeField(null=True)

    objects = ClusterManager()

    @property
    def hardware(self) -> Hardware:
        return _hardware_at(self.setup_version)


@lru_cache(maxsize=2)
def _hardware_at(setup_version: str) -> Hardware:
    document = Cluster.objects.values_list("hardware_document", flat=True).get(pk=1)
    return load_hardware(document) if document else Hardware()


class VirtualCluster(PolicySettings):
    name = models.CharField(
        max_length=64,
        unique=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9_]+\Z", "Use only letters, digits and _.")],
    )
    description = models.CharField(max_length=200, blank=True)
    cells = models.JSONField(default=dict, blank=True)
    pins = models.JSONField(default=list, blank=True)
    max_grace_seconds = models.PositiveIntegerField(
        default=600,
        validators=[MinValueValidator(DEFAULT_GRACE_SECONDS), MaxValueValidator(MAX_GRACE_SECONDS)],
        help_text="The longest time from SIGTERM to SIGKILL that a job may ask for.",
    )
    max_runtime_seconds = models.PositiveIntegerField(
        "longest run time",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_SECONDS)],
        help_text="The longest maxRuntime that a new job may ask for, and what it gets if it asks for none. "
        "Time limits also give waiting jobs a start estimate. Leave it empty for no limit.",
    )
    lease_seconds = models.PositiveIntegerField(
        "lease",
        default=DEFAULT_LEASE_SECONDS,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_SECONDS)],
        help_text="What a new job gets if it asks for none. It is stopped this long after its start, unless "
        "its owner renews it when warned.",
    )
    max_lease_seconds = models.PositiveIntegerField(
        "longest lease",
        default=30 * 24 * 3600,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_SECONDS)],
        help_text="The longest that a job may ask for, and how far ahead a renewal may reach.",
    )
    limits_prod = models.BooleanField(
        default=False, help_text="Allow the prod class only to admins and chosen members."
    )
    prod_users = models.ManyToManyField("scheduler.User", blank=True, related_name="+")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def quota(self) -> Quota:
        return Quota(self.cells, tuple(self.pins))


@prepared
def _stored_cluster() -> models.QuerySet[Cluster]:
    return Cluster.objects.defer("hardware_document").filter(pk=1)

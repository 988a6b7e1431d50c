from django.db import models

from scheduler.models.accounts import User
from scheduler.models.attempts import TaskAttempt
from scheduler.models.cluster import VirtualCluster
from scheduler.models.prepared import prepared
from scheduler.monitoring.local import SIMULATED


class MonitorManager(models.Manager["Monitor"]):
    def current(self) -> "Monitor":
        return (_stored_monitor() or self.get_or_create(pk=1))[0]

    def lock(self) -> None:
        """Until the transaction ends, no other writes readings or their sums."""
        self.select_for_update().filter(pk=self.current().pk).first()

    def stored_or_blank(self) -> "Monitor":
        """For pages, which should write nothing."""
        return (_stored_monitor() or [Monitor()])[0]


class Monitor(models.Model):
    """The one row about the latest sweep of readings."""

    source = models.CharField(max_length=32, blank=True)  # empty while nothing reads the GPUs
    swept_at = models.BigIntegerField(null=True)  # the `at` of its rows
    problem = models.TextField(blank=True)
    has_shipped_rules = models.BooleanField(default=False)

    objects = MonitorManager()

    @property
    def is_simulated(self) -> bool:
        return self.source == SIMULATED


class Reading(models.Model):
    """One GPU, one task's processes (no GPU), or the sweep itself (no node). NULL is unknown, never zero.

    Old rows are merged into coarser ones, so each is a mean over its `seconds`, and no time is in two rows.
    """

    at = models.BigIntegerField()  # seconds since the epoch: of the sweep, or of the start of the step
    step = models.PositiveIntegerField(default=0)  # 0 for a single sweep
    seconds = models.FloatField()
    node = models.CharField(max_length=253, blank=True)
    gpu = models.PositiveSmallIntegerField(null=True)
    # Unchecked, which spares a sweep a query for each row. Task attempts are never deleted.
    task = models.ForeignKey(
        TaskAttempt, models.CASCADE, null=True, related_name="readings", db_index=False, db_constraint=False
    )

    # Of a shared GPU, which has a row for each holder. They all have the figures of the whole GPU.
    share = models.FloatField(default=1)

    measured_seconds = models.FloatField(default=0)  # those that have a utilisation
    utilisation = models.FloatField(null=True)
    peak = models.FloatField(null=True)
    memory_mib = models.FloatField(null=True)  # the GPU's, or the processes'
    memory_total_mib = models.FloatField(null=True)
    power_watts = models.FloatField(null=True)
    power_limit_watts = models.FloatField(null=True)
    temperature = models.FloatField(null=True)
    ecc_errors = models.FloatField(null=True)
    stray_mib = models.FloatField(null=True)
    cpu_percent = models.FloatField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["at"]),
            models.Index(fields=["task", "at"]),
            models.Index(fields=["node", "at"]),
        ]


class UseSum(models.Model):
    """The readings of one owner's GPUs at one time, summed. See services.use_sums."""

    at = models.BigIntegerField()  # these two as in its readings
    step = models.PositiveIntegerField()
    vc = models.ForeignKey(VirtualCluster, models.CASCADE, related_name="+", db_index=False)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    sku = models.CharField(max_length=255)

    # In GPU-seconds.
    held = models.FloatField()
    measured = models.FloatField()
    busy = models.FloatField()

    class Meta:
        indexes = [models.Index(fields=["at"]), models.Index(fields=["owner", "at"])]


@prepared
def _stored_monitor() -> models.QuerySet[Monitor]:
    return Monitor.objects.filter(pk=1)

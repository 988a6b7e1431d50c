from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from scheduler.models.cluster import VirtualCluster
from scheduler.models.jobs import TAG_RULE, Job
from scheduler.models.notifications import Webhook
from scheduler.models.policy import LONGEST_SECONDS, finite
from scheduler.monitoring.conditions import Condition

_CONDITIONS = {
    Condition.IDLE: "No GPU of a job reads above the threshold",
    Condition.LOW_USE: "A job's mean GPU use is below the threshold",
    Condition.SOME_IDLE: "Some GPUs of a job stay at or below the threshold while others work",
    Condition.HUNG: "A job's GPUs read at least the threshold, at near-idle power and with silent logs",
    Condition.UNMEASURED: "A job's GPUs give no readings",
    Condition.LONG_RUNNING: "A job has been running for the duration",
    Condition.ECC: "A GPU has at least this many uncorrected ECC errors",
    Condition.LEFTOVER: "Something that is no job holds this many MiB of a GPU",
    Condition.FAILING_NODE: "A node fails the jobs of this many users",
    Condition.EXTERNAL: "Alertmanager sends an alert with this rule's name",
}


class JobAction(models.TextChoices):
    NONE = "", "Let it run"
    STOP = "stop", "Stop it"
    RESTART = "restart", "Restart it"


class AlertRule(models.Model):
    name = models.CharField(max_length=100, unique=True)
    condition = models.CharField(
        max_length=16, choices=[(key.value, text) for key, text in _CONDITIONS.items()]
    )
    threshold = models.FloatField(
        default=0, validators=[finite, MinValueValidator(0), MaxValueValidator(10**7)]
    )
    duration_seconds = models.PositiveIntegerField(
        "duration",
        validators=[MaxValueValidator(LONGEST_SECONDS)],
        help_text="The sliding window over which the condition must hold.",
    )
    spares_bursts = models.BooleanField(
        default=True, help_text="For low use: leave a job alone if any reading in the window reaches 50%."
    )
    vcs = models.ManyToManyField(
        VirtualCluster,
        verbose_name="VCs",
        blank=True,
        related_name="+",
        help_text="With none, it covers all.",
    )

    mails_owner = models.BooleanField("mail the owner", default=False)
    mails_admins = models.BooleanField("mail the admins", default=False)
    webhook = models.ForeignKey(Webhook, models.PROTECT, null=True, blank=True, related_name="rules")
    tag = models.CharField("tag the job", max_length=255, blank=True, validators=[TAG_RULE])
    job_action = models.CharField("then", max_length=8, blank=True, choices=JobAction)
    warning_seconds = models.PositiveIntegerField(
        "warning time",
        default=3600,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_SECONDS)],
        help_text="From the owner's warning to the stop or restart. It begins once the mail has gone out.",
    )
    keep_seconds = models.PositiveIntegerField(
        "time that the owner can keep it",
        default=4 * 3600,
        validators=[MaxValueValidator(LONGEST_SECONDS)],
        help_text="The warning links to a page where the owner can snooze it for this long. 0 forbids that.",
    )
    cordons = models.BooleanField("cordon the node or GPU", default=False)
    only_when_waiting = models.BooleanField(
        "act only when someone is waiting",
        default=False,
        help_text="That is, while a job of the same VC, or one that may only borrow, waits for GPUs.",
    )

    is_enabled = models.BooleanField("enabled", default=True)
    is_armed = models.BooleanField(
        "armed", default=False, help_text="Until then its alerts are only listed, and nobody is told."
    )
    snoozed_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> Condition:
        return Condition(self.condition)

    @property
    def is_snoozed(self) -> bool:
        return self.snoozed_until is not None and self.snoozed_until > timezone.now()


class AlertQuerySet(models.QuerySet["Alert"]):
    def open(self) -> "AlertQuerySet":
        return self.filter(resolved_at=None)

    def firing(self) -> "AlertQuerySet":
        return self.filter(resolved_at=None, fired_at__isnull=False)

    def with_jobs(self) -> "AlertQuerySet":
        related = self.select_related("job__owner", "job__vc")
        return related.defer("job__config", "job__spec_document", "job__sealed_secrets")


class Alert(models.Model):
    """One rule's finding about one job, node or GPU, from when it was first seen until it is resolved."""

    rule = models.ForeignKey(AlertRule, models.CASCADE, related_name="alerts")
    key = models.CharField(max_length=300)
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="alerts")
    node = models.CharField(max_length=253, blank=True)
    gpu = models.PositiveIntegerField(null=True)
    message = models.TextField()  # the evidence, as of the latest look
    labels = models.JSONField(default=dict)  # Alertmanager's
    is_unknown = models.BooleanField(default=False)  # readings are missing, so it neither acts nor resolves

    created_at = models.DateTimeField(default=timezone.now)
    fired_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(default=timezone.now)
    warned_at = models.DateTimeField(null=True)  # when the rule's actions ran, but for the stop
    acts_at = models.DateTimeField(null=True)  # when the job is to be stopped or restarted
    acted_at = models.DateTimeField(null=True)
    snoozed_until = models.DateTimeField(null=True)
    snoozed_by = models.CharField(max_length=64, blank=True)
    resolved_at = models.DateTimeField(null=True)

    objects = AlertQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["rule", "key"], condition=models.Q(resolved_at=None), name="fires_once"
            )
        ]

    @property
    def subject(self) -> str:
        if self.job:
            return f"job {self.job.key}"
        if self.node:
            return f"node {self.node}" if self.gpu is None else f"GPU {self.gpu} of {self.node}"
        return "the cluster"

    @property
    def is_snoozed(self) -> bool:
        return self.snoozed_until is not None and self.snoozed_until > timezone.now()

    @property
    def warning_key(self) -> str:
        """A snooze ends with a new warning."""
        return f"alert {self.pk} {self.warned_at.timestamp() if self.warned_at else ''}"

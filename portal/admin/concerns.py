"""What needs an admin's attention besides alerts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from scheduler.core.amounts import plural
from scheduler.core.holds import HoldKind, clock_time
from scheduler.core.states import State
from scheduler.models import Cluster, Delivery, Job, JobAttempt, Monitor, NodeHold, TimedMove
from scheduler.models.nodes import STANDBY
from scheduler.services import readings
from scheduler.services.holds import LOST, SYSTEM_AUTHOR
from scheduler.services.outages import outages_of
from scheduler.services.waiting import wait_reasons

LISTED = 6
LONG_WAIT = timedelta(minutes=30)
_STUCK_AFTER = timedelta(minutes=5)
_REFUSALS_SHOWN_FOR = timedelta(days=3)
_SLOW_SWEEP_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Listing:
    """The first rows, and how many there are in all."""

    rows: Sequence[Any]
    count: int

    @classmethod
    def of(cls, rows: QuerySet[Any, Any]) -> "Listing":
        first = list(rows[:LISTED])
        return cls(first, rows.count() if len(first) == LISTED else len(first))

    @property
    def unlisted(self) -> int:
        return self.count - len(self.rows)


def overdue_moves() -> Listing:
    return Listing.of(TimedMove.objects.exclude(problem=""))


def broken_hardware() -> Listing:
    """Faults, and whatever Roost itself took out of service. Planned work and standby are no concern."""
    in_force = NodeHold.objects.in_force().exclude(source=STANDBY)
    # A lost node is silent or absent as well, and is listed once.
    is_implied = Q(node__in=in_force.filter(source=LOST).values("node")) & ~Q(source__in=["", LOST])
    holds = in_force.filter(Q(kind=HoldKind.FAULT) | Q(author=SYSTEM_AUTHOR)).exclude(is_implied)
    found = Listing.of(holds.order_by("-starts_at", "-pk"))
    return Listing(outages_of(found.rows), found.count)


def longest_waits() -> Listing:
    """Each with when its latest attempt was queued, and why it waits."""
    attempts = JobAttempt.objects.filter(
        job__state=State.WAITING, number=F("job__retries"), created_at__lte=timezone.now() - LONG_WAIT
    ).exclude(job__is_deferred=True)
    found = Listing.of(attempts.order_by("created_at", "pk").values_list("job", "created_at"))
    jobs = Job.objects.for_listing().in_bulk([job_id for job_id, _ in found.rows])
    reasons = wait_reasons(jobs.values())
    return Listing([(jobs[key], since, reasons.get(key, [])[:1]) for key, since in found.rows], found.count)


def leavers() -> Listing:
    """Deactivated users who still have jobs."""
    jobs = Job.objects.unfinished().filter(owner__is_active=False, stop_requested_at=None)
    owners = jobs.values("owner", "owner__username").annotate(
        jobs=Count("pk"), gpus=Sum("gpu_count", filter=Q(state=State.RUNNING), default=0)
    )
    return Listing.of(owners.order_by("-gpus", "owner"))


def ending_leases() -> Listing:
    warned = Job.objects.unfinished().filter(lease_warned_at__isnull=False, stop_requested_at=None)
    return Listing.of(warned.for_listing().order_by("lease_ends_at", "pk"))


def failed_deliveries() -> Listing:
    """A refusal is left out once a later message has reached the same target."""
    now = timezone.now()
    is_stuck = Q(next_try_at__isnull=False) & (~Q(last_error="") | Q(created_at__lt=now - _STUCK_AFTER))
    later = Delivery.objects.filter(pk__gt=OuterRef("pk"), sent_at__isnull=False)
    was_refused = (
        Q(next_try_at=None, sent_at=None, created_at__gt=now - _REFUSALS_SHOWN_FOR)
        & ~Exists(later.filter(webhook=OuterRef("webhook")))
        & ~Exists(later.filter(webhook=None, address=OuterRef("address")))
    )
    return Listing.of(
        Delivery.objects.filter(is_stuck | was_refused).select_related("webhook").order_by("-pk")
    )


def reading_problems(monitor: Monitor) -> list[str]:
    if not any(sku.gpus for sku in Cluster.objects.current().hardware.skus.values()):
        return []
    if not monitor.source:
        return ["Nothing reads the GPUs, so their use is unknown and no rule can find an idle job."]
    problems = [monitor.problem] if monitor.problem else []
    patience = readings.FRESH_SWEEPS * settings.READING_SECONDS + _SLOW_SWEEP_SECONDS
    if monitor.swept_at and timezone.now().timestamp() - monitor.swept_at > patience:
        problems.append(f"There has been no reading since {clock_time(monitor.swept_at)}.")
    unread = readings.latest().filter(
        gpu__isnull=False, utilisation=None, task__started_at__lt=timezone.now() - timedelta(seconds=patience)
    )
    if count := unread.count():
        problems.append(f"The use of {plural(count, 'allocated GPU')} is unknown.")
    return problems

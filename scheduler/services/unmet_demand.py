"""The GPUs that tasks have waited for."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, Q, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from scheduler.core import claims
from scheduler.core.hardware import Quota
from scheduler.core.setup import Setup
from scheduler.core.spec import PriorityClass, RoleSpec
from scheduler.core.work import Need
from scheduler.models import Job, TaskAttempt


class Wait(NamedTuple):
    vc: str
    user: str
    start: datetime
    end: datetime
    gpus: Mapping[str, float]  # by SKU: the one that it got or named, or else each of its VC's


def gpu_waits(
    current: Setup, period: tuple[datetime, datetime], least: timedelta, wanted: Q
) -> Iterator[Wait]:
    """Those that touch the period, of jobs that a quota would have served. One that gave up has waited."""
    attempts = (
        TaskAttempt.objects.filter(wanted, job__gpu_count__gt=0)
        .exclude(job__priority_class=PriorityClass.OPPO)
        .exclude(job__is_deferred=True)
        # A retry's backoff is no wait for hardware.
        .annotate(
            start=Coalesce("not_before", "created_at"),
            end=Coalesce("placed_at", "ended_at", Value(timezone.now())),
        )
        .filter(end__gt=period[0], start__lt=period[1])
        .filter(end__gt=F("start") + least)
        .order_by()
    )
    columns = "job__vc__name", "job__owner__username", "start", "end"
    placed = attempts.filter(placed_at__isnull=False).values_list(*columns, "sku", "claims")
    for vc, user, start, end, sku, held in placed.iterator():
        yield Wait(vc, user, start, end, {sku: claims.amounts(held).gpus})
    unplaced = list(attempts.filter(placed_at=None).values_list(*columns, "job", "role"))
    jobs = Job.objects.only("spec_document").in_bulk({job_id for *_, job_id, _ in unplaced})
    for vc, user, start, end, job_id, role in unplaced:
        yield Wait(vc, user, start, end, _gpus_by_sku(current, vc, jobs[job_id].spec.role(role)))


def _gpus_by_sku(current: Setup, vc: str, role: RoleSpec) -> dict[str, float]:
    skus = current.hardware.skus
    owned = current.quotas.get(vc, Quota()).leaves_by_sku(current.hardware)
    names = [role.sku] if role.sku else [name for name in owned if skus[name].gpus]
    return {name: Need.of(role).on(skus[name]).charge.gpus if name in skus else role.gpus for name in names}

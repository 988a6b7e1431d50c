"""VCs that have left their cells unused while others waited, and the quota move that would help."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate

from django.db.models import Q
from django.utils import timezone

from scheduler.core import claims
from scheduler.core.quota_moves import largest_spare, neediest
from scheduler.core.setup import Setup
from scheduler.models import QuotaSpan, TaskAttempt
from scheduler.services import setup
from scheduler.services.quota_moves import QuotaMove
from scheduler.services.reports import gpus_owned, stretches
from scheduler.services.unmet_demand import Wait, gpu_waits

PERIOD = timedelta(days=14)
LEAST_HISTORY = timedelta(days=3)
_LEAST_WAIT = timedelta(minutes=1)

_Pool = tuple[str, str]  # a VC and a SKU


@dataclass(frozen=True, slots=True)
class Advice:
    move: QuotaMove
    sku: str
    since: datetime
    owned_gpus: int
    peak_gpus: int  # the most of its own that the giver held at once
    moved_gpus: int
    waited_gpu_hours: float  # by the taker's jobs


def unused_quotas() -> list[Advice]:
    """Use and waits count only since the quotas concerned last changed, so a move is not offered twice."""
    now, current = timezone.now(), setup.current_setup()
    spans = {(span.vc, span.sku): span for span in QuotaSpan.objects.filter(until=None).order_by("vc", "sku")}
    owned = gpus_owned(current)
    # A span lags a change of quota by a moment.
    changed = dict.fromkeys({*spans, *owned}, now)
    changed |= {pool: span.since for pool, span in spans.items() if span.gpus == owned[pool]}
    givers = [pool for pool in spans if changed[pool] <= now - LEAST_HISTORY]
    waits = _waits(current, now - PERIOD, now) if givers else {}
    found = []
    for giver, sku in givers:
        since = max(changed[giver, sku], now - PERIOD)
        waited = {
            vc: sum(_gpu_hours(wait, sku, max(since, changed.get((vc, sku), since))) for wait in each)
            for (vc, wanted), each in sorted(waits.items())
            if wanted == sku and vc != giver
        }
        if (taker := neediest(waited)) is None:
            continue
        peak = _peak_gpus(giver, sku, since, now)
        if spare := largest_spare(current, giver, sku, owned[giver, sku] - peak):
            move = QuotaMove(giver, taker, spare.path, spare.cells)
            found.append(Advice(move, sku, since, owned[giver, sku], peak, spare.gpus, waited[taker]))
    return sorted(found, key=lambda advice: -advice.moved_gpus)


def _peak_gpus(vc: str, sku: str, since: datetime, now: datetime) -> int:
    attempts = TaskAttempt.objects.filter(job__vc__name=vc, sku=sku, placed_at__isnull=False)
    columns = "claims", "placed_at", "ended_at", "cell", "cell_changes"
    changes: Counter[float] = Counter()
    for row in attempts.exclude(ended_at__lt=since).values_list(*columns, named=True).iterator():
        gpus = len(claims.claimed(row.claims, claims.GPU)) * claims.gpu_share(row.claims)
        for start, end, is_own in stretches(
            row.placed_at or now, row.ended_at or now, row.cell, row.cell_changes
        ):
            if is_own and end > since.timestamp():
                changes[start] += gpus
                changes[end] -= gpus
    peak = max(accumulate(changes[moment] for moment in sorted(changes)), default=0)
    return -(-peak // claims.WHOLE)


def _waits(current: Setup, since: datetime, now: datetime) -> dict[_Pool, list[Wait]]:
    """One that accepts several SKUs counts for each."""
    waits = defaultdict(list)
    for wait in gpu_waits(current, (since, now), _LEAST_WAIT, Q()):
        for sku in wait.gpus:
            waits[wait.vc, sku].append(wait)
    return waits


def _gpu_hours(wait: Wait, sku: str, since: datetime) -> float:
    return wait.gpus[sku] * max(0, (wait.end - max(wait.start, since)).total_seconds()) / 3600

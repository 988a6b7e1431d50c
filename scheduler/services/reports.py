"""GPU-hours and waits over whole days in UTC, derived from task attempts, quota spans and readings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple, TypeVar

from django.db import transaction
from django.db.models import F, Q, Sum
from django.utils import timezone

from scheduler.core import claims, exits
from scheduler.core.setup import Setup
from scheduler.models import QuotaSpan, TaskAttempt, UseSum
from scheduler.services import setup
from scheduler.services.errors import Refused
from scheduler.services.unmet_demand import gpu_waits
from scheduler.services.use_sums import NEXT_TO_NOTHING

MOST_DAYS = 366
_DAY = 86400
_LEAST_WAIT = timedelta(seconds=1)  # placing a job that fits takes a moment too
Key = TypeVar("Key", bound=Hashable)


class Slice(NamedTuple):
    day: date
    vc: str
    user: str  # empty for what the VC owns
    sku: str


@dataclass(slots=True)
class Totals:
    """In GPU-hours."""

    owned: float = 0
    allocated: float = 0  # in the VC's own cells
    borrowed: float = 0
    lost: float = 0  # the part of both that ended in a preemption
    measured: float = 0  # the part of both that has readings
    busy: float = 0
    unmet: float = 0  # what waiting tasks asked for, for as long as they waited
    waits: list[float] = field(default_factory=list)  # seconds, for each gang that was placed

    @property
    def held(self) -> float:
        return self.allocated + self.borrowed

    @property
    def measured_part(self) -> float:
        """A reading stands for the whole interval before it, so a short job may be measured for too long."""
        return min(1, self.measured / self.held) if self.held else 0

    @property
    def used(self) -> float | None:
        """Unknown, not zero, if GPUs were held and none was read."""
        return self.busy if self.measured or not self.held else None

    @property
    def idle(self) -> float | None:
        return None if self.used is None else self.measured - self.used

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None

    @property
    def longest_wait(self) -> float | None:
        return max(self.waits, default=None)

    def add(self, other: "Totals") -> None:
        for name in ("owned", "allocated", "borrowed", "lost", "measured", "busy", "unmet"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.waits += other.waits


class Report:
    """From the start of `first` to the end of `last`, or to now. `vcs` are names; None is all."""

    def __init__(self, first: date, last: date, vcs: Collection[str] | None = None) -> None:
        for name, day in (("first", first), ("last", last)):
            if not 1970 <= day.year < 9999:
                raise Refused("Give a year from 1970 to 9998.", name)
        if last < first:
            raise Refused("The last day is before the first.", "last")
        if (last - first).days >= MOST_DAYS:
            raise Refused(f"A report covers at most {MOST_DAYS} days.", "last")
        self.days = [first + timedelta(days=n) for n in range((last - first).days + 1)]
        self.since = datetime.combine(first, time(), UTC)
        self.until = min(timezone.now(), datetime.combine(last + timedelta(days=1), time(), UTC))
        self.slices: dict[Slice, Totals] = defaultdict(Totals)
        self._add_quotas(Q() if vcs is None else Q(vc__in=vcs))
        self._add_attempts(Q() if vcs is None else Q(job__vc__name__in=vcs))
        self._add_unmet_demand(Q() if vcs is None else Q(job__vc__name__in=vcs))
        self._add_readings(Q() if vcs is None else Q(vc__name__in=vcs))

    def by(self, key: Callable[[Slice], Key]) -> dict[Key, Totals]:
        groups: dict[Key, Totals] = defaultdict(Totals)
        for part in sorted(self.slices):
            groups[key(part)].add(self.slices[part])
        return dict(groups)

    def total(self) -> Totals:
        return self.by(lambda _: None).get(None, Totals())

    def _add_quotas(self, wanted: Q) -> None:
        for span in QuotaSpan.objects.filter(wanted, since__lt=self.until).exclude(until__lte=self.since):
            for day, hours in self._hours_by_day(
                span.since.timestamp(), (span.until or self.until).timestamp()
            ):
                self.slices[Slice(day, span.vc, "", span.sku)].owned += span.gpus * hours

    def _add_attempts(self, wanted: Q) -> None:
        attempts = TaskAttempt.objects.filter(wanted, placed_at__lt=self.until).exclude(
            ended_at__lt=self.since
        )
        columns = (
            "job__vc__name",
            "job__owner__username",
            "sku",
            "claims",
            "cell",
            "cell_changes",
            "exit_code",
        )
        times = ("created_at", "not_before", "placed_at", "ended_at", "gang_id")
        counted: set[int | None] = set()
        for row in attempts.values_list(*columns, *times, named=True).order_by().iterator():
            assert row.placed_at
            owner, gpus = (
                (row.job__vc__name, row.job__owner__username, row.sku),
                claims.amounts(row.claims).gpus,
            )
            if row.placed_at >= self.since and row.gang_id not in counted:
                counted.add(row.gang_id)
                waited = row.placed_at - max(row.created_at, row.not_before or row.created_at)
                self.slices[Slice(row.placed_at.astimezone(UTC).date(), *owner)].waits.append(
                    max(0, waited.total_seconds())
                )
            ended_at = row.ended_at or timezone.now()
            for start, end, is_own in stretches(row.placed_at, ended_at, row.cell, row.cell_changes):
                for day, hours in self._hours_by_day(start, end) if gpus else ():
                    totals = self.slices[Slice(day, *owner)]
                    if is_own:
                        totals.allocated += gpus * hours
                    else:
                        totals.borrowed += gpus * hours
                    totals.lost += gpus * hours * (row.exit_code == exits.PREEMPTED)

    def _add_unmet_demand(self, wanted: Q) -> None:
        """A task that would take any of several SKUs is divided among them, so that the rows add up."""
        for wait in gpu_waits(setup.current_setup(), (self.since, self.until), _LEAST_WAIT, wanted):
            for day, hours in self._hours_by_day(wait.start.timestamp(), wait.end.timestamp()):
                for sku, gpus in wait.gpus.items():
                    self.slices[Slice(day, wait.vc, wait.user, sku)].unmet += gpus * hours / len(wait.gpus)

    def _add_readings(self, wanted: Q) -> None:
        period = Q(at__gte=int(self.since.timestamp()), at__lte=int(self.until.timestamp()))
        rows = UseSum.objects.filter(wanted, period).annotate(day=F("at") / _DAY)
        groups = rows.values_list("day", "vc__name", "owner__username", "sku")
        for number, *owner, measured, busy in groups.annotate(Sum("measured"), Sum("busy")).order_by():
            if measured > NEXT_TO_NOTHING and (day := _date_of(number)) <= self.days[-1]:
                totals = self.slices[Slice(day, *owner)]
                totals.measured += measured / 3600
                totals.busy += max(0, busy) / 3600

    def _hours_by_day(self, start: float, end: float) -> Iterator[tuple[date, float]]:
        start, end = max(start, self.since.timestamp()), min(end, self.until.timestamp())
        while start < end:
            midnight = (start // _DAY + 1) * _DAY
            yield _date_of(int(start // _DAY)), (min(end, midnight) - start) / 3600
            start = midnight


def stretches(
    placed_at: datetime, ended_at: datetime, cell: str, cell_changes: Sequence[float]
) -> Iterator[tuple[float, float, bool]]:
    """A task attempt's time, cut where it began or ceased to borrow: start, end, and whether within quota."""
    moments = [placed_at.timestamp(), *cell_changes, ended_at.timestamp()]
    for changes_ago, (end, start) in enumerate(pairwise(reversed(moments))):
        yield start, end, bool(cell) == (changes_ago % 2 == 0)


def gpus_owned(current: Setup) -> Counter[tuple[str, str]]:
    """By VC and SKU."""
    owned = Counter[tuple[str, str]]()
    for vc, quota in current.quotas.items():
        for sku, leaves in quota.leaves_by_sku(current.hardware).items():
            owned[vc, sku] = leaves * current.hardware.skus[sku].gpus
    return +owned


def note_quotas() -> None:
    """Close the spans of quotas that have changed, and open new ones."""
    owned = gpus_owned(setup.current_setup())
    spans = {(span.vc, span.sku): span for span in QuotaSpan.objects.filter(until=None)}
    outdated = [span.pk for key, span in spans.items() if span.gpus != owned[key]]
    fresh = {key: gpus for key, gpus in owned.items() if key not in spans or spans[key].gpus != gpus}
    if outdated or fresh:
        with transaction.atomic():
            now = timezone.now()
            QuotaSpan.objects.filter(pk__in=outdated, until=None).update(until=now)
            rows = (QuotaSpan(vc=vc, sku=sku, gpus=gpus, since=now) for (vc, sku), gpus in fresh.items())
            QuotaSpan.objects.bulk_create(rows, ignore_conflicts=True)


def _date_of(day_number: int) -> date:
    return date(1970, 1, 1) + timedelta(days=day_number)

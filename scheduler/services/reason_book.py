"""The cycle's side of wait reasons: it writes only those that have changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import inf

from scheduler.core.reasons import Reason
from scheduler.core.states import Phase
from scheduler.core.waits import ReasonKey, falls_to_the_empty_case
from scheduler.models import TaskAttempt, VirtualCluster, WaitReason
from scheduler.services import announce
from scheduler.services.many_rows import among, insert_rows

MAX_BACKOFF_FACTOR = 16
_MAX_JOBS_TO_ANNOUNCE = 200  # the pages of the others catch up at their next refetch

Reasons = Mapping[ReasonKey, tuple[Reason, ...]]


@dataclass(slots=True)
class _Row:
    pk: int
    reasons: tuple[Reason, ...]
    changed_at: datetime
    checked_at: datetime

    def next_check(self, pause: timedelta) -> datetime:
        unchanged_for = self.checked_at - self.changed_at
        return self.checked_at + min(max(pause, unchanged_for), MAX_BACKOFF_FACTOR * pause)


class ReasonBook:
    """A copy of the table. It holds while no other worker commits a cycle, and no write is rolled back."""

    def __init__(self) -> None:
        self._vc_ids = dict(VirtualCluster.objects.values_list("name", "pk"))
        columns = "vc__name", "shape", "case", "pk", "reasons", "changed_at", "checked_at"
        self._rows = {
            ReasonKey(vc, shape, case): _Row(pk, tuple(Reason(**each) for each in reasons), *times)
            for vc, shape, case, pk, reasons, *times in WaitReason.objects.values_list(*columns)
        }

    def store(self, reasons: Reasons, now: datetime, backoff: int) -> float:
        """Write changed reasons at once, and confirm the others after a pause that doubles from `backoff`.

        Returns when the next confirmation is due.
        """
        pause, rows, reasons = timedelta(seconds=backoff), self._rows, _folded(reasons)
        if outdated := [key for key, row in rows.items() if row.reasons != reasons.get(key)]:
            WaitReason.objects.filter(pk__in=among(rows.pop(key).pk for key in outdated)).delete()
        if due := [row for row in rows.values() if row.next_check(pause) <= now]:
            WaitReason.objects.filter(pk__in=among(row.pk for row in due)).update(checked_at=now)
            for row in due:
                row.checked_at = now
        if fresh := {key: each for key, each in reasons.items() if key not in rows}:
            self._insert(fresh, now)
            _announce({key.shape for key in fresh})
        return min((row.next_check(pause).timestamp() for row in rows.values()), default=inf)

    def _insert(self, fresh: Reasons, now: datetime) -> None:
        keys = {(self._vc_ids[key.vc], key.shape, key.case): key for key in fresh}
        insert_rows(
            [
                WaitReason(
                    vc_id=vc_id,
                    shape=shape,
                    case=case,
                    reasons=[reason._asdict() for reason in fresh[key]],
                    changed_at=now,
                    checked_at=now,
                )
                for (vc_id, shape, case), key in keys.items()
            ]
        )
        newest = max((row.pk for row in self._rows.values()), default=0)
        for pk, vc_id, shape, case in WaitReason.objects.filter(pk__gt=newest).values_list(
            "pk", "vc", "shape", "case"
        ):
            key = keys[vc_id, shape, case]
            self._rows[key] = _Row(pk, fresh[key], now, now)


def _folded(reasons: Reasons) -> Reasons:
    """What most cases of a shape are told is stored once, under the empty case, to which all fall back."""
    by_shape: dict[ReasonKey, dict[tuple[Reason, ...], list[ReasonKey]]] = {}
    for key, told in reasons.items():
        if falls_to_the_empty_case(key, reasons):
            by_shape.setdefault(ReasonKey(key.vc, key.shape), {}).setdefault(told, []).append(key)
    folded = dict(reasons)
    for common, cases in by_shape.items():
        told, keys = max(cases.items(), key=lambda pair: len(pair[1]))
        if len(keys) > 1 and common not in folded:
            folded[common] = told
            for key in keys:
                del folded[key]
    return folded


def _announce(shapes: Collection[str]) -> None:
    affected = TaskAttempt.objects.filter(phase=Phase.QUEUED, shape__in=shapes)
    announce.jobs_changed(set(affected.values_list("job", flat=True).order_by("-pk")[:_MAX_JOBS_TO_ANNOUNCE]))

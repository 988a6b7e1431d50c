"""The cycle's side of wait reasons: it writes only those that have changed."""

from collections.abc import Collection, Mapping
from datetime import datetime
from functools import partial
from math import inf
from typing import NamedTuple

from scheduler.core.reasons import Reason
from scheduler.core.states import Phase
from scheduler.core.waits import ReasonKey, falls_to_the_empty_case
from scheduler.models import TaskAttempt, VirtualCluster, WaitReason
from scheduler.services import announce
from scheduler.services.many_rows import among, delete_ids, insert_rows, update_records

MAX_BACKOFF_FACTOR = 16
_MAX_JOBS_TO_ANNOUNCE = 200  # the pages of the others catch up at their next refetch

Reasons = Mapping[ReasonKey, tuple[Reason, ...]]


class _Row(NamedTuple):
    pk: int
    reasons: tuple[Reason, ...]
    changed_at: float
    checked_at: float


class ReasonBook:
    """A copy of the table. It holds while no other worker commits a cycle, and no write is rolled back."""

    def __init__(self) -> None:
        self._vc_ids = dict(VirtualCluster.objects.values_list("name", "pk"))
        columns = "vc__name", "shape", "case", "pk", "reasons", "changed_at", "checked_at"
        self._rows = {
            ReasonKey(vc, shape, case): _Row(
                pk, tuple(Reason(**each) for each in reasons), *map(datetime.timestamp, times)
            )
            for vc, shape, case, pk, reasons, *times in WaitReason.objects.values_list(*columns)
        }

    def store(self, reasons: Reasons, now: datetime, backoff: int) -> float:
        """Write changed reasons at once, and confirm the others after a pause that doubles from `backoff`.

        Returns when the next confirmation is due.
        """
        rows, reasons, time = self._rows, _folded(reasons), now.timestamp()
        if gone := [key for key in rows if key not in reasons]:
            delete_ids(WaitReason, [rows.pop(key).pk for key in gone])
        changed = {key: each for key, each in reasons.items() if key not in rows or rows[key].reasons != each}
        self._rewrite({key: each for key, each in changed.items() if key in rows}, now)
        if fresh := {key: each for key, each in changed.items() if key not in rows}:
            self._insert(fresh, now)
        if changed:
            _announce({key.shape for key in changed})
        next_check = partial(_next_check, backoff)
        if due := [key for key, row in rows.items() if next_check(row) <= time and key not in changed]:
            WaitReason.objects.filter(pk__in=among(rows[key].pk for key in due)).update(checked_at=now)
            rows.update((key, rows[key]._replace(checked_at=time)) for key in due)
        return min(map(next_check, rows.values()), default=inf)

    def _rewrite(self, changed: Reasons, now: datetime) -> None:
        records, time = [], now.timestamp()
        for key, reasons in changed.items():
            row = self._rows[key] = _Row(self._rows[key].pk, reasons, time, time)
            records.append({**_stored(reasons, now), "id": row.pk})
        update_records(WaitReason, records)

    def _insert(self, fresh: Reasons, now: datetime) -> None:
        keys = {(self._vc_ids[key.vc], key.shape, key.case): key for key in fresh}
        insert_rows(
            [
                WaitReason(vc_id=vc_id, shape=shape, case=case, **_stored(fresh[key], now))
                for (vc_id, shape, case), key in keys.items()
            ]
        )
        newest = max((row.pk for row in self._rows.values()), default=0)
        for pk, vc_id, shape, case in WaitReason.objects.filter(pk__gt=newest).values_list(
            "pk", "vc", "shape", "case"
        ):
            key = keys[vc_id, shape, case]
            self._rows[key] = _Row(pk, fresh[key], now.timestamp(), now.timestamp())


def _stored(reasons: tuple[Reason, ...], now: datetime) -> dict[str, object]:
    told = [{"code": code, "message": message} for code, message in reasons]
    return {"reasons": told, "changed_at": now, "checked_at": now}


def _next_check(backoff: int, row: _Row) -> float:
    unchanged_for = row.checked_at - row.changed_at
    return row.checked_at + min(max(backoff, unchanged_for), MAX_BACKOFF_FACTOR * backoff)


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

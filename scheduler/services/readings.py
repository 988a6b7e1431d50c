"""Storing sweeps of readings, and keeping their number bounded."""

import logging
import threading
from collections import Counter
from dataclasses import fields
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Max, Q, QuerySet, Sum
from django.db.models.functions import NullIf
from django.utils import timezone

from scheduler.core import claims
from scheduler.core.states import OCCUPYING_PHASES
from scheduler.models import Cluster, Monitor, Reading, TaskAttempt
from scheduler.monitoring.readings import GpuReading, Reader, Watched, for_each_holder
from scheduler.services.layout import node_parts
from scheduler.services.many_rows import insert_rows

logger = logging.getLogger(__name__)

_HOUR, _DAY = 3600, 24 * 3600
TIERS = ((_HOUR, 300), (2 * _DAY, _HOUR), (30 * _DAY, _DAY))  # rows older than this are merged into this step
KEPT_SECONDS = 400 * _DAY
FRESH_SWEEPS = 3  # a reading older than this many intervals is not current
_GPU_COLUMNS = [field.name for field in fields(GpuReading) if field.name != "uid"]
_MEANS = ("memory_mib", "power_watts", "temperature", "cpu_percent")
_MAXIMA = ("peak", "memory_total_mib", "power_limit_watts", "ecc_errors", "stray_mib")


def all_gpus() -> list[tuple[str, int]]:
    return [(part.node, gpu) for part in node_parts(Cluster.objects.current()) for gpu in part.gpus]


def keep_reading(reader: Reader | None, stopping: threading.Event) -> None:
    """Long-lived work, beside the executor: local readers must run where the tasks do."""
    while not stopping.is_set():
        try:
            if reader is None:
                Monitor.objects.update(source="", problem="")
                return
            sweep(reader)
            merge_oldest()
        except Exception:
            logger.exception("A sweep of readings failed.")
            connection.close()
        stopping.wait(settings.READING_SECONDS)


def sweep(reader: Reader) -> None:
    """A GPU that is allocated but not read gets a row too, which says that its use is unknown."""
    live = TaskAttempt.objects.filter(phase__in=OCCUPYING_PHASES).values_list("uid", "pk", "node", "claims")
    tasks = {
        uid: (key, Watched(uid, node, claims.claimed(held, claims.GPU))) for uid, key, node, held in live
    }
    shares = {uid: claims.gpu_share(held) / claims.WHOLE for uid, _, _, held in live}
    watched = [task for _, task in tasks.values()]
    found = reader.read(watched)
    found.gpus = for_each_holder(found.gpus, [task for task in watched if shares[task.uid] < 1])
    read = {(each.uid, each.gpu) for each in found.gpus}
    counts = Counter(uid for uid, _ in read)
    for uid, (_, task) in tasks.items():
        unread = [gpu for gpu in task.gpus if (uid, gpu) not in read]
        found.gpus += (
            GpuReading(task.node, gpu, uid) for gpu in unread[: max(0, len(task.gpus) - counts[uid])]
        )
    now, previous = int(timezone.now().timestamp()), Monitor.objects.current().swept_at
    if previous is not None and now <= previous:
        return
    # After a gap, such as Roost's own downtime, a sweep stands only for its own interval.
    seconds = now - previous if previous and _is_fresh(previous, now) else settings.READING_SECONDS
    rows = [Reading(at=now, seconds=seconds)]
    for each in found.gpus:
        values = {name: getattr(each, name) for name in _GPU_COLUMNS}
        measured = 0 if each.utilisation is None else seconds
        values |= {"task_id": tasks[each.uid][0] if each.uid else None, "peak": each.utilisation}
        values["share"] = shares.get(each.uid or "", 1)
        rows.append(Reading(at=now, seconds=seconds, measured_seconds=measured, **values))
    for uid, use in found.tasks.items():
        key, task = tasks[uid]
        values = {"cpu_percent": use.cpu_percent, "memory_mib": use.memory_mib}
        rows.append(Reading(at=now, seconds=seconds, node=task.node, task_id=key, **values))
    with transaction.atomic():
        insert_rows(rows)
        Monitor.objects.update(source=reader.source, swept_at=now, problem=found.problem)


def latest() -> QuerySet[Reading]:
    """The rows of the last sweep, or none if it is too old to speak for the present."""
    swept_at = Monitor.objects.current().swept_at
    if swept_at is None or not _is_fresh(swept_at, timezone.now().timestamp()):
        return Reading.objects.none()
    return Reading.objects.filter(at=swept_at, step=0).exclude(node="")


def mean_of(column: str) -> Any:
    """Weighted by time, over the rows that have a value."""
    weight = F("measured_seconds" if column == "utilisation" else "seconds")
    return Sum(F(column) * weight) / NullIf(Sum(weight, filter=Q(**{f"{column}__isnull": False})), 0.0)


def coarsest_step(age_seconds: float) -> int:
    """Of the rows that reach into so recent a time."""
    return max((step for age, step in TIERS if age < age_seconds), default=0)


def downsample() -> None:
    Reading.objects.filter(at__lt=int(timezone.now().timestamp()) - KEPT_SECONDS).delete()
    while merge_oldest():
        pass


def merge_oldest() -> bool:
    """One step, if any is due. It looks among the sweeps' own rows, which do not grow with the cluster."""
    now = int(timezone.now().timestamp())
    sweeps = Reading.objects.filter(node="").order_by("at").values_list("at", flat=True)
    for age, step in TIERS:
        if (oldest := sweeps.filter(step__lt=step, at__lt=(now - age) // step * step).first()) is not None:
            _merge(oldest // step * step, step)
            return True
    return False


@transaction.atomic
def _merge(start: int, step: int) -> None:
    Monitor.objects.select_for_update().first()  # or two workers would each add the merged rows
    rows = Reading.objects.filter(step__lt=step, at__gte=start, at__lt=start + step)
    columns = {name: mean_of(name) for name in (*_MEANS, "utilisation")}
    columns |= {name: Max(name) for name in _MAXIMA} | {
        name: Sum(name) for name in ("seconds", "measured_seconds")
    }
    groups = rows.values("node", "gpu", "task_id", "share").annotate(
        **{f"all_{k}": v for k, v in columns.items()}
    )
    merged = [
        Reading(at=start, step=step, **{name.removeprefix("all_"): value for name, value in group.items()})
        for group in groups.order_by()
    ]
    rows.delete()
    insert_rows(merged)


def _is_fresh(swept_at: int, now: float) -> bool:
    return bool(now - swept_at <= FRESH_SWEEPS * settings.READING_SECONDS + 5)

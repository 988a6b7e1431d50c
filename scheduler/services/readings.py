"""Storing sweeps of readings, and keeping their number bounded."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Max, Q, QuerySet, Sum, Value
from django.db.models.functions import NullIf
from django.utils import timezone

from scheduler.core import claims
from scheduler.core.claims import WHOLE
from scheduler.core.states import OCCUPYING_PHASES
from scheduler.models import Cluster, Monitor, Reading, TaskAttempt, UseSum
from scheduler.monitoring.readings import GpuReading, Reader, Sweep, Watched, for_each_holder
from scheduler.services import use_sums
from scheduler.services.layout import node_parts
from scheduler.services.many_rows import insert_groups, insert_values

logger = logging.getLogger(__name__)

_HOUR, _DAY = 3600, 24 * 3600
TIERS = ((_HOUR, 300), (2 * _DAY, _HOUR), (30 * _DAY, _DAY))  # rows older than this are merged into this step
KEPT_SECONDS = 400 * _DAY
FRESH_SWEEPS = 3  # a reading older than this many intervals is not current
_OF_GPU = (
    *("node", "memory_mib", "gpu", "utilisation", "memory_total_mib", "power_watts", "power_limit_watts"),
    *("temperature", "ecc_errors", "stray_mib"),
)
_COLUMNS = ("at", "step", "seconds", "task", "share", "measured_seconds", "peak", "cpu_percent", *_OF_GPU)
_SUMS = ("seconds", "measured_seconds")
_MEANS = ("utilisation", "memory_mib", "power_watts", "temperature", "cpu_percent")
_MAXIMA = ("peak", "memory_total_mib", "power_limit_watts", "ecc_errors", "stray_mib")


class _Holder(NamedTuple):
    key: int
    task: Watched
    share: int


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
        uid: _Holder(key, Watched(uid, node, claims.claimed(held, claims.GPU)), claims.gpu_share(held))
        for uid, key, node, held in live
    }
    found = reader.read([each.task for each in tasks.values()])
    found.gpus = for_each_holder(found.gpus, [task for _, task, share in tasks.values() if share < WHOLE])
    found.gpus += _unread(tasks, found.gpus)
    now, previous = int(timezone.now().timestamp()), Monitor.objects.current().swept_at
    if previous is not None and now <= previous:
        return
    # After a gap, such as Roost's own downtime, a sweep stands only for its own interval.
    seconds = now - previous if previous and _is_fresh(previous, now) else settings.READING_SECONDS
    # In the order of the index by task, each page of which is then written once.
    rows = sorted(_rows(found, tasks, seconds), key=itemgetter(0))
    with transaction.atomic():
        monitor = Monitor.objects.filter(swept_at=previous)
        if not monitor.update(source=reader.source, swept_at=now, problem=found.problem):  # which locks it
            return  # another executor has swept meanwhile
        Reading.objects.create(at=now, seconds=seconds)
        insert_values(Reading, _COLUMNS, ((now, 0, seconds, key or None, *rest) for key, *rest in rows))
        use_sums.add(Reading.objects.filter(at=now, step=0))


def _unread(tasks: Mapping[str, _Holder], gpus: Sequence[GpuReading]) -> Iterator[GpuReading]:
    read = {(each.uid, each.gpu) for each in gpus}
    counts = Counter(uid for uid, _ in read)
    for uid, (_, task, _) in tasks.items():
        if (missing := len(task.gpus) - counts[uid]) > 0:
            unread = [gpu for gpu in task.gpus if (uid, gpu) not in read]
            yield from (GpuReading(task.node, gpu, uid) for gpu in unread[:missing])


def _rows(found: Sweep, tasks: Mapping[str, _Holder], seconds: float) -> Iterator[tuple[Any, ...]]:
    """The columns from "task" on. An idle GPU has task 0, so that the rows can be sorted."""
    values_of = attrgetter(*_OF_GPU)
    for each in found.gpus:
        key, _, share = tasks[each.uid] if each.uid else (0, None, WHOLE)
        measured = 0 if each.utilisation is None else seconds
        yield key, share / WHOLE, measured, each.utilisation, None, *values_of(each)
    blanks = (None,) * (len(_OF_GPU) - 2)  # processes have only a node and memory
    for uid, use in found.tasks.items():
        key, task, _ = tasks[uid]
        yield key, 1, 0, None, use.cpu_percent, task.node, use.memory_mib, *blanks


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
    for model in (Reading, UseSum):
        model.objects.filter(at__lt=int(timezone.now().timestamp()) - KEPT_SECONDS).delete()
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
    Monitor.objects.lock()  # or two workers would each add the merged rows
    rows = Reading.objects.filter(step__lt=step, at__gte=start, at__lt=start + step)
    values = {"at": Value(start), "step": Value(step)} | {name: mean_of(name) for name in _MEANS}
    values |= {name: Max(name) for name in _MAXIMA} | {name: Sum(name) for name in _SUMS}
    insert_groups(Reading, rows, {name: F(name) for name in ("task", "node", "gpu", "share")}, values)
    rows.delete()
    use_sums.merge(start, step)


def _is_fresh(swept_at: int, now: float) -> bool:
    return bool(now - swept_at <= FRESH_SWEEPS * settings.READING_SECONDS + 5)

"""The GPUs' readings summed by VC, owner and SKU, so that charts and reports need not read each GPU's.

Whoever writes them holds the monitor's lock.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db.models import F, QuerySet, Sum, Value
from django.db.models.functions import Coalesce

from scheduler.models import Reading, TaskAttempt, UseSum
from scheduler.services.many_rows import insert_groups

NEXT_TO_NOTHING = 1e-4  # GPU-seconds: what rounding may leave of a job that was transferred
SUMS = {f"all_{name}": Sum(name) for name in ("held", "measured", "busy")}


def add(readings: QuerySet[Reading], sign: int = 1) -> None:
    keys = {
        "at": "at",
        "step": "step",
        "vc": "task__job__vc",
        "owner": "task__job__owner",
        "sku": "task__sku",
    }
    measured = F("measured_seconds") * F("share") * sign
    values = {
        "held": Sum(F("seconds") * F("share") * sign),
        "measured": Sum(measured),
        "busy": Coalesce(Sum(F("utilisation") * measured / 100), 0.0),
    }
    of_gpus = readings.filter(gpu__isnull=False, task__isnull=False)
    insert_groups(UseSum, of_gpus, {name: F(path) for name, path in keys.items()}, values)


def merge(start: int, step: int) -> None:
    rows = UseSum.objects.filter(step__lt=step, at__gte=start, at__lt=start + step)
    values = {"at": Value(start), "step": Value(step)} | {k.removeprefix("all_"): v for k, v in SUMS.items()}
    insert_groups(UseSum, rows, {name: F(name) for name in ("vc", "owner", "sku")}, values)
    rows.delete()


@contextmanager
def following(job_ids: Collection[int]) -> Iterator[None]:
    """Around a change of these jobs' owner, in its transaction. Their past use goes with them."""
    readings = Reading.objects.filter(task__in=TaskAttempt.objects.filter(job__in=job_ids))
    add(readings, -1)
    yield
    add(readings)

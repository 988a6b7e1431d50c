"""The scheduling cycle: catch up with the database, plan, commit."""

import gc
import time

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from scheduler import models
from scheduler.core.cycle import plan_cycle
from scheduler.models.attempts import new_uid
from scheduler.models.prepared import prepared
from scheduler.services.changes import lock_bare_jobs, revisions_of
from scheduler.services.commit import store_plan
from scheduler.services.many_rows import delete_ids
from scheduler.services.mirror import MAX_CHANGES_TO_APPLY, Mirror
from scheduler.services.reason_book import ReasonBook
from scheduler.services.release import release_due

_TRIES = 3


class Scheduler:
    """Keeps the cluster in memory between cycles. Any instance can take over from any other at any time."""

    def __init__(self) -> None:
        self._mirror: Mirror | None = None
        self._reasons: ReasonBook  # made anew with the mirror
        self._versions = ("", "")  # the stored setup and cycle versions that the memory belongs to
        self._planned: set[int] = set()  # the jobs that the last plan changed in the memory
        self._next_due = 0.0

    def run_cycle(self) -> None:
        release_due()
        gc.disable()  # it would search the growing cluster again and again, and find nothing
        try:
            for _ in range(_TRIES):
                if self._try_cycle():
                    return
        except BaseException:
            self._mirror = None
            raise
        finally:
            gc.enable()

    def _try_cycle(self) -> bool:
        """False if the plan was refused because what it rests on had changed."""
        stored = models.Cluster.objects.current()
        versions = stored.setup_version, stored.cycle_version
        changes = dict(_changes())
        now, began = timezone.now(), time.monotonic()
        mirror = self._mirror
        if mirror is None or versions != self._versions or len(changes) > MAX_CHANGES_TO_APPLY:
            mirror = self._mirror = Mirror(stored.setup_version)
            self._versions, self._reasons = versions, ReasonBook()
        elif changes or now.timestamp() >= self._next_due:
            mirror.reread(self._planned.union(changes.values()))
        else:
            return True
        self._next_due = 0

        plan = plan_cycle(mirror.cluster, now.timestamp(), undoes=False)
        self._planned = plan.job_ids
        spent, next_version = time.monotonic() - began, new_uid()
        with transaction.atomic():
            if not _take_turn(*versions, next_version, spent):
                return False
            jobs = lock_bare_jobs(self._planned)
            if not revisions_of(self._planned).items() <= mirror.revisions.items():
                transaction.set_rollback(True)
                return False
            delete_ids(models.JobChange, changes)
            store_plan(plan, jobs, mirror.cluster.setup, now)
            next_check = self._reasons.store(plan.reasons, now, stored.reason_backoff_seconds)
        mirror.cluster.queues.update(plan.queues)
        self._versions, self._next_due = (versions[0], next_version), min(plan.next_due, next_check)
        return True


def _take_turn(setup_version: str, cycle_version: str, next_version: str, seconds: float) -> bool:
    """This row's lock admits one commit at a time. Its versions refuse a plan that another overtook."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {models.Cluster._meta.db_table} "
            "SET cycle_version = %s, cycles = cycles + 1, cycle_seconds = cycle_seconds + %s "
            "WHERE setup_version = %s AND cycle_version = %s",
            [next_version, seconds, setup_version, cycle_version],
        )
        return bool(cursor.rowcount)


@prepared
def _changes() -> QuerySet[models.JobChange, tuple[int, int]]:
    return models.JobChange.objects.values_list("id", "job_id")[: MAX_CHANGES_TO_APPLY + 1]

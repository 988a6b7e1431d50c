"""The scheduling cycle: catch up with the database, plan, commit."""

import gc
import time

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from scheduler import models
from scheduler.core.cycle import plan_cycle
from scheduler.models.attempts import new_uid
from scheduler.models.prepared import prepared
from scheduler.services.changes import lock_bare_jobs, revisions_of
from scheduler.services.commit import store_plan
from scheduler.services.many_rows import among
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
        spent = F("cycle_seconds") + (time.monotonic() - began)
        with transaction.atomic():
            # This row's lock admits one commit at a time; its versions refuse a plan that another overtook.
            next_version = new_uid()
            current = models.Cluster.objects.filter(setup_version=versions[0], cycle_version=versions[1])
            if not current.update(cycle_version=next_version, cycles=F("cycles") + 1, cycle_seconds=spent):
                return False
            jobs = lock_bare_jobs(self._planned)
            if not revisions_of(self._planned).items() <= mirror.revisions.items():
                transaction.set_rollback(True)
                return False
            models.JobChange.objects.filter(pk__in=among(changes)).delete()
            store_plan(plan, jobs, mirror.cluster.setup, now)
            next_check = self._reasons.store(plan.reasons, now, stored.reason_backoff_seconds)
        mirror.cluster.queues.update(plan.queues)
        self._versions, self._next_due = (versions[0], next_version), min(plan.next_due, next_check)
        return True


@prepared
def _changes() -> QuerySet[models.JobChange, tuple[int, int]]:
    return models.JobChange.objects.values_list("id", "job_id")[: MAX_CHANGES_TO_APPLY + 1]

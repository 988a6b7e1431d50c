"""A user's jobs that are active, have ended, were preempted or near the end of their lease."""

from datetime import timedelta
from operator import attrgetter

from django.db.models import F, Max
from django.utils import timezone

from portal.pages.job_lease import Lease
from scheduler.core import exits
from scheduler.core.leases import LONGEST_NOTICE
from scheduler.models import Job, User
from scheduler.models.jobs import JobQuerySet


class Lately:
    """An array is one row, and is active until its last job has ended."""

    def __init__(self, user: User, span: timedelta, most: int) -> None:
        self.mine = Job.objects.filter(owner=user, archived_at=None)
        self._user, self._since, self._most = user, timezone.now() - span, most
        self._rows = self.mine.for_listing().filter(array_index=0)

    def active(self) -> list[Job]:
        return self._newest(
            "submitted_at",
            self._rows.unfinished().filter(array=None),
            self._rows.filter(array__isnull=False, array__in=self.mine.unfinished().values("array")),
        )

    def finished(self) -> list[Job]:
        jobs = self._rows.filter(array=None, deleted_at=None, ended_at__gte=self._since)
        arrays = self._rows.filter(array__owner=self._user, array__ended_at__gte=self._since)
        return self._newest(
            "end", jobs.annotate(end=F("ended_at")), arrays.annotate(end=F("array__ended_at"))
        )

    def preempted(self) -> list[Job]:
        """Each with its latest `preempted_at`."""
        hit = self.mine.for_listing().filter(
            task_attempts__exit_code=exits.PREEMPTED, task_attempts__ended_at__gte=self._since
        )
        return self._newest("preempted_at", hit.annotate(preempted_at=Max("task_attempts__ended_at")))

    def expiring(self) -> list[tuple[Job, Lease]]:
        """All of them, soonest first."""
        started = self.mine.for_listing().unfinished().filter(started_at__isnull=False)
        leased = ((job, lease) for job in started if (lease := Lease.of(job)))
        soon = [pair for pair in leased if pair[1].seconds_left <= LONGEST_NOTICE.total_seconds()]
        return sorted(soon, key=lambda pair: pair[1].ends_at)

    def _newest(self, time: str, *kinds: JobQuerySet) -> list[Job]:
        """Jobs and arrays are asked for apart, as no index answers for both."""
        jobs = [job for kind in kinds for job in kind.order_by(f"-{time}")[: self._most]]
        return sorted(jobs, key=attrgetter(time), reverse=True)[: self._most]

"""The core's cluster, kept equal to the database by rereading only the jobs that changed."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from scheduler import models
from scheduler.core import claims
from scheduler.core.charging import load, reload
from scheduler.core.cluster import Cluster
from scheduler.core.mix import Mixes, recent_jobs
from scheduler.core.states import Phase
from scheduler.models.changes import REVISION
from scheduler.services.many_rows import among
from scheduler.services.setup import setup_at
from scheduler.services.snapshot import Outline, Snapshot, read_jobs, read_outlines

MAX_CHANGES_TO_APPLY = 20_000  # beyond this, reading everything is simpler and no slower
_HALF_LIVES_TO_READ = 10  # older use weighs under a thousandth


class Mirror:
    def __init__(self, setup_version: str) -> None:
        self.setup_version = setup_version
        self.cluster = Cluster(setup_at(setup_version))
        self.newest_job_id = models.Job.objects.aggregate(newest=Max("pk"))["newest"] or 0
        self._counted: set[int] = set()  # the task attempts in the past use
        self._recent: dict[int, tuple[str, Outline]] = {}  # the jobs of this mix and the next, if known
        snapshot = read_jobs()
        load(self.cluster, snapshot.gangs)
        self.revisions = snapshot.revisions  # by unfinished job
        self._learn_mix(snapshot)
        self._learn_past_use()
        self.reread_queues()

    def reread(self, job_ids: Collection[int]) -> None:
        if not job_ids:
            return
        self.newest_job_id = max(self.newest_job_id, *job_ids)
        snapshot = read_jobs(job_ids)
        reload(self.cluster, job_ids, snapshot.gangs)
        for job_id in job_ids:
            self.revisions.pop(job_id, None)
        self.revisions |= snapshot.revisions
        self._learn_mix(snapshot)
        self._learn_past_use(job_ids)

    def reread_queues(self) -> None:
        self.cluster.queues = {row.vc.name: row.state for row in models.Queue.objects.select_related("vc")}

    def _learn_past_use(self, job_ids: Collection[int] | None = None) -> None:
        recent, now = Q(), timezone.now()
        for vc, policy in self.cluster.setup.policies.items():
            if policy.half_life_seconds:
                since = now - timedelta(seconds=_HALF_LIVES_TO_READ * policy.half_life_seconds)
                recent |= Q(job__vc__name=vc, ended_at__gt=since)
        if recent:
            attempts = models.TaskAttempt.objects.all()
            attempts = attempts if job_ids is None else attempts.filter(job__in=among(job_ids))
            self._count_past_use(attempts.filter(recent, phase=Phase.ENDED).exclude(cell=""))

    def _learn_mix(self, snapshot: Snapshot) -> None:
        window = recent_jobs(self.newest_job_id)
        self._recent |= {key: job for key, job in snapshot.outlines.items() if key >= window.start}
        if window == self.cluster.mixes.window:
            return
        known = {key: job for key, job in self._recent.items() if key >= window.start}
        self._recent = known | read_outlines([key for key in window if key not in known])
        jobs = (self._recent[key] for key in window if key in self._recent)
        tasks = ((vc, needs[role.name], role.instances) for vc, (spec, needs) in jobs for role in spec.roles)
        self.cluster.mixes = Mixes(window, tasks)

    def _count_past_use(self, ended: QuerySet[models.TaskAttempt]) -> None:
        columns = "pk", "job__vc__name", "job__owner__username", "claims", "placed_at", "ended_at"
        for key, vc, user, held, start, end in ended.values_list(*columns).iterator():
            if key not in self._counted and start and end:
                self._counted.add(key)
                self.cluster.past_use.add(vc, user, claims.amounts(held), start.timestamp(), end.timestamp())


_shared: list[Mirror] = []
_using_shared = threading.Lock()


@contextmanager
def current_cluster() -> Iterator[Cluster]:
    """This process's copy for answering questions, to one caller at a time. Change it only in a trial."""
    with _using_shared:
        mirror = _caught_up(_shared.pop() if _shared else None)
        mirror.cluster.advance_to(timezone.now().timestamp())
        yield mirror.cluster
        _shared.append(mirror)  # not after an error, which may have left it half changed


def _caught_up(mirror: Mirror | None) -> Mirror:
    version = models.Cluster.objects.current().setup_version
    if mirror is None or mirror.setup_version != version:
        return Mirror(version)
    stored = dict(models.Job.objects.released().values_list("pk", REVISION))
    changed = {job_id for job_id, _ in stored.items() ^ mirror.revisions.items()}
    # A misfit may only have been read halfway through a commit.
    changed |= {gang.job_id for gang in mirror.cluster.misfits.values()}
    # Jobs that came and went since the last look count as past use.
    newer = models.Job.objects.filter(pk__gt=mirror.newest_job_id).values_list("pk", flat=True)
    changed.update(newer)
    if len(changed) > MAX_CHANGES_TO_APPLY:
        return Mirror(version)
    mirror.reread(changed)
    mirror.reread_queues()
    return mirror

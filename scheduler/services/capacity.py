"""What is in service, when a node will be empty, and what admins should know of the guarantees."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from django.db.models import Count
from django.utils import timezone

from scheduler.core.amounts import plural
from scheduler.core.capacity import Capacity, Gap, capacities, guarantee_gaps, usable_leaves
from scheduler.core.cluster import Cluster as CoreCluster
from scheduler.core.holds import clock_time
from scheduler.core.setup import Setup
from scheduler.core.states import OCCUPYING_PHASES, Phase
from scheduler.models import Cluster, Job, NodeHold, Queue, TaskAttempt, User
from scheduler.services.mirror import current_cluster
from scheduler.services.setup import current_setup, setup_at
from scheduler.services.waiting import UNCONFIRMED_AFTER


@dataclass(frozen=True, slots=True)
class ClusterHealth:
    capacities: Sequence[Capacity]  # by SKU
    gaps: Sequence[Gap]  # guarantees that cannot be kept at present
    stalled_queues: Sequence[Gap]  # at the scaleback floor for too long

    def concerning(self, user: User) -> "ClusterHealth":
        """With only the warnings about this user's VCs. Admins get all."""
        if user.is_admin:
            return self
        own = set(user.usable_vcs().values_list("name", flat=True))
        gaps, stalled = (
            [gap for gap in each if own.intersection(gap.vcs)] for each in (self.gaps, self.stalled_queues)
        )
        return ClusterHealth(self.capacities, gaps, stalled)


@dataclass(slots=True)
class Emptying:
    tasks: int = 0
    by: datetime | None = None  # None if it is empty, or nothing bounds some task
    unlimited_tasks: int = 0

    def __str__(self) -> str:
        if not self.tasks:
            return "No task is left."
        left = f"{plural(self.tasks, 'task')} left"
        if not self.by:
            count = f"{self.unlimited_tasks:,} {'has' if self.unlimited_tasks == 1 else 'have'}"
            return f"{left}. When it will be empty is unknown: {count} no maxRuntime, and no deadline is set."
        if self.by + UNCONFIRMED_AFTER < timezone.now():
            return f"{left}. It was to be empty by {clock_time(self.by.timestamp())}; an exit is unconfirmed."
        return f"{left}. It will be empty by {clock_time(self.by.timestamp())}."


def cluster_health() -> ClusterHealth:
    """It may wait for this process's copy of the cluster, so call it once for a page."""
    version = Cluster.objects.current().setup_version
    setup = setup_at(version)
    gaps: list[Gap] = []
    if _is_all_in_service(setup):
        sizes = _full_capacities(version)
    else:
        with current_cluster() as cluster:
            sizes, gaps = capacities(cluster), guarantee_gaps(cluster)
    late = TaskAttempt.objects.filter(phase=Phase.STOPPING, kill_at__lt=timezone.now() - UNCONFIRMED_AFTER)
    for node, sku, tasks in late.values_list("node", "sku").annotate(tasks=Count("pk")).order_by("node"):
        owners = (vc for vc, quota in setup.quotas.items() if sku in quota.leaves_by_sku(setup.hardware))
        message = f"The exit of {plural(tasks, 'task')} on {node} is unconfirmed, which blocks hardware."
        gaps.append(Gap(tuple(owners), message))
    stalled = [
        Gap(
            (row.vc.name,),
            f"Since {clock_time(row.floor_since.timestamp())}, only the first job in VC {row.vc}'s line "
            "may start.",
        )
        for row in Queue.objects.filter(is_floor_reported=True).select_related("vc").order_by("vc__name")
        if row.floor_since
    ]
    return ClusterHealth(sizes, gaps, stalled)


def usable_quotas() -> dict[str, Counter[str]]:
    """By VC and SKU, the leaves of its quota that hardware out of service leaves it."""
    setup = current_setup()
    if _is_all_in_service(setup):
        return {vc: quota.leaves_by_sku(setup.hardware) for vc, quota in setup.quotas.items()}
    with current_cluster() as cluster:
        return usable_leaves(cluster)


def emptying(nodes: Collection[str]) -> dict[str, Emptying]:
    """For each node, when the tasks that are on it now will have left at the latest."""
    holds = NodeHold.objects.standing().filter(node__in=nodes, gpu=None, empty_by__isnull=False)
    deadlines = dict(holds.order_by("-empty_by").values_list("node", "empty_by"))
    found = {node: Emptying() for node in nodes}
    live = TaskAttempt.objects.filter(node__in=nodes, phase__in=OCCUPYING_PHASES)
    rows = list(live.values_list("node", "kill_at", "placed_at", "job"))
    longest = longest_stays({job_id for *_, job_id in rows})
    for node, kill_at, placed_at, job_id in rows:
        runs_out = placed_at + longest[job_id] if placed_at and job_id in longest else None
        ends = kill_at or min(filter(None, (runs_out, deadlines.get(node))), default=None)
        state = found[node]
        state.tasks += 1
        state.unlimited_tasks += ends is None
        state.by = None if state.unlimited_tasks else max(filter(None, (state.by, ends)))
    return found


def longest_stays(job_ids: Collection[int]) -> dict[int, timedelta]:
    """For those that have a time limit, how long a task of theirs can hold its hardware."""
    limited = Job.objects.filter(pk__in=job_ids, max_runtime_seconds__isnull=False)
    return {
        job.pk: timedelta(seconds=(job.spec.max_runtime_seconds or 0) + job.spec.grace_seconds)
        for job in limited.only("spec_document")
    }


def _is_all_in_service(setup: Setup) -> bool:
    """Then no job needs to be read to know that every guarantee holds."""
    now = timezone.now().timestamp()
    has_strangers = any(node.used_by_others.gpus for node in setup.nodes.values())
    return not (has_strangers or any(hold.is_active(now) for hold in setup.holds))


@lru_cache(maxsize=2)
def _full_capacities(setup_version: str) -> list[Capacity]:
    setup = setup_at(setup_version)
    return capacities(CoreCluster(Setup(setup.hardware, setup.quotas)))

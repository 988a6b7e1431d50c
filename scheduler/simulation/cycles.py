"""The scheduling worker's stand-in: it keeps the cluster in memory, plans, and stores current plans."""

from dataclasses import dataclass

from scheduler.core import exits
from scheduler.core.charging import reload
from scheduler.core.cluster import Cluster
from scheduler.core.completion import Verdict
from scheduler.core.cycle import Plan, plan_cycle
from scheduler.core.mix import Mixes, recent_jobs
from scheduler.core.setup import Setup
from scheduler.core.states import TRANSITIONS, Change, Phase
from scheduler.core.work import Gang
from scheduler.simulation.records import TaskRecord
from scheduler.simulation.snapshot import read_job
from scheduler.simulation.store import Store

_CHANGES = {Phase.QUEUED: Change.RELEASE_HOLD, Phase.HELD: Change.HOLD, Phase.STARTING: Change.PLACE}
_PREEMPTED = Verdict(exits.PREEMPTED, "It was preempted.")
_OUT_OF_TIME = Verdict(exits.OUT_OF_TIME, "It ran for its maxRuntime.")


@dataclass(frozen=True, slots=True)
class Proposal:
    """A plan, and what it rests on."""

    plan: Plan
    made_at: float
    setup: Setup
    read: dict[int, int]  # the revisions of the jobs that had changed
    moved: dict[int, int]  # and of those that it changes


class Scheduler:
    def __init__(self, store: Store, *, uses_caches: bool = True, explains: bool = True) -> None:
        self._store, self._uses_caches, self._explains = store, uses_caches, explains
        self.cluster: Cluster | None = None
        self._planned: set[int] = set()  # the jobs that the last plan changed in the cluster
        self._exits_seen = 0
        self._next_due = 0.0

    def next_due(self, now: float) -> float:
        is_current = self.cluster and self.cluster.setup is self._store.setup and not self._store.unplanned
        return max(now, self._next_due) if is_current else now

    def propose(self, now: float) -> Proposal:
        store = self._store
        plan = plan_cycle(self._catch_up(), now, explains=self._explains, undoes=False)
        moved = self._planned = plan.job_ids
        read, changed = ({key: store.jobs[key].revision for key in keys} for keys in (store.unplanned, moved))
        self._next_due = 0
        return Proposal(plan, now, store.setup, read, changed)

    def commit(self, proposal: Proposal) -> bool:
        """False if the plan is refused because the setup or one of its jobs has changed."""
        store, jobs = self._store, self._store.jobs
        if proposal.setup is not store.setup or any(jobs[k].revision != r for k, r in proposal.moved.items()):
            return False
        store.unplanned -= {key for key, revision in proposal.read.items() if jobs[key].revision == revision}
        _store_plan(store, proposal)
        self._next_due = proposal.plan.next_due
        return True

    def _catch_up(self) -> Cluster:
        store, cluster = self._store, self.cluster
        if cluster is None or cluster.setup is not store.setup:
            cluster = self.cluster = Cluster(store.setup, uses_caches=self._uses_caches)
            changed, self._exits_seen = sorted(store.unfinished), 0
        else:
            changed = sorted(store.unplanned | self._planned)
        reload(cluster, changed, [gang for key in changed for gang in read_job(store.jobs[key])])
        cluster.queues = dict(store.queues)
        if (window := recent_jobs(len(store.jobs))) != cluster.mixes.window:
            specs = (store.jobs[key].spec for key in window)
            cluster.mixes = Mixes.of_jobs(window, ((spec.vc, spec) for spec in specs))
        for task in store.exited[self._exits_seen :]:
            if task.placed_at is not None and task.ended_at is not None and not task.is_borrowed:
                job = task.job
                cluster.past_use.add(job.spec.vc, job.user, task.charge, task.placed_at, task.ended_at)
        self._exits_seen = len(store.exited)
        return cluster


def _store_plan(store: Store, proposal: Proposal) -> None:
    plan, now = proposal.plan, proposal.made_at
    rows = {task.id: task for key in proposal.moved for task in store.jobs[key].tasks}
    interruptions = [(gang, _OUT_OF_TIME) for gang in plan.overdue]
    for move in plan.moves:
        _reseat(move.after, rows, store.setup, now)
        if move.is_eviction:
            interruptions.append((move.after, _PREEMPTED))
            for task in move.after.tasks:
                rows[task.id].eviction = move.cause
    for gang, cause in interruptions:
        store.stop_tasks(store.jobs[gang.job_id], [rows[task.id] for task in gang.tasks], cause, now)
    for key in sorted({gang.job_id for gang, _ in interruptions}):
        store.advance(store.jobs[key], now)
    for key in proposal.moved:
        store.mark_changed(store.jobs[key])
    store.queues.update(plan.queues)


def _reseat(gang: Gang, rows: dict[int, TaskRecord], setup: Setup, now: float) -> None:
    for task in gang.tasks:
        row = rows[task.id]
        row.passed, row.first_since = gang.passed, gang.first_since
        if task.seat and row.seat and row.placed_at is not None:
            row.seat = row.seat._replace(cell=task.seat.cell)  # promoted or demoted where it sits
            if row.kill_at is not None and row.is_borrowed:
                row.kill_at = min(row.kill_at, now + setup.reclaim_grace_seconds)
        elif not (row.phase is task.phase is Phase.QUEUED):
            row.phase = TRANSITIONS[row.phase, _CHANGES[task.phase]]
            row.seat, row.gang_id = task.seat, gang.id if task.seat else None
            row.placed_at = now if task.phase is Phase.STARTING else None

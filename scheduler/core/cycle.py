"""One scheduling cycle, as a function of the cluster and the time."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from scheduler.core.actions import Actions
from scheduler.core.cap_reasons import cap_reasons
from scheduler.core.cluster import Cluster
from scheduler.core.evictions import Cause
from scheduler.core.lending import lend
from scheduler.core.policy import QueuePolicy
from scheduler.core.postponements import with_postponements
from scheduler.core.queue import note_who_is_first
from scheduler.core.queue_state import QueueState
from scheduler.core.reasons import Explainer
from scheduler.core.states import Phase
from scheduler.core.turn import Turn
from scheduler.core.vacating import vacate
from scheduler.core.waits import ReasonKey, Reasons, Wait, Waits, common_key, reasons_for
from scheduler.core.work import Gang

MAX_MOVES = 5000  # keeps the commit short; the next cycle follows at once


class Move(NamedTuple):
    """A gang as it is stored and as it is to be, with the cause if it gives way."""

    before: Gang
    after: Gang
    cause: Cause | None = None

    @property
    def winner(self) -> Gang | None:
        return self.cause.winner if self.cause else None

    @property
    def is_eviction(self) -> bool:
        return self.after.is_leaving and not self.before.is_leaving


@dataclass(frozen=True, slots=True)
class Plan:
    moves: tuple[Move, ...]
    overdue: tuple[Gang, ...]  # past their maxRuntime
    reasons: Mapping[ReasonKey, Reasons]
    queues: Mapping[str, QueueState]  # those that change, by VC
    notices: tuple[tuple[Gang, str], ...]  # see scaleback.py
    next_due: float  # when time alone could change the plan

    @property
    def job_ids(self) -> set[int]:
        """Those that storing it changes."""
        gangs = *(move.before for move in self.moves), *self.overdue, *(gang for gang, _ in self.notices)
        return {gang.job_id for gang in gangs}

    def reasons_of(self, gang: Gang) -> Reasons:
        return reasons_for(
            gang.user, gang.max_runtime, lambda case: self.reasons.get(ReasonKey(gang.vc, gang.shape, case))
        )


def plan_cycle(
    cluster: Cluster, now: float, only_vc: str | None = None, *, explains: bool = True, undoes: bool = True
) -> Plan:
    """Decide what starts, what yields, and why the rest waits.

    Equal inputs give equal plans. A gang is placed whole, and nobody is evicted for one that would not fit.
    Without `undoes` the moves stay in the cluster. The caller then `reload`s the plan's jobs, stored or not.
    """
    with cluster.trial() if undoes else cluster.journal() as before:
        cycle = Cycle(cluster, now, cluster.queues, before)
        cycle.run(only_vc)
        # Stopping the overdue is no move, but one of them may have lost its quota too.
        overdue = {gang.id: gang for gang in cycle.overdue}
        moves = tuple(
            Move(was, after, cycle.actions.causes.get(gang_id))
            for gang_id, was in sorted((before | cluster.misfits).items())
            if was and was != (after := overdue.get(gang_id) or cluster.gangs[gang_id])
        )
        reasons = cycle.reasons() if explains else {}
    queues = {
        vc: state for vc, state in cycle.queues.items() if state != cluster.queues.get(vc, QueueState())
    }
    return Plan(moves, cycle.overdue, reasons, queues, tuple(cycle.notices), cycle.next_due)


class Cycle:
    """Changes the cluster it is given, so it runs with a journal, which is `touched`."""

    def __init__(
        self, cluster: Cluster, now: float, queues: Mapping[str, QueueState], touched: Sized = ()
    ) -> None:
        cluster.advance_to(now)
        self._cluster, self._touched = cluster, touched
        self._waits = Waits(cluster)
        self._turns: dict[str, Turn] = {}
        self.actions = Actions(cluster)
        self.queues = dict(queues)
        self.overdue: tuple[Gang, ...] = ()
        self.notices: list[tuple[Gang, str]] = []
        self.next_due = cluster.next_hold_change

    def run(self, only_vc: str | None = None) -> None:
        cluster = self._cluster
        overdue = (gang for gang in self._time_limited(only_vc) if gang.deadline(cluster.now) <= cluster.now)
        self.overdue = tuple(sorted(overdue, key=lambda gang: gang.id))
        for gang in self.overdue:
            cluster.put(gang.in_phase(Phase.STOPPING))
        self._due(vacate(cluster, self.actions.causes))
        busy = {vc for index in (cluster.waiting, cluster.promotable) for vc, gangs in index.items() if gangs}
        vcs = [only_vc] if only_vc else sorted(busy | self.queues.keys())
        turns = self._turns
        for vc in vcs:
            turn = turns[vc] = Turn(cluster, vc, self.queues.get(vc, QueueState()), self.actions, self._waits)
            turn.run(self._is_full)
            self.queues[vc] = turn.state
            self.notices += turn.notices
            self._due(turn.next_due)
        lend(cluster, turns, self.actions, self._waits, self._is_full)
        for vc in vcs:
            self._due(note_who_is_first(cluster, vc))
        self._upgrade()
        self._due(min((gang.deadline(cluster.now) for gang in self._time_limited(only_vc)), default=inf))

    def reasons(self) -> dict[ReasonKey, Reasons]:
        """Why the rest waits, once it has run."""
        cluster, explainer = self._cluster, Explainer(self._cluster)
        reasons: dict[ReasonKey, Reasons] = {}
        for vc, turn in self._turns.items():
            waits, seen = self._waits.still_waiting(vc), set[str]()
            if turn.rebalancer:
                waits = with_postponements(cluster, vc, turn.rebalancer, waits)
            for demand, of_caps in cap_reasons(cluster, turn.capping):
                reasons |= of_caps
                # A kind that caps ruled out for all its owners has had no turn.
                for entry in demand.samples if "" in demand.kinds or not demand.kinds <= seen else ():
                    waits.setdefault(common_key(cluster, entry.gang), Wait(entry.gang))
                seen |= demand.kinds
            reasons |= {key: explainer.explain(wait) for key, wait in waits.items()}
        return reasons

    def _time_limited(self, only_vc: str | None) -> list[Gang]:
        return [gang for gang in self._cluster.time_limited.values() if only_vc in (None, gang.vc)]

    def _upgrade(self) -> None:
        cluster = self._cluster
        for gang in list(cluster.backfilled.values()):
            is_off = cluster.setup.policy(gang.vc).queue_policy is not QueuePolicy.BACKFILL
            if is_off or cluster.waiting[gang.vc].keys().isdisjoint(gang.passed):
                cluster.put(gang.changed(passed=frozenset()))

    def _is_full(self) -> bool:
        return len(self._touched) >= MAX_MOVES

    def _due(self, time: float) -> None:
        self.next_due = min(self.next_due, time)

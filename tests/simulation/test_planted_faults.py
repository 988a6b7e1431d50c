"""The checker has teeth: each fault planted in the scheduler or the store is caught as the right promise."""

from dataclasses import replace

import pytest

from scheduler.core import actions, admission, backfill, buddy, cells, exits, fitting, lifecycle, placement
from scheduler.core.reasons import Explainer
from scheduler.core.states import Phase
from scheduler.core.usage import Usage
from scheduler.core.victims import Reach, gangs_in_reach
from scheduler.core.work import Gang
from scheduler.simulation import cycles, store
from scheduler.simulation.promises.broken import BrokenPromise
from scheduler.simulation.scenarios.scenario import Scenario


def start_before_the_victims_have_left(patch):
    patch(actions.Actions, "_is_clear", lambda self, held: True)


def give_out_one_port_twice(patch):
    def first_ports(cluster, gang, seats):
        pairs = zip(gang.tasks, seats, strict=True)
        return [seat._replace(ports=tuple(range(task.need.amounts.ports))) for task, seat in pairs]

    patch(actions, "with_ports", first_ports)


def forget_what_others_have_of_a_shared_gpu(patch):
    patch(fitting, "held_by", lambda seat, is_own=True: {})


def never_place_a_gang_of_two(patch):
    find = actions.Actions.find_guaranteed
    patch(
        actions.Actions,
        "find_guaranteed",
        lambda self, gang, terms: None if len(gang.tasks) == 2 else find(self, gang, terms),
    )


def ignore_closed_nodes(patch):
    patch(cells.Host, "is_open", True)


def split_cells_that_others_are_owed(patch):
    patch(buddy.Buddy, "_highest_splittable", lambda self, level: self._top)


def give_borrowers_their_whole_grace(patch):
    patch(store, "grace_of", lambda spec, reclaim_grace_seconds: spec.grace_seconds)


def evict_everyone_in_reach(patch):
    def everyone(demand, reach):
        return [gang for gang in gangs_in_reach(demand, reach).values() if not gang.is_leaving]

    patch(placement, "fewest_victims", everyone)


def evict_ones_own_class(patch):
    patch(actions, "widest_reach", lambda cluster, gang: Reach(gang.vc, gang.priority_class.rank + 1))


def evict_without_a_hold(patch):
    seated = Gang.seated

    def unless_held(gang, seats, phase=None, **changes):
        return gang if phase is Phase.HELD else seated(gang, seats, phase, **changes)

    patch(Gang, "seated", unless_held)
    patch(actions.Actions, "_is_clear", lambda self, held: False)


def let_victims_strike_back(patch):
    """Each eviction is lawful by itself: the winner is marked as having passed its victim's next attempt."""
    take = actions.Actions.take

    def provoking(self, gang, *arguments):
        return take(self, replace(gang, passed=frozenset(range(gang.id + 1, gang.id + 30))), *arguments)

    patch(actions.Actions, "take", provoking)
    patch("scheduler.core.cycle.Cycle._upgrade", lambda self: None)


def forget_who_was_passed(patch):
    patch(backfill.Ahead, "passed_by", lambda self, gang, placement: [])


def admit_everything(patch):
    patch(admission, "_fits", lambda *arguments: True)


def count_usage_and_never_give_it_back(patch):
    enter = Usage.enter
    patch(Usage, "enter", lambda self, gang, sign: sign > 0 and enter(self, gang, sign))


def forget_since_when_a_job_is_first(patch):
    read_job = cycles.read_job
    patch(cycles, "read_job", lambda job: (replace(gang, first_since=None) for gang in read_job(job)))


def carry_on_with_a_stopped_job(patch):
    def deaf(spec, tasks, decided, history, is_stop_requested):
        return lifecycle.next_step(spec, tasks, decided, history, is_stop_requested=False)

    patch(store, "next_step", deaf)


def believe_stale_reports(patch):
    note = store.Store._note

    def gullible(self, report):
        if report.task.phase is Phase.ENDED and report.exit_code is None:
            report.task.ended_at = None
            self.mark_changed(report.task.job)
        return note(self, report)

    patch(store.Store, "_note", gullible)


def take_exit_0_after_a_signal_for_success(patch):
    patch(store, "cause_stands", lambda code, ended_by_itself: code == exits.PREEMPTED)


def give_no_reasons(patch):
    patch(Explainer, "explain", lambda self, wait: ())


def keep_quiet_about_caps(patch):
    patch("scheduler.core.cycle.cap_reasons", lambda cluster, capping: ())


# The promise that each breaks, and a seed known to show it. If that no longer does, the search goes on.
FAULTS = {
    start_before_the_victims_have_left: (1, 0),
    give_out_one_port_twice: (1, 0),
    forget_what_others_have_of_a_shared_gpu: (1, 0),
    never_place_a_gang_of_two: (2, 16),
    ignore_closed_nodes: (2, 0),
    split_cells_that_others_are_owed: (3, 3),
    give_borrowers_their_whole_grace: (3, 0),
    evict_everyone_in_reach: (4, 14),
    evict_ones_own_class: (4, 1),
    evict_without_a_hold: (4, 0),
    let_victims_strike_back: (5, 14),
    forget_who_was_passed: (6, 5),
    admit_everything: (7, 0),
    count_usage_and_never_give_it_back: (8, 18),
    forget_since_when_a_job_is_first: (8, 1),
    carry_on_with_a_stopped_job: (9, 0),
    believe_stale_reports: (9, 3),
    take_exit_0_after_a_signal_for_success: (10, 0),
    give_no_reasons: (11, 1),
    keep_quiet_about_caps: (11, 12),
}


@pytest.mark.parametrize("plant", FAULTS, ids=lambda plant: plant.__name__)
def test_a_planted_fault_is_caught(plant, monkeypatch):
    plant(monkeypatch.setattr)
    promise, known_seed = FAULTS[plant]
    for seed in range(known_seed, known_seed + 200):
        try:
            Scenario(seed).play()
        except BrokenPromise as broken:
            if broken.number == promise:
                assert f"benchmarks.promises --seed {seed}" in broken.__notes__[0]
                return
    pytest.fail("No scenario caught it.")

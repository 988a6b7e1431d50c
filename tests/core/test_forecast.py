import random

import pytest

from scheduler.core.cycle import plan_cycle
from scheduler.core.forecast import estimate_start, place_in_line
from scheduler.core.holds import Hold
from scheduler.core.policy import Bounds
from scheduler.core.states import Phase
from tests.core.bench import Bench, need, owns


def estimate(bench, name):
    return estimate_start(bench.cluster, bench.stored[name])


def test_the_estimate_is_the_earliest_fit_and_counts_the_jobs_ahead():
    bench = Bench(3, a=owns(nodes=3))
    for name, gpus, limit in [("x", 7, 500), ("y", 6, 300), ("z", 7, None)]:
        bench.submit(name, need(gpus), max_runtime=limit, grace=10)
    bench.submit("ahead", need(8), max_runtime=100, grace=10)
    bench.run("four", need(4))
    before = plan_cycle(bench.cluster, 5)

    assert (estimate(bench, "ahead").at, estimate(bench, "four").at) == (311, 421)
    assert place_in_line(bench.cluster, bench.stored["four"]) == (2, 2, ("ahead",))
    assert plan_cycle(bench.cluster, 5) == before


def test_without_an_estimate_the_note_says_why():
    bench = Bench(2, a=owns(nodes=1), b=owns(nodes=1))
    bench.run("endless", need(8))
    bench.cordon("n1")
    bench.submit("behind", need(1))
    bench.submit("lent", need(1), priority_class="oppo")
    bench.run("cordoned", need(1), vc="b")
    assert estimate(bench, "behind") == (None, "It depends on jobs that have no time limit: endless.")
    assert "idle hardware" in estimate(bench, "lent").note
    assert "no time is set" in estimate(bench, "cordoned").note

    bench.restart(holds=(Hold("n1", ends_at=700),))
    bench.cycle()
    assert estimate(bench, "cordoned").at == 700


def test_a_job_above_a_lowered_cap_does_not_blame_other_jobs():
    bench = Bench(1, a=owns(nodes=1))
    bench.run("bobs", need(8), user="bob")
    bench.run("mine", need(4))
    bench.set_policy(caps={"": {"": Bounds(gpus=2)}})
    bench.cycle()
    assert estimate(bench, "mine").note.startswith("It would not fit even its empty VC.")


def test_a_job_far_back_gets_no_estimate_rather_than_a_slow_page(monkeypatch):
    monkeypatch.setattr("scheduler.core.forecast.MAX_WORK", 1000)
    bench = Bench(1, a=owns(nodes=1))
    for number in range(20):
        bench.submit(f"job{number}", need(8), max_runtime=10)
    bench.cycle()
    assert estimate(bench, "job2").at == 81
    assert "that far ahead" in estimate(bench, "job19").note


@pytest.mark.parametrize("seed", range(10))
def test_the_estimate_comes_true_if_jobs_use_their_limits_and_nothing_new_arrives(seed):
    rng = random.Random(seed)
    bench = Bench(2, a=owns(nodes=2))
    for number in range(14):
        size, user = need(rng.choice([1, 2, 4, 8])), rng.choice(["alice", "bob"])
        bench.submit(
            f"job{number}", size, user=user, max_runtime=rng.randint(1, 9) * 100, grace=0, backfill=False
        )
    bench.cycle()
    expected = {name: estimate(bench, name).at for name in bench.in_phase(Phase.QUEUED)}
    started = {}
    while len(started) < len(expected):
        bench.now = bench.plan.next_due - 1
        bench.cycle()
        for name in bench.in_phase(Phase.STOPPING):
            bench.end(name)
        bench.now -= 1
        bench.cycle()
        started |= {
            name: bench.stored[name].placed_at for name in bench.in_phase(Phase.STARTING) if name in expected
        }
    assert started == expected != {}


def test_a_demoted_job_that_reaches_its_time_limit_does_not_come_back():
    bench = Bench(2, a=owns(nodes=1), b=owns(nodes=1))
    bench.run("lazy", need(8), is_lazy=True, max_runtime=100, grace=10)
    bench.submit("urgent", need(8), priority_class="prod", max_runtime=500, grace=10)
    bench.submit("last", need(8), priority=-1)
    assert 500 < estimate(bench, "last").at < 520

"""A turn tries one gang of a kind for all owners. Nothing that concerns a single owner may get lost."""

from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest

from scheduler.core import turn
from scheduler.core.backfill import MAX_PASSED
from scheduler.core.charging import load
from scheduler.core.cycle import plan_cycle
from scheduler.core.empty_vc import could_fit
from scheduler.core.policy import ANY_SKU, EVERYONE, Bounds, QueuePolicy
from scheduler.core.states import Phase
from scheduler.core.work import Task
from tests.core.bench import Bench, need, owns

CROWD = [f"user{number}" for number in range(2 * MAX_PASSED)]


def crowded(holders=("hog",) * 8, **policy):
    """A full node, and a waiting job for each of more users than are recorded as passed."""
    bench = Bench(1, a=owns(nodes=1))
    for number, user in enumerate(holders):
        bench.submit(f"holder{number}", need(1), user=user)
    bench.cycle()
    bench.set_policy(**policy)
    for user in CROWD:
        bench.submit(user, need(1), user=user)
    return bench


@pytest.mark.parametrize("policy", [{"caps": {EVERYONE: {ANY_SKU: Bounds(100)}}}, {"rebalances": True}])
def test_more_owners_make_no_more_work_and_no_more_reasons(policy, monkeypatch):
    served, serve = [], turn.Turn._serve
    monkeypatch.setattr(turn.Turn, "_serve", lambda *arguments: served.append(serve(*arguments)))
    bench = crowded(**policy)
    served.clear()
    assert len(bench.cycle().reasons) == 1
    assert len(served) == MAX_PASSED + 1
    assert all("QuotaInUse" in bench.reasons(user) for user in CROWD)


def test_only_the_owner_at_a_cap_is_told_of_it_however_far_back():
    bench = crowded(caps={EVERYONE: {ANY_SKU: Bounds(8)}})
    bench.run("more", need(1), user="hog")
    assert list(bench.reasons("more")) == ["UserCap", "QuotaInUse"]
    assert all(list(bench.reasons(user)) == ["QuotaInUse"] for user in CROWD)

    bench.end("holder0")
    bench.cycle()
    assert list(bench.reasons("more")) == ["QuotaInUse"]


def test_the_rebalancer_serves_an_owner_behind_many_for_whom_it_can_do_nothing():
    shares = {EVERYONE: {ANY_SKU: Bounds(1)}, "pair": {ANY_SKU: Bounds(2)}}
    bench = crowded(["pair"] * 8, rebalances=True, min_run_seconds=0, min_dru_diff=3.25, shares=shares)
    assert bench.cycle().moves and not bench.in_phase(Phase.STOPPING)

    # Against its owner's own jobs only, its DRU is 0.5.
    bench.run("urgent", need(1), user="pair", priority=90)
    assert (bench.in_phase(Phase.HELD), bench.in_phase(Phase.STOPPING)) == (["urgent"], ["holder7"])


@pytest.mark.parametrize("seed", range(20))
def test_each_waiting_job_is_told_of_just_the_young_jobs_beyond_its_own_claim(seed):
    rng, users = Random(seed), "ABCD"
    shares = {user: rng.randint(1, 6) for user in users}
    bench = Bench(2, a=owns(nodes=2))
    for number in range(16):
        bench.run(f"holder{number}", need(1), user=rng.choice(users))
    bench.set_policy(rebalances=True, shares={user: {ANY_SKU: Bounds(gpus)} for user, gpus in shares.items()})
    for number in range(3 * MAX_PASSED):
        size, limit = rng.choice([1, 2, 8]), rng.choice([None, 5000])
        bench.submit(f"waits{number}", need(size), user=rng.choice(users), max_runtime=limit)
    bench.cycle()

    holders = [bench.stored[name] for name in bench.in_phase(Phase.STARTING)]
    held = {user: [gang for gang in holders if gang.user == user] for user in users}
    drus = [Fraction(number + 1, shares[user]) for user in users for number in range(len(held[user]))]
    for name in bench.in_phase(Phase.QUEUED):
        gang = bench.stored[name]
        claim = Fraction(len(held[gang.user]) + gang.gpus, shares[gang.user])
        young = sum(dru >= 1 and dru - claim > Fraction(1, 2) for dru in drus)
        told = bench.reasons(name).get("MinimumRunTime")
        assert f"protects {young} job" in told if young else told is None


def test_an_owner_at_a_cap_does_not_hide_why_others_are_kept_back():
    bench = Bench(1, a=owns(nodes=1))
    bench.run("old", need(4))
    bench.set_policy(caps={"bob": {ANY_SKU: Bounds(0)}}, queue_policy=QueuePolicy.SCALEBACK, max_considered=1)
    bench.submit("large", need(8), user="dave")
    bench.cycle()
    bench.now += 3600
    bench.submit("bobs", need(1), user="bob")
    bench.run("carols", need(1), user="carol")
    assert list(bench.reasons("carols")) == ["Scaleback"]
    assert next(iter(bench.reasons("bobs"))) == "UserCap"


def test_a_borrower_is_told_that_room_under_its_cap_is_kept():
    bench = Bench(2, a=owns(nodes=1))
    bench.set_policy(caps={EVERYONE: {ANY_SKU: Bounds(4)}}, max_wait_seconds=100)
    bench.run("old", need(1))
    bench.run("large", need(4))
    bench.now += 100
    bench.run("scrap", need(1), priority_class="oppo")
    assert list(bench.reasons("scrap")) == ["UserCap", "Opportunistic"]
    assert "is kept for their job large" in bench.reasons("scrap")["UserCap"]


def test_a_task_that_pauses_does_not_hide_the_cap_on_jobs_from_another_job():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(caps={EVERYONE: {ANY_SKU: Bounds(jobs=1)}})
    bench.run("runs", need(1))
    sibling = replace(bench.stored["runs"], id=99, tasks=(Task(99, need(1)),), placed_at=None, not_before=500)
    load(bench.cluster, [sibling])
    bench.submit("other", need(1))
    assert [each.code for each in plan_cycle(bench.cluster, 5).reasons_of(bench.stored["other"])] == [
        "UserCap"
    ]


def test_a_task_that_is_retried_alone_is_not_held_to_the_size_of_its_group():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(caps={EVERYONE: {ANY_SKU: Bounds(6), "OTHER": Bounds(0)}})
    bench.run("old", need(4))
    bench.run("group", need(2), need(2))
    load(bench.cluster, [replace(bench.stored["group"], id=99, job_id=99, tasks=(Task(99, need(2)),))])
    assert [move.after.id for move in plan_cycle(bench.cluster, 5).moves if move.after.seats] == [99]


def test_a_job_that_the_rebalancer_refuses_for_now_is_looked_at_when_other_victims_are_ripe():
    bench = Bench(2, a=owns(nodes=2))
    shares = {user: {ANY_SKU: Bounds(gpus)} for user, gpus in {"A": 4, "C": 2, "W": 8}.items()}
    bench.set_policy(rebalances=True, shares=shares)
    bench.run("large", need(7), user="A")
    bench.run("small", need(1), user="A")
    bench.now = 1000
    bench.run("young", need(8), user="C")
    assert bench.run("waits", need(8), user="W").next_due == bench.stored["young"].placed_at + 600


def test_asking_whether_a_job_could_fit_clears_a_corner_of_the_vc_and_only_once(monkeypatch):
    bench = Bench(4, a=owns(nodes=4))
    for number in range(32):
        bench.submit(f"holder{number}", need(1))
    bench.cycle()
    bench.submit("whole", need(8))
    bench.submit("beyond", *[need(8)] * 5)
    cluster, cleared, without = bench.cluster, [], bench.cluster.without
    monkeypatch.setattr(cluster, "without", lambda gangs: cleared.append(len(gangs)) or without(gangs))
    assert could_fit(cluster, bench.stored["whole"]) and could_fit(cluster, bench.stored["whole"])
    assert cleared == [8]
    assert not could_fit(cluster, bench.stored["beyond"])

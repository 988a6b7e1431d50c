from dataclasses import replace

import pytest

from scheduler.core.effects import Outcome, effects_of
from scheduler.core.hardware import CellType, Hardware, PhysicalCell, Quota, Sku
from scheduler.core.policy import ANY_SKU, Bounds, VcPolicy
from scheduler.core.queue import Line
from scheduler.core.shares import Shares
from scheduler.core.states import Phase
from tests.core.bench import Bench, hardware, need, owns


def line(bench):
    return [gang.label for gang in Line(bench.cluster, "a")]


@pytest.mark.parametrize(("priority", "expected"), [(50, "b1 a2 b2 a3"), (90, "b1 a3 b2 a2")])
def test_the_line_follows_each_users_dominant_resource(priority, expected):
    bench = Bench(1, a=owns(nodes=1))
    shares = {
        "alice": Bounds(cpu_milli=10_000, memory_mib=100),
        "bob": Bounds(cpu_milli=20_000, memory_mib=100),
    }
    bench.set_policy(shares={user: {ANY_SKU: share} for user, share in shares.items()})
    bench.run("a1", need(0, cpus=2, memory=10))
    bench.submit("a2", need(0, cpus=1, memory=40))
    bench.submit("a3", need(0, cpus=6, memory=10), priority=priority)
    bench.submit("b1", need(0, cpus=8, memory=10), user="bob")
    bench.submit("b2", need(0, cpus=8, memory=10), user="bob")
    assert line(bench) == expected.split()


def test_past_use_sends_its_user_back_and_fades_with_the_half_life():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(half_life_seconds=100)
    bench.run("yesterday", need(8))
    bench.now += 1000
    bench.end("yesterday")
    bench.submit("small", need(1))
    bench.submit("larger", need(2), user="bob")

    for age, past, first in [(0, 2, "larger"), (100, 1, "larger"), (400, 0.125, "small")]:
        bench.cluster.advance_to(bench.now + age)
        assert Shares(bench.cluster, "a").past_drus() == {"alice": pytest.approx(past, rel=0.001)}
        assert line(bench)[0] == first


def test_a_weight_gives_a_vc_more_of_the_idle_hardware():
    bench = Bench(1)
    bench.set_policy("b", borrowing_weight=3)
    for number in range(8):
        bench.submit(f"a{number}", need(1), priority_class="oppo")
        bench.submit(f"b{number}", need(1), vc="b", priority_class="oppo")
    bench.cycle()
    assert bench.cluster.usage.borrowed_gpus == {"a": 2, "b": 6}


def test_a_vc_borrows_no_more_than_its_limit():
    bench = Bench(1)
    bench.set_policy(max_borrowed_gpus=3)
    for name in "xy":
        bench.run(name, need(2), priority_class="oppo")
    assert "may borrow 3 GPUs. It has 2, and this job needs 2" in bench.reasons("y")["BorrowingLimit"]


def test_a_long_queue_of_one_user_does_not_keep_out_a_teammate():
    bench = Bench(1, a=owns(nodes=1))
    for number in range(20):
        bench.submit(f"sweep{number}", need(1))
    bench.cycle()
    bench.run("bobs", need(1), user="bob")

    bench.end("sweep0")
    bench.cycle()
    assert bench.phase("bobs") is Phase.STARTING


def test_a_large_job_leads_after_the_longest_wait_and_then_evicts_those_who_pass_it():
    bench = Bench(1, a=owns(nodes=1))
    bench.restart(policies={"a": VcPolicy(max_wait_seconds=100)})
    bench.run("small0", need(1), user="bob")
    bench.run("large", need(8))

    def next_small_job(number):
        bench.run(f"small{number}", need(1), user="bob")
        bench.end(f"small{number - 1}")
        return bench.cycle()

    assert next_small_job(1).next_due == 102
    assert bench.phase("large") is Phase.QUEUED
    bench.now += 100
    next_small_job(2)
    assert (bench.phase("small2"), bench.phase("large")) == (Phase.STOPPING, Phase.HELD)


def test_a_backfilled_job_is_evicted_only_at_the_moment_when_that_lets_the_passed_job_start():
    bench = Bench(2, a=owns(nodes=2))
    bench.run("old", need(8))
    bench.run("large", need(8), need(8))
    bench.run("filler", need(2))
    assert bench.cycle().moves == ()
    assert bench.stored["filler"].passed == {bench.stored["large"].id}

    bench.end("old")
    bench.cycle()
    assert (bench.phase("filler"), bench.phase("large")) == (Phase.STOPPING, Phase.HELD)


def test_a_backfilled_job_is_upgraded_once_nothing_that_it_passed_waits():
    bench = Bench(2, a=owns(nodes=2))
    bench.run("old", need(8))
    bench.run("large", need(8), need(8))
    bench.run("filler", need(2))
    bench.end("large")
    bench.cycle()
    assert bench.stored["filler"].passed == set()

    bench.end("old")
    bench.run("later", need(8), need(8))
    assert bench.phase("filler") is Phase.STARTING


def test_a_waiting_job_holds_up_only_the_hardware_that_it_could_use():
    bench = Bench(2, pinned_node="n0", a=owns(pins=("PIN",), nodes=1))
    bench.run("old", need(8))
    bench.run("large", need(8))
    bench.run("elsewhere", need(8, pin="PIN"), backfill=False)
    assert (bench.phase("elsewhere"), bench.stored["elsewhere"].passed) == (Phase.STARTING, set())


def test_without_backfill_a_job_passes_only_if_its_limit_or_its_size_rules_out_a_delay():
    bench = Bench(1, a=owns(nodes=1))
    bench.submit("until-50", need(2), max_runtime=50)
    bench.run("until-100", need(4), max_runtime=100)
    bench.submit("first", need(7))
    for name, gpus, limit in [("x", 2, 150), ("y", 1, 500), ("z", 1, 101), ("w", 1, 100)]:
        bench.submit(name, need(gpus), max_runtime=limit, backfill=False)
    bench.now = 0
    bench.cycle()

    assert bench.in_phase(Phase.QUEUED) == ["first", "x", "z"]
    assert "could delay first" in bench.reasons("x")["WouldDelayAnother"]


@pytest.mark.parametrize("is_lent", [False, True])
def test_without_backfill_a_job_takes_another_sku_rather_than_delay_the_first(is_lent):
    bench = Bench(1)
    usual = hardware(1)
    other_node = PhysicalCell("OTHER-NODE", "other", (PhysicalCell("OTHER", "0"), PhysicalCell("OTHER", "1")))
    bench.restart(
        hardware=Hardware(
            {**usual.skus, "OTHER": Sku("OTHER", 1, 4000, 1000)},
            {**usual.cell_types, "OTHER-NODE": CellType("OTHER-NODE", "OTHER", 2, is_node=True)},
            (*usual.roots, other_node),
        ),
        quotas={"a": Quota({"RACK.NODE": 1, "OTHER-NODE": 1})},
    )
    bench.run("old", need(7, sku="GPU"))
    bench.run("first", need(8, sku="GPU"))
    if is_lent:
        bench.run("borrower", need(2, sku="OTHER"), vc="b", priority_class="oppo")
    bench.run("either", need(1), backfill=False)
    assert [seat.node for seat in bench.stored["either"].seats] == ["other"]
    assert bench.phase("first") is Phase.QUEUED


def test_small_jobs_without_limits_together_leave_room_for_the_first_in_line():
    bench = Bench(1, a=owns(nodes=1))
    bench.run("old", need(4))
    bench.run("first", need(6))
    for name in "xyz":
        bench.run(name, need(1), backfill=False)
    assert bench.in_phase(Phase.QUEUED) == ["first", "z"]


def test_idle_hardware_goes_first_to_the_vc_that_has_borrowed_least():
    bench = Bench(1)
    bench.run("a-has", need(4), priority_class="oppo")
    bench.submit("a-wants", need(4), priority_class="oppo")
    bench.run("b-wants", need(4), vc="b", priority_class="oppo")
    assert bench.in_phase(Phase.QUEUED) == ["a-wants"]


def test_a_preview_names_the_job_that_a_lower_borrowing_limit_strands():
    bench = Bench(1, a=owns(nodes=1))
    bench.run("owner", need(8))
    bench.run("guest", need(4), priority_class="oppo")
    lowered = replace(bench.setup, policies={"a": VcPolicy(max_borrowed_gpus=2)})
    effects, _ = effects_of(bench.cluster, lowered)
    assert [effect.outcome for effect in effects] == [Outcome.CANNOT_RUN]

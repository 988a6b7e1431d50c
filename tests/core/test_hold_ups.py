"""Nobody is held up for a job that cannot gain by it, and the first in line is not overlooked."""

from scheduler.core.holds import Hold
from scheduler.core.policy import ANY_SKU, EVERYONE, Bounds, QueuePolicy
from scheduler.core.states import Phase
from tests.core.bench import Bench, need, owns


def test_under_scaleback_a_job_that_has_outgrown_its_quota_holds_up_nobody():
    bench = Bench(1, a=owns(sockets=1))
    bench.set_policy(queue_policy=QueuePolicy.SCALEBACK, max_considered=1, max_wait_seconds=0)
    bench.run("too large now", need(8))
    bench.run("small", need(1), user="bob")
    assert bench.phase("small") is Phase.STARTING


def test_strict_order_is_not_reported_as_scalebacks_floor():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(queue_policy=QueuePolicy.SCALEBACK, max_considered=1, floor_warning_seconds=1)
    bench.run("running", need(8))
    bench.run("waiting", need(8))
    assert [bench.cycle().notices for _ in range(3)] == [()] * 3


def test_no_room_under_a_cap_is_kept_for_a_job_that_has_outgrown_its_quota():
    bench = Bench(1, a=owns(sockets=1))
    bench.set_policy(caps={EVERYONE: {ANY_SKU: Bounds(gpus=8)}}, max_wait_seconds=0)
    bench.run("running", need(1))
    bench.run("too large now", need(8))
    bench.run("small", need(1))
    assert bench.phase("small") is Phase.STARTING


def test_a_job_whose_hold_is_taken_is_recorded_as_passed_in_that_same_cycle():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(max_wait_seconds=0)
    bench.run("borrower", need(4), priority_class="oppo")
    bench.run("large", need(8))
    bench.submit("urgent", need(1), priority_class="prod")
    bench.run("small", need(1))
    assert bench.stored["small"].passed == {bench.stored["large"].id}


def test_the_rebalancer_does_not_undo_a_start_of_the_same_cycle():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(rebalances=True, min_run_seconds=0, max_wait_seconds=0)
    bench.run("borrower", need(7), priority_class="oppo")
    bench.run("blocker", need(1), priority_class="prod")
    bench.run("large", need(8))
    for name in ("blocker", "borrower"):
        bench.cycle()
        bench.end(name)
    bench.run("small", need(1), user="bob")
    assert bench.phase("large") is Phase.STARTING


def test_a_job_that_runs_out_of_time_as_it_loses_its_quota_leaves_as_a_borrower():
    bench = Bench(1, a=owns(nodes=1))
    bench.run("late", need(8), max_runtime=1)
    bench.restart(quotas={"b": owns(nodes=1)})
    [move] = bench.cycle().moves
    assert move.after.is_borrowed and not move.is_eviction
    assert bench.phase("late") is Phase.STOPPING and bench.stored["late"].is_borrowed


def test_the_rebalancer_does_not_take_so_much_from_a_user_that_they_could_take_it_back():
    bench = Bench(1, a=owns(nodes=1))
    shares = {"alice": {ANY_SKU: Bounds(gpus=4)}, "bob": {ANY_SKU: Bounds(gpus=7)}}
    bench.set_policy(rebalances=True, min_run_seconds=0, min_dru_diff=0, shares=shares)
    bench.run("large", need(6), priority=90)
    bench.run("small", need(1))
    bench.run("bobs", need(8), user="bob")
    assert bench.in_phase(Phase.STOPPING) == []


def test_one_job_that_passed_while_a_node_was_out_does_not_open_the_door_for_more():
    bench = Bench(2, a=owns(nodes=2))
    bench.set_policy(max_wait_seconds=0)
    bench.cordon("n1")
    bench.run("large", need(8), need(8))
    bench.run("passer", need(1), backfill=False)
    bench.cordon()
    bench.run("next", need(1), backfill=False)
    assert (bench.phase("passer"), bench.phase("next")) == (Phase.STARTING, Phase.QUEUED)


def test_the_first_node_that_an_elastic_pool_starts_for_a_gang_is_kept_for_it():
    bench = Bench(2, a=owns(nodes=2))
    bench.restart(holds=(Hold("n1", is_standby=True),))
    bench.run("large", need(8), need(8))
    bench.run("careful", need(1), backfill=False)
    assert bench.in_phase(Phase.STARTING) == []
    bench.restart(holds=())
    bench.cycle()
    assert bench.in_phase(Phase.STARTING) == ["large"]


def test_like_borrowers_of_two_users_both_get_reasons_where_the_rebalancer_is_on():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(rebalances=True)
    bench.run("running", need(8))
    for user in ("alice", "bob"):
        bench.run(user, need(1), priority_class="oppo", user=user)
    assert "NoIdleHardware" in bench.reasons("bob")

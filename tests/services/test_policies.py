from unittest import mock

import pytest
from django.utils import timezone

from scheduler.core import exits
from scheduler.core.reasons import Reason
from scheduler.core.waits import ReasonKey
from scheduler.formats.errors import FormatError
from scheduler.models import Queue, UserLimit, VirtualCluster, WaitReason
from scheduler.services import accounts, holds, limits, setup
from scheduler.services.outlook import standings_in
from scheduler.services.reason_book import ReasonBook
from scheduler.services.waiting import wait_reasons


def configure(**settings):
    vc = VirtualCluster.objects.get(name="default")
    vars(vc).update(settings)
    return setup.save_vc(vc, vc.quota)


def codes(job):
    return [reason["code"] for reason in wait_reasons([job])[job.pk]]


def test_an_unchanged_reason_is_written_on_a_backoff_and_a_changed_one_at_once(world, wait):
    setup.set_reason_backoff(10)
    world.run("full", gpus=8)
    half = world.run("half", gpus=4)
    world.run("blocked", gpus=8, instances=2)
    began, writes = timezone.now(), set()
    for _ in range(100):
        wait(5)
        world.scheduler.run_cycle()
        writes.add((WaitReason.objects.get().checked_at - began).seconds)
    assert sorted(writes) == [0, 10, 20, 40, 80, 160, 320, 480]

    world.end(half)
    assert "8 of 16 GPUs" in WaitReason.objects.get(changed_at=timezone.now()).reasons[0]["message"]


def test_the_rebalancer_waits_for_the_minimum_run_time_and_records_its_figures(world, wait):
    configure(rebalances=True)
    world.run("early", gpus=8)
    wait(1)
    late = world.run("late", gpus=8)
    bobs = world.run("bobs", gpus=4, user=world.bob)
    wait(599)
    world.tick()
    assert not late.preemptions.exists()
    wait(1)
    world.tick()
    record = late.preemptions.get()
    assert (record.rule, record.winner, record.run_seconds) == ("rebalance", bobs, 600)
    assert "alice was at 2 times their share" in record.reason
    world.end(late, 143)
    assert (world.state(bobs), late.state, late.accountable_retries) == ("RUNNING", "WAITING", 0)


def test_past_use_is_the_same_in_a_running_scheduler_and_after_a_restart(world, wait):
    vc = configure(half_life_seconds=3600)
    standings_in(vc, world.alice)
    yesterday = world.run("yesterday", gpus=8, instances=2)
    wait(3600)
    world.end(yesterday)
    assert standings_in(vc, world.alice)[0].past_dru == 0.5
    for restart in (False, True):
        if restart:
            world.restart()
        mine = world.submit(f"mine{restart}", gpus=8, instances=2)
        bobs = world.run(f"bobs{restart}", gpus=8, instances=2, user=world.bob)
        assert (world.state(mine), bobs.state) == ("WAITING", "RUNNING")
        world.end(bobs)
        world.end(mine)


def test_scaleback_outlasts_restarts_and_failed_cycles_and_tells_the_first_job(world, wait, caplog):
    configure(queue_policy="scaleback", max_considered=4, scaleback=0.5)
    world.run("old", gpus=4)
    large = world.run("large", gpus=8, instances=2)
    world.run("first-to-pass")
    world.submit("second-to-pass")
    with mock.patch("scheduler.services.cycle.ReasonBook.store", side_effect=OSError), pytest.raises(OSError):
        world.scheduler.run_cycle()
    assert Queue.objects.get().considered == 2
    world.tick()
    world.restart()
    assert codes(world.run("kept-back")) == ["Scaleback"]

    wait(600)
    world.tick()
    assert "For 10m no job behind it" in large.events.get(reason="ScalebackFloor").message
    assert "VC default, job alice~large" in caplog.text


def test_a_vcs_time_limit_is_the_default_and_the_most(world, wait):
    configure(max_runtime_seconds=3600)
    with pytest.raises(FormatError, match="maxRuntime: VC default allows at most 1h"):
        world.submit("long", roost={"maxRuntime": "2h"})
    job = world.run("silent")
    wait(3600)
    world.tick()
    world.end(job, 143)
    assert job.exit_code == exits.OUT_OF_TIME


def test_a_job_beyond_a_cap_or_the_borrowing_limit_by_itself_is_refused(world):
    vc = configure(max_borrowed_gpus=2)
    limits.save_limit(UserLimit(vc=vc, user=world.alice, cap_gpus=4))
    with pytest.raises(FormatError, match="It needs 6 GPUs at once, but your cap in VC default is 4 GPUs"):
        world.submit("large", gpus=3, instances=2)
    with pytest.raises(FormatError, match="may borrow at most 2"):
        world.submit("lent", gpus=3, priority="oppo")
    assert world.run("in-turn", gpus=3, instances=2, gang=False).state == "RUNNING"
    assert world.run("large", gpus=3, instances=2, user=world.bob).state == "RUNNING"


def test_a_lost_node_frees_its_vcs_quota_but_not_its_hardware(world, wait):
    job = world.run("wide", gpus=8, instances=2)
    holds.lose_nodes(["v1"], "silent for 5 minutes")
    world.end(job, 143)
    wait(1)
    world.tick()
    assert (job.attempts.get(number=0).exit_code, job.accountable_retries) == (exits.NODE_LOST, 0)
    assert sorted(task.node for task in job.task_attempts.open()) == ["v2", "v3"]

    theirs = world.run("theirs", gpus=8, user=world.carol, vc="vision")
    assert "OutOfService" in codes(theirs)
    holds.release_lost_node("v1")
    world.tick()
    assert world.state(theirs) == "RUNNING"


def test_a_winner_is_told_when_an_exit_stays_unconfirmed(world, wait):
    world.run("stuck", gpus=8, instances=2)
    urgent = world.run("urgent", priority="prod")
    assert codes(urgent) == ["WaitingForExit"]
    wait(100)
    assert codes(urgent) == ["ExitUnconfirmed"]


def test_a_stopping_job_that_loses_its_quota_has_only_a_borrowers_grace(world, wait):
    job = world.run("slow", gpus=8, instances=2, roost={"gracePeriod": "10m"})
    world.run("urgent", priority="prod")
    vc = VirtualCluster.objects.get(name="default")
    setup.save_vc(vc, type(vc.quota)())
    world.tick()
    assert {(task.kill_at - timezone.now()).seconds for task in job.task_attempts.all()} == {120}


def test_owners_who_wait_alike_share_one_stored_reason_and_one_at_a_cap_has_their_own(world):
    vc = VirtualCluster.objects.get(name="default")
    limits.save_limit(UserLimit(vc=vc, cap_gpus=16))
    world.run("holder", gpus=8, instances=2)
    dave = accounts.create_user("dave", None, vcs=["default"])
    jobs = [world.run("waits", user=user) for user in (world.alice, world.bob, dave)]

    assert list(map(codes, jobs)) == [["UserCap", "QuotaInUse"], ["QuotaInUse"], ["QuotaInUse"]]
    assert sorted(WaitReason.objects.values_list("case", flat=True)) == ["", "alice cap"]
    limits.save_limit(UserLimit(vc=vc, user=dave, cap_gpus=0))
    world.tick()
    assert list(map(codes, jobs)) == [["UserCap", "QuotaInUse"], ["QuotaInUse"], ["UserCap", "QuotaInUse"]]


def test_an_owners_own_reason_is_never_folded_behind_that_of_their_time_limit(world):
    one, other = ((Reason("Code", message),) for message in ("one", "other"))
    told = {"alice 60": one, "bob 60": one, " 60": other, "alice cap": one, "bob cap": one}
    ReasonBook().store({ReasonKey("default", "shape", case): told[case] for case in told}, timezone.now(), 10)
    assert set(WaitReason.objects.values_list("case", flat=True)) == set(told)

"""The scheduler dies, races or hears things twice."""

import threading

import pytest
from django.db import connection

from scheduler.core.cycle import plan_cycle
from scheduler.models import TaskAttempt, VirtualCluster
from scheduler.services import archive, cycle, jobs
from scheduler.services.cycle import Scheduler
from scheduler.services.observations import record_reports
from scheduler.services.usage import vc_usage
from scheduler.services.waiting import wait_reasons


def gpus_in_use():
    return sum(usage.total.guaranteed.gpus for usage in vc_usage(VirtualCluster.objects.all()))


def after_planning(monkeypatch, action):
    """Have something happen once between the plan and its commit."""

    def plan_then_act(cluster, now, **options):
        monkeypatch.undo()
        plan = plan_cycle(cluster, now, **options)
        action()
        return plan

    monkeypatch.setattr(cycle, "plan_cycle", plan_then_act)


def test_a_restart_at_every_step_and_every_report_twice_leak_nothing(world):
    heard = []

    def step(expected_gpus):
        for part in ("dispatcher", "scheduler", "dispatcher", "dispatcher"):
            heard.extend(world.executor.observe())
            world.restart()
            world.dispatcher.step() if part == "dispatcher" else world.scheduler.run_cycle()
            for report in heard:
                record_reports([report])
            world.check_invariants()
        assert gpus_in_use() == expected_gpus

    def end(job, status):
        for task in job.task_attempts.open():
            world.executor.end(task.uid, status)

    low = world.submit("low", gpus=8, instances=2)
    step(16)
    urgent = world.submit("urgent", gpus=4, priority="prod")
    step(16)
    end(low, 143)
    step(4)
    end(urgent, 0)
    step(16)
    end(low, 0)
    step(0)

    assert [world.state(job) for job in (low, urgent)] == ["SUCCEEDED", "SUCCEEDED"]
    assert len(world.executor.launches) == TaskAttempt.objects.count() == 5
    assert set(low.events.exclude(reason="ImageNotUsed").values_list("count", flat=True)) == {1}


def test_a_crash_inside_the_commit_stores_nothing(world, monkeypatch):
    job = world.submit("job")
    monkeypatch.setattr(cycle.ReasonBook, "store", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.scheduler.run_cycle()
    assert job.task_attempts.get().phase == "queued"

    monkeypatch.undo()
    world.tick()
    assert world.state(job) == "RUNNING"


def test_a_plan_that_a_stop_overtook_evicts_nobody(world, monkeypatch):
    low = world.run("low", gpus=8, instances=2)
    urgent = world.submit("urgent", priority="prod")
    after_planning(monkeypatch, lambda: jobs.stop(world.alice, urgent))
    world.tick()
    assert [task.phase for task in low.task_attempts.all()] == ["running", "running"]


def test_the_other_moves_of_a_refused_plan_are_planned_again(world, monkeypatch):
    stopped, first, second = (world.submit(name, gpus=8) for name in ("stopped", "first", "second"))
    after_planning(monkeypatch, lambda: jobs.stop(world.alice, stopped))
    world.tick()
    assert [world.state(job) for job in (stopped, first, second)] == ["STOPPED", "RUNNING", "RUNNING"]


def test_a_plan_for_a_job_that_was_deleted_meanwhile_is_refused(world, monkeypatch):
    job = world.submit("job")

    def stop_and_delete():
        jobs.stop(world.alice, job)
        job.refresh_from_db()
        archive.delete(world.alice, job)

    after_planning(monkeypatch, stop_and_delete)
    world.tick()
    assert (world.executor.launches, gpus_in_use()) == ({}, 0)


def test_a_plan_that_another_scheduler_overtook_is_refused(world, monkeypatch):
    first = world.submit("first", gpus=8, instances=2)

    def other_scheduler_places_an_urgent_job():
        world.submit("urgent", gpus=8, instances=2, priority="prod")
        Scheduler().run_cycle()

    after_planning(monkeypatch, other_scheduler_places_an_urgent_job)
    world.tick()
    assert (world.state(first), gpus_in_use()) == ("WAITING", 16)


@pytest.mark.django_db(transaction=True)
def test_racing_schedulers_give_one_gang_everything(world):
    first, second = (world.submit(name, gpus=8, instances=2) for name in ("first", "second"))
    together = threading.Barrier(4)

    def race():
        together.wait()
        Scheduler().run_cycle()
        connection.close()

    racers = [threading.Thread(target=race) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    world.tick()

    assert (world.state(first), world.state(second), gpus_in_use()) == ("RUNNING", "WAITING", 16)
    assert first.events.get(reason="Scheduled").count == 1
    assert "alice~first" in wait_reasons([second])[second.pk][0]["message"]
    world.end(first, 0)
    assert world.state(second) == "RUNNING"


def test_a_running_task_that_the_executor_does_not_know_is_never_started_again(world):
    job = world.run("job")
    uid = job.task_attempts.get().uid
    world.executor.reports.clear()
    world.executor.launches.clear()
    world.tick()
    assert (world.executor.launches, list(world.executor.kill_times)) == ({}, [uid])

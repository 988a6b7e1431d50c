from portal.admin.concerns import broken_hardware
from scheduler.core import exits
from scheduler.core.states import State

BUSY = {"has_own_pods": True}


def test_blips_and_our_own_downtime_restart_no_job(world, fleet, caplog):
    fleet.report("a")
    job = world.run("long")
    for number in range(5):
        fleet.report("a", ready="Unknown")
        newcomer = world.run(f"newcomer{number}")
        fleet.wait(60)
        assert (fleet.holds(), world.state(newcomer)) == ([("a", "suspect")], State.WAITING)
        fleet.report("a")
        assert world.state(newcomer) == State.RUNNING
    assert [record.getMessage()[:27] for record in caplog.records] == ["Node a keeps falling silent"]
    assert world.admin.notifications.get().subject.startswith("Node a keeps falling silent")

    fleet.report("a", ready="Unknown")
    for go_away in (fleet.restart, lambda: None):  # a restart, and a process that was only frozen
        fleet.wait(200)
        go_away()
        fleet.now += 600
    fleet.wait(200)
    assert (world.state(job), job.retries, fleet.holds()) == (State.RUNNING, 0, [("a", "suspect")])


def test_a_lost_nodes_gpus_return_only_once_its_old_task_is_gone(world, fleet):
    fleet.report("a")
    job = world.run("long", gpus=8)
    old = job.task_attempts.get()
    fleet.report("a", ready="Unknown", facts=BUSY)
    fleet.wait(290)
    assert (world.state(job), job.retries) == (State.RUNNING, 0)
    fleet.wait(10)
    assert (world.state(job), job.retries, job.accountable_retries) == (State.WAITING, 1, 0)
    assert old.uid in world.executor.kill_times
    assert [outage.hold.source for outage in broken_hardware().rows] == ["lost"]

    fleet.restart()
    fleet.report("a", facts=BUSY)
    assert fleet.holds() == [("a", "lost")]
    world.executor.end(old.uid, 0)
    fleet.report("a")
    old.refresh_from_db()
    assert (old.exit_code, fleet.holds()) == (exits.NODE_LOST, [])
    assert not job.attempts.filter(exit_code=exits.SUCCEEDED)
    alert = world.admin.notifications.get()
    assert alert.subject == "Node a is lost" and "1 job ended: alice~long" in alert.body


def test_nodes_that_are_lost_together_are_one_alert(world, fleet):
    for ready in ("True", "Unknown"):
        for name in "ab":
            fleet.report(name, ready=ready)
    fleet.wait(300)
    assert world.admin.notifications.get().subject == "Nodes a, b are lost"


def test_a_cordon_lets_work_finish_and_a_removed_node_keeps_its_place_in_quotas(world, fleet):
    fleet.report("a")
    job = world.run("long")
    fleet.report("a", spec={"unschedulable": True})
    world.restart()
    fleet.wait(600)
    assert (world.state(job), job.retries, fleet.holds()) == (State.RUNNING, 0, [("a", "kubernetes")])

    fleet.remove("a")
    assert job.attempts.first().exit_code == exits.NODE_LOST
    assert (fleet.cells(), fleet.holds()) == ({"A100-80GB-NODE-8": 1}, [("a", "absent"), ("a", "lost")])
    fleet.report("a")
    assert (fleet.cells(), fleet.holds()) == ({"A100-80GB-NODE-8": 1}, [])

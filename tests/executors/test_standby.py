import signal
import socket
import sys
import threading
from contextlib import suppress

import psutil
import pytest

from scheduler.executors.interface import Fault
from scheduler.executors.local import processes, standby
from scheduler.executors.local.folder import AttemptFolder
from tests.executors.machine import eventually, is_gone, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a supervisor adopt orphans")

NAME_SUPERVISOR = "echo $PPID > supervisor"


def on_standby(machine, script="true"):
    """The uid of an attempt that has ended, and its supervisor."""
    uid = machine.start(f"{NAME_SUPERVISOR}; {script}; {wait_for('go')}")
    supervisor = machine.process(uid, "supervisor")
    machine.touch(uid, "go")
    eventually(lambda: supervisor.name() == "roost-standby" and supervisor.status() == psutil.STATUS_SLEEPING)
    return uid, supervisor


def test_the_next_attempt_gets_the_same_supervisor_and_nothing_of_the_last(machine):
    first, supervisor = on_standby(machine, "echo first")
    descriptors = supervisor.num_fds()
    assert not processes.marked([AttemptFolder(machine.tasks_dir.resolve(), first).mark])

    second, again = on_standby(machine, "echo second; ls /proc/self/fd | wc -l")
    assert (again, again.num_fds(), again.cwd()) == (supervisor, descriptors, "/")
    assert (machine.log(first), machine.log(second)) == ("first\n", "second\n4\n")
    assert machine.exit(first).status == machine.exit(second).status == 0


def test_a_reused_supervisor_stops_its_task_and_is_missed_when_killed(machine):
    _, supervisor = on_standby(machine)
    uid = machine.start(f"{NAME_SUPERVISOR}; sleep 600")
    assert machine.process(uid, "supervisor") == supervisor
    machine.stop(uid)
    assert machine.exit(uid).was_signalled

    _, supervisor = on_standby(machine)
    uid = machine.start(f"{NAME_SUPERVISOR}; echo $$ > shell; sleep 600")
    shell = machine.process(uid, "shell")
    assert machine.process(uid, "supervisor") == supervisor
    supervisor.kill()
    assert machine.exit(uid).fault is Fault.SUPERVISOR_LOST
    assert is_gone(shell)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, None], ids=["ended", "killed", "expired"])
def test_an_attempt_runs_although_the_supervisor_that_offered_itself_is_gone(machine, number):
    _, supervisor = on_standby(machine)
    if number:
        supervisor.send_signal(number)
    eventually(lambda: is_gone(supervisor))
    exit, log = machine.run("echo ran")
    assert (exit.status, log) == (0, "ran\n")


@pytest.mark.parametrize("change", ["renice -n 7 -p $PPID", "prlimit --nofile=64 --pid $PPID"])
def test_what_a_task_changes_in_its_supervisor_does_not_reach_the_next(machine, change):
    show = "nice; ulimit -n"
    usual = machine.run(show)[1]
    uid = machine.start(f"{NAME_SUPERVISOR}; {change}; {wait_for('go')}")
    supervisor = machine.process(uid, "supervisor")
    machine.touch(uid, "go")
    assert machine.exit(uid).status == 0
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: is_gone(supervisor) or supervisor.name() == "roost-standby")
    assert machine.run(show)[1] == usual


def test_a_supervisor_that_has_held_secrets_takes_no_other_attempt(machine):
    uid = machine.start(f"{NAME_SUPERVISOR}; {wait_for('go')}", secret_values=("hunter2",))
    supervisor, names = machine.process(uid, "supervisor"), set()
    machine.touch(uid, "go")

    def has_ended():
        names.update(each.info["name"] for each in psutil.process_iter(["name"]) if each == supervisor)
        return is_gone(supervisor)

    eventually(has_ended)
    assert "roost-standby" not in names


def test_an_order_that_meets_the_end_of_the_wait_is_either_taken_or_refused(monkeypatch):
    monkeypatch.setattr(standby, "_WAIT_SECONDS", 0.0001)
    pool, taken, handed_over = standby.Standby(), [], []

    def wait():
        uid, descriptors = pool.wait()
        for descriptor in descriptors:
            taken.append(uid)
            socket.close(descriptor)

    with socket.socket(socket.AF_UNIX) as control:
        for number in range(300):
            (waiting := threading.Thread(target=wait)).start()
            while waiting.is_alive():
                if pool.hand_over(uid := b"%d" % number, control.fileno()):
                    handed_over.append(uid)
    assert taken == handed_over != []

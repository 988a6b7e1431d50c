"""Real processes behind the real API, embedded and on PostgreSQL and Redis."""

import sys

import psutil

from tests.support.job_files import job_file
from tests.support.parts import wait_for

CHECKPOINTER = """\
import pathlib, signal, sys, time
def save(*_):
    pathlib.Path({folder!r}, "saving").touch()
    while not pathlib.Path({folder!r}, "saved").exists():
        time.sleep(0.05)
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
pathlib.Path({folder!r}, "ready").touch()
time.sleep(600)
"""


def test_two_tasks_find_each_other_on_their_own_ports_and_gpus(any_server, tmp_path):
    seen = "$MASTER_ADDR:$MASTER_PORT $CUDA_VISIBLE_DEVICES ${DATABASE_URL:-clean}"
    record = f'echo "{seen}" > {tmp_path}/$NODE_RANK'
    any_server.submit(job_file("peers", record, instances=2, gpus=2))
    any_server.wait_for_state("peers", "SUCCEEDED")

    first, second = ((tmp_path / rank).read_text().split() for rank in "01")
    assert first[0] == second[0]
    assert sorted([first[1], second[1]]) == ["0,1", "2,3"]
    assert first[2] == second[2] == "clean"


def test_a_preempted_program_saves_before_the_winner_starts_and_is_retried_for_free(any_server, tmp_path):
    (tmp_path / "train.py").write_text(CHECKPOINTER.format(folder=str(tmp_path)))
    on_t4 = {"vc": "vision", "sku": "T4", "gpus": 4}
    train = f"[ $FC_FRAMEWORK_ATTEMPT_ID = 1 ] || {sys.executable} {tmp_path}/train.py"
    any_server.submit(job_file("saver", train, "echo after", roost={"gracePeriod": "120s"}, **on_t4))
    wait_for((tmp_path / "ready").exists, "the program to start")

    any_server.submit(job_file("winner", f"test -e {tmp_path}/saved", priority="prod", **on_t4))
    wait_for((tmp_path / "saving").exists, "SIGTERM to reach the program")
    assert any_server.job("winner")["jobStatus"]["waitReasons"][0]["code"] == "WaitingForExit"
    (tmp_path / "saved").touch()

    any_server.wait_for_state("winner", "SUCCEEDED")
    status = any_server.wait_for_state("saver", "SUCCEEDED")["jobStatus"]
    assert (status["retries"], status["retryDetails"]["user"], len(status["preemptions"])) == (1, 0, 1)


def test_a_stopped_job_leaves_no_process_behind(any_server, tmp_path):
    stubborn = f"""setsid bash -c 'trap "" TERM; echo $$ > {tmp_path}/pid; exec sleep 600' &"""
    any_server.submit(job_file("stubborn", stubborn, "sleep 600", roost={"gracePeriod": "1s"}))
    pid = int(wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), "its pid"))

    any_server.stop_job("stubborn")
    any_server.wait_for_state("stubborn", "STOPPED")
    assert not psutil.pid_exists(pid)

"""Parts of the PostgreSQL and Redis deployment fail while jobs run."""

import psutil
import psycopg
import redis

from tests.support.job_files import job_file


def test_a_job_submitted_while_redis_is_down_runs_once_it_is_back(production, broker, page):
    production.sign_in(page)
    with broker.outage():
        production.submit(job_file("patient", "echo made it"))
        assert production.job("patient")["jobStatus"]["state"] == "WAITING"
        page.goto(f"{production.url}/jobs/admin/patient/")
    assert production.wait_for_state("patient", "SUCCEEDED")["jobStatus"]["retries"] == 0
    page.wait_for_selector("[data-job-state=SUCCEEDED]")


def test_wake_ups_share_their_connection_to_redis(production, broker):
    with redis.Redis.from_url(broker.url) as client:

        def connections_after(names):
            for name in names:
                production.submit(job_file(name))
            for name in names:
                production.wait_for_state(name, "SUCCEEDED")
            return client.info("stats")["total_connections_received"]

        before = connections_after(["warming"])
        assert connections_after([f"waking{number}" for number in range(12)]) - before < 6


def test_killed_workers_and_cut_connections_lose_and_repeat_nothing(production, tmp_path):
    gate = f"echo started >> {tmp_path}/starts; until [ -e {tmp_path}/gate ]; do sleep 0.05; done"
    production.submit(job_file("survivor", gate))
    production.wait_for_state("survivor", "RUNNING")

    parts = psutil.Process(production.process.pid).children()
    assert sorted(part.cmdline()[-1] for part in parts) == ["beat", "chores", "cycle", "executor"]
    for part in parts:
        part.kill()
    with psycopg.connect(production.environment["DATABASE_URL"]) as database:
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        database.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
    (tmp_path / "gate").touch()
    production.submit(job_file("next"))

    production.wait_for_state("next", "SUCCEEDED")
    assert production.wait_for_state("survivor", "SUCCEEDED")["jobStatus"]["retries"] == 0
    assert (tmp_path / "starts").read_text() == "started\n"

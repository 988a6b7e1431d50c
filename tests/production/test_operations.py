"""Settings, probes, HTTPS, logs, backups and a failover of the database."""

import json
import logging
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest

from portal.request_log import without_request
from tests.support.backends import RedisServer, postgres_server
from tests.support.job_files import job_file
from tests.support.migrated import migrated_postgres
from tests.support.parts import wait_for
from tests.support.server import PASSWORD, Server, data_with_tables, run_roost

DATABASE = "postgresql://roost@127.0.0.1:1/roost"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"DATABASE_URL": DATABASE, "REDIS_URL": "redis://127.0.0.2:1/0"}, "so it needs a password"),
        ({"DATABASE_URL": DATABASE, "REDIS_URL": "redis://:made/up@127.0.0.1:1"}, "write / as %2F"),
        ({"ROOST_PUBLIC_URL": "https://roost.example.org/gpu"}, "with no path"),
        ({"ROOST_SECRET_KEY_FILE": "/nonexistent"}, "ROOST_SECRET_KEY_FILE cannot be read"),
        ({"ROOST_GPU_MODE": "shared"}, "must be one of auto, pinned, device-plugin"),
        ({"ROOST_NODE_LOST_AFTER": "5"}, "ROOST_NODE_LOST_AFTER: A duration needs a unit"),
        ({"ROOST_TASK_LOG_DAY": "5"}, "Did you mean ROOST_TASK_LOG_DAYS?"),
        ({"ROOST_EXECUTOR": "podman", "PATH": "/nonexistent"}, "needs the program podman"),
        ({"ROOST_EXECUTOR": "kubernetes"}, "it needs --kubeconfig FILE"),
    ],
)
def test_a_bad_setting_stops_the_start_and_names_the_fix(tmp_path, settings, words):
    result = run_roost("setup", "--data", data_with_tables(tmp_path), **settings)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    assert words in result.stderr
    assert "made" not in result.stderr


def test_djangos_record_of_a_failed_revocation_has_no_token():
    facts = ("Service Unavailable", "/api/v2/tokens/roost_made-up")
    record = logging.makeLogRecord({"name": "django.request", "msg": "%s: %s", "args": facts})
    assert without_request()(record)
    assert record.getMessage() == "Service Unavailable: /api/v2/tokens/..."


def test_behind_a_tls_proxy_cookies_are_secure_and_logs_are_json(tmp_path):
    (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    settings = {
        "ROOST_PUBLIC_URL": "https://roost.example.org/",
        "ROOST_LOG_FORMAT": "json",
        "ROOST_LOG_LEVEL": "info",
        "PYTHONPATH": "",  # so that passwords are really hashed
        "ROOST_ADMIN_PASSWORD": "",
        "ROOST_ADMIN_PASSWORD_FILE": str(tmp_path / "password"),
    }
    proxied = {"Host": "roost.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.7"}
    with (
        Server(tmp_path, environment=settings) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        form = client.get("/", headers=proxied, follow_redirects=False).headers["Location"]
        token = client.get(form, headers=proxied).headers["Set-Cookie"].partition(";")[0]
        fields = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token.partition("=")[2]}
        headers = {**proxied, "Cookie": token, "Origin": "https://roost.example.org"}
        reply = client.post(form, data=fields, headers=headers)
        assert (reply.status_code, "max-age" in reply.headers["Strict-Transport-Security"]) == (302, True)
        assert all("Secure" in cookie for cookie in reply.headers.get_list("Set-Cookie"))

        client.get("/api/v2/tokens/made-up?token=made-up")
        by_address = {"Host": "192.0.2.1"}
        statuses = [
            client.get(path, headers=by_address).status_code
            for path in ("/livez", "/readyz", "/healthz", "/")
        ]
        assert statuses == [200, 200, 200, 400]
    output = server.output.read_text()
    records = [json.loads(line) for line in output.splitlines() if not line.startswith("Roost is at")]
    (signed_in,) = (record for record in records if record.get("method") == "POST")
    assert (signed_in["level"], signed_in["status"], signed_in["client"]) == ("INFO", 302, "192.0.2.7")
    assert "made-up" not in output


@pytest.fixture(params=["sqlite", "postgres"])
def databases(request):
    """The settings of an old installation and of an empty one."""
    if request.param == "sqlite":
        yield {}, {}
        return
    with migrated_postgres() as url, RedisServer() as broker:
        with psycopg.connect(url, autocommit=True) as database:
            database.execute("CREATE DATABASE fresh")
        urls = url, url.removesuffix("postgres") + "fresh"
        yield [{"DATABASE_URL": each, "REDIS_URL": broker.url} for each in urls]


def test_a_backup_of_a_running_roost_restores_users_jobs_logs_and_secrets(tmp_path, databases):
    (tmp_path / "new").mkdir()
    old, new = Server(tmp_path, environment=databases[0]), Server(tmp_path / "new", environment=databases[1])
    file, cut = tmp_path / "backup.tar.gz", tmp_path / "cut.tar.gz"
    use = f"[ -e {tmp_path}/restored ] || sleep 600; echo <% $secrets.token %> > {tmp_path}/token"
    with old:
        old.add_user("alice")
        old.submit(job_file("done", "echo remembered"), "alice")
        old.submit(job_file("unfinished", use, secrets={"token": "made-up"}))
        old.wait_for_state("done", "SUCCEEDED", "alice")
        old.wait_for_state("unfinished", "RUNNING")
        assert run_roost("backup", file, "--data", old.data, **old.environment).returncode == 0
    assert file.stat().st_mode & 0o077 == 0

    cut.write_bytes(file.read_bytes()[:-5])
    assert (
        "not a whole Roost backup" in run_roost("restore", cut, "--data", new.data, **new.environment).stderr
    )
    assert "is not empty" in run_roost("restore", file, "--data", old.data, **old.environment).stderr
    result = run_roost("restore", file, "--data", new.data, **new.environment)
    assert result.returncode == 0, result.stderr
    (tmp_path / "restored").touch()
    with new:
        assert new.api("alice").get("/jobs/alice~done").json()["jobStatus"]["state"] == "SUCCEEDED"
        assert "remembered\n" in {path.read_text() for path in new.data.glob("logs/*/*.all.log")}
        new.wait_for_state("unfinished", "SUCCEEDED")
    assert (tmp_path / "token").read_text() == "made-up\n"


def test_a_failover_to_a_standby_needs_no_restart_and_repeats_nothing(tmp_path):
    gate = f"echo started >> {tmp_path}/starts; until [ -e {tmp_path}/gate ]; do sleep 0.05; done"
    with ExitStack() as failing, RedisServer() as broker:
        primary = failing.enter_context(migrated_postgres())
        with postgres_server(standby_of=primary) as standby:
            ports = f"{urlsplit(standby).port},{urlsplit(primary).port}"
            both = f"postgresql://roost@/postgres?host=127.0.0.1,127.0.0.1&port={ports}"
            with Server(tmp_path, environment={"DATABASE_URL": both, "REDIS_URL": broker.url}) as server:
                server.submit(job_file("survivor", gate))
                server.wait_for_state("survivor", "RUNNING")

                failing.close()
                (tmp_path / "gate").touch()
                assert httpx.get(f"{server.url}/livez", trust_env=False).status_code == 200
                with psycopg.connect(standby, autocommit=True) as database:
                    database.execute("SELECT pg_promote()")
                wait_for(
                    lambda: httpx.get(f"{server.url}/readyz", trust_env=False, timeout=60).is_success, "pages"
                )

                server.submit(job_file("next"))
                server.wait_for_state("next", "SUCCEEDED")
                assert server.wait_for_state("survivor", "SUCCEEDED")["jobStatus"]["retries"] == 0
    assert (tmp_path / "starts").read_text() == "started\n"

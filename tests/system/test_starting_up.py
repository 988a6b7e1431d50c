"""`roost up` itself: first start, restarts and refusals."""

import re
import shlex

import httpx
import psutil
import pytest

from portal.startup.hardware import install_hardware
from scheduler.models import Cluster
from tests.support.job_files import job_file
from tests.support.parts import free_port, wait_for
from tests.support.server import CLUSTER_FILE, PASSWORD, Server, run_roost

ONE_MACHINE = """
physicalCluster:
  skuTypes: {T4: {gpu: 1, cpu: 1, memory: 1Gi}}
  cellTypes: {BOX: {childCellType: T4, childCellNumber: 2, isNodeLevel: true}}
  physicalCells: [{cellType: BOX, cellAddress: box}]
virtualClusters:
  default: {virtualCells: [{cellType: BOX, cellNumber: 1}]}
"""


def gated(folder, name, status):
    commands = [
        f"echo $$ >> {folder}/{name}.starts",
        f"until [ -e {folder}/{name}.gate ]; do sleep 0.05; done",
        f"exit {status}",
    ]
    return job_file(
        name, *commands, gpus=0, role={"resourcePerInstance": {"gpu": 0, "cpu": 0, "memoryMB": 16}}
    )


def started(folder, name):
    path = folder / f"{name}.starts"
    return int(wait_for(lambda: path.exists() and path.read_text(), f"{name} to start"))


def test_on_this_machine_tasks_outlive_a_killed_or_stopped_server_and_are_adopted(tmp_path):
    with Server(tmp_path, arguments=(), is_bare=True) as server:
        server.submit(gated(tmp_path, "meanwhile", 3))
        server.submit(gated(tmp_path, "afterwards", 0))
        meanwhile, _ = started(tmp_path, "meanwhile"), started(tmp_path, "afterwards")

        server.kill()
        (tmp_path / "meanwhile.gate").touch()
        wait_for(lambda: not psutil.pid_exists(meanwhile), "the task to exit")
        server.start()
        assert "status 3" in str(server.wait_for_state("meanwhile", "FAILED"))

        server.stop()
        assert server.process.returncode == 0
        server.start()
        (tmp_path / "afterwards.gate").touch()
        assert server.wait_for_state("afterwards", "SUCCEEDED")["jobStatus"]["retries"] == 0
        assert len((tmp_path / "afterwards.starts").read_text().split()) == 1

        server.add_user("guest")
        refusal = server.api("guest").post(
            "/jobs", content=gated(tmp_path, "x", 0), headers={"Content-Type": "text/yaml"}
        )
        assert refusal.status_code == 403
    assert "Traceback" not in server.output.read_text()
    assert "Drop --demo" in run_roost("up", "--demo", "--data", server.data, "--port", free_port()).stderr


def test_the_demo_has_samples_and_random_passwords_and_ends_its_tasks_with_it(tmp_path):
    with Server(tmp_path, arguments=["--demo"]) as server:
        assert len(server.api().get("/virtual-clusters").json()) == 3
        server.wait_for_state("pretrain-7b", "RUNNING", "engineer")
        password = re.search(r"researcher +(\S+)", server.output.read_text())[1]
        login = {"username": "researcher", "password": password}
        assert httpx.post(f"{server.url}/api/v2/tokens", data=login, trust_env=False).status_code == 200
        assert PASSWORD not in server.output.read_text()
        assert (
            "Another Roost" in run_roost("up", "--demo", "--data", server.data, "--port", free_port()).stderr
        )
        server.submit(gated(tmp_path, "interrupted", 0))
        pid = started(tmp_path, "interrupted")

        server.stop()
        assert not psutil.pid_exists(pid)
        (tmp_path / "interrupted.gate").touch()
        server.start()
        assert server.wait_for_state("interrupted", "SUCCEEDED")["jobStatus"]["retryDetails"]["user"] == 0
        hint = re.search("`roost (password USER .+)`", server.output.read_text())[1]
        login["password"] = run_roost(*shlex.split(hint.replace("USER", "researcher"))).stdout.strip()
        assert httpx.post(f"{server.url}/api/v2/tokens", data=login, trust_env=False).status_code == 200
    assert server.output.read_text().count(password) == 1
    assert (
        "sample demo" in run_roost("setup", "--demo", "--cluster", CLUSTER_FILE, "--data", server.data).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["up", "--demo", "--host", "0.0.0.0"], {}, "loopback only"),
        (["up"], {"REDIS_URL": "redis://127.0.0.1:1"}, "both DATABASE_URL and REDIS_URL"),
        (["up"], {"ROOST_TRUST_USERS": "maybe"}, "must be 1 or 0"),
        (["up"], {"ROOST_SECRET_KEY": "short"}, "at least 32"),
        (["up"], {"ROOST_HOSTS": "gpu.example.org:8000"}, "no scheme or port"),
        (["worker", "cycle"], {}, "use `roost up`"),
    ],
)
def test_a_bad_setting_stops_the_start_and_names_the_cause(tmp_path, arguments, environment, cause):
    result = run_roost(*arguments, "--data", tmp_path, **environment)
    assert result.returncode != 0
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_cluster_file_stays_in_force_at_a_start_without_it(world, tmp_path):
    file = tmp_path / "cluster.yaml"
    file.write_text(ONE_MACHINE)
    for given in (file, None):
        install_hardware(
            Cluster.objects.current(), given, is_demo=False, is_kubernetes=False, is_first_start=False
        )
        assert list(Cluster.objects.current().hardware.node_names) == ["box"]


def test_a_backup_of_a_mistyped_folder_is_refused_and_makes_nothing(tmp_path):
    result = run_roost("backup", tmp_path / "backup.tar.gz", "--data", tmp_path / "dta")
    assert (result.returncode, "There is no data folder" in result.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_an_oversized_request_and_a_foreign_host_are_refused(demo):
    assert (
        demo.api().post("/jobs", content=b"#" * (9 << 20), headers={"Content-Type": "text/yaml"}).status_code
        == 413
    )
    refusal = demo.api().get("/info", headers={"Host": "elsewhere.invalid"})
    assert (refusal.status_code, "ROOST_HOSTS" in refusal.text) == (400, True)

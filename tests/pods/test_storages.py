"""Host folders and claims, mounted by real kubelets."""

import subprocess
from contextlib import contextmanager

import pytest

from scheduler.executors.interface import Fault, Mount
from scheduler.executors.kubernetes import attempt, manifests
from scheduler.executors.kubernetes.options import Options
from tests.pods.cluster import NAMESPACE
from tests.support import object_stores
from tests.support.parts import wait_for


@contextmanager
def host_folders_allowed(cluster):
    def enforce(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        cluster.api.call("PATCH", f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": labels}})

    enforce("privileged")
    try:
        yield
    finally:
        enforce("baseline")


def test_a_pod_finds_its_storages_and_a_retry_on_another_node_its_output(driver, cluster, tmp_path_factory):
    shared, sets = tmp_path_factory.mktemp("claim"), tmp_path_factory.mktemp("sets")
    (shared / "homes/bob").mkdir(parents=True)
    (sets / "note").write_text("shared\n")
    cluster.add_claim("homes", shared)
    home = Mount("home", "claim", {"claimName": "homes", "folder": "homes"}, "/mnt/home", "alice")
    host = Mount("sets", "hostPath", {"path": str(sets)}, "/data", is_read_only=True)
    output = {
        "output_storage": Mount("all", "claim", {"claimName": "homes"}, ""),
        "output_folder": "alice/train",
    }

    refused = driver.start("true", mounts=(host,))
    first = driver.start(
        'ls /mnt/home; echo 7 > "$ROOST_OUTPUT_DIR/step"', node="node1", mounts=(home,), **output
    )
    assert "hostPath volumes" in driver.exit(refused).detail
    assert (driver.exit(first).status, driver.log(first)) == (0, "")
    script = """
        cat /data/note "$ROOST_OUTPUT_DIR/step" "$ROOST_USER_OUTPUTS/train/step"
        echo saved > "$ROOST_STORAGE_HOME/result"
        { touch /data/new || touch "$ROOST_USER_OUTPUTS/train/new"; } 2>/dev/null || echo read-only
    """
    with host_folders_allowed(cluster):
        retry = driver.start(script, node="node2", mounts=(home, host), **output)
        assert (driver.exit(retry).status, driver.log(retry)) == (0, "shared\n7\n7\nread-only\n")
    assert (shared / "homes/alice/result").read_text() == "saved\n"


@pytest.fixture
def fuse_claim(cluster, tmp_path_factory):
    """A claim on a FUSE mount on node1, as a CSI driver would make. Gives the process that serves it."""
    object_stores.require_fuse()
    source, point = tmp_path_factory.mktemp("blobs"), tmp_path_factory.mktemp("fuse")
    (source / "note").write_text("from the cache\n")
    on_node = ["nsenter", "--mount", f"--target={cluster.kubelet('node1').pid}"]
    mount = [object_stores.RCLONE, "mount", source, point, "--config=/dev/null", "--allow-non-empty"]
    with subprocess.Popen([*on_node, *mount], env={"PATH": object_stores.PATH}) as daemon:
        try:
            wait_for(lambda: subprocess.call([*on_node, "test", "-e", point / "note"]) == 0, "the mount")
            cluster.add_claim("cache", point)
            yield daemon
        finally:
            daemon.kill()


def test_a_missing_claim_and_a_dead_mount_are_the_platforms_fault(driver, fuse_claim, monkeypatch):
    monkeypatch.setattr(attempt, "STUCK_SECONDS", 1)
    cache = {"node": "node1", "mounts": (Mount("scans", "dshuttle", {"claimName": "cache"}, "/mnt/scans"),)}
    missing = driver.start("true", mounts=(Mount("gone", "claim", {"claimName": "absent"}, "/mnt/gone"),))
    reader = driver.start("while cat /mnt/scans/note; do sleep 0.5; done; exit 1", **cache)
    idle = driver.start("cat /mnt/scans/note; sleep 600", **cache)
    for uid in (reader, idle):
        driver.await_output(uid, "from the cache")
    fuse_claim.kill()
    for uid in (reader, idle):
        exit = driver.exit(uid)
        assert (exit.fault, exit.detail) == (
            Fault.MOUNT_LOST,
            "Storage scans failed. Its mount no longer answers.",
        )
    exit = driver.exit(missing)
    assert exit.fault is Fault.MOUNT_FAILED and "absent" in exit.detail


def test_the_api_server_accepts_a_pod_with_nfs(driver, cluster):
    nfs = Mount("nfs", "nfs", {"server": "127.0.0.1", "path": "/exports"}, "/mnt/nfs", is_read_only=True)
    pod = manifests.pod(driver.launch("true", mounts=(nfs,)), "test", Options(), manifests.GpuAccess())
    accepted = cluster.api.call("POST", cluster.api.path("pods"), pod, dryRun="All")
    assert {"server": "127.0.0.1", "path": "/exports", "readOnly": True} in [
        volume.get("nfs") for volume in accepted["spec"]["volumes"]
    ]

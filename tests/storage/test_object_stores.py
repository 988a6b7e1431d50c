"""Real rclone mounts of Azurite and of an S3 server."""

import hashlib
import random
from dataclasses import replace

import psutil
import pytest

from scheduler.executors.interface import Fault, Mount
from scheduler.executors.local import open_storage, rclone_mount
from scheduler.executors.local.rclone import MountError, tool_environment
from scheduler.executors.local.shared_mount import drop_unused_caches
from tests.executors.machine import eventually, is_gone, wait_for
from tests.support.object_stores import await_unmounting

pytestmark = pytest.mark.usefixtures("fuse")

CHECKSUM = 'cat "$ROOST_STORAGE_DATA"/part-* | sha256sum'


@pytest.fixture(scope="module")
def checksum(azurite, tmp_path_factory):
    """Of the container `images`, which holds 6 MiB."""
    folder, parts = tmp_path_factory.mktemp("images"), [random.Random(n).randbytes(2**20) for n in range(6)]
    for number, part in enumerate(parts):
        (folder / f"part-{number}").write_bytes(part)
    azurite.upload(folder, "images")
    return hashlib.sha256(b"".join(parts)).hexdigest()


@pytest.fixture
def cached(azurite, checksum):
    address = {**azurite.address("images"), "cacheSize": "1Gi"}
    return Mount("data", "dshuttle", address, "/mnt/data", "", True, {"accountKey": azurite.KEY})


@pytest.fixture
def bucket(s3, request):
    (s3.root / (name := request.node.name[-30:].replace("_", "-").strip("-"))).mkdir()
    return Mount("data", "s3", s3.address(name), "/mnt/data", credentials=s3.CREDENTIALS)


def daemon(machine):
    (lock,) = machine.tasks_dir.glob("mounts/data/*/daemon.lock")
    return psutil.Process(int(lock.read_text()))


def unopened(machine, mount):
    mounts_dir = machine.tasks_dir / "mounts"
    return open_storage.OpenStorage(mount, mounts_dir, tool_environment(), is_for_containers=False)


def start_waiting(machine, mount, then="true"):
    uid = machine.start(f"echo ready; {wait_for('go')}; {then}", mounts=(mount,))
    machine.await_output(uid, "ready")
    return uid


def test_a_second_jobs_read_downloads_nothing(machine, azurite, cached, checksum):
    before = len(azurite.downloads("images"))
    assert checksum in machine.run(CHECKSUM, mounts=(cached,))[1]
    downloads = azurite.downloads("images")
    assert set(downloads[before:]) == {f"part-{number}" for number in range(6)}
    await_unmounting(machine.tasks_dir)
    assert checksum in machine.run(CHECKSUM, mounts=(cached,))[1]
    assert azurite.downloads("images") == downloads


def test_jobs_share_one_mount_that_outlasts_its_maker_and_the_server(machine, cached, checksum):
    maker, other = start_waiting(machine, cached), start_waiting(machine, cached, CHECKSUM)
    rclone = daemon(machine)
    machine.stop(maker, grace=0)
    machine.exit(maker)
    machine.restart()
    machine.touch(other, "go")
    assert machine.exit(other).status == 0 and checksum in machine.log(other)
    eventually(lambda: is_gone(rclone))


def test_the_cache_keeps_to_its_size_and_an_outdated_one_goes(machine, cached, checksum):
    def cached_bytes():
        return sum(
            file.stat().st_size for file in machine.tasks_dir.glob("mounts/data/*/cache/vfs/**/part-*")
        )

    machine.run(CHECKSUM, mounts=(cached,))
    await_unmounting(machine.tasks_dir)
    assert cached_bytes() == 6 * 2**20
    small = replace(cached, address={**cached.address, "cacheSize": "2Mi"})
    assert checksum in machine.run(CHECKSUM, mounts=(small,))[1]
    await_unmounting(machine.tasks_dir)
    assert 0 < cached_bytes() <= 2 * 2**20


def test_a_sas_token_works_and_no_credential_is_within_a_tasks_sight(machine, azurite, cached, checksum):
    token = azurite.sas_token()
    signature = token.partition("sig=")[2]
    mount = replace(cached, kind="azureBlob", credentials={"accountSASToken": f"?{token}"})
    uid = start_waiting(machine, mount, f"env; {CHECKSUM}")
    rclone = daemon(machine)
    files = [*machine.tasks_dir.glob("attempts/*/private/*"), *machine.tasks_dir.glob("mounts/*/*/*")]
    seen = [*(file.read_text() for file in files if file.is_file()), *rclone.cmdline(), str(rclone.environ())]
    machine.touch(uid, "go")
    assert machine.exit(uid).status == 0 and checksum in machine.log(uid)
    assert signature not in "".join(seen) + machine.log(uid)


def test_wrong_settings_fail_before_the_command_and_show_no_credential(machine, azurite, cached):
    unreachable = {**cached.address, "endpoint": "http://127.0.0.1:1/roosttest"}
    cases = {
        "403": replace(cached, credentials={"accountKey": "bWFkZS11cA=="}),
        "no such container": replace(cached, address={**cached.address, "containerName": "absent"}),
        "refused": replace(
            cached, address=unreachable, credentials={"accountSASToken": "sv=1&sig=bWFkZS11cA"}
        ),
    }
    uids = {word: machine.start("echo ran", mounts=(mount,)) for word, mount in cases.items()}
    for word, uid in uids.items():
        exit = machine.exit(uid)
        assert (exit.fault, machine.log(uid)) == (Fault.MOUNT_FAILED, "")
        assert word in exit.detail and "bWFkZS11cA" not in exit.detail


def test_an_old_or_missing_rclone_is_refused(machine, cached, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "rclone, which is not on the server's PATH" in machine.run("true", mounts=(cached,))[0].detail
    (tmp_path / "rclone").write_text("#!/bin/sh\necho rclone v1.60.1-DEV\n")
    (tmp_path / "rclone").chmod(0o755)
    assert "1.70 or newer, and the server's is 1.60" in machine.run("true", mounts=(cached,))[0].detail


def test_a_dead_mount_ends_its_tasks_and_the_next_one_remounts(machine, azurite, cached, checksum):
    machine.run(CHECKSUM, mounts=(cached,))
    downloads = azurite.downloads("images")
    idle, reader = start_waiting(machine, cached), start_waiting(machine, cached, CHECKSUM)
    daemon(machine).kill()
    machine.touch(reader, "go")
    retry = machine.start(CHECKSUM, mounts=(cached,))
    for uid in (idle, reader):
        exit = machine.exit(uid)
        assert (exit.fault, exit.was_signalled) == (Fault.MOUNT_LOST, False)
        assert exit.detail.startswith("Storage data failed. The process that served it has ended")
    assert machine.exit(retry).status == 0 and checksum in machine.log(retry)
    assert azurite.downloads("images") == downloads


def test_a_mount_that_hangs_is_cut_off(machine, cached, monkeypatch):
    monkeypatch.setattr(open_storage, "HUNG_SECONDS", 0.2)
    storage = unopened(machine, cached)
    storage.open()
    (rclone := daemon(machine)).suspend()
    eventually(lambda: rclone.status() == psutil.STATUS_STOPPED)
    with pytest.raises(MountError, match="has not answered"):
        storage.check()
    storage.close()
    assert is_gone(rclone)


def test_what_a_user_writes_is_uploaded_before_the_task_counts_as_ended(machine, s3, azurite, bucket, cached):
    blob = replace(cached, name="blob", path="/mnt/blob", is_read_only=False, subfolder="alice")
    script = 'echo one > "$ROOST_STORAGE_DATA/result"; echo two > "$ROOST_STORAGE_BLOB/result"'
    exit, log = machine.run(script, mounts=(replace(bucket, subfolder="alice"), blob))
    assert exit.status == 0, log
    assert (s3.root / bucket.address["bucketName"] / "alice/result").read_text() == "one\n"
    assert azurite.read("images/alice/result") == b"two\n"


def test_a_failure_is_the_jobs_own_unless_the_store_is_down(machine, s3, bucket):
    exit, _ = machine.run('cat "$ROOST_STORAGE_DATA/absent"', mounts=(bucket,))
    assert (exit.status, exit.fault) == (1, None)
    uid = start_waiting(machine, bucket, "exit 1")
    with s3.outage():
        machine.touch(uid, "go")
        exit = machine.exit(uid)
    assert exit.fault is Fault.MOUNT_LOST and "does not answer" in exit.detail


def test_a_failed_upload_counts_against_its_writer_alone(machine, s3, bucket, monkeypatch):
    monkeypatch.setattr(rclone_mount, "_UPLOAD_TRIES", 1)
    writer, later = unopened(machine, bucket), unopened(machine, bucket)
    folder = writer.open()
    assert list(folder.iterdir()) == []
    with s3.outage():
        (folder / "result").write_text("saved")
        with pytest.raises(MountError, match="The file result could not be uploaded"):
            writer.settle(has_task_failed=False)
        later.open()
        later.settle(has_task_failed=False)
        writer.close()
        later.close()
        drop_unused_caches(machine.tasks_dir / "mounts" / bucket.name)  # as a change of its settings would
    exit, log = machine.run('cd "$ROOST_STORAGE_DATA"; ls >/dev/null; sleep 2; cat result', mounts=(bucket,))
    assert (exit.detail, exit.status, log) == ("", 0, "saved")
    await_unmounting(machine.tasks_dir)
    assert (s3.root / bucket.address["bucketName"] / "result").read_text() == "saved"


def test_a_slow_mount_holds_up_neither_other_tasks_nor_a_stop(machine, s3, bucket):
    server = psutil.Process(s3._process.pid)
    server.suspend()
    try:
        slow = machine.start("echo ran", mounts=(bucket,))
        assert machine.run("true")[0].status == 0
        machine.stop(slow, grace=0)
        assert machine.exit(slow).fault is Fault.STOPPED_BEFORE_START
    finally:
        server.resume()

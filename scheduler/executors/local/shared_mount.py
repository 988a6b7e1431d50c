"""The one mount of a storage that all tasks on this machine share. The first makes it and the last ends it.

It does not depend on the server, since its state is in file locks.

mounts/NAME/KEY/        KEY changes with the storage's settings; tasks that run keep the old mount
    files/              the mount point
    cache/              stays between mounts
    setup.lock          held while mounting and unmounting
    users.lock          shared by the supervisors that use it
    daemon.lock         held by rclone, whose process id it has
    unsent              exists while the cache may hold files that are not uploaded
    log                 rclone's
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from scheduler.executors.interface import Mount
from scheduler.executors.local.background import Background
from scheduler.executors.local.file_locks import is_held, is_held_alone, locked
from scheduler.executors.local.rclone import MountError

MOUNT_PATIENCE = 120  # rclone first reads the records of its cache
_ANSWER_PATIENCE = 30
END_PATIENCE = 3


class SharedMount(ABC):
    def __init__(self, mounts_dir: Path, mount: Mount, environment: Mapping[str, str]) -> None:
        settings = [mount.kind, mount.address, mount.credentials, mount.is_read_only]
        key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]
        self._mount, self._environment = mount, environment
        self._folder = mounts_dir / mount.name / key
        self.point = self._folder / "files"
        self._use: IO[str] | None = None

    def acquire(self) -> None:
        """Also replaces a mount that has died."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked(self._folder / "setup.lock"):
            self._use = (self._folder / "users.lock").open("a")
            fcntl.flock(self._use, fcntl.LOCK_SH)
            if not self._answers():
                self._unmount()
                self.point.mkdir(exist_ok=True)
                self._make()
        drop_unused_caches(self._folder.parent)

    def release(self) -> None:
        if self._use:
            self._use.close()
            while not self._try_to_leave():
                time.sleep(END_PATIENCE)

    def check_server(self) -> None:  # noqa: B027
        """For a mount that answers although its server does not."""

    def flush(self) -> None:  # noqa: B027
        """Return once what has been written so far is on the server."""

    def cut_off(self) -> None:  # noqa: B027
        """Make the calls fail that hang on it, so that their processes can end."""

    @abstractmethod
    def _make(self) -> None: ...

    @abstractmethod
    def _unmount(self) -> None:
        """Whatever state it is in. Processes that still use it do not hold this up."""

    def _has_work_left(self) -> bool:
        return False

    def _try_to_leave(self) -> bool:
        with locked(self._folder / "setup.lock"):
            if is_held(self._folder / "users.lock"):
                return True
            if self._has_work_left():
                return False
            self._unmount()
            return True

    def _answers(self) -> bool:
        try:
            return Background(lambda: os.statvfs(self.point) and self.point.is_mount()).result(
                _ANSWER_PATIENCE
            )
        except OSError:
            return False

    def _call(self, *command: str, patience: float = _ANSWER_PATIENCE) -> str:
        """Returns its complaint, if it fails."""
        try:
            result = subprocess.run(
                command, env=self._environment, capture_output=True, errors="replace", timeout=patience
            )
        except subprocess.TimeoutExpired:
            return f"No answer came in {patience} seconds."
        except OSError as error:
            return f"{command[0]}: {error.strerror}."
        return (" ".join(result.stderr.split()) or f"{command[0]} failed.") if result.returncode else ""


class NfsMount(SharedMount):
    def _make(self) -> None:
        address = self._mount.address
        options = [address.get("mountOptions", "defaults"), "nosuid", "nodev", "retry=0"]
        options += ["ro"] if self._mount.is_read_only else []
        export = f"{address['server']}:{address['path']}"
        command = ("mount", "-t", "nfs", "-o", ",".join(options), export, str(self.point))
        if complaint := self._call(*command, patience=MOUNT_PATIENCE):
            raise MountError(f"{complaint} (Mounting NFS takes root and the package nfs-common.)")

    def _unmount(self) -> None:
        self._call("umount", "--lazy", "--no-canonicalize", str(self.point))


def drop_unused_caches(storage_dir: Path) -> None:
    """Those of settings that have changed, or of a storage that is deleted."""
    for cache in storage_dir.glob("*/cache"):
        if cache.with_name("unsent").exists():  # it may have the only copy of a file
            continue
        with suppress(BlockingIOError), locked(cache.with_name("setup.lock"), fcntl.LOCK_EX | fcntl.LOCK_NB):
            if not (is_held(cache.with_name("users.lock")) or is_held_alone(cache.with_name("daemon.lock"))):
                shutil.rmtree(cache, ignore_errors=True)

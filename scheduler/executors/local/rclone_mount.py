"""A shared mount of an object store: rclone's process, and the uploads that it still owes."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from scheduler.core.mounts import StorageKind
from scheduler.executors.interface import Mount
from scheduler.executors.local.file_locks import is_held_alone
from scheduler.executors.local.rclone import CONTROL_SOCKET, TRIM_SECONDS, MountError, Rclone
from scheduler.executors.local.shared_mount import END_PATIENCE, MOUNT_PATIENCE, SharedMount

_UPLOAD_TRIES = 4


class RcloneMount(SharedMount):
    def __init__(
        self, mounts_dir: Path, mount: Mount, environment: Mapping[str, str], *, is_open_to_all: bool
    ) -> None:
        super().__init__(mounts_dir, mount, environment)
        self._rclone, self._is_open_to_all = Rclone(mount, environment), is_open_to_all
        self._daemon_lock, self._log = self._folder / "daemon.lock", self._folder / "log"
        self._unsent = self._folder / "unsent"
        self._inherited: dict[str, float] = {}  # uploads that earlier tasks have left

    def acquire(self) -> None:
        super().acquire()
        self._inherited = {file: self._changed_at(file) for file in self._uploads()}

    def release(self) -> None:
        if self._mount.kind == StorageKind.DSHUTTLE and is_held_alone(self._daemon_lock):
            time.sleep(TRIM_SECONDS + 1)  # or a short job would leave the cache over its size
        super().release()

    def check_server(self) -> None:
        self._rclone.check_store(self._folder)

    def flush(self) -> None:
        tries_before = {file: tries for file, tries in self._uploads().items() if self._may_be_own(file)}
        waiting = tries_before
        while waiting:  # other jobs go on writing, so later files do not count
            for file, tries in waiting.items():
                if tries >= max(_UPLOAD_TRIES, tries_before[file] + 2):
                    raise MountError(f"The file {file[:200]} could not be uploaded.")
            time.sleep(1)
            waiting = {file: tries for file, tries in self._uploads().items() if file in waiting}

    def cut_off(self) -> None:
        self._end_daemon(signal.SIGKILL)

    def _make(self) -> None:
        self._rclone.check_version()
        self.check_server()  # rclone would mount a store that it cannot reach
        has_leftovers = self._unsent.exists()
        self._serve()
        # Once it has uploaded what an earlier mount left, rclone shows those files as empty.
        if has_leftovers:
            deadline = time.monotonic() + MOUNT_PATIENCE
            while self._has_work_left() and time.monotonic() < deadline:
                time.sleep(1)
            self._unmount()
            self._serve()

    def _serve(self) -> None:
        if not self._mount.is_read_only:
            self._unsent.touch()
        for stale in (self._log, self._folder / CONTROL_SOCKET):
            stale.unlink(missing_ok=True)
        with self._rclone.config(self._folder) as config:
            cache, is_open = self._folder / "cache", self._is_open_to_all
            self._start_daemon(self._rclone.mount_command(self.point, cache, config, is_open_to_all=is_open))
            deadline = time.monotonic() + MOUNT_PATIENCE
            while not self.point.is_mount():
                if not is_held_alone(self._daemon_lock) or time.monotonic() > deadline:
                    complaint = self._rclone.complaint(self._log.read_text(errors="replace"))
                    raise MountError(f"rclone did not mount it. {complaint}")
                time.sleep(0.02)

    def _start_daemon(self, command: list[str]) -> None:
        """Through a shell that ends at once, so that it is no task's process."""
        with self._daemon_lock.open("w") as lock, self._log.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.run(
                ["/bin/sh", "-c", '"$@" & echo $!', "sh", *command],
                env=self._environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=lock,
                stderr=log,
                start_new_session=True,
                check=False,
            )

    def _has_work_left(self) -> bool:
        """An upload that keeps failing is tried again at the next mount."""
        try:
            return any(tries < _UPLOAD_TRIES for tries in self._uploads().values())
        except MountError:
            return False

    def _uploads(self) -> dict[str, int]:
        return {} if self._mount.is_read_only else self._rclone.uploads(self._folder)

    def _may_be_own(self, file: str) -> bool:
        """Or one file that the store refuses would fail every later job."""
        is_in_sight = not self._mount.subfolder or file.startswith(f"{self._mount.subfolder}/")
        return is_in_sight and (
            file not in self._inherited or self._inherited[file] != self._changed_at(file)
        )

    def _changed_at(self, file: str) -> float:
        try:
            return (self.point / file).stat().st_mtime
        except OSError:
            return 0

    def _unmount(self) -> None:
        with suppress(MountError):
            if is_held_alone(self._daemon_lock) and not self._uploads():
                self._unsent.unlink(missing_ok=True)
        if self._call("fusermount3", "-uz", str(self.point)) and os.uname().sysname != "Linux":
            self._call("umount", "-f", str(self.point))
        if not (self._end_daemon(signal.SIGTERM) or self._end_daemon(signal.SIGKILL)):
            raise MountError("Its earlier rclone process does not end.")

    def _end_daemon(self, number: signal.Signals) -> bool:
        if is_held_alone(self._daemon_lock):
            with suppress(ProcessLookupError, ValueError):
                os.kill(int(self._daemon_lock.read_text()), number)
        deadline = time.monotonic() + END_PATIENCE
        while is_held_alone(self._daemon_lock):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

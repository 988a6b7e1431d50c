"""All the storages of one attempt: mounted before it runs, watched while it does, and let go afterwards."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from scheduler.executors.interface import Mount
from scheduler.executors.local.folder import AttemptFolder
from scheduler.executors.local.open_storage import OpenStorage, explain
from scheduler.executors.local.rclone import MountError

_WATCH_INTERVAL = 1.0


class TaskMounts:
    def __init__(self, folder: AttemptFolder, mounts: Sequence[Mount]) -> None:
        environment = json.loads(folder.tools_file.read_bytes()) if mounts else {}
        is_for_containers = folder.engine_file.exists()
        self._storages = [
            OpenStorage(mount, folder.mounts_dir, environment, is_for_containers=is_for_containers)
            for mount in mounts
        ]
        self._is_over = threading.Event()
        self._opening = threading.Lock()  # a stop does not wait for a mount that is being made
        self.alarm_pipe = os.pipe()
        self.alarm, self._ring = self.alarm_pipe  # readable once `loss` is set
        self.loss = ""

    def open(self) -> dict[str, Path]:
        """Each storage's folder on this machine, by name."""
        folders = {}
        for storage in self._storages:
            with self._opening, _named(storage, "could not be mounted"):
                if self._is_over.is_set():
                    raise MountError("The task has ended.")
                folders[storage.mount.name] = storage.open()
        for storage in self._storages:
            threading.Thread(target=self._watch, args=[storage], daemon=True).start()
        return folders

    def settle(self, *, has_task_failed: bool) -> None:
        self._is_over.set()
        for storage in self._storages:
            with _named(storage, "failed"):
                storage.settle(has_task_failed=has_task_failed)

    def close(self) -> None:
        self._is_over.set()
        for storage in self._storages:
            with self._opening, suppress(MountError, OSError):  # the next user clears up
                storage.close()

    def _watch(self, storage: OpenStorage) -> None:
        try:
            with _named(storage, "failed"):
                while not self._is_over.wait(_WATCH_INTERVAL):
                    storage.check()
        except MountError as error:
            if not self._is_over.is_set():
                self.loss = self.loss or str(error)
                os.write(self._ring, b"!")


@contextmanager
def _named(storage: OpenStorage, what_happened: str) -> Iterator[None]:
    try:
        yield
    except (MountError, OSError) as error:
        raise MountError(f"Storage {storage.mount.name} {what_happened}. {explain(error)}") from None

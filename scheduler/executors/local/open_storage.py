"""One storage as one task uses it: a folder on this machine, for as long as that answers."""

import errno
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from scheduler.core.mounts import StorageKind
from scheduler.executors.interface import Mount
from scheduler.executors.local.background import Background
from scheduler.executors.local.rclone import MountError
from scheduler.executors.local.rclone_mount import RcloneMount
from scheduler.executors.local.shared_mount import NfsMount, SharedMount

HUNG_SECONDS = 120.0


class OpenStorage:
    """Any of its methods can take long. They fail with MountError or OSError."""

    def __init__(
        self, mount: Mount, mounts_dir: Path, environment: Mapping[str, str], *, is_for_containers: bool
    ) -> None:
        self.mount, self._mounts_dir = mount, mounts_dir
        self._shared: SharedMount | None = None
        self._handle: int | None = None
        if mount.kind == StorageKind.HOST:
            self._root = Path(mount.address["path"])
            return
        if mount.kind == StorageKind.NFS:
            self._shared = NfsMount(mounts_dir, mount, environment)
        else:
            self._shared = RcloneMount(mounts_dir, mount, environment, is_open_to_all=is_for_containers)
        self._root = self._shared.point

    def open(self) -> Path:
        self._mounts_dir.mkdir(mode=0o700, exist_ok=True)
        if self._shared:
            self._shared.acquire()
        self._root = self._root.resolve()
        self._handle = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        return self._subfolder() if self.mount.subfolder else self._root

    def check(self) -> None:
        answer = Background(self._touch)
        if self._shared and not answer.is_done(HUNG_SECONDS):
            self._shared.cut_off()
            raise MountError(f"It has not answered for {HUNG_SECONDS:.0f} seconds.")
        answer.result(HUNG_SECONDS)

    def settle(self, *, has_task_failed: bool) -> None:
        """Once the task has ended. A failure may be the storage's, and what it wrote must arrive."""
        self.check()
        if self._shared:
            if has_task_failed:
                self._shared.check_server()
            self._shared.flush()

    def close(self) -> None:
        if self._handle is not None:
            handle, self._handle = self._handle, None
            with suppress(OSError):
                os.close(handle)
        if self._shared:
            self._shared.release()

    def _touch(self) -> None:
        # The handle stays with this very mount, even if another task has replaced it.
        if (handle := self._handle) is not None:
            os.fstatvfs(handle)
            if os.fstat(handle).st_dev != self._root.stat().st_dev:
                raise MountError("It was unmounted.")

    def _subfolder(self) -> Path:
        name, folder = self.mount.subfolder, self._root / self.mount.subfolder
        if name in (".", "..") or "/" in name:
            raise MountError(f"{name} is not the name of a folder in it.")
        if not os.path.lexists(folder):
            if self.mount.is_read_only:  # nothing was put there for this user
                (empty := self._mounts_dir / ".empty").mkdir(exist_ok=True)
                return empty
            with suppress(FileExistsError):
                folder.mkdir()
                with suppress(PermissionError):
                    folder.chmod(stat.S_IMODE(self._root.stat().st_mode))  # as Kubernetes does
        if not stat.S_ISDIR(folder.lstat().st_mode):
            raise MountError(f"Its entry {name} is a link or a file, where the user's own folder should be.")
        return folder


def explain(error: MountError | OSError) -> str:
    if isinstance(error, MountError):
        return str(error)
    if error.errno in (errno.ENOTCONN, errno.ECONNABORTED):
        return f"The process that served it has ended ({error.strerror})."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."

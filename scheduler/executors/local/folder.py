"""The files through which the server and a supervisor share one attempt.

news                    pipe on which supervisors name the attempts that have changed
attempts/UID/           exists from before the launch until the attempt is forgotten
    control             pipe for stop requests; it has a listener as long as the supervisor lives
    started, exit       written once each
    private/            launch order, scripts and secrets; removed when the attempt ends
work/UID/               the task's own folder, which stays until its job is deleted
outputs/USER/JOB/       shared by all attempts of a job, and stays as long
deleted/                see services/leftovers.py
mounts/                 see shared_mount.py
"""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from dataclasses import fields as declared_fields
from pathlib import Path
from typing import Any

from scheduler.core.spec import Hook, RegistryLogin
from scheduler.executors.interface import Exit, Fault, Launch, Limits, Mount, Origin, Report
from scheduler.logs.store import checked_uid

_EXIT_RESERVE_BYTES = 4096
# A socket's path has at most 103 bytes, and multiprocessing (so every DataLoader) adds 32 to TMPDIR.
_LONGEST_TMPDIR = 70


class AttemptFolder:
    def __init__(self, tasks_dir: Path, uid: str) -> None:
        self.uid = checked_uid(uid)
        self.news = tasks_dir / "news"
        self.path = tasks_dir / "attempts" / uid
        self.control = self.path / "control"
        self.private = self.path / "private"
        self.secrets_file = self.private / "secrets.yaml"
        self.work = tasks_dir / "work" / uid
        self._outputs = tasks_dir / "outputs"
        self.mounts_dir = tasks_dir / "mounts"
        self.tools_file = self.private / "tools.json"  # only if it has storages
        self.home = self.work / ".home"
        self.tmp = self.work / ".tmp"
        # Only if it runs in a container.
        self.engine_file = self.private / "engine.json"
        self.task_files = self.private / "task"
        self.termination_log = self.private / "termination-log"

    @property
    def mark(self) -> int:
        """Tells this attempt's processes from all others on the machine."""
        return 2**60 + int(hashlib.sha256(bytes(self.path)).hexdigest()[:15], 16)

    def claim(self) -> bool:
        """Record the intent to run or cancel the attempt. Only the first caller ever gets True."""
        try:
            self.path.mkdir(mode=0o700)
        except FileExistsError:
            return False
        try:
            self.work.mkdir(mode=0o700)
        except FileExistsError:
            return False
        return True

    def make_claim_durable(self) -> None:
        descriptor = os.open(self.path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def write_launch(self, launch: Launch) -> None:
        # Space for the exit record is taken now, since the task may fill the disk.
        _write(self.path / "exit.new", " " * _EXIT_RESERVE_BYTES)
        self.private.mkdir(mode=0o700)
        self.write_private("launch.json", json.dumps(launch, default=_fields_of))

    def take_launch(self) -> Launch:
        """The order is removed, as it can hold credentials that the task must not find."""
        fields = json.loads((file := self.private / "launch.json").read_bytes())
        file.unlink()
        fields["mounts"] = tuple(Mount(**mount) for mount in fields["mounts"])
        for name in ("start_hooks", "success_hooks"):
            fields[name] = tuple(Hook(**hook) for hook in fields[name])
        for name in ("gpus", "ports", "secret_values"):
            fields[name] = tuple(fields[name])
        for name, kind in {"registry_login": RegistryLogin, "limits": Limits, "origin": Origin}.items():
            fields[name] = fields[name] and kind(**fields[name])
        return Launch(**fields)

    def write_private(self, name: str, text: str) -> Path:
        _write(self.private / name, text)
        return self.private / name

    def output(self, launch: Launch) -> Path:
        return self._outputs / (launch.output_folder or self.uid)

    def user_outputs(self, launch: Launch) -> Path:
        return self._outputs / launch.origin.user if launch.origin.user else self.output(launch)

    def prepare_tmp(self) -> Path:
        """Make the task's temporary folder, and return a path to it that is short enough for sockets."""
        self.tmp.mkdir()
        if len(bytes(self.tmp)) > _LONGEST_TMPDIR:
            with suppress(OSError):
                self._tmp_link.symlink_to(self.tmp)
                return self._tmp_link
        return self.tmp

    def record_start(self, at: float) -> None:
        self._publish("started", at)

    def record_exit(self, exit: Exit) -> None:
        shutil.rmtree(self.private, ignore_errors=True)
        with suppress(OSError):
            if self._tmp_link.readlink() == self.tmp:
                self._tmp_link.unlink()
        self._publish("exit", _fields_of(exit))

    def report(self) -> Report:
        # The exit is read first, so that it never comes without its start.
        fields = self._read("exit")
        exit = fields and Exit(**fields | {"fault": fields["fault"] and Fault(fields["fault"])})
        return Report(self.uid, self._read("started"), exit)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    @property
    def _tmp_link(self) -> Path:
        return Path(f"/tmp/roost-{self.mark:x}")

    def _publish(self, name: str, value: object) -> None:
        _write(self.path / f"{name}.new", json.dumps(value))
        (self.path / f"{name}.new").replace(self.path / name)

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut can leave a record empty
            return None


def _fields_of(record: Any) -> dict[str, Any]:
    """Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(record, field.name) for field in declared_fields(record)}


def _write(path: Path, text: str) -> None:
    """Write over the file's old contents, which reuses the disk space that they hold."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(text.encode(errors="replace"))
        file.truncate()

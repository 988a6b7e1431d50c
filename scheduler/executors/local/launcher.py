"""A small process that forks the supervisors, which is far cheaper than starting Python for each.

It has none of the server's environment, memory or threads, and ends when the server does.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from scheduler.executors.local import channels, processes
from scheduler.executors.local.container_supervisor import ContainerSupervisor
from scheduler.executors.local.folder import AttemptFolder
from scheduler.executors.local.process_supervisor import ProcessSupervisor
from scheduler.executors.local.standby import UID_BYTES, Standby
from scheduler.logs.store import LogLimit, LogStore

_PATIENCE = 30.0
_IMPORT_ROOT = Path(__file__).parents[3]
_PROGRAM = f"import sys; sys.path.append(sys.argv[1]); import {__name__} as it; it.serve(*sys.argv[2:])"


class Launcher:
    """The server's end."""

    def __init__(self, tasks_dir: Path, logs: LogStore) -> None:
        self._tasks_dir = tasks_dir
        self._logs = logs
        self._spawn()

    def hand_over(self, uid: str, control: int) -> None:
        """The control pipe travels open, so it has a listener from now until the supervisor ends."""
        try:
            socket.send_fds(self._socket, [uid.encode()], [control])
        except ConnectionError:
            self.close()
            self._spawn()
            socket.send_fds(self._socket, [uid.encode()], [control])

    def close(self) -> None:
        """Wait until what was handed over has a supervisor."""
        self._socket.close()
        try:
            self._process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _spawn(self) -> None:
        limit = self._logs.limit
        arguments = [
            _IMPORT_ROOT,
            self._tasks_dir,
            self._logs.root.resolve(),
            limit.head_bytes,
            limit.end_bytes,
        ]
        ours, theirs = socket.socketpair()
        # Supervisors must not hold the server's output open: whoever reads it would wait for them.
        with theirs, (self._tasks_dir / "supervisors.log").open("ab") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", "-c", _PROGRAM, *map(str, arguments)],
                stdin=theirs.fileno(),
                stdout=errors,
                stderr=errors,
                cwd="/",
                env={},
                start_new_session=True,
            )
        ours.settimeout(_PATIENCE)
        self._socket = ours


def serve(tasks_dir: str, logs_root: str, head_bytes: str, end_bytes: str) -> NoReturn:
    logs = LogStore(Path(logs_root), LogLimit(int(head_bytes), int(end_bytes)))
    requests = socket.socket(fileno=0)
    processes.rename_self("roost-launcher")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system reaps the supervisors
    standby = Standby()
    gc.freeze()  # keeps their memory shared
    while True:
        uid, descriptors, _, _ = socket.recv_fds(requests, UID_BYTES, 1)
        if not uid:
            os._exit(0)
        for control in descriptors:
            try:
                if not standby.hand_over(uid, control) and os.fork() == 0:
                    _become_supervisor(Path(tasks_dir), logs, standby, uid, control)
            except OSError:  # out of processes or memory; the server finds that nobody listens
                traceback.print_exc()
            os.close(control)


def _become_supervisor(
    tasks_dir: Path, logs: LogStore, standby: Standby, uid: bytes, control: int
) -> NoReturn:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        standby.leave_to_launcher()
        at_first = processes.inherited_settings()
        while _supervise(AttemptFolder(tasks_dir, uid.decode()), control, logs):
            if processes.inherited_settings() != at_first:
                break
            processes.rename_self("roost-standby")
            uid, descriptors = standby.wait()
            if not descriptors:
                break
            (control,) = descriptors
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _supervise(folder: AttemptFolder, control: int, logs: LogStore) -> bool:
    """Says whether this process has let go of all that belonged to the attempt."""
    try:
        os.set_inheritable(control, False)
        processes.rename_self("roost-task")
        kind = ContainerSupervisor if folder.engine_file.exists() else ProcessSupervisor
        return kind.supervise(folder, control, logs)
    finally:
        channels.send(folder.news, folder.uid)

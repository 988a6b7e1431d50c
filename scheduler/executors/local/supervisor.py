"""What the supervisor of any attempt does: log its output, keep its deadline and record how it ended."""

import math
import os
import select
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from scheduler.executors.interface import Exit, Fault
from scheduler.executors.local import channels, ports
from scheduler.executors.local.background import Background
from scheduler.executors.local.folder import AttemptFolder
from scheduler.executors.local.rclone import MountError
from scheduler.executors.local.task_mounts import TaskMounts
from scheduler.formats import folder_archive
from scheduler.logs.store import LogStore
from scheduler.logs.writer import LogWriter

RECHECK_INTERVAL = 0.2
LONGEST_SLEEP = 60.0  # deadlines are on the wall clock, which may be set
_SHUTDOWN_GRACE = 30.0
_MOUNT_POLL = 0.05
_LONGEST_MOUNTING = 600.0
_LOST_MOUNT_GRACE = 10.0
_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_READ_BYTES = 2**20  # the most that a pipe holds


class Supervisor(ABC):
    def __init__(self, folder: AttemptFolder, control: int, logs: LogStore) -> None:
        self._folder = folder
        self._control = control
        self._signals = _signal_pipe()
        self._launch = folder.take_launch()
        self._mounts = TaskMounts(folder, self._launch.mounts)
        self._logs = logs
        self._log = LogWriter(logs, folder.uid, self._launch.secret_values)
        self._pipes = {stream: os.pipe() for stream in ("stdout", "stderr")}
        self._kill_at = math.inf
        self._ordered_end = math.inf  # the deadline from outside, without those that it sets itself
        self._is_stopping = False
        self._is_shut_down = False
        self._has_started = False
        self._unpacked: dict[Path, folder_archive.Stamp] = {}

    @classmethod
    def supervise(cls, folder: AttemptFolder, control: int, logs: LogStore) -> bool:
        """Says whether the process may go on to another attempt."""
        try:
            supervisor = cls(folder, control, logs)
        except (OSError, ValueError) as error:
            folder.record_exit(_launch_failure(error))
            return False
        folder.record_exit(supervisor._run())
        if supervisor._launch.mounts:
            channels.send(folder.news, folder.uid)  # its hardware need not wait for the unmounting
            Background(supervisor._mounts.close).is_done(_LONGEST_MOUNTING)
        if is_reusable := supervisor._is_reusable():
            supervisor._let_go()
        return is_reusable

    def _is_reusable(self) -> bool:
        return False

    def _let_go(self) -> None:
        for number in _SHUTDOWN_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        ends = [self._control, self._signals, signal.set_wakeup_fd(-1), *self._mounts.alarm_pipe]
        for descriptor in chain(ends, *self._pipes.values()):
            os.close(descriptor)
        os.chdir("/")

    @abstractmethod
    def _take_storages(self, folders: Mapping[str, Path]) -> None:
        """Called in a thread, with each storage's folder on this machine."""

    @abstractmethod
    def _run_task(self) -> Exit: ...

    @abstractmethod
    def _end_leftovers(self) -> None:
        """Return only once nothing of the task runs."""

    def _run(self) -> Exit:
        try:
            exit = self._check_and_run()
        except (OSError, ValueError) as error:
            exit = _launch_failure(error)
        self._serve(timeout=0)
        if self._is_shut_down:
            # The task's exit status is its answer to the shutdown, and says nothing about its work.
            detail = "The task's supervisor was told to end, as happens when the machine shuts down."
            exit = Exit(time.time(), fault=Fault.SUPERVISOR_LOST, detail=detail)
        self._end_leftovers()
        if self._launch.mounts:
            exit = self._judge_by_storages(exit)
        folder_archive.remove_untouched(self._unpacked)
        self._serve(timeout=0)
        self._log.close()
        return replace(exit, at=time.time())

    def _check_and_run(self) -> Exit:
        for port in self._launch.ports:
            if ports.is_taken(port):
                return Exit(time.time(), fault=Fault.PORT_TAKEN, detail=f"Port {port} is already in use.")
        self._folder.make_claim_durable()
        self._folder.output(self._launch).mkdir(parents=True, exist_ok=True)
        self._folder.user_outputs(self._launch).mkdir(exist_ok=True)
        if self._launch.snapshot:
            is_open = self._folder.engine_file.exists()  # the image chooses its user
            archive = Path(self._launch.snapshot)
            self._unpacked = folder_archive.unpack(archive, self._folder.work, is_open_to_all=is_open)
        return (self._mount() if self._launch.mounts else None) or self._run_task()

    def _mount(self) -> Exit | None:
        mounting = Background(lambda: self._take_storages(self._mounts.open()))
        deadline = time.time() + _LONGEST_MOUNTING
        while not mounting.is_done(_MOUNT_POLL) and time.time() < deadline and not self._is_stopping:
            self._serve(timeout=0)
        if self._ordered_end < math.inf:
            return Exit(time.time(), fault=Fault.STOPPED_BEFORE_START)
        try:
            mounting.result()
        except MountError as error:
            return Exit(time.time(), fault=Fault.MOUNT_FAILED, detail=str(error))
        except TimeoutError:
            return Exit(time.time(), fault=Fault.MOUNT_FAILED, detail="Its storages did not answer.")
        return None

    def _judge_by_storages(self, exit: Exit) -> Exit:
        """A task whose storage has failed has no result of its own. Uploads may take its grace period."""
        trouble = self._mounts.loss
        if self._has_started and not trouble:
            has_failed = bool(exit.status) and not exit.was_signalled
            settling = Background(lambda: self._mounts.settle(has_task_failed=has_failed))
            while not settling.is_done(_MOUNT_POLL) and time.time() < self._ordered_end:
                self._serve(timeout=0)
            try:
                settling.result()
            except MountError as error:
                trouble = str(error)
            except TimeoutError:
                trouble = "It was stopped before all that it wrote was known to be uploaded."
        if not trouble or (exit.fault and not self._mounts.loss):
            return exit
        if self._ordered_end < math.inf:
            self._log.write("stderr", f"[roost] {trouble}\n".encode(errors="replace"))
            return exit
        return Exit(time.time(), fault=Fault.MOUNT_LOST, detail=trouble)

    def _note_start(self, at: float) -> None:
        if not self._has_started:
            self._has_started = True
            with suppress(OSError):  # a full disk is no reason to end the task
                self._folder.record_start(at)
            channels.send(self._folder.news, self._folder.uid)

    def _stop(self, kill_at: float) -> None:
        self._is_stopping = True
        self._kill_at = min(self._kill_at, kill_at)

    def _stop_as_ordered(self, kill_at: float) -> None:
        self._ordered_end = min(self._ordered_end, kill_at)
        self._stop(kill_at)

    def _serve(self, timeout: float) -> None:
        """Sleep until there is output, a stop request or a signal, and take it in."""
        outputs = {reader: stream for stream, (reader, _) in self._pipes.items()}
        sources = [*outputs, self._control, self._signals, self._mounts.alarm]
        for ready in select.select(sources, [], [], timeout)[0]:
            if ready in outputs:
                self._log.write(outputs[ready], os.read(ready, _READ_BYTES))
            elif ready == self._control:
                for line in channels.receive(ready):
                    self._stop_as_ordered(float(line))
            elif ready == self._mounts.alarm:
                os.read(ready, 4096)
                self._stop(time.time() + min(self._launch.grace_seconds, _LOST_MOUNT_GRACE))
            elif any(number in _SHUTDOWN_SIGNALS for number in os.read(ready, 4096)):
                self._is_shut_down = True
                self._stop_as_ordered(time.time() + _SHUTDOWN_GRACE)


def _signal_pipe() -> int:
    """A pipe that gets the number of each signal, so that one `select` waits for everything."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *_SHUTDOWN_SIGNALS):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return reader


def _launch_failure(error: Exception) -> Exit:
    return Exit(time.time(), fault=Fault.LAUNCH_FAILED, detail=f"The task could not be started: {error}")

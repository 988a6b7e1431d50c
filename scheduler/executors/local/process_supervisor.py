"""Supervises an attempt whose scripts run as bare processes."""

import os
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from scheduler.core.spec import Hook
from scheduler.executors.interface import Exit, Fault
from scheduler.executors.local import bare_mounts, processes, shell
from scheduler.executors.local.family import Family
from scheduler.executors.local.folder import AttemptFolder
from scheduler.executors.local.supervisor import LONGEST_SLEEP, RECHECK_INTERVAL, Supervisor
from scheduler.logs.store import LogStore

# What a finished command leaves running may first end by itself (a `tee` that is flushing, say).
_LEFTOVER_PATIENCE = 0.5
_LEFTOVER_GRACE = 3.0


class ProcessSupervisor(Supervisor):
    def __init__(self, folder: AttemptFolder, control: int, logs: LogStore) -> None:
        super().__init__(folder, control, logs)
        self._environment = shell.prepare(folder, self._launch)
        self._wrapper: list[str] = []
        self._next_kill_round = 0.0
        self._was_terminated = False

    @cached_property
    def _family(self) -> Family:
        """Founded only after mounting, or rclone would count among the task's processes."""
        return Family(self._folder.mark)

    def _take_storages(self, folders: Mapping[str, Path]) -> None:
        view = bare_mounts.arrange(self._launch.mounts, folders, self._folder.private)
        self._wrapper, self._environment = view.wrapper, self._environment | view.variables
        os.write(self._pipes["stderr"][1], "".join(f"[roost] {each}\n" for each in view.remarks).encode())

    def _run_task(self) -> Exit:
        launch = self._launch
        command = Hook("", launch.script)
        steps = [*launch.start_hooks, command, *launch.success_hooks]
        # All are written now, since the task may fill the disk.
        files = [
            self._folder.write_private("task.sh" if step is command else f"hook-{number}.sh", step.script)
            for number, step in enumerate(steps)
        ]
        os.chdir(self._folder.work)
        has_run_command = False
        for step, file in zip(steps, files, strict=True):
            self._serve(timeout=0)
            if self._is_stopping:
                if has_run_command:
                    return Exit(time.time(), 0, was_signalled=True)
                return Exit(time.time(), fault=Fault.STOPPED_BEFORE_START, was_signalled=self._has_started)
            has_run_command |= step is command
            status = self._run_shell(file)
            if self._was_terminated and has_run_command:
                return Exit(time.time(), status, was_signalled=True)
            if status and step is command:
                return Exit(time.time(), status)
            if status and not self._was_terminated:
                kind = "success" if has_run_command else "start"
                detail = f"The {kind} hook {step.name} exited with status {status}."
                self._log.write("stderr", f"[roost] {detail}\n".encode(errors="replace"))
                if not step.ignore_failure:
                    return Exit(time.time(), status, detail=detail)
        return Exit(time.time(), 0)

    def _run_shell(self, script_file: Path) -> int:
        now, family = time.time(), self._family
        stdout, stderr = self._pipes["stdout"][1], self._pipes["stderr"][1]
        pid = shell.spawn(script_file, self._environment, self._wrapper, stdout=stdout, stderr=stderr)
        self._note_start(now)
        while (status := family.reap().get(pid)) is None:
            self._serve(timeout=self._enforce_stop())
        return status

    def _end_leftovers(self) -> None:
        patient_until = time.time() + _LEFTOVER_PATIENCE
        while self._has_started and not self._family.is_gone():
            if not self._is_stopping and time.time() >= patient_until:
                self._stop(time.time() + _LEFTOVER_GRACE)
            timeout = self._enforce_stop()
            must_look_again = not (self._is_stopping and self._family.is_closed)
            self._serve(timeout=min(timeout, RECHECK_INTERVAL) if must_look_again else timeout)

    def _is_reusable(self) -> bool:
        """Mounting leaves threads, and secrets stay in memory. Only a closed family is sure to be gone."""
        is_plain = not (self._launch.mounts or self._launch.secret_values or self._is_stopping)
        return is_plain and self._has_started and self._family.is_closed

    def _let_go(self) -> None:
        super()._let_go()
        processes.drop_mark()  # or it would count as a leftover of this attempt

    def _enforce_stop(self) -> float:
        """Send the signals that are due, and say how long it is until the next."""
        if self._is_stopping and not self._was_terminated:
            self._was_terminated = True
            self._family.terminate()
        remaining = max(self._kill_at, self._next_kill_round) - time.time()
        if remaining > 0:
            return min(remaining, LONGEST_SLEEP)
        self._family.kill()
        self._next_kill_round = time.time() + RECHECK_INTERVAL
        return RECHECK_INTERVAL

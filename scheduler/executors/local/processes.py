"""Finds the processes of an attempt, and signals them without hitting a reused pid.

While a supervisor lives, on Linux, its descendants are exactly the attempt's processes. Without one, or
on another system, they are known by a mark that they inherit.
"""

import ctypes
import os
import re
import resource
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

MARK_VARIABLE = "ROOST_PROCESS_MARK"
IS_LINUX = sys.platform == "linux"

# Linux has not enforced this limit since 2.4. As a mark, it survives `env -i` and setproctitle.
_RLIMIT_LOCKS = 10
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_FREEZE_PATIENCE = 0.2
_MARKS = re.compile(rb"(?:%b=|Max file locks +)(\d{19})" % MARK_VARIABLE.encode())
_libc = ctypes.CDLL(None)


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    born: int = 0  # in clock ticks; with the pid, it identifies a process on Linux
    is_active: bool = False  # running, or busy in the kernel
    listing: bytes = b""  # elsewhere, the command line and environment


def rename_self(name: str) -> None:
    """Keeps a task's `killall python3` from hitting Roost's own processes."""
    if IS_LINUX:
        _libc.prctl(_PR_SET_NAME, name.encode())


def adopt_orphans() -> bool:
    """Become the parent of every descendant that loses its own, where the system allows it."""
    return IS_LINUX and _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), None, None, None) == 0


def mark_descendants(mark: int) -> None:
    if IS_LINUX:
        with suppress(OSError, ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def drop_mark() -> None:
    mark_descendants(resource.getrlimit(_RLIMIT_LOCKS)[1])


def inherited_settings() -> tuple[object, ...]:
    """What a task gets from this process and could change there, as `renice` does for a whole session."""
    if not IS_LINUX:
        return ()
    me = os.getpid()
    files = [_read(me, name) for name in ("autogroup", "cgroup", "limits", "oom_score_adj")]
    return os.getpriority(os.PRIO_PROCESS, 0), os.sched_getscheduler(0), os.sched_getaffinity(0), *files


def own_descendants(mark: int | None) -> list[Process]:
    """What this session leader has started, parents first. The mark finds orphans that it did not adopt."""
    me = os.getpid()
    table = _table() if mark else _possible_descendants()
    table = [process for process in table if process.pid != me]
    roots = [each for each in table if me in (each.parent, each.session) or (mark and mark in _marks(each))]
    return _with_descendants(roots, table)


def marked(marks: Collection[int]) -> dict[int, list[Process]]:
    """For each mark, the processes that carry it and their descendants."""
    table = _table()
    carriers = defaultdict(list)
    for process in table:
        for mark in _marks(process).intersection(marks):
            carriers[mark].append(process)
    return {mark: _with_descendants(roots, table) for mark, roots in carriers.items()}


def send(processes: Iterable[Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(ProcessLookupError, PermissionError):
            _send(process, number)


def freeze(processes: Collection[Process]) -> None:
    """Send SIGSTOP, and give a fork that is under way a moment to produce its child."""
    send(processes, signal.SIGSTOP)
    deadline = time.monotonic() + _FREEZE_PATIENCE
    for process in processes:
        while (now := _from_proc(process.pid)) and now.is_active and time.monotonic() < deadline:
            time.sleep(0.002)


def _send(process: Process, number: signal.Signals) -> None:
    try:
        # The handle stays with one process, so the check below cannot go out of date.
        handle = os.pidfd_open(process.pid)
    except (AttributeError, OSError):  # not Linux, or older than 5.3
        if _still_exists(process):
            os.kill(process.pid, number)
        return
    try:
        if _still_exists(process):
            signal.pidfd_send_signal(handle, number)
    finally:
        os.close(handle)


def _still_exists(process: Process) -> bool:
    if not IS_LINUX:
        return True
    now = _from_proc(process.pid)
    return now is not None and now.born == process.born


def _with_descendants(roots: list[Process], table: list[Process]) -> list[Process]:
    children = defaultdict(list)
    for process in table:
        children[process.parent].append(process)
    members = {process.pid for process in roots}
    pending = list(roots)
    while pending:
        parent = pending.pop()
        for child in children[parent.pid]:
            # A child that is older than its parent names an earlier owner of that pid.
            if child.pid not in members and child.born >= parent.born:
                members.add(child.pid)
                pending.append(child)
    family = [process for process in table if process.pid in members and process.parent not in members]
    for parent in family:  # grows as it goes
        family += [child for child in children[parent.pid] if child.pid in members]
    return family


def _marks(process: Process) -> set[int]:
    text = process.listing
    if IS_LINUX:
        text = _read(process.pid, "limits") + _read(process.pid, "environ", most=2**21)
    return {int(mark) for mark in _MARKS.findall(text)}


def _table() -> list[Process]:
    """Every process that is not a zombie."""
    if not IS_LINUX:
        return _from_ps()
    return [process for pid in _pids() if (process := _from_proc(pid))]


def _possible_descendants() -> list[Process]:
    """The table without the sessions of daemons and other supervisors, which are most of a busy machine."""
    outsiders = (1, os.getppid())

    @cache
    def is_foreign(session: int) -> bool:
        leader = _from_proc(session)
        return session != os.getpid() and (
            session == 0 or (leader is not None and leader.parent in outsiders)
        )

    table = []
    for pid in _pids():
        with suppress(ProcessLookupError, PermissionError):
            if not is_foreign(os.getsid(pid)) and (process := _from_proc(pid)):
                table.append(process)
    return table


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _from_proc(pid: int) -> Process | None:
    fields = _read(pid, "stat").rpartition(b")")[2].split(None, 20)
    # A process whose main thread has ended shows as a zombie while its other threads run on.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    parent, session, born = int(fields[1]), int(fields[3]), int(fields[19])
    return Process(pid, parent, session, born, is_active=fields[0] in b"RD")


def _read(pid: int, name: str, most: int = 4096) -> bytes:
    try:
        descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, most)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _from_ps() -> list[Process]:
    command = ["ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    listing = subprocess.run(command, capture_output=True, env={"PATH": os.defpath}, check=False).stdout
    table = []
    for line in listing.splitlines():
        # This skips `ps` itself, which has ended, and the further lines of a value with line breaks.
        with suppress(OSError, ValueError, OverflowError):
            pid, parent, state, rest = line.split(None, 3)
            if not state.startswith(b"Z"):
                table.append(Process(int(pid), int(parent), os.getsid(int(pid)), listing=rest))
    return table

"""Locks between processes, which the kernel drops however their holder ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, how)
        yield


def is_held(path: Path) -> bool:
    return not _can_lock(path, fcntl.LOCK_EX)


def is_held_alone(path: Path) -> bool:
    """Unlike with `is_held`, two who ask at once do not take each other for the holder."""
    return not _can_lock(path, fcntl.LOCK_SH)


def _can_lock(path: Path, how: int) -> bool:
    try:
        with locked(path, how | fcntl.LOCK_NB):
            return True
    except BlockingIOError:
        return False

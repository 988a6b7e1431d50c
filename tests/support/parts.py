"""Helpers for tests against real parts."""

import os
import socket
import time
from contextlib import contextmanager

import pytest

PATIENCE = int(os.environ.get("ROOST_TEST_PATIENCE", 90))


class Restartable:
    """A server that is a context manager, and keeps its port."""

    @contextmanager
    def outage(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()


def require(part, reason):
    """Skip on a machine without the part. In CI every test must run."""
    if not part:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    """Left in TIME_WAIT, so that for a minute the system gives it to none but a server that names it."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def wait_for(condition, what, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    pause = 0.05
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.3, 0.3)  # asking often takes the CPU from what is awaited
    return result

"""What `roost up` runs beside the web server: threads when embedded, processes otherwise."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from portal.startup import workers

logger = logging.getLogger(__name__)

_COMMANDS = (("worker", "cycle"), ("worker", "chores"), ("beat",), ("executor",))
_RESTART_SECONDS = 2
_EXIT_SECONDS = 30


@contextmanager
def in_threads() -> Iterator[None]:
    from portal.startup.executor import executing  # the parts that import this module do without it

    # Daemons: all they hold is hints, and the database rolls back a cycle that is cut short.
    for queue in ("cycle", "chores"):
        threading.Thread(target=workers.work, args=[queue], name=queue, daemon=True).start()
    threading.Thread(target=workers.beat, name="beat", daemon=True).start()
    with executing():
        yield


@contextmanager
def in_processes() -> Iterator[None]:
    children = {command: _spawn(command) for command in _COMMANDS}
    stopping = threading.Event()

    def restart_the_dead() -> None:
        while not stopping.wait(_RESTART_SECONDS):
            for command, child in children.items():
                if child.poll() is not None:
                    logger.warning(
                        "roost %s ended with %s; restarting it.", " ".join(command), child.returncode
                    )
                    children[command] = _spawn(command)

    keeper = threading.Thread(target=restart_the_dead, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()
        for child in children.values():
            child.terminate()
        for child in children.values():
            try:
                child.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()


def _spawn(command: tuple[str, ...]) -> subprocess.Popen[bytes]:
    environment = {**os.environ, "ROOST_ENDS_WITH_STDIN": "1"}
    for name in ("ROOST_ADMIN_PASSWORD", "ROOST_ADMIN_PASSWORD_FILE"):
        environment.pop(name, None)
    arguments = [sys.executable, "-P", "-m", "portal.cli.main", *command]
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, env=environment)


def end_with_parent() -> None:
    """A part that `roost up` started must not outlive it, even if it was killed."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    if os.environ.get("ROOST_ENDS_WITH_STDIN"):
        threading.Thread(target=watch, daemon=True).start()

"""Imports Roost once, and forks a process for each `roost` command. A restart then costs little CPU time.

Each line of its input is a request, and it answers with the process id. It ends its children with its input.
"""

import gc
import json
import os
import signal
import sys
import traceback
from importlib import import_module
from typing import NoReturn

import django
import psutil

from benchmarks.faults.planted import plant_defects
from portal.cli.main import roost

_IMPORTS = (
    "portal.celery",
    "portal.urls",
    "portal.startup.background",
    "portal.startup.prepare",
    "scheduler.services.execution",
    "scheduler.tasks",
    "uvicorn",
)


def _become_part(name: str, log: str, arguments: list[str]) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ["PGAPPNAME"] = name
    try:
        roost(arguments, standalone_mode=False)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _end_children() -> None:
    """They are reaped only now, so that no process id is given out again during the run."""
    children = psutil.Process().children()
    for child in children:
        child.send_signal(signal.SIGCONT)
        child.terminate()
    for child in psutil.wait_procs(children, 30)[1]:
        child.kill()


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    django.setup()
    for module in _IMPORTS:
        import_module(module)
    if "--planted" in sys.argv:
        plant_defects()
    gc.freeze()
    try:
        for line in sys.stdin:
            if not (pid := os.fork()):
                _become_part(*json.loads(line))
            print(pid, flush=True)
    finally:
        _end_children()


if __name__ == "__main__":
    main()

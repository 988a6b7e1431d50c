"""Options and set-up that the server's commands share."""

import gc
import os
import signal
import socket
import threading
from pathlib import Path

import click

from portal.defaults import EXECUTORS, LOOPBACK

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="ROOST_DATA",
    metavar="DIR",
    help="The folder for all state.  [default: roost-data, roost-demo or roost-demo-file]",
)
host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
port_option = click.option(
    "--port", type=click.IntRange(1, 65535), default=8000, show_default=True, metavar="PORT"
)
demo_option = click.option(
    "--demo", is_flag=True, help="Play a cluster on this machine, with make-believe GPUs."
)
cluster_option = click.option(
    "--cluster",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A HiveD file with the nodes and VCs to use.",
)


def _as_setting(context: click.Context, option: click.Parameter, value: object) -> None:
    """Through the environment, the choice also reaches the processes that this one starts."""
    if value:
        os.environ[f"ROOST_{option.name}".upper()] = str(value)


executor_option = click.option(
    "--executor",
    type=click.Choice(EXECUTORS),
    callback=_as_setting,
    expose_value=False,
    help="What runs the tasks.  [default: as last time, or else processes]",
)
kubeconfig_option = click.option(
    "--kubeconfig",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    callback=_as_setting,
    expose_value=False,
    help="Run tasks as pods on this Kubernetes cluster.",
)

OBJECTS_BETWEEN_COLLECTIONS = 20_000  # at Python's 700, the collector takes a sixth of the start


def default_folder(is_demo: bool = False, cluster_file: Path | None = None) -> Path:
    if not is_demo:
        return Path("roost-data")
    return Path("roost-demo-file" if cluster_file else "roost-demo")


def existing(folder: Path, advice: str) -> Path:
    if not folder.is_dir():
        raise click.ClickException(f"There is no data folder {folder}. {advice}")
    return folder


def set_up_django(data: Path, *, host: str = LOOPBACK[0]) -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.db import DatabaseError, connection

    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    os.environ["ROOST_DATA"] = str(data.resolve())
    if host not in LOOPBACK:
        os.environ["ROOST_HOSTS"] = " ".join([os.environ.get("ROOST_HOSTS", ""), *_own_names(host)])
    try:
        django.setup()
        connection.ensure_connection()
    except (ImproperlyConfigured, OSError) as error:
        raise click.ClickException(str(error)) from None
    except DatabaseError as error:
        raise click.ClickException(f"Cannot open the database: {error}") from None
    import portal.celery  # noqa: F401


def catch_stop_signals() -> threading.Event:
    """Also keeps uvicorn, which raises the signal again once it has stopped, from skipping our clean-up."""
    asked = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: asked.set())
    return asked


def exit_on_stop_signals() -> None:
    """For a part with nothing to save. As a container's first process, it would ignore them otherwise."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))


def _own_names(host: str) -> list[str]:
    import psutil

    if host not in ("0.0.0.0", "::"):
        addresses = [host]
    else:
        interfaces = (each for several in psutil.net_if_addrs().values() for each in several)
        addresses = [each.address for each in interfaces if each.family in (socket.AF_INET, socket.AF_INET6)]
    return [socket.gethostname(), *(f"[{each}]" if ":" in each else each for each in addresses)]

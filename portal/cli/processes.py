"""The parts of a PostgreSQL and Redis deployment, one command each, for a process manager to run."""

from pathlib import Path

import click

from portal.cli import context
from portal.cli.up import show_passwords
from portal.defaults import LOOPBACK


@click.command()
@context.data_option
@context.demo_option
@context.cluster_option
@context.executor_option
@context.kubeconfig_option
def setup(data: Path | None, demo: bool, cluster: Path | None) -> None:
    """Migrate the database, and set up the hardware and the first admin."""
    context.set_up_django(data or context.default_folder(demo, cluster))
    from portal.startup.prepare import prepare

    show_passwords(prepare(is_demo=demo, cluster_file=cluster))


@click.command()
@context.port_option
@context.host_option
@context.data_option
def web(port: int, host: str, data: Path | None) -> None:
    """Serve the portal and the API alone."""
    _set_up_part(data, host)
    from portal.startup.web import listen, serve
    from scheduler.models import Cluster

    if host not in LOOPBACK and Cluster.objects.current().is_simulated:
        raise click.UsageError("This data belongs to a demo, which listens on loopback only.")
    serve(listen(host, port), context.catch_stop_signals())


@click.command()
@click.argument("queue", type=click.Choice(["cycle", "chores"]))
@context.data_option
def worker(queue: str, data: Path | None) -> None:
    """Run a Celery worker for the scheduling cycle, or for slower chores."""
    _set_up_part(data)
    from portal.startup import workers

    context.exit_on_stop_signals()
    workers.work(queue)


@click.command()
@context.data_option
def beat(data: Path | None) -> None:
    """Run Celery's beat, which sends the periodic tick."""
    _set_up_part(data)
    from portal.startup import workers

    context.exit_on_stop_signals()
    workers.beat()


@click.command()
@context.data_option
@context.kubeconfig_option
def executor(data: Path | None) -> None:
    """Start, stop and watch tasks."""
    _set_up_part(data)
    from portal.startup.executor import executing

    asked_to_stop = context.catch_stop_signals()
    with executing():
        asked_to_stop.wait()


def _set_up_part(data: Path | None, host: str = LOOPBACK[0]) -> None:
    context.set_up_django(data or context.default_folder(), host=host)
    from django.conf import settings

    from portal.startup.background import end_with_parent

    if settings.IS_EMBEDDED:
        raise click.ClickException(
            "A separate process needs DATABASE_URL and REDIS_URL. Without, use `roost up`."
        )
    end_with_parent()

import shlex
from pathlib import Path

import click

from portal.cli import context
from portal.defaults import LOOPBACK


@click.command()
@context.port_option
@context.host_option
@context.data_option
@context.demo_option
@context.cluster_option
@context.executor_option
@context.kubeconfig_option
def up(port: int, host: str, data: Path | None, demo: bool, cluster: Path | None) -> None:
    """Serve the portal and the API, and run jobs on this machine or on Kubernetes."""
    if demo and host not in LOOPBACK:
        raise click.UsageError("The demo runs anyone's commands unconfined, so it listens on loopback only.")
    context.set_up_django(data or context.default_folder(demo, cluster), host=host)
    from django.conf import settings
    from django.db import connection

    from portal.startup import background, locks, web
    from portal.startup.prepare import prepare
    from scheduler.services import announce, health

    with locks.exclusive("up", "Roost"), web.listen(host, port) as listener:
        show_passwords(prepare(is_demo=demo, cluster_file=cluster))
        health.forget_heartbeats()
        announce.wake_scheduler()
        asked_to_stop = context.catch_stop_signals()
        with background.in_threads() if settings.IS_EMBEDDED else background.in_processes():
            connection.close()
            address = f"[{host}]" if ":" in host else host
            click.echo(f"Roost is at http://{address}:{port}/ with its data in {settings.DATA_DIR}")
            web.serve(listener, asked_to_stop)


def show_passwords(passwords: dict[str, str]) -> None:
    from django.conf import settings

    if passwords:
        click.echo("Sign in with one of these. The passwords are shown only this once.\n")
        for username, password in passwords.items():
            click.echo(f"    {username:<12}{password}")
        folder = shlex.quote(str(settings.DATA_DIR))
        click.echo(f"\n`roost password USER --data {folder}` replaces a lost one.")

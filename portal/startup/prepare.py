"""Brings the database up to date: tables, hardware, the first admin and the demo's samples."""

import secrets
from contextlib import suppress
from pathlib import Path

import click
from django.conf import settings
from django.core.management import call_command
from django.db import transaction

from portal.demo import samples
from portal.startup.hardware import install_hardware
from portal.startup.tables import is_migrated
from scheduler.core.hardware import Hardware
from scheduler.executors.local.engine import Engine
from scheduler.models import Cluster, Installation, Job, User
from scheduler.models.installation import ExecutorKind
from scheduler.services import accounts, setup
from scheduler.services.alert_rules import ship_rules
from scheduler.services.errors import Refused
from scheduler.services.hardware import choose_executor


def prepare(*, is_demo: bool, cluster_file: Path | None) -> dict[str, str]:
    """Returns the passwords that it made up, by user. They cannot be shown again."""
    if not is_migrated():  # with nothing to do, it would still build every model anew
        call_command("migrate", verbosity=0)
    _hide_from_git(settings.DATA_DIR)
    with transaction.atomic():
        cluster, is_first_start = Cluster.objects.current(), not User.objects.exists()
        if cluster.setup_version and cluster.is_simulated != is_demo:
            kind, advice = (
                ("a demo", "Add --demo") if cluster.is_simulated else ("a real cluster", "Drop --demo")
            )
            raise click.ClickException(f"This data belongs to {kind}. {advice}, or choose another --data.")
        is_kubernetes = _choose_executor(cluster, is_demo).is_kubernetes
        install_hardware(
            cluster, cluster_file, is_demo=is_demo, is_kubernetes=is_kubernetes, is_first_start=is_first_start
        )
        ship_rules()
        if not is_first_start:
            return {}
        passwords = _create_admin()
        return passwords | samples.add_users_and_jobs() if is_demo and not cluster_file else passwords


def _hide_from_git(folder: Path) -> None:
    """By default it lies in the working directory, and its key belongs in no commit or snapshot."""
    if folder.name.startswith("roost-"):  # a folder of the user's own choice may hold other things
        with suppress(OSError), (folder / ".gitignore").open("x") as file:
            file.write("*\n")


def _choose_executor(cluster: Cluster, is_demo: bool) -> Installation:
    """The choice lasts, or a forgotten option would run strangers' waiting jobs as bare processes."""
    installation = Installation.objects.current()
    was, wanted = installation.executor, settings.EXECUTOR or installation.executor
    if is_demo and wanted != ExecutorKind.PROCESSES:
        raise click.ClickException(f"The demo runs bare processes, so it cannot use the executor {wanted}.")
    if settings.KUBERNETES.kubeconfig and wanted != ExecutorKind.KUBERNETES:
        raise click.ClickException(f"A kubeconfig is of no use to the executor {wanted}. Drop one of them.")
    if wanted != was and Job.objects.unfinished().exists():
        raise click.ClickException(
            f"Unfinished jobs were submitted for the executor {was}. Finish or stop them before changing it."
        )
    if cluster.setup_version and wanted != was and ExecutorKind.KUBERNETES in (was, wanted):
        if was == ExecutorKind.KUBERNETES:
            raise click.ClickException("This data belongs to a Kubernetes cluster. Choose another --data.")
        # Users and past jobs stay. This machine's cells mean nothing there.
        setup.install_cluster(Hardware(), {}, is_simulated=False)
    if wanted in (ExecutorKind.PODMAN, ExecutorKind.DOCKER):
        try:
            Engine.find(wanted).check(settings.DATA_DIR)
        except ValueError as error:
            raise click.ClickException(str(error)) from None
    return choose_executor(wanted)


def _create_admin() -> dict[str, str]:
    given = settings.ADMIN_PASSWORD
    password = given or secrets.token_urlsafe(12)
    try:
        accounts.create_user("admin", password, is_admin=True)
    except Refused as refusal:
        raise click.ClickException(f"ROOST_ADMIN_PASSWORD: {refusal}") from None
    return {} if given else {"admin": password}

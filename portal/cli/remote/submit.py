"""`roost submit`, `roost clone` and `roost debug`."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import click

from portal.cli.remote import output
from portal.cli.remote.base import complete_job, job_argument, job_or_latest
from portal.cli.remote.editing import edit_and_send, parameter_option, sku_option, snapshot_option
from portal.cli.remote.job_options import job_options, services_option
from portal.cli.remote.sending import SendingCommand
from portal.cli.remote.ssh_keys import require_a_key
from portal.connect.plugin_list import add_plugin
from roost import Client
from roost.connection import route
from scheduler.formats.text import MAX_BYTES
from scheduler.formats.yaml_editor import YamlEditor


@click.command(cls=SendingCommand)
@click.argument("file", type=click.File("rb"))
@parameter_option
@sku_option
@snapshot_option
@job_options
def submit(file: BinaryIO, **options: Any) -> None:
    """Submit a job file, or - for stdin. Options replace the file's values, and the rest goes as written.

    \b
    roost submit train.yaml -p lr=3e-4 --name train-fast --dry-run
    """
    source = click.format_filename(getattr(file, "name", "<stdin>"))
    edit_and_send(Client(), file.read(MAX_BYTES + 1), source, options)


@click.command(cls=SendingCommand)
@click.argument("job", shell_complete=complete_job)
@parameter_option
@sku_option
@snapshot_option
@job_options
def clone(job: str, **options: Any) -> None:
    """Submit a job or an array again under a new name, with its snapshot, and its secrets if it is yours.

    It prints what differs from the original. One job of an array becomes a job of its own.

    \b
    roost clone train -p lr=1e-4
    """
    client = Client()
    text, clone_of = _copy_of(client, job)
    edit_and_send(client, text, job, options, clone_of)


@click.command(cls=SendingCommand)
@job_argument
@click.option("--role", help="The role whose image and hardware it gets.  [default: the first]")
@services_option
@sku_option
@snapshot_option
@job_options
def debug(job: str | None, role: str | None, services: Sequence[str], **options: Any) -> None:
    """Start one idle task like those of JOB, or of your latest job, for `roost ssh` or a notebook.

    It has the same image, storages and snapshot, at most one GPU, and a lease of two hours.

    \b
    roost ssh $(roost debug train)
    roost debug train --with jupyter --lease 30m
    """
    client = Client()
    if "jupyter" not in services:  # `roost status` has the notebook's link
        require_a_key(client, "A shell")
    job = job_or_latest(client, job)
    text, clone_of = _copy_of(client, job, debug=True, role=role)
    editor = YamlEditor(text)
    for service in services:
        add_plugin(editor, service)
    options |= {"parameters": {}, "next_verb": "status" if services else "ssh"}
    edit_and_send(client, editor.text, job, options, clone_of)


def _copy_of(client: Client, job: str, **query: object) -> tuple[str, str]:
    """The file, and the job whose secrets its masked ones stand for."""
    copy = client.call("GET", route("jobs", client.key(job), "copy"), **query)
    if names := copy["namedSecrets"]:
        output.note(output.Coloured(f"Its commands get your named secrets: {', '.join(names)}.", "yellow"))
    return copy["protocol"], copy["cloneOf"]

"""The verbs that edit a job file and send it: `roost submit`, `roost clone` and `roost debug`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from portal.cli.remote import output
from portal.cli.remote.base import Failure, complete_job, complete_sku, job_argument, job_or_latest
from portal.cli.remote.job_options import ROOST, assignments, changes, job_options, services_option
from portal.cli.remote.sending import SendingCommand, send
from portal.cli.remote.ssh_keys import require_a_key
from portal.connect.plugin_list import add_plugin
from portal.job_differences import differences
from roost import Client
from roost.connection import route
from scheduler.formats.draft_model import ROLE_NUMBER_PATHS, draft_of, sku_path
from scheduler.formats.errors import FormatError, refusal
from scheduler.formats.spelling import suggestion
from scheduler.formats.text import MAX_BYTES, decode
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import Map, dotted, find, leaves, line_of
from scheduler.formats.yaml_writer import Bare

_parameter_option = click.option(
    "-p",
    "--param",
    "parameters",
    metavar="NAME=VALUE",
    multiple=True,
    callback=assignments,
    help="Give one of the file's parameters another value. Repeatable.",
)
_sku_option = click.option(
    "--sku", shell_complete=complete_sku, help="Another kind of GPU, for each role that has GPUs."
)
_snapshot_option = click.option(
    "--snapshot",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Start the tasks in a new snapshot of this folder.",
)


@click.command(cls=SendingCommand)
@click.argument("file", type=click.File("rb"))
@_parameter_option
@_sku_option
@_snapshot_option
@job_options
def submit(file: BinaryIO, **options: Any) -> None:
    """Submit a job file, or - for stdin. Options replace the file's values, and the rest goes as written.

    \b
    roost submit train.yaml -p lr=3e-4 --name train-fast --dry-run
    """
    source = click.format_filename(getattr(file, "name", "<stdin>"))
    _edit_and_send(Client(), file.read(MAX_BYTES + 1), source, options)


@click.command(cls=SendingCommand)
@click.argument("job", shell_complete=complete_job)
@_parameter_option
@_sku_option
@_snapshot_option
@job_options
def clone(job: str, **options: Any) -> None:
    """Submit a job or an array again under a new name, with its snapshot, and its secrets if it is yours.

    It prints what differs from the original. One job of an array becomes a job of its own.

    \b
    roost clone train -p lr=1e-4
    """
    client = Client()
    text, clone_of = _copy_of(client, job)
    _edit_and_send(client, text, job, options, clone_of)


@click.command(cls=SendingCommand)
@job_argument
@click.option("--role", help="The role whose image and hardware it gets.  [default: the first]")
@services_option
@_sku_option
@_snapshot_option
@job_options
def debug(job: str | None, role: str | None, services: Sequence[str], **options: Any) -> None:
    """Start one idle task like those of JOB, or of your latest job, for `roost ssh` or a notebook.

    It has the same image, storages and snapshot, at most one GPU, and a lease of two hours.

    \b
    roost ssh $(roost debug train)
    roost debug train --with jupyter --lease 30m
    """
    client = Client()
    if "jupyter" not in services:
        require_a_key(client, "A shell")
    job = job_or_latest(client, job)
    text, clone_of = _copy_of(client, job, debug=True, role=role)
    editor = YamlEditor(text)
    for service in services:
        add_plugin(editor, service)
    _edit_and_send(client, editor.text, job, {**options, "parameters": {}, "is_debugging": True}, clone_of)


def _copy_of(client: Client, job: str, **query: object) -> tuple[str, str]:
    """The file, and the job whose secrets its masked ones stand for."""
    copy = client.call("GET", route("jobs", client.key(job), "copy"), **query)
    if names := copy["namedSecrets"]:
        output.note(output.Coloured(f"Its commands get your named secrets: {', '.join(names)}.", "yellow"))
    return copy["protocol"], copy["cloneOf"]


def _move_to_sku(client: Client, editor: YamlEditor, name: str) -> None:
    """With no more CPUs and memory than come with its GPUs, as the preview's offers are tried."""
    sku = client.call("GET", "/cluster/sku-types").get(name, {})
    roles = draft_of(editor.root).roles
    for role in [role for role in roles if role.gpus != "0"] or roles:
        editor.set(sku_path(editor.root, role.name), name)
        for field, key in (("cpus", "cpu"), ("memory_mib", "memory")) if sku.get("gpu") else ():
            amount = getattr(role, field)
            if amount.isdecimal() and role.gpus.isdecimal() and role.gpus != "0":
                share = int(sku[key] * int(role.gpus) / sku["gpu"])
                if share < int(amount):
                    editor.set(("taskRoles", role.name, *ROLE_NUMBER_PATHS[field]), Bare(share))


def _edit_and_send(
    client: Client, data: bytes | str, source: str, options: Mapping[str, Any], clone_of: str | None = None
) -> None:
    def place(line: int | None, field: str) -> str:
        return "".join(f"{each}: " for each in (f"{source}:{line}" if line else source, field) if each)

    def place_of(problem: Mapping[str, Any]) -> str:
        """Changes move the lines, so it is found again by its field."""
        is_moved = editor.text != text or options["folder"]
        return place(line_of(original, problem["field"]) if is_moved else problem["line"], problem["field"])

    try:
        editor = YamlEditor(text := decode(data))
        if not isinstance(original := editor.root, Map):
            raise refusal("A job file is a YAML map with keys such as name and taskRoles.")
        known = {dotted(path): path for path, _ in leaves(find(original, "parameters"))}
        for name, value in options["parameters"].items():
            if name not in known:
                advice = suggestion(name, known) or f" It has: {', '.join(list(known)[:20]) or 'none'}."
                raise refusal(f"The file has no parameter {name}.{advice}")
            editor.set(("parameters", *known[name]), Bare(value))
        for path, given in changes(options):
            editor.set(path, given)
        if options["sku"]:
            _move_to_sku(client, editor, options["sku"])
        if options["folder"]:
            editor.delete((*ROOST, "snapshot"))  # it may have expired
        for line in differences(text, editor.text) if clone_of else ():
            output.note(output.Coloured(line, "red" if line.startswith("-") else "green"))
        send(client, editor.text, options, folder=options["folder"], place_of=place_of, clone_of=clone_of)
    except FormatError as error:
        raise Failure(
            "\n".join(place(each.line, each.field) + each.message for each in error.problems)
        ) from None

"""Options that change a job file, and sending it so changed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from portal.cli.remote import output
from portal.cli.remote.base import Failure, complete_sku
from portal.cli.remote.job_options import ROOST, assignments, changes
from portal.cli.remote.sending import send
from portal.job_differences import differences
from roost import Client
from scheduler.formats.draft_model import ROLE_NUMBER_PATHS, draft_of, sku_path
from scheduler.formats.errors import FormatError, refusal
from scheduler.formats.spelling import suggestion
from scheduler.formats.text import decode
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import Map, dotted, find, leaves, line_of
from scheduler.formats.yaml_writer import Bare

parameter_option = click.option(
    "-p",
    "--param",
    "parameters",
    metavar="NAME=VALUE",
    multiple=True,
    callback=assignments,
    help="Give one of the file's parameters another value. Repeatable.",
)
sku_option = click.option(
    "--sku", shell_complete=complete_sku, help="Another kind of GPU, for each role that has GPUs."
)
snapshot_option = click.option(
    "--snapshot",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Start the tasks in a new snapshot of this folder.",
)


def edit_and_send(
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

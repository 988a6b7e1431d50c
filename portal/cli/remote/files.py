"""`roost files`."""

from pathlib import Path

import click

from portal.cli.remote import output
from portal.cli.remote.base import Command, json_option
from scheduler.core.amounts import plural


@click.command(cls=Command)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
@json_option
def files(folder: Path, as_json: bool) -> None:
    """List the files that a snapshot of FOLDER would hold. It needs no server."""
    from roost.folders import entries_of
    from roost.snapshots import in_bytes

    entries = list(entries_of(folder))
    if as_json:
        return output.print_json(
            [{"name": each.name, "size": each.size, "link": each.is_link} for each in entries]
        )
    output.print_table(
        ["Size", "File"], [["link" if e.is_link else in_bytes(e.size), e.name] for e in entries]
    )
    return output.note(f"{plural(len(entries), 'file')}, {in_bytes(sum(each.size for each in entries))}.")

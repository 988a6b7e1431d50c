import os
import sys
from pathlib import Path
from typing import BinaryIO

import click

from portal.cli import context


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--logs/--no-logs", default=True, show_default=True, help="Include the tasks' logs.")
@context.data_option
def backup(file: Path, logs: bool, data: Path | None) -> None:
    """Save the database, secret key, snapshots and logs to FILE, or - for stdout. Roost may keep running."""
    # In a new folder it would make up a key, and save that with PostgreSQL's data.
    context.set_up_django(context.existing(data or context.default_folder(), "Give --data."))
    from portal.startup import archive

    if str(file) == "-":
        archive.write(sys.stdout.buffer, with_logs=logs)
        return
    # An earlier backup of this name is replaced only by a whole one.
    draft = file.with_name(f"{file.name}.part")
    try:
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            archive.write(output, with_logs=logs)
            output.flush()
            os.fsync(output.fileno())
        draft.replace(file)
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
    click.echo(f"Saved to {file}. Keep it as you would keep a password.")


@click.command()
@click.argument("file", type=click.File("rb"))
@context.data_option
def restore(file: BinaryIO, data: Path | None) -> None:
    """Fill an empty database and data folder from a backup."""
    context.set_up_django(data or context.default_folder())
    from portal.startup import archive, locks

    with locks.exclusive("up", "Roost"):
        click.echo(f"Restored the backup of {archive.restore(file)}.")

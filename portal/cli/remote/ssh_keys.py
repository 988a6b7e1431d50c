"""The public keys that open a user's jobs."""

from typing import BinaryIO

import click

from portal.cli.remote import output
from portal.cli.remote.base import Failure, Group, json_option, print_listing
from roost import Client
from roost.connection import route
from scheduler.formats.errors import FormatError
from scheduler.formats.text import decode

_MAX_FILE_BYTES = 64 * 1024
_COLUMNS = {"ID": "id", "Title": "title"}


@click.group(cls=Group)
def ssh_key() -> None:
    """Manage the public keys that open your jobs with the plugin ssh."""


@ssh_key.command()
@click.argument("file", type=click.File("rb"))
@click.option("--title", default="", help="[default: the key's comment]")
def add(file: BinaryIO, title: str) -> None:
    """Add the public key in FILE. Tasks that start from now on admit it.

    \b
    roost ssh-key add ~/.ssh/id_ed25519.pub
    """
    from scheduler.formats.ssh_keys import parse_public_key

    try:
        # Checked here too, so that a private key never leaves this machine.
        parse_public_key(text := decode(file.read(_MAX_FILE_BYTES)))
    except (FormatError, ValueError) as error:
        raise Failure(str(error)) from None
    output.print_records([Client().call("POST", "/ssh-keys", {"value": text, "title": title})], _COLUMNS)


@ssh_key.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List your keys."""
    print_listing(as_json, "/ssh-keys", _COLUMNS, "You have no SSH keys.")


@ssh_key.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("key_id", metavar="ID")  # it may begin with a hyphen
def remove(key_id: str) -> None:
    """Remove a key. Tasks that are running still admit it."""
    output.say(Client().call("DELETE", route("ssh-keys", key_id))["message"])


def require_a_key(client: Client, wish: str) -> None:
    """Or the job would hold its GPUs with no way in."""
    if not client.call("GET", "/ssh-keys"):
        raise Failure(f"{wish} needs a key in your profile. Run: roost ssh-key add ~/.ssh/id_ed25519.pub")

"""`roost secret`."""

import click

from portal.cli.remote import output
from portal.cli.remote.base import Group, json_option
from portal.cli.remote.hidden_input import read_hidden
from roost import Client
from roost.connection import route


@click.group(cls=Group)
def secret() -> None:
    """Manage secrets, which a job takes with `roost run --secret NAME` or as <% $secrets.NAME %>."""


@secret.command("set")
@click.argument("name")
def set_secret(name: str) -> None:
    """Store a secret. Its value is asked for, or read from stdin."""
    client = Client()
    output.say(client.call("PUT", route("secrets", name), {"value": read_hidden("Value")})["message"])


@secret.command("list")
@json_option
def list_secrets(as_json: bool) -> None:
    """List the names of your secrets. Nothing shows their values."""
    stored = Client().call("GET", "/secrets")
    if as_json:
        return output.print_json(stored)
    return output.print_records(stored, {"Name": "name", "Changed": "changedAt"}, "You have no secrets.")


@secret.command("delete")
@click.argument("name")
def delete_secret(name: str) -> None:
    """Delete a secret. Jobs that were submitted with it keep their copy."""
    output.say(Client().call("DELETE", route("secrets", name))["message"])

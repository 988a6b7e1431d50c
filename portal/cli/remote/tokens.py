"""`roost token`."""

import click

from portal.cli.remote import output
from portal.cli.remote.base import Group, json_option
from roost import Client
from roost.connection import route

_TOKEN_COLUMNS = {
    "Handle": "token",
    "Created": "createdAt",
    "Used": "usedAt",
    "Ends": "expiresAt",
    "Label": "label",
}


@click.group(cls=Group)
def token() -> None:
    """Manage tokens for scripts, which take them as ROOST_TOKEN."""


@token.command("create")
@click.argument("label", default="")
def create_token(label: str) -> None:
    """Print a new token, which is never shown again."""
    output.say(Client().call("POST", "/tokens/application", {"label": label})["token"])


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List your tokens by their handles."""
    reply = Client().call("GET", "/tokens")
    if as_json:
        return output.print_json(reply)
    return output.print_records(reply["details"], _TOKEN_COLUMNS)


@token.command("revoke")
@click.argument("handle")
def revoke_token(handle: str) -> None:
    """Revoke the token with this handle."""
    output.say(Client().call("DELETE", route("tokens", handle))["message"])

"""Asking to join a VC, and answering such requests."""

import click

from portal.cli.remote import output
from portal.cli.remote.base import Group, complete_vc, json_option, print_listing
from roost import Client
from roost.connection import route

_vc_argument = click.argument("vc", shell_complete=complete_vc)


@click.group(cls=Group)
def access() -> None:
    """Ask to join a VC. Its leads answer, or the admins if it has none."""


@access.command()
@_vc_argument
@click.argument("note", default="")
def ask(vc: str, note: str) -> None:
    """Ask to join VC, with a NOTE that says why."""
    output.say(
        Client().call("POST", route("virtual-clusters", vc, "access-requests"), {"note": note})["message"]
    )


@access.command("list")
@json_option
def list_requests(as_json: bool) -> None:
    """List your own requests, and those that you can answer."""
    columns = {"User": "username", "VC": "virtualCluster", "Asked": "createdAt", "Note": "note"}
    print_listing(as_json, "/access-requests", columns, "No request waits for an answer.")


@access.command()
@_vc_argument
def withdraw(vc: str) -> None:
    """Take your request back."""
    client = Client()
    output.say(
        client.call("DELETE", route("virtual-clusters", vc, "access-requests", client.username))["message"]
    )


@access.command()
@_vc_argument
@click.argument("username")
def approve(vc: str, username: str) -> None:
    """Make the asker a member."""
    output.say(Client().call("PUT", route("virtual-clusters", vc, "members", username), {})["message"])


@access.command()
@_vc_argument
@click.argument("username")
@click.option("-r", "--reason", default="", help="The asker receives it.")
def decline(vc: str, username: str, reason: str) -> None:
    """Turn a request down."""
    path = route("virtual-clusters", vc, "access-requests", username)
    output.say(Client().call("DELETE", path, {"reason": reason})["message"])

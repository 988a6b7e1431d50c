"""Users, and the members of VCs."""

import secrets
from datetime import datetime
from typing import BinaryIO

import click

from portal.cli.remote import output
from portal.cli.remote.admin.impact import say_message
from portal.cli.remote.base import (
    Failure,
    Group,
    complete_user,
    complete_vc,
    confirm,
    given,
    json_option,
    print_listing,
    yes_option,
)
from roost import Client
from roost.connection import route

_MAX_LIST_BYTES = 8 * 2**20
_user_argument = click.argument("username", shell_complete=complete_user)
_vc_argument = click.argument("vc", shell_complete=complete_vc)
_last_day_option = click.option(
    "--last-day", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="When the membership ends."
)


@click.group(cls=Group)
def user() -> None:
    """List, add, change, import and offboard users."""


@user.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the users."""
    print_listing(
        as_json, "/users", {"User": "username", "Admin": "admin", "Mail": "email", "VCs": "virtualCluster"}
    )


@user.command("add")
@click.argument("username")
@click.option("--email")
@click.option("--vc", "vcs", multiple=True, shell_complete=complete_vc, help="Beside `default`. Repeatable.")
@click.option("--admin", "is_admin", is_flag=True, help="Make them an admin.")
def add_user(username: str, email: str | None, vcs: tuple[str, ...], is_admin: bool) -> None:
    """Add a user, and print their random password."""
    password = secrets.token_urlsafe(12)
    body = given(username=username, password=password, email=email, admin=is_admin, virtualCluster=vcs)
    output.note(Client().call("POST", "/users", body)["message"], " The password is shown only this once.")
    output.say(password)


@user.command("set")
@_user_argument
@click.option("--email")
@click.option("--admin/--no-admin", "is_admin", default=None)
@click.option("--new-password", is_flag=True, help="Give them a random password, and print it.")
def set_user(username: str, email: str | None, is_admin: bool | None, new_password: bool) -> None:
    """Change a user."""
    password = secrets.token_urlsafe(12) if new_password else None
    if not (data := given(email=email, admin=is_admin, password=password)):
        raise click.UsageError("Give an option that says what to change.")
    output.note(
        Client().call("PUT", "/users", {"patch": True, "data": {"username": username, **data}})["message"]
    )
    if password:
        output.say(password)


@user.command("remove")
@_user_argument
@yes_option
def remove_user(username: str, is_sure: bool) -> None:
    """Delete a user, or deactivate one who has had jobs."""
    client = Client()
    confirm(f"Remove {username}?", is_sure)
    say_message(client.call("DELETE", route("users", username)))


@user.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--vc", shell_complete=complete_vc, help="For rows that name none.")
@_last_day_option
@click.option("--dry-run", is_flag=True, help="Change nothing, and say what would happen.")
@json_option
def import_users(
    file: BinaryIO, vc: str | None, last_day: datetime | None, dry_run: bool, as_json: bool
) -> None:
    """Add users from a CSV file. `invitations` then lists their links."""
    if len(data := file.read(_MAX_LIST_BYTES + 1)) > _MAX_LIST_BYTES:
        raise Failure("The file is too large for a list of users.")
    reply = Client().call(
        "POST", "/user-imports", data, vc=vc, lastDay=last_day and last_day.date(), dryRun=dry_run
    )
    if as_json:
        return output.print_json(reply)
    columns = {
        "Line": "line",
        "User": "username",
        "VCs": "virtualClusters",
        "Until": "lastDay",
        "Outcome": "outcome",
    }
    output.print_records(reply["rows"], columns)
    return output.print_fields({"Unread columns": tuple(reply["unreadColumns"])})


@user.command()
@json_option
def invitations(as_json: bool) -> None:
    """List the links of users who have no way in yet."""
    print_listing(as_json, "/invitations", {"User": "username", "Mail": "email", "Link": "link"})


@user.command()
@_user_argument
@click.option(
    "--to", "heir", metavar="USER", shell_complete=complete_user, help="Transfer them to this user."
)
@click.option("--stop", "reason", metavar="REASON", help="Stop them instead.")
def offboard(username: str, heir: str | None, reason: str | None) -> None:
    """Transfer or stop a user's unfinished jobs. `remove` then ends their account and tokens."""
    if (heir is None) == (reason is None):
        raise click.UsageError("Give either --to or --stop.")
    body = given(fate="transfer" if heir else "stop", heir=heir, reason=reason)
    reply = Client().call("POST", route("users", username, "hand-over"), body)
    output.print_fields(
        {"Transferred" if heir else "Stopped": reply["done"], "Remaining": reply["remaining"]}
    )
    if reply["refused"]:
        raise Failure("\n".join(f"{name}: {why}" for name, why in reply["refused"].items()))


@click.group(cls=Group)
def member() -> None:
    """List, add and remove a VC's members. Its leads may do this too."""


@member.command("list")
@_vc_argument
@json_option
def list_members(vc: str, as_json: bool) -> None:
    """List the members."""
    print_listing(
        as_json,
        route("virtual-clusters", vc, "members"),
        {"User": "username", "Lead": "lead", "Until": "lastDay"},
    )


@member.command("add")
@_vc_argument
@_user_argument
@click.option("--lead/--no-lead", default=None, help="A lead manages the members.")
@_last_day_option
def add_member(vc: str, username: str, lead: bool | None, last_day: datetime | None) -> None:
    """Add a member, or change one."""
    body = given(lead=lead, lastDay=last_day and str(last_day.date()))
    say_message(Client().call("PUT", route("virtual-clusters", vc, "members", username), body))


@member.command("remove")
@_vc_argument
@_user_argument
def remove_member(vc: str, username: str) -> None:
    """Remove a member."""
    say_message(Client().call("DELETE", route("virtual-clusters", vc, "members", username)))

"""What needs an admin, what admins have done, and what they do about other people's jobs."""

import click

from portal.cli.remote import output
from portal.cli.remote.admin.holds import HOLD_COLUMNS
from portal.cli.remote.admin.impact import say_message
from portal.cli.remote.admin.vcs import MOVE_COLUMNS
from portal.cli.remote.base import Command, complete_user, json_option, print_listing
from roost import Client
from roost.connection import route

_CONCERNS = {
    "alerts": (
        "Alerts",
        {
            "ID": "id",
            "Rule": "rule",
            "Job": "job",
            "Node": "node",
            "Snoozed": "snoozedUntil",
            "Message": "message",
        },
    ),
    "faultyHardware": ("Faulty hardware", HOLD_COLUMNS),
    "overdueMoves": ("Quota that could not go back", MOVE_COLUMNS),
    "deactivatedUsers": ("Jobs of deactivated users", {"User": "username", "Jobs": "jobs", "GPUs": "gpus"}),
    "longWaits": ("Long waits", {"Job": "job", "Since": "since", "Because": "because"}),
    "endingLeases": ("Leases that end soon", {"Job": "job", "Ends": "endsAt"}),
    "undelivered": ("Undelivered messages", {"Target": "target", "Tries": "tries", "Error": "lastError"}),
}


@click.command(cls=Command)
@json_option
def attention(as_json: bool) -> None:
    """List what needs an admin."""
    reply = Client().call("GET", "/attention")
    if as_json:
        return output.print_json(reply)
    for wait in reply["longWaits"]["data"]:
        wait["because"] = " ".join(each["message"] for each in wait["waitReasons"])
    found = [
        (title, columns, reply[key]) for key, (title, columns) in _CONCERNS.items() if reply[key]["data"]
    ]
    for title, columns, listing in found:
        output.say(output.Coloured(f"{title}: {listing['totalCount']}", "yellow"))
        output.print_records(listing["data"], columns)
        output.say()
    output.print_fields({"Readings": reply["readingProblems"]})
    return None if found or reply["readingProblems"] else output.note("Nothing needs you.")


@click.command(cls=Command)
@click.argument("keywords", nargs=-1)
@click.option("--by", "actor", metavar="USER", shell_complete=complete_user)
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, metavar="N")
@click.option("--values", "with_values", is_flag=True, help="Also show what was sent.")
@json_option
def audit(keywords: tuple[str, ...], actor: str | None, limit: int, with_values: bool, as_json: bool) -> None:
    """Search the audit log, newest first."""
    columns = {"When": "at", "Who": "actor", "Action": "action", "Summary": "summary"} | (
        {"Values": "values"} if with_values else {}
    )
    print_listing(as_json, "/audit", columns, keyword=" ".join(keywords), actor=actor, limit=limit)


@click.command(cls=Command)
@click.argument("job")
@click.argument("text")
def nudge(job: str, text: str) -> None:
    """Send the owner of JOB, which is USER~NAME, a note."""
    client = Client()
    say_message(client.call("POST", route("jobs", client.key(job), "nudge"), {"text": text}))


@click.command(cls=Command)
@click.argument("job")
@click.argument("user", shell_complete=complete_user)
def transfer(job: str, user: str) -> None:
    """Give a job to another user. It keeps running."""
    client = Client()
    say_message(client.call("PUT", route("jobs", client.key(job), "owner"), {"value": user}))


VERBS = [attention, audit, nudge, transfer]

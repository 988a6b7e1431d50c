"""`roost today` and `roost inbox`: what has happened."""

from datetime import datetime

import click

from portal.cli.remote import output
from portal.cli.remote.base import Command, json_option, seconds
from roost import Client
from scheduler.formats.durations import roughly

_QUOTA = {"VC": "virtualCluster", "SKU": "sku", "GPUs": "owned", "Used": "allocated", "Borrowed": "borrowed"}


@click.command(cls=Command)
@click.option("--since", default="24h", show_default=True, callback=seconds, metavar="DURATION")
@json_option
def today(since: int, as_json: bool) -> None:
    """Show which of your jobs have ended, were preempted or expire within a day, and your VCs' quota."""
    overview = Client().call("GET", "/overview", seconds=since)
    if as_json:
        return output.print_json(overview)
    sections = {
        "finished": (f"Finished in the last {roughly(since)}", "Ended"),
        "preempted": ("Preempted, which costs no retry", "Preempted"),
        "expiring": ("Leases that end within a day. `roost renew JOB` extends one", "Ends"),
        "active": ("In progress", "Submitted"),
    }
    for key, (title, time) in sections.items():
        if lines := [{**line, "state": output.state(line["state"])} for line in overview[key]]:
            output.heading(title)
            output.print_records(lines, {"Name": "name", "State": "state", time: "at", "Note": "note"})
            output.say()
    if not any(overview[key] for key in sections):
        output.say(f"Nothing of yours is active, or has ended in the last {roughly(since)}.")
    output.heading("Quota")
    return output.print_records(overview["quota"], _QUOTA, "Your VCs have no GPUs.")


@click.command(cls=Command)
@click.option("-a", "--all", "with_read", is_flag=True, help="Also those that you have read.")
@click.option("-n", "--limit", type=click.IntRange(1, 10_000), default=20, show_default=True, metavar="N")
@json_option
def inbox(with_read: bool, limit: int, as_json: bool) -> None:
    """Print your new notifications, oldest first. If that is all of them, they are then read."""
    client = Client()
    found = client.call("GET", "/notifications", unread=not with_read, limit=limit + 1)
    if as_json:
        return output.print_json(found[:limit])
    for each in reversed(found[:limit]):
        output.heading(f"{each['subject']} ({output.since(datetime.fromisoformat(each['createdAt']))})")
        for line in (*each["body"].splitlines(), client.url + each["path"]):
            output.say("  ", line)
        output.say()
    if len(found) > limit:
        return output.note(f"These are the newest {limit}. --limit shows more.")
    if found:
        client.call("POST", "/notifications/read", {"upTo": found[0]["id"]})
    return None if found else output.note("There is nothing new.")

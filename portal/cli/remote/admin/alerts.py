"""Alert rules, and snoozing their alerts."""

from datetime import datetime

import click

from portal.cli.remote import output
from portal.cli.remote.base import Command, Failure, completing, json_option, print_listing
from roost import Client
from roost.connection import route

_alert_argument = click.argument("alert", metavar="ID", type=click.IntRange(1))
_rule_argument = click.argument(
    "rule",
    shell_complete=completing(lambda client: (each["name"] for each in client.call("GET", "/alert-rules"))),
)


@click.command(cls=Command)
@json_option
def rules(as_json: bool) -> None:
    """List the alert rules. One that is not armed only observes."""
    print_listing(as_json, "/alert-rules", {"Rule": "name", "Armed": "armed", "Once armed": "summary"})


@click.command(cls=Command)
@_rule_argument
@click.option("--dry-run", is_flag=True, help="Change nothing, and say what it would do now.")
def arm(rule: str, dry_run: bool) -> None:
    """Let the rule named RULE act."""
    reply = Client().call("PUT", _armed_route(rule), {"value": True, "dryRun": dry_run})
    columns = {"Alert": "id", "About": "subject", "The rule": "actions", "Held back": "heldBack"}
    output.print_records(reply["alerts"], columns, "None of its alerts is firing.")
    if not dry_run:
        output.say(f"{rule} is armed.")


@click.command(cls=Command)
@_rule_argument
def disarm(rule: str) -> None:
    """Let the rule named RULE only observe. Its pending stops are called off."""
    Client().call("PUT", _armed_route(rule), {"value": False})
    output.say(f"{rule} only observes.")


@click.command(cls=Command)
@_alert_argument
@click.argument("duration", default="1d")
def snooze(alert: int, duration: str) -> None:
    """Hold an alert back for DURATION, by default 1d. `attention` lists the IDs."""
    reply = Client().call("PUT", route("alerts", alert, "snooze"), {"duration": duration})
    until = reply["snoozedUntil"] and output.clock_and_since(datetime.fromisoformat(reply["snoozedUntil"]))
    output.say(f"{reply['rule']} is snoozed until {until}." if until else f"{reply['rule']} is awake.")


@click.command(cls=Command)
@_alert_argument
def wake(alert: int) -> None:
    """End an alert's snooze."""
    output.say(f"{Client().call('DELETE', route('alerts', alert, 'snooze'))['rule']} is awake.")


def _armed_route(name: str) -> str:
    numbers = {each["name"]: each["id"] for each in Client().call("GET", "/alert-rules")}
    if name not in numbers:
        raise Failure(f"There is no rule named {name}. The rules are: {', '.join(numbers)}.")
    return route("alert-rules", numbers[name], "armed")


VERBS = [rules, arm, disarm, snooze, wake]

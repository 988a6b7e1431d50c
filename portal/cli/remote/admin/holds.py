"""Taking nodes and GPUs out of service, and back into it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from portal.cli.remote import output
from portal.cli.remote.admin.impact import change, dry_run_option
from portal.cli.remote.base import Command, Failure, complete_node, given, json_option, print_listing
from roost import Client
from roost.connection import route
from roost.records import Json
from scheduler.formats.durations import parse_duration

HOLD_COLUMNS = {
    "ID": "id",
    "Node": "node",
    "GPU": "gpu",
    "State": "state",
    "Tasks": "nodeTasks",
    "Starts": "startsAt",
    "Empty by": "emptyBy",
    "Ends": "endsAt",
    "By": "author",
    "Reason": "reason",
}


def _moment(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    if ":" not in text:  # 18:00:00 is a duration too, but looks like a time of day
        with suppress(ValueError):
            return (datetime.now(UTC) + timedelta(seconds=parse_duration(text))).isoformat()
    try:
        return datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "Give a time from now, as in 2h, or a local time, as in 2030-01-31T18:00."
        ) from None


def time_option(name: str, key: str, help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option(name, key, callback=_moment, metavar="TIME", help=help, required=required)


_nodes_argument = click.argument(
    "nodes", metavar="NODE...", nargs=-1, required=True, shell_complete=complete_node
)
_EVICTION = (
    time_option("--empty-by", "emptyBy", "Preempt the tasks that are still there then."),
    click.option("--now", "preemptNow", is_flag=True, help="Preempt its tasks at once."),
)


def _placing(kind: str, summary: str, *own_options: Callable[[Any], Any]) -> click.Command:
    def place(dry_run: bool, as_json: bool, **keys: object) -> None:
        change("POST", "/holds", given(kind=kind, **keys), dry_run, as_json, _show_placed)

    reason = click.option("-r", "--reason", required=True, help="Users see it.")
    until = time_option("--until", "endsAt", "It lifts itself then.", required=kind == "maintenance")
    for option in reversed([_nodes_argument, reason, *own_options, until, dry_run_option, json_option]):
        place = option(place)
    help = f"{summary}\n\nA TIME counts from now, as in 2h, or is local, as in 2030-01-31T18:00."
    return click.command(kind, cls=Command, help=help)(place)


def _show_placed(reply: Json) -> None:
    output.print_records(reply["holds"], HOLD_COLUMNS)


@click.command(cls=Command)
@click.option("--ended", is_flag=True, help="Also those that have ended.")
@json_option
def holds(ended: bool, as_json: bool) -> None:
    """List the holds that are in force or booked."""
    print_listing(as_json, "/holds", HOLD_COLUMNS, "All nodes are in service.", withEnded=ended)


@click.command(cls=Command)
@click.argument("nodes", metavar="[NODE]...", nargs=-1, shell_complete=complete_node)
@click.option("--hold", "ids", type=int, multiple=True, metavar="ID", help="Lift this hold, of any kind.")
@click.option("--force", "is_forced", is_flag=True, help="Return even what fails its health check.")
def resume(nodes: Sequence[str], ids: Sequence[int], is_forced: bool) -> None:
    """Lift the cordons, drains and running maintenance of nodes. Faults and bookings need --hold.

    What fails its health check is marked as faulty instead, and the status is then 1.
    """
    if not (nodes or ids):
        raise click.UsageError("Name nodes, or give --hold.")
    client = Client()
    for node in nodes:
        client.call("GET", route("nodes", node))  # refuses a misspelt name
    standing = client.call("GET", "/holds", node=nodes) if nodes else []
    kept = [
        each for each in standing if each["kind"] == "fault" or each["state"] == "booked" or each["source"]
    ]
    chosen = dict.fromkeys([*ids, *(each["id"] for each in standing if each not in kept)])
    failed: dict[str, str] = {}
    for number in chosen:
        reply = client.call("DELETE", route("holds", number), despiteFailures=is_forced)
        for hold in reply["lifted"]:
            output.say(f"Lifted the {hold['kind']} of {hold['node']}: {hold['reason']}")
        failed |= {each["node"]: each["message"] for each in reply["checks"] if each["verdict"] == "failed"}
    for hold in kept:
        if hold["id"] not in chosen:
            output.note(f"{hold['node']} keeps hold {hold['id']} ({hold['state']}): {hold['reason']}")
    if not (chosen or kept):
        raise Failure("Nothing holds these nodes.")
    if failed and not is_forced:
        lines = (
            f"{node} failed its health check, and is marked as faulty. {why}" for node, why in failed.items()
        )
        raise Failure("\n".join(lines))


@click.command(cls=Command)
@click.argument("number", metavar="ID", type=click.IntRange(1))
@click.option("-r", "--reason", help="Users see it.")
@time_option("--from", "startsAt", "For maintenance that has not begun.")
@time_option("--empty-by", "emptyBy", "For a drain or a fault.")
@time_option("--until", "endsAt", "It lifts itself then.")
@click.option("--no-deadline", is_flag=True, help="Let the tasks there finish.")
@click.option("--no-end", is_flag=True, help="It stands until it is lifted.")
@click.option("--alone", is_flag=True, help="Leave the holds that were placed with it as they are.")
@dry_run_option
@json_option
def amend(
    number: int, no_deadline: bool, no_end: bool, alone: bool, dry_run: bool, as_json: bool, **keys: object
) -> None:
    """Change a hold, and those placed with it. The owners of the jobs there hear of a new deadline.

    A TIME counts from now, as in 2h, or is local, as in 2030-01-31T18:00.
    """
    body = given(**keys)
    cleared = [key for key, is_cleared in (("emptyBy", no_deadline), ("endsAt", no_end)) if is_cleared]
    if body.keys() & cleared:
        raise click.UsageError("A time cannot be both given and removed.")
    if not (body or cleared):
        raise click.UsageError("Give an option that says what to change.")
    path = route("holds", number)
    path = path if alone else route("holds", "batches", Client().call("GET", path)["batch"])
    change("PUT", path, body | dict.fromkeys(cleared), dry_run, as_json, _show_placed)


@click.command(cls=Command)
@_nodes_argument
@json_option
def check(nodes: Sequence[str], as_json: bool) -> None:
    """Judge nodes by their GPUs' latest readings. The status is 1 if one fails."""
    client = Client()
    checks = [client.call("GET", route("nodes", node, "check")) for node in nodes]
    if as_json:
        output.print_json(checks)
    else:
        output.print_records(checks, {"Node": "node", "Verdict": "verdict", "Findings": "message"})
    if any(each["verdict"] == "failed" for each in checks):
        raise SystemExit(1)


@click.command(cls=Command)
@click.argument("keyword", default="")
@json_option
def nodes(keyword: str, as_json: bool) -> None:
    """List the nodes. KEYWORD is part of a name, or of a hold's reason."""
    found = Client().call("GET", "/nodes", keyword=keyword, limit=10_000)
    if as_json:
        return output.print_json(found)
    rows = [
        [
            node["name"],
            list(dict.fromkeys(hold["state"] for hold in node["holds"])) or "in service",
            list(node["skuTypes"]),
            *(f"{node['allocated'][key]:g}/{node['total'][key]:g}" for key in ("gpu", "cpu")),
            [hold["reason"] for hold in node["holds"]],
        ]
        for node in found
    ]
    return output.print_table(["Node", "State", "SKUs", "GPUs", "CPUs", "Reason"], rows, "No nodes match.")


VERBS = [
    nodes,
    holds,
    amend,
    check,
    resume,
    _placing("cordon", "Start no more tasks on nodes."),
    _placing("drain", "Empty nodes of their tasks.", *_EVICTION),
    _placing(
        "maintenance", "Book a maintenance window.", time_option("--from", "startsAt", "[default: now]")
    ),
    _placing(
        "fault",
        "Mark nodes, or some GPUs of one, as faulty.",
        click.option(
            "--gpu", "gpus", type=click.IntRange(0), multiple=True, metavar="INDEX", help="Repeatable."
        ),
        *_EVICTION,
    ),
]

"""The options that `run` and `submit` share, and the places in a job file that they set."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click

from portal.cli.remote.base import complete_job, complete_vc, json_option, seconds
from portal.defaults import SERVICES
from scheduler.formats.durations import format_duration
from scheduler.formats.yaml_nodes import Path
from scheduler.formats.yaml_writer import Bare, Value

ROOST = ("extras", "roost")
_CONDITIONS = ("succeeded", "failed", "finished")
_DURATIONS = {"max_runtime": "maxRuntime", "lease": "lease", "grace_period": "gracePeriod"}


def _dependencies(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[Value]:
    found: list[Value] = []
    for job, _, condition in (each.partition(":") for each in given):
        if condition and condition not in _CONDITIONS:
            raise click.BadParameter(f"After the colon, give one of {', '.join(_CONDITIONS)}.")
        found.append({"job": job, "on": condition or "succeeded"})
    return found


def _tags(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """Checked here, since tags are added only once the job exists."""
    tags = [tag.strip() for each in given for tag in each.split(",")]
    if not all(0 < len(tag) <= 255 and tag.isprintable() for tag in tags):
        raise click.BadParameter("A tag is one line of 1 to 255 characters.")
    return tags


def assignments(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [each for each in given if "=" not in each[1:]]:
        raise click.BadParameter(f"Write NAME=VALUE, not {wrong[0]!r}.")
    return dict(each.split("=", 1) for each in given)


def _duration(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, metavar="DURATION", callback=seconds, help=help)


services_option = click.option(
    "--with",
    "services",
    type=click.Choice(SERVICES),
    multiple=True,
    help="Start this beside the command. Repeatable.",
)
_OPTIONS = (
    click.option("-n", "--name", help="The job's name."),
    click.option("--vc", shell_complete=complete_vc, help="The virtual cluster to run in."),
    click.option(
        "--class", "priority_class", type=click.Choice(["prod", "test", "oppo"]), help="Priority class."
    ),
    click.option("--priority", type=click.IntRange(0, 100), help="Orders your own jobs; 50 is usual."),
    click.option("--borrow/--no-borrow", default=None, help="May run on idle GPUs beyond the VC's quota."),
    click.option("--retries", type=click.IntRange(0), help="How often a failed job starts again."),
    _duration("--max-runtime", "A hard limit for each attempt, such as 90m or 12h."),
    _duration("--lease", "A limit that `roost renew` can extend."),
    _duration("--grace-period", "From SIGTERM to SIGKILL."),
    click.option(
        "--array", type=click.IntRange(1), metavar="N", help="N jobs, each with $ROOST_ARRAY_INDEX."
    ),
    click.option("--max-running", type=click.IntRange(1), metavar="N", help="Of the array, at once."),
    click.option(
        "--after",
        metavar="JOB[:ON]",
        multiple=True,
        callback=_dependencies,
        shell_complete=complete_job,
        help="Wait until JOB has succeeded, or with ON: failed or finished. Repeatable.",
    ),
    click.option("--storage", metavar="NAME[:PATH]", multiple=True, help="Mount a storage. Repeatable."),
    click.option("-t", "--tag", "tags", multiple=True, callback=_tags, help="Tag the job. Repeatable."),
    click.option("--notify", is_flag=True, help="Send me the result, output folder and advice at its end."),
    click.option("--dry-run", is_flag=True, help="Say what would happen now, and store nothing."),
    click.option("-f", "--follow", is_flag=True, help="Print its output, and exit with its status."),
    click.option("--wait", is_flag=True, help="Wait for its end, and exit with its status."),
    click.option("--idempotency-key", metavar="KEY", help="A repeat with this key makes no second job."),
    json_option,
)


def job_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def changes(options: Mapping[str, Any]) -> Iterator[tuple[Path, Value]]:
    """Only for the options that were given."""
    storages = (each.partition(":") for each in options["storage"])
    places: dict[Path, Any] = {
        ("name",): options["name"],
        ("jobRetryCount",): options["retries"],
        ("defaults", "virtualCluster"): options["vc"],
        ("extras", "hivedScheduler", "jobPriorityClass"): options["priority_class"],
        ("extras", "storages"): [
            {"name": name, **({"mountPath": path} if path else {})} for name, _, path in storages
        ],
        (*ROOST, "priority"): options["priority"],
        (*ROOST, "borrow"): options["borrow"],
        (*ROOST, "array", "count"): options["array"],
        (*ROOST, "array", "maxRunning"): options["max_running"],
        (*ROOST, "after"): options["after"],
    }
    for ending in ("succeeded", "failed", "stopped") if options["notify"] else ():
        places["extras", "jobStatusChangeNotification", ending] = True
    for option, key in _DURATIONS.items():
        places[*ROOST, key] = None if options[option] is None else format_duration(options[option])
    for path, value in places.items():
        if value not in (None, []):
            yield path, Bare(str(value).lower()) if isinstance(value, int) else value

"""The verbs that change jobs. An array's name stands for all its jobs."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import click

from portal.cli.remote import output
from portal.cli.remote.base import (
    Command,
    Failure,
    complete_job,
    confirm,
    jobs_argument,
    json_option,
    yes_option,
)
from roost import ApiError, Client, Outcome
from roost.connection import route
from roost.records import moment


@click.command(cls=Command)
@jobs_argument
@click.option("-r", "--reason", default="", help="It goes into the job's events, and to its owner.")
@json_option
def stop(jobs: Sequence[str], reason: str, as_json: bool) -> None:
    """Stop jobs or arrays. Their commands get SIGTERM, and SIGKILL after the grace period."""
    outcome = Client().change("stop", jobs, reason=reason)
    _report(outcome, "is told to stop", "had ended or was stopping already", as_json)


@click.command(cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("duration", default="")
@json_option
def renew(job: str, duration: str, as_json: bool) -> None:
    """Extend the lease of JOB by DURATION, such as 12h, or by its usual length. The VC may grant less."""
    client = Client()
    reply = client.call("POST", route("jobs", client.key(job), "lease"), {"duration": duration})
    if as_json:
        return output.print_json(reply)
    output.say(reply["message"])
    return output.print_fields({"Lease ends": output.clock_and_since(moment(reply["leaseEndTime"]))})


@click.command(cls=Command)
@click.argument("job", shell_complete=complete_job)
def keep(job: str) -> None:
    """Answer a warning that JOB is idle: put off its stop for the time that the rule allows."""
    client = Client()
    alerts = client.call("GET", route("jobs", client.key(job), "alerts"))
    if not alerts:
        raise Failure(f"There is no warning about {job}. `roost renew` extends its lease.")
    refusals = []
    for alert in alerts:
        try:
            until = client.call("PUT", route("alerts", alert["id"], "snooze"), {})["snoozedUntil"]
        except ApiError as error:  # the next may be the one that would stop the job
            refusals.append(f"{alert['rule']}: {error}")
            continue
        output.say(f"{alert['rule']} leaves {job} alone until {output.clock(datetime.fromisoformat(until))}.")
    if refusals:
        raise Failure("\n".join(refusals))


@click.command(cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("tags", metavar="TAG...", nargs=-1, required=True)
@click.option("-r", "--remove", is_flag=True, help="Take the tags off instead.")
def tag(job: str, tags: Sequence[str], remove: bool) -> None:
    """Add tags to a job or an array. Join several jobs with commas."""
    client = Client()
    for name in tags:
        outcome = client.change("untag" if remove else "tag", job.split(","), tag=name)
        done, already = ("no longer has", "did not have") if remove else ("has", "already had")
        _report(outcome, f"{done} the tag {name}", f"{already} the tag {name}", as_json=False)


@click.command(cls=Command)
@jobs_argument
@click.option("--restore", is_flag=True, help="Bring them back instead.")
@json_option
def archive(jobs: Sequence[str], restore: bool, as_json: bool) -> None:
    """Hide finished jobs or arrays from lists. `roost jobs --archived` still shows them."""
    words = ("is restored", "was not archived") if restore else ("is archived", "was archived already")
    _report(Client().change("restore" if restore else "archive", jobs), *words, as_json)


@click.command(cls=Command)
@jobs_argument
@yes_option
@json_option
def delete(jobs: Sequence[str], is_sure: bool, as_json: bool) -> None:
    """Delete finished jobs or arrays with their logs and output folders, for good. The usage figures stay."""
    client = Client()
    named = jobs[0] if len(jobs) == 1 else f"these {len(jobs)} jobs"
    confirm(f"Delete {named} and any output for good?", is_sure)
    _report(client.change("delete", jobs), "is deleted", "was deleted already", as_json)


def _report(outcome: Outcome, done: str, already: str, as_json: bool) -> None:
    if as_json:
        output.print_json(asdict(outcome))
    else:
        for keys, words in ((outcome.changed, done), (outcome.unchanged, already)):
            for key in keys:
                output.say(f"{key} {words}.")
        for key, message in outcome.refused.items():
            output.note("Error: ", "" if key in message else f"{key}: ", message)
    if outcome.refused:
        raise SystemExit(1)

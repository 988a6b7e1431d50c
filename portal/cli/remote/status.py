"""`roost status`, `roost why` and `roost events`."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime

import click

from portal.cli.remote import details, output
from portal.cli.remote.base import Command, Failure, job_argument, job_or_latest, json_option
from roost import Array, Client, Job, Outlook, Task
from roost.records import Json, moment
from scheduler.formats.durations import roughly
from scheduler.logs.terminal import plain_lines

_LAST_LINES = 10


@click.command(cls=Command)
@job_argument
@json_option
def status(job: str | None, as_json: bool) -> None:
    """Show JOB or your latest job with its tasks, or an array with its jobs."""
    client = Client()
    found = client.find(job_or_latest(client, job))
    if as_json:
        return output.print_json(found.raw)
    facts = _facts(found)
    started = found.started_at if isinstance(found, Job) else moment(facts["launchedTime"])
    is_running_job = isinstance(found, Job) and found.state == "RUNNING"
    output.say(*headline(found))
    output.say()
    output.print_fields(
        {
            "Owner": found.owner,
            "VC": found.vc,
            "Tags": tuple(found.raw.get("tags", ())),
            "After": [f"{each['job']} {each['on']}: {each['outcome']}" for each in facts.get("after", [])],
            "Submitted": output.clock_and_since(moment(facts["submissionTime"])),
            "Started": output.clock_and_since(started),
            "Ended": output.clock_and_since(moment(facts["completedTime"])),
            "Lease ends": output.clock_and_since(moment(facts.get("leaseEndTime"))),
            "Retries": _retries(facts),
            "Preempted": _preemptions(facts),
            **(details.report(client, found) if found.is_finished else {}),
            **(details.warnings(client, found) | details.ways_in(client, found) if is_running_job else {}),
        }
    )
    output.say()
    if isinstance(found, Array):
        return output.print_table(
            ["Job", "State"], [[name, output.state(each)] for name, each in found.jobs.items()]
        )
    heads = ["Task", "State", "Node", "SKU", "GPUs", "Borrowed", "Retries", "Exit"]
    return output.print_table(heads, map(_task_row, found.tasks))


@click.command(cls=Command)
@job_argument
@json_option
def why(job: str | None, as_json: bool) -> None:
    """Explain JOB or your latest job: every reason why it waits and when it may start, or how it ended."""
    client = Client()
    found = client.find(job_or_latest(client, job))
    if isinstance(found, Array):
        if not as_json:
            output.say(*headline(found))
        states = found.jobs
        telling = min(states, key=lambda name: (states[name] != "WAITING", states[name] != "FAILED"))
        found = client.job(f"{found.owner}~{telling}")
    outlook, facts = client.outlook(found.key), _facts(found)
    diagnosis = (found.trigger.raw["diagnosis"] if found.trigger and found.state == "FAILED" else None) or {}
    if as_json:
        return output.print_json(
            {**outlook.raw, "preemptions": facts["preemptions"], "diagnosis": diagnosis or None}
        )
    output.say(*(headline(found)[:4] if outlook.reasons else headline(found)))
    return output.print_fields(
        {
            **outlook_fields(outlook),
            "Preempted": _preemptions(facts),
            "First to fail": _failure(found.trigger) if found.trigger and diagnosis else None,
            "Retries": _retries(facts),
            "Telling line": _log_lines(diagnosis.get("matchedLine")),
            "Advice": diagnosis.get("advice"),
            "Last lines": _log_lines(diagnosis.get("lastLines"))[-_LAST_LINES:],
        }
    )


@click.command(cls=Command)
@job_argument
@click.option("--warnings", "only_warnings", is_flag=True, help="Only the warnings.")
@json_option
def events(job: str | None, only_warnings: bool, as_json: bool) -> None:
    """List what has happened to JOB or to your latest job, oldest first."""
    client = Client()
    found = client.find(job_or_latest(client, job))
    if isinstance(found, Array):
        raise Failure(f"{found.name} is an array. Name one of its jobs, such as {next(iter(found.jobs))}.")
    listed = [event for event in client.events(found.key) if event.is_warning or not only_warnings]
    if as_json:
        return output.print_json([event.raw for event in listed])
    rows = [
        [
            output.clock(event.at),
            output.Coloured(event.reason, "yellow" if event.is_warning else None),
            event.raw["taskroleName"] and f"{event.raw['taskroleName']}-{event.raw['taskIndex']}",
            event.message + (f" ({event.raw['count']} times)" if event.raw["count"] > 1 else ""),
        ]
        for event in listed
    ]
    return output.print_table(["Time", "Event", "Task", "Message"], rows, "There are none.")


def headline(found: Job | Array) -> list[object]:
    """One line that says how it stands."""
    facts = _facts(found)
    reasons = [each["message"] for each in facts["waitReasons"]]
    if isinstance(found, Array):
        detail = f"{tally(Counter(found.jobs.values()))}."
    elif found.state in ("FAILED", "STOPPED"):
        reason = (facts["appExitSpec"] or {}).get("reason")
        detail = " ".join(filter(None, dict.fromkeys([facts["appExitTriggerMessage"], reason])))
    elif found.state == "SUCCEEDED":
        detail = f"It ran for {run_time(found.started_at, found.ended_at) or '0s'}."
    else:
        detail = " ".join(reasons)
    return [found.name, " is ", output.state(found.state), ".", f" {detail}" if detail else ""]


def outlook_fields(outlook: Outlook) -> dict[str, object]:
    place = outlook.raw["placeInLine"]
    ahead = f", behind {', '.join(place['firstAhead'])}" if place and place["firstAhead"] else ""
    return {
        "Because": list(outlook.reasons),
        "Place in line": place and f"{place['position']} of {place['length']}{ahead}",
        "Estimated start": [output.clock_and_since(outlook.estimated_start), outlook.estimate_note],
        "Sooner": list(outlook.would_start_sooner),
    }


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {state.lower()}" for state, count in counts.items() if count)


def run_time(start: datetime | None, end: datetime | None) -> str:
    return roughly(((end or datetime.now(UTC)) - start).total_seconds()) if start else ""


def _facts(found: Job | Array) -> Json:
    return {**found.raw, **found.raw.get("jobStatus", {})}


def _failure(task: Task) -> str:
    status = "" if task.exit_status is None else f", with exit status {task.exit_status}"
    return f"{task.name}{f' on {task.node}' if task.node else ''}{status}"


def _retries(facts: Json) -> str | None:
    if not (retries := facts.get("retries")):
        return None
    return f"{retries}, of which {facts['retryDetails']['user']} counted against its limit"


def _preemptions(facts: Json) -> list[str]:
    return [
        f"{output.clock(moment(each['time']))}: {each['reason']}" for each in facts.get("preemptions", [])
    ]


def _log_lines(text: str | None) -> list[str]:
    return [line.expandtabs() for line in plain_lines((text or "").encode(errors="replace"))]


def _task_row(task: Task) -> list[object]:
    place = [task.node, task.raw["skuType"], ",".join(map(str, task.gpus)), task.raw["borrowed"] or None]
    return [task.name, output.state(task.state), *place, task.attempt or None, task.exit_status]

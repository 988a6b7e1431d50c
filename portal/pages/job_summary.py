"""The sentence that a job's page opens with: what is happening, and what to do about it."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from portal.pages.templatetags.ui import duration
from scheduler.core import exits
from scheduler.core.amounts import plural
from scheduler.core.states import OCCUPYING_PHASES, Phase, State
from scheduler.models import Job, TaskAttempt
from scheduler.models.prepared import prepared


@dataclass(frozen=True, slots=True)
class Summary:
    headline: str
    advice: str = ""


def summarise(job: Job) -> Summary:
    match job.state:
        case State.WAITING:
            return _waiting(job)
        case State.RUNNING:
            return _running(job)
        case State.STOPPING:
            left = job.task_attempts.filter(phase__in=OCCUPYING_PHASES).count()
            grace = duration(job.spec.grace_seconds)
            return Summary(
                f"Stopping: waiting for {plural(left, 'task')} to exit.",
                f"Nothing to do: a task that ignores SIGTERM is killed within {grace}.",
            )
        case State.SUCCEEDED:
            after = (
                f" after {job.retries} {'retry' if job.retries == 1 else 'retries'}" if job.retries else ""
            )
            return Summary(f"The job succeeded{after}.", "Its log and output folder are below.")
        case State.STOPPED if job.exit_code == exits.STOPPED:
            request = job.events.filter(reason="StopRequested").first()
            return Summary(
                request.message if request else "The job was stopped.", "Clone it to run it again."
            )
    return _failed(job)


def _waiting(job: Job) -> Summary:
    advice = "It starts by itself once nothing below is in its way."
    previous = job.attempts.filter(number=job.retries - 1).first() if job.retries else None
    if previous and previous.exit_spec:
        return Summary(
            f"Waiting to run again. Attempt {previous.number}: {previous.exit_spec.reason}", advice
        )
    return Summary("Waiting to start.", advice)


def _running(job: Job) -> Summary:
    tasks = _latest_tasks(job.pk, job.retries)
    _, exit_code, exit_message, *_ = tasks[0]
    if exit_code is not None:
        return Summary(exit_message, "The attempt ends once its remaining tasks have exited.")
    running = [task[3:] for task in tasks if task[0] == Phase.RUNNING]
    nodes = {node for node, *_ in running}
    where = next(iter(nodes)) if len(nodes) == 1 else plural(len(nodes), "node")
    headline = f"Running on {where}."
    if job.task_count > 1:
        headline = f"Running {len(running)} of {job.task_count} tasks on {where}."
    if not all(cell for _, cell, _ in running):
        return Summary(headline, "It is on borrowed hardware and may be preempted, so save checkpoints.")
    if job.spec.backfill and any(passed for *_, passed in running):
        return Summary(headline, "It passed jobs that still wait and may be preempted, so save checkpoints.")
    if any(phase in (Phase.QUEUED, Phase.HELD) for phase, *_ in tasks):
        return Summary(headline, "Its waiting tasks start by themselves.")
    return Summary(headline, "Follow its output below.")


def _failed(job: Job) -> Summary:
    attempt = job.attempts.get(number=job.retries)
    spec = exits.EXIT_SPECS[exits.UNRECOGNISED] if job.exit_spec is None else job.exit_spec
    where = f" in task {attempt.trigger_role} {attempt.trigger_index}" if attempt.trigger_role else ""
    headline = f"{job.state.title()}{where}: {spec.reason}"
    if spec.blame is exits.Blame.PLATFORM:
        # The usual advice promises a retry, and none is left.
        return Summary(headline, "It is out of retries. Tell an admin, then clone it to run it again.")
    return Summary(headline, spec.advice)


@prepared
def _latest_tasks(job_id: int, attempt_number: int) -> QuerySet[TaskAttempt, tuple[Any, ...]]:
    tasks = TaskAttempt.objects.filter(job_attempt__job=job_id, job_attempt__number=attempt_number)
    columns = ("phase", "job_attempt__exit_code", "job_attempt__exit_message", "node", "cell", "passed")
    return tasks.filter(is_latest=True).values_list(*columns).order_by()

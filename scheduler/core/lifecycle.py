"""What a job attempt's tasks call for. The services and the simulator only store the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scheduler.core import exits
from scheduler.core.completion import FinishedTask, Verdict, judge
from scheduler.core.retries import History, Retry, decide_retry
from scheduler.core.spec import JobSpec
from scheduler.core.states import OCCUPYING_PHASES, Phase, State, final_state

_STOPPED = Verdict(exits.STOPPED, "The job was stopped.")


@dataclass(eq=False, slots=True)
class TaskStatus:
    """The latest attempt of one task."""

    role: str
    index: int
    phase: Phase = Phase.QUEUED
    has_started: bool = False
    ended_at: float | None = None
    exit_code: int | None = None  # set as soon as Roost stops it
    exit_message: str = ""
    history: History = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Ending:
    """The job attempt is over. Without a retry, so is the job."""

    exit_code: int
    retry: Retry | None


@dataclass(frozen=True, slots=True)
class Step:
    state: State  # the job's, once the step is stored
    verdict: Verdict | None = None  # the attempt's outcome, if it is decided only now
    retried: Mapping[int, Retry] = field(default_factory=dict)  # by position among the tasks
    stop: Verdict | None = None  # the cause with which every task that is still open is stopped
    ending: Ending | None = None


def next_step(
    spec: JobSpec,
    tasks: Sequence[TaskStatus],
    decided: Verdict | None,
    history: History,
    *,
    is_stop_requested: bool,
) -> Step:
    """`decided` is the attempt's stored outcome, and `history` the exits of the job's earlier attempts."""
    verdict, retried = None, dict[int, Retry]()
    if decided is None:
        verdict, retried = (_STOPPED, {}) if is_stop_requested else _decide(spec, tasks)
    live = [task for task in tasks if task.phase in OCCUPYING_PHASES]
    state = State.RUNNING if any(task.has_started for task in live) else State.WAITING
    outcome = decided or verdict
    if outcome is None:
        return Step(state, retried=retried)
    stop = _STOPPED if is_stop_requested else Verdict(exits.ATTEMPT_COMPLETED, outcome.message)
    if live:  # the others end the moment they are stopped
        return Step(State.STOPPING if is_stop_requested else state, verdict, stop=stop)
    code, retry = outcome.exit_code, decide_retry(outcome.exit_code, history, spec.retry_limit)
    if is_stop_requested:
        code, retry = code if code == exits.SUCCEEDED else exits.STOPPED, None
    return Step(State.WAITING if retry else final_state(code), verdict, stop=stop, ending=Ending(code, retry))


def grace_of(spec: JobSpec, reclaim_grace_seconds: int | None) -> int:
    """From SIGTERM to SIGKILL. The cluster's reclaim grace is given for tasks that borrow."""
    return (
        spec.grace_seconds
        if reclaim_grace_seconds is None
        else min(spec.grace_seconds, reclaim_grace_seconds)
    )


def cause_stands(stored_code: int | None, *, ended_by_itself: bool) -> bool:
    """Whether Roost's reason for stopping a task outweighs its reported exit.

    It does, unless the task was only swept up after the attempt's verdict and had ended before the signal.
    """
    return stored_code is not None and not (stored_code == exits.ATTEMPT_COMPLETED and ended_by_itself)


def with_exit(history: History, code: int) -> dict[int, int]:
    return {**history, code: history.get(code, 0) + 1}


def _decide(spec: JobSpec, tasks: Sequence[TaskStatus]) -> tuple[Verdict | None, dict[int, Retry]]:
    for task in tasks:
        # Roost's own interruptions go past the completion policy, which could read them as success.
        if spec.is_gang and task.exit_code in (exits.PREEMPTED, exits.OUT_OF_TIME, exits.RESTARTED):
            return Verdict(task.exit_code, task.exit_message), {}
    finished, retried = [], {}
    for position, task in enumerate(tasks):
        if task.ended_at is None or task.exit_code is None:
            continue
        limit = spec.role(task.role).retry_limit
        if not spec.is_gang and (retry := decide_retry(task.exit_code, task.history, limit)):
            retried[position] = retry
        else:
            finished.append(FinishedTask(task.role, task.index, task.exit_code, task.ended_at))
    verdict = judge(spec, finished)
    return verdict, {} if verdict else retried

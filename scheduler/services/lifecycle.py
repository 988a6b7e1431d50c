"""Stores what the core's lifecycle decides for a locked job: retries, the verdict, stops, the end."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from scheduler.core import exits
from scheduler.core.completion import Verdict
from scheduler.core.exits import Behavior
from scheduler.core.lifecycle import TaskStatus, grace_of, next_step, with_exit
from scheduler.core.retries import Retry
from scheduler.core.states import TRANSITIONS, Change, Phase, State
from scheduler.core.work import Need, gangs_of, shape_of
from scheduler.models import Cluster, Job, JobAttempt, TaskAttempt
from scheduler.models.events import Happening
from scheduler.models.prepared import prepared
from scheduler.services import announce
from scheduler.services.changes import mark_changed, move, record
from scheduler.services.many_rows import create_rows, insert_rows, update_rows

_JOB_PROGRESS = [
    "state",
    "retries",
    "accountable_retries",
    "retry_at",
    "exit_code",
    "exit_hint",
    "started_at",
    "ended_at",
]
_ATTEMPT_PROGRESS = [
    *("started_at", "ended_at", "exit_code", "exit_hint", "exit_message"),
    *("trigger_role", "trigger_index"),
]


def begin(jobs: Sequence[Job], now: datetime) -> None:
    """Give new jobs their first attempts."""
    attempts = [JobAttempt(job=job, created_at=now) for job in jobs]
    create_rows(attempts)
    insert_rows([row for attempt in attempts for row in _task_rows(attempt.job, attempt)])


def enqueue(jobs: Sequence[Job], message: str, now: datetime) -> None:
    """Hand locked, deferred jobs to the scheduler."""
    _begin_waiting(jobs, now)
    record((Happening(job, "Released", message) for job in jobs), now)
    mark_changed([job.pk for job in jobs])


def unplaced(jobs: Sequence[Job]) -> list[Job]:
    """Those of these locked, unfinished jobs whose latest attempt has no task that is past the queue."""
    tasks = TaskAttempt.objects.filter(job__in=jobs, job_attempt__ended_at=None)
    begun = set(tasks.exclude(phase__in=[Phase.DEFERRED, Phase.QUEUED]).values_list("job", flat=True))
    return [job for job in jobs if job.pk not in begun]


def end_unplaced(jobs: Sequence[Job], message: str, now: datetime, hint: str = "") -> None:
    """Stop `unplaced` jobs as `advance` would, but in a fixed number of queries: an array may have 1,000."""
    ids = [job.pk for job in jobs]
    _begin_waiting([job for job in jobs if job.is_deferred], now)
    ending = {"ended_at": now, "exit_code": exits.STOPPED, "exit_hint": hint}
    TaskAttempt.objects.filter(job__in=ids, phase=Phase.QUEUED).update(
        phase=TRANSITIONS[Phase.QUEUED, Change.STOP], exit_message=message, **ending
    )
    JobAttempt.objects.filter(job__in=ids, ended_at=None).update(exit_message=message, **ending)
    ending |= {"state": State.STOPPED, "stop_requested_at": now, "retry_at": None, "is_deferred": False}
    Job.objects.filter(pk__in=ids).update(**ending)
    for job in jobs:
        vars(job).update(ending)
    record((Happening(job, "StopRequested", message, is_warning=bool(hint)) for job in jobs), now)
    record((Happening(job, "Stopped", "The job stopped.") for job in jobs), now)
    mark_changed(ids)


def _begin_waiting(jobs: Sequence[Job], now: datetime) -> None:
    """Waits count from an attempt's creation, and being deferred was no wait for hardware."""
    ids = [job.pk for job in jobs]
    queued = TRANSITIONS[Phase.DEFERRED, Change.ENQUEUE]
    TaskAttempt.objects.filter(job__in=ids).update(phase=queued, created_at=now)
    JobAttempt.objects.filter(job__in=ids).update(created_at=now)
    Job.objects.filter(pk__in=ids).update(is_deferred=False)


def _task_rows(job: Job, attempt: JobAttempt, not_before: datetime | None = None) -> list[TaskAttempt]:
    spec = job.spec
    needs = {role.name: Need.of(role) for role in spec.roles}
    rows = []
    for members in gangs_of(spec).values():
        shape = shape_of(
            (needs[role.name] for role, _ in members), spec.effective_class, spec.borrow, spec.backfill
        )
        rows += [
            TaskAttempt(
                job=job,
                job_attempt=attempt,
                role=role.name,
                index=index,
                phase=Phase.DEFERRED if job.is_deferred else Phase.QUEUED,
                shape=shape,
                not_before=not_before,
                created_at=attempt.created_at,
            )
            for role, index in members
        ]
    return rows


def stop_tasks(job: Job, tasks: Iterable[TaskAttempt], code: int, message: str, now: datetime) -> None:
    """End the tasks that hold nothing and tell the others to stop. The first cause given stands."""
    tasks = [task for task in tasks if task.phase not in (Phase.STOPPING, Phase.ENDED)]
    if not tasks:
        return
    borrows = any(task.is_borrowed for task in tasks)
    grace = grace_of(job.spec, Cluster.objects.current().reclaim_grace_seconds if borrows else None)
    for task in tasks:
        move(task, Change.STOP)
    cause = {"exit_code": code, "exit_message": message}
    rows = TaskAttempt.objects
    rows.filter(pk__in=[task.pk for task in tasks if task.phase == Phase.ENDED]).update(
        phase=Phase.ENDED, ended_at=now, node="", address="", cell="", claims=[], **cause
    )
    if rows.filter(pk__in=[task.pk for task in tasks if task.phase == Phase.STOPPING]).update(
        phase=Phase.STOPPING, kill_at=now + timedelta(seconds=grace), **cause
    ):
        announce.wake_executor()


def advance(job: Job, now: datetime) -> None:
    """Do whatever the job's stored state calls for. Calling it again changes nothing."""
    advance_all([job], now)


def advance_all(jobs: Iterable[Job], now: datetime) -> None:
    """Jobs that only start or finish take a fixed number of queries together."""
    live = {job.pk: job for job in jobs if not (job.is_finished or job.is_deferred)}
    if not live:
        return
    tasks = defaultdict(list)
    for task in _latest_tasks(live):
        tasks[task.job_id].append(task)
    attempts = _open_attempts(live)
    endings = [_advance(live[each.job_id], each, tasks[each.job_id], now) for each in attempts]
    update_rows(attempts, _ATTEMPT_PROGRESS)
    update_rows([*live.values()], _JOB_PROGRESS)
    record(filter(None, endings), now)


def _advance(job: Job, attempt: JobAttempt, tasks: list[TaskAttempt], now: datetime) -> Happening | None:
    """Returns the event of the job's end. The caller stores that, the job and the attempt."""
    attempt.started_at = attempt.started_at or min(
        (t.started_at for t in tasks if t.started_at), default=None
    )
    job.started_at = job.started_at or attempt.started_at
    step = next_step(
        job.spec,
        [_status(task) for task in tasks],
        None if attempt.exit_code is None else Verdict(attempt.exit_code, attempt.exit_message),
        attempt.history,
        is_stop_requested=job.stop_requested_at is not None,
    )
    job.state = step.state
    if step.verdict:
        _store_verdict(attempt, step.verdict, tasks)
    if step.retried:
        _retry_tasks(job, [(tasks[position], retry) for position, retry in step.retried.items()], now)
    if step.stop:
        stop_tasks(job, tasks, step.stop.exit_code, step.stop.message, now)
    if step.ending:
        attempt.ended_at = now
        if not step.ending.retry:
            return _finish(job, attempt, step.ending.exit_code, now)
        _retry_job(job, attempt, step.ending.retry, now)
    return None


def _status(task: TaskAttempt) -> TaskStatus:
    return TaskStatus(
        task.role,
        task.index,
        Phase(task.phase),
        task.started_at is not None,
        task.ended_at.timestamp() if task.ended_at else None,
        task.exit_code,
        task.exit_message,
        task.history,
    )


def _store_verdict(attempt: JobAttempt, verdict: Verdict, tasks: list[TaskAttempt]) -> None:
    attempt.exit_code, attempt.exit_message = verdict.exit_code, verdict.message
    if verdict.trigger:
        place = verdict.trigger.role, verdict.trigger.index
        attempt.trigger_role, attempt.trigger_index = place
        attempt.exit_hint = next(task.exit_hint for task in tasks if (task.role, task.index) == place)


def _retry_tasks(job: Job, retried: Sequence[tuple[TaskAttempt, Retry]], now: datetime) -> None:
    TaskAttempt.objects.filter(pk__in=[task.pk for task, _ in retried]).update(is_latest=False)
    TaskAttempt.objects.bulk_create(
        TaskAttempt(
            job=job,
            job_attempt_id=task.job_attempt_id,
            role=task.role,
            index=task.index,
            number=task.number + 1,
            shape=task.shape,
            created_at=now,
            not_before=_end_of_backoff(retry, now),
            earlier_exits=_exits_so_far(task),
        )
        for task, retry in retried
    )
    record(
        (Happening(job, "Retrying", f"The task is retried. {_cost(retry)}", task) for task, retry in retried),
        now,
    )


def _retry_job(job: Job, attempt: JobAttempt, retry: Retry, now: datetime) -> None:
    message = f"{attempt.exit_message} Attempt {attempt.number + 1} follows. {_cost(retry)}"
    record([Happening(job, "Retrying", message, is_warning=True)], now)
    following = job.attempts.create(
        number=attempt.number + 1, created_at=now, earlier_exits=_exits_so_far(attempt)
    )
    job.retry_at = _end_of_backoff(retry, now)
    job.retries, job.accountable_retries = following.number, following.accountable_retries
    TaskAttempt.objects.bulk_create(_task_rows(job, following, job.retry_at))


def _finish(job: Job, attempt: JobAttempt, code: int, now: datetime) -> Happening:
    job.ended_at, job.retry_at = now, None
    job.exit_code, job.exit_hint = code, attempt.exit_hint
    if job.state != State.FAILED or not job.exit_spec:
        return Happening(job, job.state.title(), f"The job {job.state.lower()}.")
    message = f"{attempt.exit_message} {job.exit_spec.reason}"
    if job.exit_spec.behavior is Behavior.PERMANENT and job.accountable_retries < job.spec.retry_limit:
        message += " Its remaining retries were not used, as they would fail the same way."
    return Happening(job, "Failed", message, is_warning=True)


def _exits_so_far(ended: JobAttempt | TaskAttempt) -> dict[str, int]:
    assert ended.exit_code is not None
    return {str(code): count for code, count in with_exit(ended.history, ended.exit_code).items()}


def _end_of_backoff(retry: Retry, now: datetime) -> datetime | None:
    return now + timedelta(seconds=retry.delay_seconds) if retry.delay_seconds else None


def _cost(retry: Retry) -> str:
    return "This retry is free." if retry.is_free else "This uses one of its retries."


@prepared
def _open_attempts(job_ids: Collection[int]) -> QuerySet[JobAttempt]:
    return JobAttempt.objects.filter(job__in=job_ids, ended_at=None)


@prepared
def _latest_tasks(job_ids: Collection[int]) -> QuerySet[TaskAttempt]:
    tasks = TaskAttempt.objects.filter(job__in=job_ids, job_attempt__ended_at=None, is_latest=True)
    return tasks.defer("last_lines", "claims", "grants", "passed", "cell_changes")

"""Stores what an executor reports. A report that is repeated or stale changes nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from scheduler.core import exits
from scheduler.core.diagnosis import diagnose
from scheduler.core.exits import EXIT_SPECS
from scheduler.core.lifecycle import cause_stands
from scheduler.core.states import OCCUPYING_PHASES, Change, Phase
from scheduler.executors.interface import Exit, Fault, Report
from scheduler.logs.terminal import plain_lines
from scheduler.models import Installation, Job, TaskAttempt
from scheduler.models.events import Happening
from scheduler.models.prepared import prepared
from scheduler.services import announce, lifecycle
from scheduler.services.changes import lock_jobs, mark_changed, move, record
from scheduler.services.engine_events import engine_text, store_notes
from scheduler.services.many_rows import update_rows
from scheduler.services.stores import log_store

_SEARCHED_BYTES = 1024 * 1024
_KEPT_LINES = 15
_KEPT_LINE_LENGTH = 400
_OUTCOME = [
    *("phase", "address", "started_at", "ended_at", "exit_code", "exit_message"),
    *("exit_hint", "exit_status", "matched_line", "last_lines"),
]
_FAULT_CODES = {
    Fault.PORT_TAKEN: exits.PORT_TAKEN,
    Fault.LAUNCH_FAILED: exits.LAUNCH_FAILED,
    Fault.SUPERVISOR_LOST: exits.SUPERVISOR_LOST,
    Fault.STOPPED_BEFORE_START: exits.SUPERVISOR_LOST,
    Fault.IMAGE_MISSING: exits.IMAGE_MISSING,
    Fault.REGISTRY_DOWN: exits.LAUNCH_FAILED,
    Fault.NO_SHELL: exits.NO_SHELL,
    Fault.GPU_MISSING: exits.GPU_MISSING,
    Fault.CONTAINER_FAILED: exits.CONTAINER_FAILED,
    Fault.OUT_OF_MEMORY: exits.OUT_OF_MEMORY,
    Fault.POD_INVALID: exits.POD_INVALID,
    Fault.POD_DELETED: exits.POD_DELETED,
    Fault.EVICTED: exits.SUPERVISOR_LOST,
    Fault.DISPLACED: exits.DISPLACED,
    Fault.NODE_FULL: exits.NODE_FULL,
    Fault.NODE_REFUSED: exits.NODE_REFUSED,
    Fault.MOUNT_FAILED: exits.LAUNCH_FAILED,
    Fault.MOUNT_LOST: exits.SUPERVISOR_LOST,
}
_FAULT_HINTS = {
    Fault.EVICTED: "evicted",
    Fault.REGISTRY_DOWN: "registry",
    Fault.MOUNT_FAILED: "mount",
    Fault.MOUNT_LOST: "mount",
}


@dataclass(frozen=True, slots=True)
class _Finding:
    code: int
    message: str
    matched_line: str = ""
    last_lines: str = ""
    hint: str = ""


def record_starts(addresses: Mapping[str, str], at: float) -> None:
    """Of commands that are about to be released, with the addresses that their pods got."""
    if addresses:
        record_reports([Report(uid, at) for uid in addresses], addresses)


def record_reports(reports: Sequence[Report], addresses: Mapping[str, str] | None = None) -> None:
    by_uid = {report.uid: report for report in reports}
    # Logs are read before the transaction, to keep it short.
    findings = {report.uid: _examine(report.uid, report.exit) for report in reports if report.exit}
    with transaction.atomic():
        jobs = lock_jobs(_jobs_of_live(by_uid))
        now = timezone.now()
        uses_images = Installation.objects.current().uses_images
        changed, happenings, notes = [], [], []
        for task in _live(by_uid, jobs):
            job, report = jobs[task.job_id], by_uid[task.uid]
            if addresses and task.phase != Phase.STARTING:
                continue  # a stop came first, so its command never begins
            notes += [(job, task, note) for note in report.notes]
            started_at = None if task.started_at else report.started_at
            if started_at:
                task.address = addresses[task.uid] if addresses else task.address
                happenings += _note_start(job, task, started_at, uses_images)
            if report.exit:
                happenings.append(_note_exit(job, task, report.exit, findings[task.uid]))
            if started_at or report.exit:
                changed.append(task)
        update_rows(changed, _OUTCOME)
        job_ids = {task.job_id for task in changed}
        announce.jobs_changed(store_notes(notes) - job_ids)
        record(happenings, now)
        lifecycle.advance_all((jobs[job_id] for job_id in job_ids), now)
        mark_changed(job_ids)


def _examine(uid: str, ending: Exit) -> _Finding:
    if ending.was_signalled:
        # Stands only where no cause is stored, and then it was Roost's own shutdown that sent the signal.
        return _Finding(exits.PREEMPTED, "Roost was shut down while it ran.")
    if ending.fault or ending.status is None:
        fault = ending.fault or Fault.SUPERVISOR_LOST
        code, hint = _FAULT_CODES[fault], _FAULT_HINTS.get(fault, "")
        last_lines = _last_lines(_output(uid)) if fault is Fault.OUT_OF_MEMORY else ""
        return _Finding(code, engine_text(ending.detail) or EXIT_SPECS[code].reason, "", last_lines, hint)
    message = f"The command exited with status {ending.status}. {engine_text(ending.detail)}".strip()
    if ending.status == 0:
        return _Finding(exits.SUCCEEDED, message)
    output = _output(uid)
    diagnosis = diagnose(ending.status, output)
    matched_line = diagnosis.matched_line[:_KEPT_LINE_LENGTH]
    return _Finding(diagnosis.code, message, matched_line, _last_lines(output), diagnosis.hint)


def _output(uid: str) -> list[str]:
    return plain_lines(log_store().tail(uid, "all", _SEARCHED_BYTES))


def _last_lines(output: Sequence[str]) -> str:
    return "\n".join(line[:_KEPT_LINE_LENGTH] for line in output[-_KEPT_LINES:])


def _note_start(job: Job, task: TaskAttempt, at: float, uses_images: bool) -> list[Happening]:
    move(task, Change.STARTED)
    task.started_at = datetime.fromtimestamp(at, UTC)
    started = Happening(job, "Started", f"The task started on {task.node}.", task)
    if uses_images:
        return [started]
    message = f"Tasks run as bare processes here, so the image {job.spec.role(task.role).image} was not used."
    return [Happening(job, "ImageNotUsed", message), started]


def _note_exit(job: Job, task: TaskAttempt, ending: Exit, finding: _Finding) -> Happening:
    move(task, Change.EXITED)
    ended_at = datetime.fromtimestamp(ending.at, UTC)  # perhaps by its node's clock
    task.ended_at, task.exit_status = max(ended_at, task.started_at or ended_at), ending.status
    ended_by_itself = not (ending.was_signalled or ending.fault)
    if task.exit_code is not None and cause_stands(task.exit_code, ended_by_itself=ended_by_itself):
        return Happening(job, "TaskStopped", f"The task has ended. {EXIT_SPECS[task.exit_code].reason}", task)
    task.exit_code, task.exit_message, task.exit_hint = finding.code, finding.message, finding.hint
    task.matched_line, task.last_lines = finding.matched_line, finding.last_lines
    if finding.code == exits.SUCCEEDED:
        return Happening(job, "TaskSucceeded", finding.message, task)
    return Happening(job, "TaskFailed", finding.message, task, is_warning=True)


@prepared
def _jobs_of_live(uids: Collection[str]) -> QuerySet[TaskAttempt, int]:
    return TaskAttempt.objects.filter(uid__in=uids, phase__in=OCCUPYING_PHASES).values_list("job", flat=True)


@prepared
def _live(uids: Collection[str], job_ids: Collection[int]) -> QuerySet[TaskAttempt]:
    return TaskAttempt.objects.filter(uid__in=uids, job__in=job_ids, phase__in=OCCUPYING_PHASES)

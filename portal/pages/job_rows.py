"""Jobs as lists show them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from portal.pages.job_hardware import Placed
from portal.pages.job_lease import Lease
from portal.pages.job_use import GpuUse, gpu_uses
from scheduler.core import exits
from scheduler.core.sequencing import tally_text
from scheduler.core.states import FINAL_STATES, State
from scheduler.models import Job, User
from scheduler.services.arrays import Progress, progress_of
from scheduler.services.bulk_actions import Action
from scheduler.services.waiting import Reasons, wait_reasons


@dataclass(frozen=True, slots=True)
class JobRow:
    job: Job
    reason: str
    actions: list[Action]  # that the viewer can take
    lease: Lease | None = None
    use: GpuUse | None = None
    progress: Progress | None = None  # given if the row stands for the job's whole array
    # Only the table has these.
    placed: Placed | None = None
    trend: str = ""

    @property
    def name(self) -> str:
        return self.job.submitted_name if self.progress else self.job.name

    @property
    def run(self) -> Job | Progress:
        return self.progress or self.job

    @property
    def state(self) -> str:
        return self.run.state

    @property
    def counts(self) -> str:
        return tally_text(self.progress.tally) if self.progress else ""

    @property
    def bars(self) -> list[tuple[State, str, str]]:
        """Each state's start and width in per cent, the finished ones first."""
        tally, start, bars = self.progress.tally if self.progress else Counter[str](), 0.0, []
        for state in (*FINAL_STATES, State.STOPPING, State.RUNNING):
            if tally[state]:
                width = 100 * tally[state] / tally.total()
                bars.append((state, f"{start:.1f}", f"{width:.1f}"))
                start += width
        return bars


def can_stop(job: Job, user: User) -> bool:
    return job.may_be_stopped_by(user) and not job.is_finished and not job.stop_requested_at


def job_rows(jobs: Iterable[Job], user: User, *, folds_arrays: bool = False) -> list[JobRow]:
    jobs = list(jobs)
    progress = progress_of({job.array_id for job in jobs if job.array_id and folds_arrays})
    waits = wait_reasons(jobs)
    uses = gpu_uses(jobs)
    rows = []
    for job in jobs:
        reason = _short_reason(job, waits.get(job.pk, []))
        if job.array_id and folds_arrays:
            whole = progress[job.array_id]
            # Once its jobs differ, one job's reason says nothing about the array.
            text = reason if len(whole.tally) == 1 else ""
            rows.append(JobRow(job, text, _actions(job, user, whole.state, is_whole=True), progress=whole))
        else:
            actions = _actions(job, user, job.state, is_whole=not job.array_id)
            rows.append(JobRow(job, reason, actions, Lease.of(job), uses.get(job.pk)))
    return rows


def _actions(job: Job, user: User, state: str, *, is_whole: bool) -> list[Action]:
    if not job.may_be_stopped_by(user):
        return []
    if state in FINAL_STATES and is_whole:
        return [Action.TAG, Action.RESTORE if job.archived_at else Action.ARCHIVE, Action.DELETE]
    return [Action.TAG, Action.STOP] if state in (State.WAITING, State.RUNNING) else [Action.TAG]


def _short_reason(job: Job, waits: Reasons) -> str:
    if job.state == State.WAITING:
        return " ".join(reason["message"] for reason in waits)
    if job.state == State.RUNNING and waits:
        return "Some of its tasks have yet to start."
    if job.exit_spec and (job.exit_hint or job.exit_code not in (exits.SUCCEEDED, exits.STOPPED)):
        return job.exit_spec.reason
    return ""

"""What the client returns. Each record's `raw` is the server's JSON, with every field."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from roost.errors import RoostError

Json = dict[str, Any]
State = Literal["WAITING", "RUNNING", "STOPPING", "SUCCEEDED", "FAILED", "STOPPED"]
Stream = Literal["stdout", "stderr", "all"]
Action = Literal["stop", "archive", "restore", "delete", "tag", "untag"]
Progress = Callable[[str, int, int], None]  # the step, bytes done, bytes in all

FINAL_STATES = ("SUCCEEDED", "FAILED", "STOPPED")
_EXIT_STATUSES = {"SUCCEEDED": 0, "FAILED": 1, "STOPPED": 143}  # the last as after SIGTERM


def moment(millis: int | None) -> datetime | None:
    return None if millis is None else datetime.fromtimestamp(millis / 1000, UTC)


@dataclass(frozen=True)
class Task:
    """The latest attempt of one task."""

    role: str
    index: int
    state: State
    attempt: int
    node: str | None
    gpus: tuple[int, ...]
    exit_status: int | None
    raw: Json = field(repr=False)

    @classmethod
    def read(cls, role: str, raw: Json) -> "Task":
        place = raw["containerNodeName"], tuple(raw["gpus"])
        return cls(role, raw["taskIndex"], raw["taskState"], raw["attemptId"], *place, raw["exitStatus"], raw)

    @property
    def name(self) -> str:
        return f"{self.role}-{self.index}"


@dataclass(frozen=True)
class Job:
    """In a list it has no tasks."""

    owner: str
    name: str
    vc: str
    state: State
    tags: tuple[str, ...]
    retries: int
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    tasks: tuple[Task, ...]
    raw: Json = field(repr=False)

    @classmethod
    def read(cls, raw: Json) -> "Job":
        status, roles = raw.get("jobStatus", raw), raw.get("taskRoles", {})
        # As in OpenPAI, a job that ended without starting has its end as its launch.
        launched = None if status["launchedTime"] == status["completedTime"] else status["launchedTime"]
        return cls(
            owner=status["username"],
            name=raw["name"],
            vc=status["virtualCluster"],
            state=status["state"],
            tags=tuple(raw["tags"]),
            retries=status["retries"],
            submitted_at=moment(status["submissionTime"]),
            started_at=moment(launched),
            ended_at=moment(status["completedTime"]),
            tasks=tuple(Task.read(role, task) for role in roles for task in roles[role]["taskStatuses"]),
            raw=raw,
        )

    @property
    def key(self) -> str:
        return f"{self.owner}~{self.name}"

    @property
    def is_finished(self) -> bool:
        return self.state in FINAL_STATES

    def tasks_named(self, names: Collection[str]) -> list[Task]:
        """By their own names or their roles'. No names means all."""
        for name in set(names) - {each for task in self.tasks for each in (task.name, task.role)}:
            known = ", ".join(task.name for task in self.tasks[:10])
            raise RoostError(f"Job {self.name} has no task or role {name}. Its tasks: {known}.")
        return [task for task in self.tasks if not names or task.name in names or task.role in names]

    @property
    def trigger(self) -> Task | None:
        """The task whose end ended the job."""
        status = self.raw.get("jobStatus", {})
        named = status.get("appExitTriggerTaskRoleName"), status.get("appExitTriggerTaskIndex")
        return next((task for task in self.tasks if (task.role, task.index) == named), None)

    @property
    def exit_status(self) -> int | None:
        """For a shell: 0, the failed command's own status or else 1, 143 if stopped, None until it ends."""
        if self.state == "FAILED":
            return (self.trigger.exit_status if self.trigger else None) or 1
        return _EXIT_STATUSES.get(self.state)


@dataclass(frozen=True)
class Array:
    owner: str
    name: str
    vc: str
    state: State
    jobs: dict[str, State]  # by name, in the order of their indices
    raw: Json = field(repr=False)

    @classmethod
    def read(cls, raw: Json) -> "Array":
        jobs = {job["name"]: job["state"] for job in raw["jobs"]}
        return cls(raw["username"], raw["name"], raw["virtualCluster"], raw["state"], jobs, raw)

    @property
    def key(self) -> str:
        return f"{self.owner}~{self.name}"

    @property
    def is_finished(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def exit_status(self) -> int | None:
        return _EXIT_STATUSES.get(self.state)


@dataclass(frozen=True)
class Outcome:
    """Of one action on several jobs, by their keys. A refusal holds back no other job."""

    changed: list[str]
    unchanged: list[str]  # they were so already
    refused: dict[str, str]  # with the reason


@dataclass(frozen=True)
class Event:
    at: datetime
    reason: str
    message: str
    is_warning: bool
    raw: Json = field(repr=False)

    @classmethod
    def read(cls, raw: Json) -> "Event":
        at = datetime.fromisoformat(raw["lastTimestamp"])
        return cls(at, raw["reason"], raw["message"], raw["type"] == "Warning", raw)


@dataclass(frozen=True)
class Outlook:
    """Why a job waits, or would wait. The note says what the estimate rests on, or why there is none."""

    reasons: tuple[str, ...]
    estimated_start: datetime | None
    estimate_note: str
    would_start_sooner: tuple[str, ...]
    raw: Json = field(repr=False)

    @classmethod
    def read(cls, raw: Json) -> "Outlook":
        estimate = raw["startEstimate"] or {}
        return cls(
            reasons=tuple(each["message"] for each in raw["waitReasons"]),
            estimated_start=moment(estimate.get("time")),
            estimate_note=estimate.get("note", ""),
            would_start_sooner=tuple(each["message"] for each in raw["wouldStartSooner"]),
            raw=raw,
        )


@dataclass(frozen=True)
class Preview:
    decision: str  # start, preempt, partial or wait
    message: str
    outlook: Outlook
    raw: Json = field(repr=False)


@dataclass(frozen=True)
class Snapshot:
    digest: str  # for extras.roost.snapshot
    files: int
    size: int  # packed
    sent: int = 0  # the bytes that the server did not have yet


@dataclass(frozen=True)
class LogPiece:
    task: str
    job_attempt: int
    task_attempt: int
    data: bytes

"""Reads a pod: whether its command may begin, why it is stuck, or how it ended."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from scheduler.executors import payload
from scheduler.executors.complaints import pull_fault, start_fault
from scheduler.executors.interface import Exit, Fault, Note
from scheduler.executors.kubernetes.api import Json
from scheduler.executors.kubernetes.manifests import (
    JOB_ATTEMPT_LABEL,
    RELEASED_ANNOTATION,
    SNAPSHOT_ANNOTATION,
)
from scheduler.executors.kubernetes.volumes import VOLUME_PREFIX

_KILLED = 137
_JUST_NOW_SECONDS = 5
_DISPLACEMENTS = ("Preempting", "PreemptionByScheduler")
_EVICTIONS = ("Evicted", "Terminated", "NodeShutdown", "Shutdown")
_VANISHINGS = ("Unknown", "ContainerStatusUnknown")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable")
_SETUP_FAILURES = ("FailedCreatePodSandBox", "FailedMount", "FailedAttachVolume", "NetworkNotReady")
_HOPELESS_IMAGES = ("InvalidImageName", "ErrImageNeverPull")


@dataclass(frozen=True, slots=True)
class Trouble:
    fault: Fault
    detail: str


@dataclass(frozen=True, slots=True)
class PodState:
    name: str
    job_attempt_uid: str
    address: str
    has_container: bool  # which has, or had, a log
    released_at: float | None
    trouble: Trouble | None  # what keeps its container from starting
    exit: Exit | None
    removal: Trouble  # what to say if it goes without an exit
    snapshot: str = ""  # the name of the archive that it needs


def read_pod(pod: Json) -> PodState:
    metadata, status = pod["metadata"], pod.get("status", {})
    state = (status.get("containerStatuses") or [{}])[0].get("state", {})
    released_at = metadata.get("annotations", {}).get(RELEASED_ANNOTATION)
    # The phase, unlike the container's state, changes only once the kubelet has freed the pod's resources.
    has_ended = status.get("phase") in ("Succeeded", "Failed")
    return PodState(
        name=metadata["name"],
        job_attempt_uid=metadata.get("labels", {}).get(JOB_ATTEMPT_LABEL, ""),
        address=status.get("podIP", "") if "running" in state else "",
        has_container="running" in state or bool(state.get("terminated", {}).get("containerID")),
        released_at=float(released_at) if released_at else None,
        snapshot=metadata.get("annotations", {}).get(SNAPSHOT_ANNOTATION, ""),
        trouble=_trouble(state.get("waiting", {})),
        exit=_exit(pod, state.get("terminated", {})) if has_ended else None,
        removal=_disruption(status) or Trouble(Fault.POD_DELETED, ""),
    )


def read_event(event: Json) -> tuple[str, Note]:
    """The name of the pod that it is about, and what it says."""
    series = event.get("series") or {}
    return event["involvedObject"].get("name", ""), Note(
        key=event["metadata"]["uid"],
        reason=event.get("reason", ""),
        message=f"Kubernetes: {event.get('message', '')}",
        at=_moment(series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")),
        is_warning=event.get("type") == "Warning",
        count=series.get("count") or event.get("count") or 1,
    )


def setup_trouble(notes: Sequence[Note]) -> Trouble | None:
    """Only events tell of volumes and networks that fail. The image is pulled once those are there."""
    if any(note.reason in ("Pulling", "Pulled") for note in notes):
        return None
    failures = [note for note in notes if note.reason in _SETUP_FAILURES]
    if not failures:
        return None
    message = failures[-1].message
    return Trouble(Fault.MOUNT_FAILED if VOLUME_PREFIX in message else Fault.LAUNCH_FAILED, message)


def _moment(timestamp: str | None) -> float:
    """Kubernetes counts whole seconds, by another machine's clock. For fresh news, ours is better."""
    now = time.time()
    then = datetime.fromisoformat(timestamp).timestamp() if timestamp else now
    return then if 0 < then < now - _JUST_NOW_SECONDS else now


def _trouble(waiting: Json) -> Trouble | None:
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _HOPELESS_IMAGES:
        return Trouble(Fault.IMAGE_MISSING, message)
    if reason in _PULL_FAILURES:
        return Trouble(pull_fault(message), message)
    if reason == "CreateContainerConfigError" and VOLUME_PREFIX in message:  # a subPath
        return Trouble(Fault.MOUNT_FAILED, message)
    return Trouble(start_fault(message), message) if reason.endswith("Error") else None


def _exit(pod: Json, container: Json) -> Exit:
    at, reason = _moment(container.get("finishedAt")), container.get("reason")
    code = None if reason in (*_VANISHINGS, "StartError") else container.get("exitCode")
    is_deleted = "deletionTimestamp" in pod["metadata"]
    message = container.get("message", "").strip()
    was_interrupted = message == payload.INTERRUPTED
    if (reason == "OOMKilled" or message == payload.OUT_OF_MEMORY) and code and not was_interrupted:
        return Exit(at, code, Fault.OUT_OF_MEMORY)
    if code and (detail := payload.lost_mount(message)):
        return Exit(at, fault=Fault.MOUNT_LOST, detail=detail)
    if reason == "StartError":
        return Exit(at, fault=start_fault(message), detail=message)
    trouble = _disruption(pod["status"])
    # A command that ended by itself keeps its result, whatever then happens to its pod.
    if code is not None and not was_interrupted and not (code == _KILLED and (trouble or is_deleted)):
        return Exit(at, code)
    if trouble is None and is_deleted:
        trouble = Trouble(Fault.POD_DELETED, "")
    trouble = trouble or Trouble(Fault.SUPERVISOR_LOST, "Its node or the container runtime was restarted.")
    return Exit(at, code, trouble.fault, trouble.detail)


def _disruption(status: Json) -> Trouble | None:
    """What Kubernetes itself did to the pod."""
    conditions = (each for each in status.get("conditions", []) if each["type"] == "DisruptionTarget")
    target: Json = next((each for each in conditions if each["status"] == "True"), {})
    reason = status.get("reason") or target.get("reason")
    if not reason:
        return None
    detail = (status.get("message") or target.get("message") or reason).strip()
    if reason in _DISPLACEMENTS:
        return Trouble(Fault.DISPLACED, detail)
    if target or reason in _EVICTIONS:
        return Trouble(Fault.EVICTED, detail)
    return Trouble(Fault.NODE_FULL if reason.startswith("OutOf") else Fault.NODE_REFUSED, detail)

"""Why an attempt ended: OpenPAI's exit codes, whose fault each is, and what to do about it."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Behavior(StrEnum):
    TRANSIENT = "TRANSIENT"
    PERMANENT = "PERMANENT"
    UNKNOWN = "UNKNOWN"


class Blame(StrEnum):
    NOBODY = "nobody"
    CODE = "code"
    PLATFORM = "platform"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class ExitSpec:
    code: int
    phrase: str
    issuer: str
    causer: str
    type: str
    stage: str
    behavior: Behavior
    reason: str
    advice: str = ""

    @property
    def blame(self) -> Blame:
        if self.code == UNRECOGNISED:
            return Blame.CODE
        return _BLAME.get(self.type, Blame.NOBODY)

    @property
    def reaction(self) -> str:
        return "NEVER_RETRY" if self.code == SUCCEEDED else _REACTION[self.behavior]


_BLAME = {"USER_FAILURE": Blame.CODE, "PLATFORM_FAILURE": Blame.PLATFORM, "UNKNOWN_FAILURE": Blame.UNKNOWN}
_REACTION = {
    Behavior.TRANSIENT: "ALWAYS_RETRY",
    Behavior.PERMANENT: "NEVER_RETRY",
    Behavior.UNKNOWN: "RETRY_TO_MAX",
}

SUCCEEDED = 0
POD_DELETED = -100
PREEMPTED = -101
LAUNCH_FAILED = -120
POD_INVALID = -200
STOPPED = -210
ATTEMPT_COMPLETED = -220
SUPERVISOR_LOST = -1000
NODE_LOST = -1001
NODE_FULL = -1002
DISPLACED = -1003
OUT_OF_TIME = -1004
NODE_REFUSED = -1006
RESTARTED = -1010
OUT_OF_MEMORY = -1200
NO_SHELL = -1203
CONTAINER_FAILED = -1204
GPU_MISSING = -1205
COMMAND_NOT_FOUND = 220
BARRIER_TIMEOUT = 249
PORT_TAKEN = 253
IMAGE_MISSING = 254
UNRECOGNISED = 255
STOP_CODES = frozenset({STOPPED, ATTEMPT_COMPLETED})
BLAMELESS = frozenset({SUCCEEDED, PREEMPTED, *STOP_CODES})  # a retry need not avoid the node

_TASK = "USER_CONTAINER"
_RUNTIME = "PAI_RUNTIME"
_RETRIED = "Nothing to do: it is retried without using up your retries."


def _platform(
    code: int, phrase: str, issuer: str, causer: str, stage: str, reason: str, advice: str = _RETRIED
) -> ExitSpec:
    return ExitSpec(
        code, phrase, issuer, causer, "PLATFORM_FAILURE", stage, Behavior.TRANSIENT, reason, advice
    )


def _stop(code: int, phrase: str, issuer: str, stage: str, reason: str, advice: str = "") -> ExitSpec:
    return ExitSpec(code, phrase, issuer, "USER_STOP", "USER_STOP", stage, Behavior.PERMANENT, reason, advice)


def _mistake(
    code: int, phrase: str, reason: str, advice: str, issuer: str = _RUNTIME, stage: str = "RUNNING"
) -> ExitSpec:
    return ExitSpec(code, phrase, issuer, _TASK, "USER_FAILURE", stage, Behavior.PERMANENT, reason, advice)


def _unclear(code: int, phrase: str, issuer: str, stage: str, reason: str, advice: str) -> ExitSpec:
    return ExitSpec(
        code, phrase, issuer, "UNKNOWN", "UNKNOWN_FAILURE", stage, Behavior.UNKNOWN, reason, advice
    )


def _killed(code: int, signal: str) -> ExitSpec:
    reason = f"The command was ended by SIG{signal.upper()}, which Roost did not send."
    advice = "If this repeats, check whether the machine runs out of memory or the script kills itself."
    return _platform(code, f"ContainerSig{signal}Received", "PAI_OS", "PAI_OS", "RUNNING", reason, advice)


def _crashed(code: int, signal: str, advice: str) -> ExitSpec:
    reason = f"The command was ended by SIG{signal.upper()}."
    return _mistake(code, f"ContainerSig{signal}Received", reason, advice, issuer=_TASK)


_TELL_ADMIN = "It is retried. If this repeats, tell an admin."
_FIX = "Fix the line shown in the log and submit again."
_SHRINK = "Use a smaller batch or model, or a GPU with more memory."
_NATIVE = "Look for the crash in native code; `python -X faulthandler` shows where it happens."

# fmt: off
_SPECS = (
    ExitSpec(SUCCEEDED, "Succeeded", _TASK, _TASK, "USER_SUCCESS", "COMPLETING", Behavior.UNKNOWN,
             "It finished successfully."),
    _platform(PREEMPTED, "PodExternalDeleted", "PAI_FC", "PAI_UNKNOWN", "UNKNOWN", "It was preempted.",
              "It goes back in line without using up your retries. Save a checkpoint on SIGTERM."),
    _platform(LAUNCH_FAILED, "PodCreationTransientError", "PAI_FC", "PAI_UNKNOWN", "LAUNCHING",
              "Roost could not start the command.", _TELL_ADMIN),
    _stop(STOPPED, "StopFrameworkRequested", "PAI_FC", "UNKNOWN", "It was stopped on request."),
    _stop(ATTEMPT_COMPLETED, "FrameworkAttemptCompletion", "PAI_FC", "UNKNOWN",
          "It was stopped because another task had decided the attempt."),
    _platform(SUPERVISOR_LOST, "PodEvicted", "PAI_K8S", "PAI_K8S", "RUNNING",
              "The process that watched over the task was killed, or its machine restarted."),
    _platform(NODE_LOST, "PodNodeLost", "PAI_K8S", "PAI_K8S", "RUNNING", "Its node was lost."),
    ExitSpec(RESTARTED, "RestartedByAlertRule", "PAI_FC", "UNKNOWN", "UNKNOWN_FAILURE", "RUNNING",
             Behavior.TRANSIENT, "An alert rule restarted it.", "If this repeats, look for why it hangs."),
    _stop(OUT_OF_TIME, "PodDeadlineExceeded", "PAI_K8S", "RUNNING", "It reached its time limit.",
          "Raise extras.roost.maxRuntime, or split the work."),
    # OpenPAI gives -101 to deleted and to preempted pods alike. Roost tells them apart.
    _platform(POD_DELETED, "ConfigMapExternalDeleted", "PAI_FC", "PAI_UNKNOWN", "UNKNOWN",
              "Its pod was deleted, and not by Roost."),
    _mistake(POD_INVALID, "PodCreationPermanentError", "Kubernetes refused its pod as invalid.",
             "Correct what the message names and submit again.", "PAI_FC", "SUBMITTING"),
    _platform(NODE_FULL, "PodScheduledToInsufficientResourceNode", "PAI_K8S", "PAI_K8S", "LAUNCHING",
              "Its node had less room than Roost had counted on."),
    _platform(DISPLACED, "PodPreemptedForCriticalPod", "PAI_K8S", "PAI_K8S", "RUNNING",
              "Kubernetes removed its pod to make room for a more important one."),
    _platform(NODE_REFUSED, "PodNodeAdmissionUnexpectedError", "PAI_K8S", "PAI_K8S", "LAUNCHING",
              "Its node refused the pod.", _TELL_ADMIN),
    _mistake(OUT_OF_MEMORY, "UserContainerDockerOOMKilled", "It went over its memory limit and was killed.",
             "Raise memoryMB, or load less at once. Files in /dev/shm count too.", "PAI_DOCKER"),
    _mistake(NO_SHELL, "ContainerDockerStartCmdNotFound", "Its image has no /bin/sh that runs on the node.",
             "Use an image with a shell, built for the node's processor.", "PAI_DOCKER", "LAUNCHING"),
    _unclear(CONTAINER_FAILED, "ContainerDockerStartUnknownError", "PAI_DOCKER", "LAUNCHING",
             "Its container could not be started.", "Unless the image is at fault, tell an admin."),
    _platform(GPU_MISSING, "ContainerGpuDeviceNotFoundError", "PAI_DOCKER", "PAI_HW", "LAUNCHING",
              "Its GPUs could not be attached to its container.", _TELL_ADMIN),
    _mistake(IMAGE_MISSING, "ContainerImageNotExists", "Its image does not exist, or may not be pulled.",
             "Check the image's address and tag. A private image needs `auth`.", stage="LAUNCHING"),
    _killed(130, "Int"), _killed(131, "Quit"), _killed(137, "Kill"), _killed(143, "Term"),
    _crashed(132, "Ill", "Use binaries built for this machine's CPU."),
    _crashed(135, "Bus", "Check for full shared memory and for truncated memory-mapped files."),
    _crashed(136, "Fpe", "Look for an integer division by zero in native code."),
    _crashed(141, "Pipe", "A pipe's reader left early, as `head` does. Scripts run under pipefail."),
    _unclear(134, "ContainerSigAbrtReceived", _TASK, "RUNNING", "The command aborted (SIGABRT).", _NATIVE),
    _unclear(139, "ContainerSigSegvReceived", _TASK, "RUNNING", "The command crashed (SIGSEGV).", _NATIVE),
    _mistake(COMMAND_NOT_FOUND, "UserCommandExitWithError", "A command was not found.",
             "Check its spelling, or install it before it is used.", issuer=_TASK),
    _mistake(221, "ContainerTensorflowOOMKilled", "TensorFlow ran out of GPU memory.", _SHRINK),
    _mistake(222, "ContainerMPISegvFault", "An MPI process crashed on an unmapped address.", _NATIVE),
    _platform(223, "ContainerCudaUncorrectableECCError", _RUNTIME, "PAI_HW", "RUNNING",
              "The GPU reported a memory fault.", "It is retried. Tell an admin which node it was."),
    _mistake(224, "ContainerCudaVersionMismatch", "The node's driver is too old for this CUDA runtime.",
             "Use a build for an older CUDA."),
    _mistake(225, "ContainerCudaDnnVersionMismatch", "The cuDNN version is too old.", "Use a newer cuDNN."),
    _mistake(226, "ContainerCudaOOMKilled", "CUDA ran out of memory.", _SHRINK),
    _mistake(228, "ContainerIncorrectParameterError", "A program refused one of its arguments.", _FIX),
    _mistake(229, "ContainerIncorrectDataModelError", "A file could not be found, read or decoded.",
             "Check the file's path and encoding."),
    _mistake(230, "ContainerInvalidSavePath", "A checkpoint could not be restored.", "Check its path."),
    _mistake(231, "ContainerSyntaxError", "The program has a syntax or name error.", _FIX),
    _mistake(232, "ContainerImportError", "A Python import failed.", "Check the package's version."),
    _mistake(233, "ContainerIndexOutOfRange", "An index was out of range.", _FIX),
    _mistake(234, "ContainerSigvFault", "A program had a segmentation fault.", _NATIVE),
    _mistake(235, "ContainerEngineCoreDump", "A program dumped core.", _NATIVE),
    ExitSpec(BARRIER_TIMEOUT, "PAIRuntimeSSHBarrierTimeout", _RUNTIME, _RUNTIME, "PLATFORM_FAILURE",
             "RUNNING", Behavior.PERMANENT, "Not all of the job's tasks answered SSH in time.",
             "Read the logs of those that did not, or raise sshbarrierTimeout."),
    _platform(PORT_TAKEN, "ContainerPortConflict", _RUNTIME, _RUNTIME, "LAUNCHING",
              "One of its ports was taken by a process outside Roost."),
    _unclear(UNRECOGNISED, "PAIRuntimeUnknownFailed", _RUNTIME, "UNKNOWN", "The command failed.",
             "Read the end of the log. If the failure may pass by itself, allow more retries."),
)
# fmt: on

EXIT_SPECS = {spec.code: spec for spec in _SPECS}

# Common mistakes that OpenPAI has no code for. They keep its code and its retries, and get better words.
_MISTAKES = {
    "module": ("A Python module is not installed.", "Install it first, or use a Python that has it."),
    "script": ("Python could not open the script.", "A task starts in an empty folder: give the full path."),
    "variable": ("The script used a variable that is not set.", "Scripts run under nounset: use ${NAME:-}."),
    "shell": ("The script is not valid bash.", f"{_FIX} Check any <% ... %> for a misspelt name."),
}
_HINTS = {
    **{(UNRECOGNISED, hint): words for hint, words in _MISTAKES.items()},
    (STOPPED, "dependency"): ("Its dependency can no longer be met.", "Submit it again after a new run."),
    (STOPPED, "expired"): ("It waited longer than its VC allows.", "Submit it again, or ask for less."),
    (SUPERVISOR_LOST, "evicted"): ("Kubernetes evicted its pod.", _RETRIED),
    (LAUNCH_FAILED, "mount"): ("One of its storages could not be mounted.", _TELL_ADMIN),
    (SUPERVISOR_LOST, "mount"): ("One of its storages failed while it ran.", _TELL_ADMIN),
    (LAUNCH_FAILED, "registry"): (
        "Its image's registry could not be reached.",
        "It is retried. If this repeats, check the registry's name in the image's address.",
    ),
}


def describe_exit(code: int | None, hint: str = "") -> ExitSpec | None:
    if code is None:
        return None
    if (code, hint) not in _HINTS:
        return EXIT_SPECS[code]
    reason, advice = _HINTS[code, hint]
    return replace(EXIT_SPECS[code], reason=reason, advice=advice)

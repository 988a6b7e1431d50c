"""The `roost` command that submits the same job as the form."""

import shlex
from collections.abc import Iterator

from portal.connect.plugin_list import PLUGINS
from portal.defaults import SERVICES
from portal.storage.ticks import STORAGES
from portal.submission.folder_field import FOLDER
from portal.submission.notify_field import ENDINGS, NOTIFY
from portal.submission.offer import DEFAULT_VC
from scheduler.formats.draft import JobDraft, RoleDraft
from scheduler.formats.draft_model import HIVED_ROLES, JOB_PATHS, ROLE_NUMBER_PATHS
from scheduler.formats.yaml_nodes import BOOLEANS, Node, Path, leaves, text_at

_ROOST = ("extras", "roost")
_JOB_OPTIONS = {
    JOB_PATHS["name"]: "--name",
    JOB_PATHS["vc"]: "--vc",
    JOB_PATHS["priority_class"]: "--class",
    JOB_PATHS["priority"]: "--priority",
    JOB_PATHS["retry_count"]: "--retries",
    JOB_PATHS["max_runtime"]: "--max-runtime",
    JOB_PATHS["lease"]: "--lease",
    JOB_PATHS["grace_period"]: "--grace-period",
    (*_ROOST, "array", "count"): "--array",
    (*_ROOST, "array", "maxRunning"): "--max-running",
}


class _NoSuchOption(Exception):
    pass


def run_command(draft: JobDraft, root: Node) -> str | None:
    """None if the file says something for which `roost run` has no option."""
    if [role.name for role in draft.roles] != ["main"]:
        return None
    (role,) = draft.roles
    try:
        options = [word for path, _ in leaves(root) for word in _options_for(path, root, role)]
    except _NoSuchOption:
        return None
    if STORAGES.read(root, STORAGES.path) and "--storage" not in options:  # the user's defaults
        return None
    if not draft.vc:  # the command would choose one by its hardware
        options += ["--vc", DEFAULT_VC]
    script = role.commands.strip() or "COMMAND"
    if not text_at(root, *FOLDER.path):
        options.append("--no-snapshot")
    return shlex.join(["roost", "run", *options, "--image", role.image, "--", script])


def _options_for(path: Path, root: Node, role: RoleDraft) -> Iterator[str]:
    text = text_at(root, *path)
    if option := _JOB_OPTIONS.get(path):
        yield from (option, text)
    elif path == JOB_PATHS["borrow"]:
        yield from ["--borrow"] * BOOLEANS.get(text, False)
    elif path == (*HIVED_ROLES, "main", "skuType"):
        yield from ("--sku", text)
    elif path[:2] == ("taskRoles", "main"):
        yield from _role_options(path[2:], text)
    elif path[:2] == PLUGINS:
        yield from _plugin_options(path[3:], text, role)
    else:
        match path:
            case ("extras", "storages", _, "name"):
                yield from ("--storage", text)
            case ("extras", "roost", "after", step, "job"):
                ending = text_at(root, *_ROOST, "after", step, "on")
                yield from ("--after", f"{text}:{ending}" if ending else text)
            case ("extras", "jobStatusChangeNotification", change) if change in ENDINGS and _tells_endings(
                root
            ):
                yield from ["--notify"] * (change == ENDINGS[0])
            case ("protocolVersion" | "type",) | ("extras", "roost", "after", _, "on"):
                pass
            case ("prerequisites", 0, "name" | "type" | "uri") | ("extras", "roost", "snapshot"):
                pass
            case _:
                raise _NoSuchOption


def _role_options(below: Path, text: str) -> list[str]:
    if below[:1] in (("dockerImage",), ("commands",)):
        return []
    if below == ROLE_NUMBER_PATHS["instances"]:
        return [] if text == "1" else ["--tasks", text]
    if below == ROLE_NUMBER_PATHS["memory_mib"]:
        return ["--memory", f"{text}Mi" if text.isdecimal() else text]
    for name in ("gpus", "cpus"):
        if below == ROLE_NUMBER_PATHS[name]:
            return [f"--{name}", text]
    raise _NoSuchOption


def _plugin_options(below: Path, text: str, role: RoleDraft) -> list[str]:
    if below == ("plugin",) and text in SERVICES:
        return ["--with", text]
    if below == ("parameters", "jobssh") and role.instances in ("", "1"):  # a lone task has no peers
        return []
    raise _NoSuchOption


def _tells_endings(root: Node) -> bool:
    return NOTIFY.read(root, NOTIFY.path)

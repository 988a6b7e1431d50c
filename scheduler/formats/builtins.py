"""The parameters of the plugins that run one of Roost's own scripts, as lines of shell that go before it."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from scheduler.formats.fields import Field
from scheduler.formats.references import REFERENCE, path_of
from scheduler.formats.scripts import Renderer
from scheduler.formats.ssh_keys import parse_public_key
from scheduler.formats.yaml_nodes import List, Map

MAX_ENTRIES = 100  # in a list of plugins, prerequisites or options
MAX_OPTION_LENGTH = 4_096
BARRIER_MINUTES = 30
_MAX_BARRIER_MINUTES = 7 * 24 * 60
_OUTPUT_FOLDER = '"${ROOST_OUTPUT_DIR:-$PWD}"'
_KEYS = {
    "git": ("repo_uri", "options", "clone_dir"),
    "ssh": ("jobssh", "userssh", "sshbarrier", "sshbarrierTimeout"),
    "tensorboard": ("logdir", "port"),
    "jupyter": ("root_dir",),
}


class Builtin(StrEnum):
    """Each is a script in scheduler/plugins/scripts."""

    GIT = "git"
    SSH = "ssh"
    JOBSSH = "jobssh"
    SSHBARRIER = "sshbarrier"
    TENSORBOARD = "tensorboard"
    JUPYTER = "jupyter"


WEB_SERVICES = (Builtin.JUPYTER, Builtin.TENSORBOARD)


@dataclass(frozen=True, slots=True)
class Step:
    builtin: Builtin
    lines: tuple[str, ...] = ()
    is_needed: bool = True  # if not, the task goes on when the image cannot run it


def check_keys(plugin: str, parameters: Field) -> None:
    """Once for a plugin, whereas its values are read for each role."""
    parameters.open(*_KEYS[plugin])
    if plugin == "ssh":
        parameters["userssh"].open("type", "value")


def _git(parameters: Field, renderer: Renderer) -> Iterator[Step]:
    parameters.required()
    options = []
    for option in parameters["options"].items(MAX_ENTRIES):
        if len(option.text()) > MAX_OPTION_LENGTH:
            option.report(f"An option can have at most {MAX_OPTION_LENGTH:,} characters.")
            continue
        renderer.charge(option.text(), option)
        # One entry may hold several words, as in "--depth 1". A reference must survive the split.
        text = REFERENCE.sub(lambda found: f"<%${found[1]}.{path_of(found)}%>", option.text())
        try:
            options += [_word(renderer.render(word, option)) for word in shlex.split(text)]
        except ValueError:
            option.report("This option has an unclosed quote or ends in a backslash.")
    uri = _text(parameters["repo_uri"].required(), renderer)
    folder = _text(parameters["clone_dir"], renderer) or "code"
    yield Step(Builtin.GIT, (f"repo_uri={_word(uri)}", f"clone_dir={_word(folder)}", _arguments(options)))


def _ssh(parameters: Field, renderer: Renderer) -> Iterator[Step]:
    between_tasks, barrier = _flag(parameters["jobssh"], renderer), parameters["sshbarrier"]
    # Early versions of OpenPAI listed the roles to wait for.
    waits = between_tasks and (
        bool(barrier.node.items) if isinstance(barrier.node, List) else _flag(barrier, renderer)
    )
    keys = _custom_keys(parameters["userssh"], renderer)
    yield Step(Builtin.SSH, (f"custom_keys={_word(keys)}",), is_needed=waits)
    if between_tasks:
        yield Step(Builtin.JOBSSH, is_needed=waits)
    if waits:
        seconds = _barrier_seconds(parameters["sshbarrierTimeout"], renderer)
        yield Step(Builtin.SSHBARRIER, (f"timeout_seconds={seconds}",))


def _custom_keys(userssh: Field, renderer: Renderer) -> str:
    text = _text(userssh["value"], renderer)
    if userssh["type"].text() == "system":  # the value names a key of the profile, and all of those are used
        return ""
    if _has_secret(text):
        return text
    try:
        return "\n".join(
            parse_public_key(line).line for line in text.splitlines()[:MAX_ENTRIES] if line.strip()
        )
    except ValueError as error:
        userssh["value"].report(str(error))
        return ""


def _barrier_seconds(timeout: Field, renderer: Renderer) -> int:
    text = _text(timeout, renderer) or str(BARRIER_MINUTES)
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) and 0 < float(text) <= _MAX_BARRIER_MINUTES:
        return max(1, round(float(text) * 60))
    timeout.report(f"Must be a number of minutes, above 0 and at most {_MAX_BARRIER_MINUTES:,}.")
    return 0


def _tensorboard(parameters: Field, renderer: Renderer) -> Iterator[Step]:
    logdir = parameters["logdir"]
    folders = (
        logdir.entries() if isinstance(logdir.node, Map) else {"logs": logdir} if logdir.is_given else {}
    )
    if len(folders) > MAX_ENTRIES:
        logdir.report(f"At most {MAX_ENTRIES} entries are allowed.")
    words = []
    for label, folder in list(folders.items())[:MAX_ENTRIES]:
        path = _text(folder.required(), renderer)
        if re.search("[:,]", label) or (len(folders) > 1 and "," in path):
            folder.report("TensorBoard cannot take a label with : or , or one of several paths with a comma.")
        words.append(_word(f"{label}:{path}"))
    yield Step(Builtin.TENSORBOARD, (_arguments(words or [f"logs:{_OUTPUT_FOLDER}"]),), is_needed=False)


def _jupyter(parameters: Field, renderer: Renderer) -> Iterator[Step]:
    folder = _text(parameters["root_dir"], renderer)
    yield Step(Builtin.JUPYTER, (f"root_dir={_word(folder) if folder else _OUTPUT_FOLDER}",))


READERS: Mapping[str, Callable[[Field, Renderer], Iterator[Step]]] = {
    "git": _git,
    "ssh": _ssh,
    "tensorboard": _tensorboard,
    "jupyter": _jupyter,
}


def _text(field: Field, renderer: Renderer) -> str:
    return renderer.render(field.text(), field).strip()


def _flag(field: Field, renderer: Renderer) -> bool:
    """OpenPAI takes these in quotes too, which lets a parameter fill them in."""
    text = _text(field, renderer).lower()
    if text not in ("", "true", "false"):
        field.report("Must be true or false.")
    return text == "true"


def _arguments(words: list[str]) -> str:
    return " ".join(["set --", *words])


def _has_secret(text: str) -> bool:
    return any(reference[1] == "secrets" for reference in REFERENCE.finditer(text))


def _word(text: str) -> str:
    if not _has_secret(text):
        return shlex.quote(text)
    # The secret arrives later and as typed, so only a here-document quotes it whatever it holds.
    return f"\"$(cat <<'ROOST_WORD_END'\n{text}\nROOST_WORD_END\n)\""

"""The storages that a job asks for, and the paths at which its tasks find them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from scheduler.core.mounts import StorageUse, usual_mount_path
from scheduler.formats.fields import ONE_LINE, Field

MAX_STORAGES = 32
_LONGEST_PATH = 255
_LEGACY_KEY = "storageConfigNames"
# Engines split their options at : and , and Kubernetes expands $(NAME).
_PATH = re.compile(r"/[\w./@+= -]*")
# A mount there, or on a folder above, would hide what every task needs.
_CLOSED_TREES = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/roost", "/run", "/sbin", "/sys")
_CLOSED_FOLDERS = ("/", "/tmp", "/usr", "/usr/bin", "/usr/lib", "/usr/sbin", "/var", "/var/run")


def read_storages(storages: Field, legacy: Iterable[Field]) -> tuple[StorageUse, ...] | None:
    """None asks for the user's defaults. `legacy` has the parameters of each `teamwise_storage` plugin."""
    plugins = list(legacy)
    entries = list(_entries(storages, plugins))
    if not entries:
        return None if storages.is_given or plugins else ()
    if len(entries) > MAX_STORAGES:
        storages.report(f"A job can mount at most {MAX_STORAGES} storages.")
    uses: dict[str, StorageUse] = {}
    for name, path in entries[:MAX_STORAGES]:
        text = name.required().name(ONE_LINE)
        use = StorageUse(text, (path and _read_path(path)) or usual_mount_path(text))
        if uses.get(text, use) != use:
            name.report(f"{text} is already mounted at {uses[text].path}. List each storage once.")
        elif other := next((each for each in uses.values() if each != use and each.overlaps(use)), None):
            (path or name).report(f"{use.path} overlaps {other.path}, where {other.name} is mounted.")
        uses.setdefault(text, use)
    return tuple(uses.values())


def parse_mount_path(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError("Write an absolute path, such as /mnt/data.")
    if len(text) > _LONGEST_PATH or not _PATH.fullmatch(text):
        raise ValueError(
            f"A path has at most {_LONGEST_PATH} characters: letters, digits, spaces and / . _ - + = @."
        )
    path = PurePosixPath("/" + text.lstrip("/"))
    if ".." in path.parts:
        raise ValueError("A path cannot contain `..`.")
    if str(path) in _CLOSED_FOLDERS or any(map(path.is_relative_to, _CLOSED_TREES)):
        raise ValueError(f"Tasks need {path} as it is. Choose a path such as /mnt/data.")
    return str(path)


def _read_path(path: Field) -> str:
    try:
        return parse_mount_path(text) if (text := path.text()) else ""
    except ValueError as error:
        path.report(str(error))
        return ""


def _entries(storages: Field, plugins: Iterable[Field]) -> Iterator[tuple[Field, Field | None]]:
    for storage in storages.items():
        storage.required().open("name", "mountPath")
        yield storage["name"], storage["mountPath"]
    for parameters in () if storages.is_given else plugins:
        yield from ((name, None) for name in parameters.open(_LEGACY_KEY)[_LEGACY_KEY].items())

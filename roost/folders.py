"""Which files of a folder go into its snapshot."""

import os
import stat
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from roost import credentials
from roost.errors import RoostError

OWN_RULES = ".roostignore"
_NEVER_SENT = (".git", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")  # their programs work only where they were installed

Rules = tuple[tuple[str, GitIgnoreSpec], ...]  # with the folder that each applies to, outermost first


@dataclass(frozen=True)
class Entry:
    name: str  # relative to the folder
    size: int
    is_link: bool


def entries_of(folder: Path) -> Iterator[Entry]:
    """Files and symbolic links, in a fixed order. Links are not followed."""
    folder = folder.resolve()
    if Path.home().resolve().is_relative_to(folder) or (folder / ".ssh").is_dir():
        raise RoostError(f"A snapshot of {folder} would take your keys along. Go to your project's folder.")
    try:
        yield from _walk(folder, "", _listed_by_git(folder, ""), (), ())
    except OSError as error:
        raise unreadable(error.filename, error) from None
    except RecursionError:
        raise RoostError(f"The folders in {folder} are nested too deeply.") from None


def unreadable(name: object, error: OSError) -> RoostError:
    return RoostError(
        f"Cannot read {name}: {error.strerror or error}. To leave it out, name it in {OWN_RULES}."
    )


def _walk(folder: Path, prefix: str, listed: set[str] | None, git: Rules, own: Rules) -> Iterator[Entry]:
    """In a repository git says what is `listed`. Anywhere else, the .gitignore files are read here."""
    own += _read_rules(folder / OWN_RULES, prefix)
    if listed is None:
        git += _read_rules(folder / ".gitignore", prefix)
    for child in sorted(os.scandir(folder), key=lambda child: child.name):
        name, path, is_folder = prefix + child.name, Path(child), child.is_dir(follow_symlinks=False)
        is_ignored = _excludes(git, name, is_folder) if listed is None else name not in listed
        verdict = _excludes(own, name, is_folder)
        if child.name in _NEVER_SENT or (is_ignored if verdict is None else verdict):
            continue
        if not is_folder:
            facts = child.stat(follow_symlinks=False)
            if (stat.S_ISREG(facts.st_mode) or child.is_symlink()) and not _holds_tokens(path):
                yield Entry(name, 0 if child.is_symlink() else facts.st_size, child.is_symlink())
        elif not any((path / mark).exists() for mark in _ENVIRONMENT_MARKS):
            below = None if is_ignored else listed
            if (path / ".git").exists():  # a submodule, or a repository of its own
                below = _listed_by_git(path, f"{name}/")
            yield from _walk(path, f"{name}/", below, () if is_ignored else git, own)


def _holds_tokens(path: Path) -> bool:
    return path.name == "credentials.json" and path == credentials.file().resolve()


def _read_rules(file: Path, prefix: str) -> Rules:
    if not file.is_file():
        return ()
    data = file.read_bytes()
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    try:
        return ((prefix, GitIgnoreSpec.from_lines(data.decode(encoding, "surrogateescape").splitlines())),)
    except ValueError as error:
        raise RoostError(f"{file}: {error}") from None


def _excludes(rules: Rules, name: str, is_folder: bool) -> bool | None:
    """None if no rule speaks of it."""
    for prefix, spec in reversed(rules):
        verdict = spec.check_file(name.removeprefix(prefix) + ("/" if is_folder else "")).include
        if verdict is not None:
            return verdict
    return None


def _listed_by_git(folder: Path, prefix: str) -> set[str] | None:
    """What is tracked or not ignored, with the folders above it. None where git knows of nothing."""
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    try:
        result = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except FileNotFoundError:
        return None
    if result.returncode and b"dubious ownership" in result.stderr:
        raise RoostError(f"Git will not say what it ignores here: {os.fsdecode(result.stderr).strip()}")
    listed = set()
    for line in filter(None, os.fsdecode(result.stdout).split("\0")):
        name = prefix + line.rstrip("/")
        while name and name not in listed:
            listed.add(name)
            name = name.rpartition("/")[0]
    return listed or None

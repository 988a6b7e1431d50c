"""The form's fields for arrays and dependencies."""

import re
from typing import Any

from portal.submission.added_fields import AddedField, Line
from scheduler.formats.pasted import plain
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import Node, Path, children, find, text_at
from scheduler.formats.yaml_writer import Value

_ROOST = ("extras", "roost")


class _After(Line):
    """`prepare, train:finished` for a list of {job, on}."""

    def read(self, root: Node, path: Path) -> str:
        entries = (entry for _, entry in children(find(root, *path)))
        return ", ".join(text_at(e) or f"{text_at(e, 'job')}:{text_at(e, 'on')}".rstrip(":") for e in entries)

    def write(self, editor: YamlEditor, path: Path, value: str) -> None:
        words = ":".join(part.strip() for part in re.sub("[,;]", " ", plain(value)).split(":")).split()
        entries: list[Value] = [
            {"job": job, "on": on} if on else {"job": job} for job, _, on in (w.partition(":") for w in words)
        ]
        if entries:
            editor.set(path, entries)
        else:
            editor.delete(path)


FIELDS: list[AddedField[Any]] = [
    Line(
        "array_count",
        (*_ROOST, "array", "count"),
        "Array size",
        "Makes this many jobs, each with its own $ROOST_ARRAY_INDEX from 0.",
        placeholder="No array",
    ),
    Line(
        "array_max_running",
        (*_ROOST, "array", "maxRunning"),
        "Array jobs at once",
        "The most jobs of the array that run together.",
        placeholder="All",
    ),
    _After(
        "after",
        (*_ROOST, "after"),
        "Start after",
        "Jobs or arrays that must succeed first. For another ending, write train:failed or train:finished.",
        placeholder="Names, with commas",
    ),
]

"""Kinds of field that other modules add to the form. `additions.py` lists the fields themselves.

    Line("spread", ("extras", "roost", "taskRoles", ROLE, "spread"), "Spread", "What it is for.")

A field with ROLE in its path shows once per role. Where a value is more than the scalar at its path, a
subclass overrides `read` and `write`. Like all the form's controls, these check nothing: a problem that
the job file's reader finds at or below the path shows at the field.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Generic, TypeVar

from django import forms
from django.http import QueryDict

from scheduler.formats.pasted import tidy
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import BOOLEANS, Node, Path, children, find, text_at
from scheduler.formats.yaml_writer import Bare
from scheduler.models import User

ROLE = "<role>"

Choices = list[tuple[str, str]]
V = TypeVar("V")


def posted_line(posted: str, in_file: str) -> str:
    """An input drops line breaks and a select changes them, which is no edit by the user."""
    is_same = posted.split() == in_file.split() or posted == in_file.replace("\n", "")
    return in_file if is_same else tidy(posted)


@dataclass(frozen=True)
class AddedField(ABC, Generic[V]):
    name: str
    path: Path
    label: str
    help: str
    _: KW_ONLY
    # A job's fields with the same section share a card with that title, and a role's share a row.
    # Those with none are among the advanced options.
    section: str = ""

    @abstractmethod
    def control(self, user: User, value: V) -> forms.Field | None:
        """None leaves the field out of the form, and its value as the file has it."""

    @abstractmethod
    def posted(self, post: QueryDict, key: str, in_file: V) -> V: ...

    @abstractmethod
    def read(self, root: Node, path: Path) -> V:
        """`path` has the role's name in place of ROLE. The file may be invalid in any way."""

    @abstractmethod
    def write(self, editor: YamlEditor, path: Path, value: V) -> None:
        """Called only for a value that the user has changed."""

    def path_for(self, role_name: str) -> Path:
        return tuple(role_name if step == ROLE else step for step in self.path)


@dataclass(frozen=True, kw_only=True)
class Line(AddedField[str]):
    """Text or a number. An empty one leaves the key out."""

    placeholder: str = ""

    def control(self, user: User, value: str) -> forms.Field | None:
        widget = forms.TextInput({"placeholder": self.placeholder})
        return forms.Field(label=self.label, help_text=self.help, required=False, widget=widget)

    def posted(self, post: QueryDict, key: str, in_file: str) -> str:
        return posted_line(post.get(key, ""), in_file)

    def read(self, root: Node, path: Path) -> str:
        return text_at(root, *path)

    def write(self, editor: YamlEditor, path: Path, value: str) -> None:
        if value:
            editor.set(path, Bare(value))
        else:
            editor.delete(path)


@dataclass(frozen=True, kw_only=True)
class Choice(Line):
    """One of the (value, label) pairs that a user is offered, or none, which `placeholder` names."""

    choices: Callable[[User], Choices]

    def control(self, user: User, value: str) -> forms.Field | None:
        choices = _with_strangers(self.choices(user), [value] if value else [])
        if not choices:
            return None
        widget = forms.Select(choices=[("", self.placeholder or "None"), *choices])
        return forms.Field(label=self.label, help_text=self.help, required=False, widget=widget)


@dataclass(frozen=True)
class Tick(AddedField[bool]):
    """True, or the key left out."""

    def control(self, user: User, value: bool) -> forms.Field | None:
        return forms.BooleanField(label=self.label, help_text=self.help, required=False)

    def posted(self, post: QueryDict, key: str, in_file: bool) -> bool:
        return key in post

    def read(self, root: Node, path: Path) -> bool:
        return BOOLEANS.get(text_at(root, *path), False)

    def write(self, editor: YamlEditor, path: Path, value: bool) -> None:
        if value:
            editor.set(path, Bare("true"))
        else:
            editor.delete(path)


@dataclass(frozen=True, kw_only=True)
class Ticks(AddedField[list[str]]):
    """Any of the (value, label) pairs that a user is offered, as a list."""

    choices: Callable[[User], Choices]

    def control(self, user: User, value: list[str]) -> forms.Field | None:
        choices = _with_strangers(self.choices(user), value)
        if not choices:
            return None
        widget = forms.CheckboxSelectMultiple({"class": "choices"}, choices)
        return forms.Field(label=self.label, help_text=self.help, required=False, widget=widget)

    def posted(self, post: QueryDict, key: str, in_file: list[str]) -> list[str]:
        ticked = post.getlist(key)
        return in_file if set(ticked) == set(in_file) else list(dict.fromkeys(ticked))

    def read(self, root: Node, path: Path) -> list[str]:
        return [text_at(item) for _, item in children(find(root, *path))]

    def write(self, editor: YamlEditor, path: Path, value: list[str]) -> None:
        if value:
            editor.set(path, [*value])
        else:
            editor.delete(path)


def _with_strangers(choices: Choices, values: list[str]) -> Choices:
    """A value from a file stays selected even if it is not on offer."""
    offered = dict(choices)
    return [
        *choices,
        *((v, f"{v} (not available to you)") for v in dict.fromkeys(values) if v not in offered),
    ]

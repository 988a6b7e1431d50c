"""Reads the editor back from what the browser posts, undoing what browsers do to text."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.core.exceptions import BadRequest
from django.http import QueryDict

from portal.submission.added_fields import ROLE, AddedField, posted_line
from portal.submission.additions import job_fields, role_fields
from portal.submission.editor import Editor, Pairs
from portal.submission.forms import JobForm, RoleForm
from scheduler.formats.draft import JobDraft, RoleDraft
from scheduler.formats.draft_model import draft_of, spelt_for_file
from scheduler.formats.errors import FormatError
from scheduler.formats.pasted import tidy
from scheduler.formats.secrets import MASK
from scheduler.formats.text import decode, normalize_line_ends
from scheduler.formats.yaml_nodes import Node
from scheduler.formats.yaml_reader import read_yaml


def pack(text: str) -> str:
    """For a hidden input, whose line ends a browser would otherwise rewrite."""
    return json.dumps(text)


def read_editor(post: QueryDict) -> Editor:
    editor = Editor(_unpack(post.get("source", '""')), is_users_own="is_users_own" in post)
    if "yaml" in post:
        typed = normalize_line_ends(post.get("yaml", ""))
        if typed != normalize_line_ends(editor.source):
            editor.source = typed.replace("\n", "\r\n") if "\r\n" in editor.source else typed
            editor.is_users_own = True
        return editor
    try:
        root = read_yaml(decode(editor.source))
        in_file = draft_of(root)
    except FormatError:
        raise BadRequest("The form is never shown for unreadable YAML.") from None
    editor.draft = _read_job(post, in_file)
    editor.draft.added = _read_added(post, "", job_fields(), root, None)
    for index, role in enumerate(editor.draft.roles):
        role.added = _read_added(post, f"roles-{index}-", role_fields(), root, role.original_name)
    editor.sku_counts = [tidy(post.get(f"{row}-sku_count", "")) for row in _rows(post, "roles", "name")]
    return editor


def _unpack(packed: str) -> str:
    try:
        text = json.loads(packed) if packed.startswith('"') else None
    except ValueError:
        text = None
    if not isinstance(text, str):
        raise BadRequest("The form's hidden text is damaged.")
    return text.encode(errors="replace").decode()


def _rows(post: QueryDict, section: str, field: str) -> Iterator[str]:
    index = 0
    while f"{section}-{index}-{field}" in post:
        yield f"{section}-{index}"
        index += 1


def _read_added(
    post: QueryDict, prefix: str, fields: list[AddedField[Any]], root: Node, role_name: str | None
) -> dict[str, object]:
    changes = {}
    for field in fields:
        if f"{prefix}{field.name}-is_shown" in post:
            in_file = field.read(root, field.path_for(role_name or ROLE))
            if (value := field.posted(post, prefix + field.name, in_file)) != in_file:
                changes[field.name] = value
    return changes


def _read_job(post: QueryDict, in_file: JobDraft) -> JobDraft:
    roles = {role.name: role for role in in_file.roles}
    draft = replace(
        in_file,
        parameters=_read_pairs(post, "parameters", in_file.parameters),
        secrets=_read_pairs(post, "secrets", in_file.secrets),
        roles=[_read_role(post, row, roles) for row in _rows(post, "roles", "name")],
    )
    for name in JobForm.base_fields:
        old = getattr(in_file, name)
        setattr(
            draft, name, name in post if isinstance(old, bool) else _read_line(name, post.get(name, ""), old)
        )
    return draft


def _read_role(post: QueryDict, row: str, in_file: dict[str, RoleDraft]) -> RoleDraft:
    original = post.get(f"{row}-original_name")
    role = replace(in_file.get(_unpack(original), RoleDraft())) if original else RoleDraft()
    for name in RoleForm.base_fields.keys() - {"sku_count", "commands"}:
        setattr(role, name, _read_line(name, post.get(f"{row}-{name}", ""), getattr(role, name)))
    role.commands = normalize_line_ends(post.get(f"{row}-commands", ""))
    return role


def _read_line(name: str, posted: str, in_file: str) -> str:
    line = posted_line(posted, in_file)
    return line if line == in_file else spelt_for_file(name, line)


def _read_pairs(post: QueryDict, section: str, in_file: Pairs) -> Pairs:
    keys = {key.replace("\n", ""): key for key, _ in in_file}
    pairs = []
    for row in _rows(post, section, "key"):
        key, value = post.get(f"{row}-key", ""), normalize_line_ends(post.get(f"{row}-value", ""))
        if not value and f"{row}-is_hidden" in post:
            value = MASK
        pairs.append((keys.get(key, tidy(key)), value))
    return pairs

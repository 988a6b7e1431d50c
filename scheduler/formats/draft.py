"""The submission form's view of a job file. The text stays the truth: the form only changes values in it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from scheduler.formats.draft_model import JOB_NUMBERS, JOB_PATHS, JobDraft, RoleDraft, draft_of, values_in
from scheduler.formats.draft_roles import write_roles
from scheduler.formats.errors import refusal
from scheduler.formats.text import decode, normalize_line_ends
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import Map, Path, dotted, find, is_null
from scheduler.formats.yaml_reader import MAX_KEY_LENGTH, read_yaml
from scheduler.formats.yaml_writer import Bare

__all__ = ["JobDraft", "RoleDraft", "apply_draft", "read_draft"]

_NEW_FILE = "protocolVersion: 2\ntype: job\n"
_KEY_ORDER = (
    "name",
    "type",
    "jobRetryCount",
    "prerequisites",
    "parameters",
    "secrets",
    "taskRoles",
    "deployments",
    "defaults",
    "extras",
)


def read_draft(text: str) -> JobDraft:
    """The job may be invalid or incomplete. Only YAML that cannot be read raises a FormatError."""
    return draft_of(read_yaml(decode(text)))


def apply_draft(text: str, draft: JobDraft, more: Sequence[Callable[[YamlEditor], None]] = ()) -> str:
    """The text with the draft's values, or a FormatError if YAML cannot hold them (a repeated name)."""
    original = decode(text)
    root = read_yaml(original)
    old = draft_of(root)
    if draft == old and not more:
        return text
    if not is_null(root) and not isinstance(root, Map):
        raise refusal("A job file is a YAML map with keys such as name and taskRoles.", root.line)
    start = original
    if is_null(root):
        start = "".join(f"{line}\n" for line in original.split("\n") if line.startswith("#")) + _NEW_FILE
    editor = YamlEditor(start)

    for name, path in JOB_PATHS.items():
        if (value := getattr(draft, name)) != getattr(old, name):
            _write_field(editor, path, Bare(value) if name in JOB_NUMBERS else value)
    if draft.parameters != old.parameters:
        _write_pairs(editor, "parameters", draft.parameters)
    if draft.secrets != old.secrets:
        _write_pairs(editor, "secrets", draft.secrets)
    write_roles(editor, draft.roles)
    for edit in more:
        edit(editor)

    if editor.text == original:
        return text
    changed = decode(editor.text)
    byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
    return byte_order_mark + (changed.replace("\n", "\r\n") if "\r\n" in text else changed)


def _keys_after(key: str | int) -> Sequence[str]:
    return _KEY_ORDER[_KEY_ORDER.index(str(key)) + 1 :]


def _write_field(editor: YamlEditor, path: Path, value: str | bool) -> None:
    if value == "":
        editor.delete(path)
    else:
        written = Bare(str(value).lower()) if isinstance(value, bool) else value
        editor.set(path, written, before=_keys_after(path[0]))


def _write_pairs(editor: YamlEditor, section: str, pairs: Sequence[tuple[str, str]]) -> None:
    wanted = dict(pairs)
    if len(wanted) < len(pairs):
        raise refusal("Two entries have the same name.", field=section)
    old = {dotted(path): (path, value) for path, value in values_in(find(editor.root, section))}
    new_keys, sorted_keys = wanted.keys() - old.keys(), sorted(wanted)

    def is_parent(key: str) -> bool:
        index = bisect_left(sorted_keys, f"{key}.")
        return index < len(sorted_keys) and sorted_keys[index].startswith(f"{key}.")

    if new_keys and any(map(is_parent, wanted)):
        raise refusal("A name cannot have both a value and dotted names below it.", field=section)
    if any(len(key) > MAX_KEY_LENGTH for key in new_keys):
        raise refusal(f"A name can have at most {MAX_KEY_LENGTH} characters.", field=section)

    for key, value in wanted.items():
        path, old_value = old.get(key, (tuple(key.split(".")), None))
        if old_value is None or normalize_line_ends(value) != normalize_line_ends(old_value):
            text = normalize_line_ends(value)
            if not isinstance(find(editor.root, section), Map):
                editor.set((section,), {}, before=_keys_after(section))
            editor.set((section, *path), Bare(text) if section == "parameters" else text)
    # From the end, so that removing a list's item does not move those still to be removed.
    for key, (path, _) in reversed(old.items()):
        if key not in wanted and not is_parent(key):
            editor.delete((section, *path))

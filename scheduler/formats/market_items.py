"""OpenPAI's marketplace files: a job file, or JSON with one item or a list of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from scheduler.formats.errors import refusal
from scheduler.formats.fields import MAX_NAME_LENGTH, NAME
from scheduler.formats.pasted import plain
from scheduler.formats.spelling import near_miss
from scheduler.formats.text import decode
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import children, find, text_at
from scheduler.formats.yaml_reader import read_yaml
from scheduler.formats.yaml_writer import members, to_value

MAX_IMPORT_BYTES = 4 * 2**20
MAX_ITEMS = 200

_KEYS = (
    *("name", "summary", "introduction", "description", "author", "type", "dataUrl", "protocol", "jobConfig"),
    *("tags", "categories", "category", "isPublic", "isPrivate", "groupList"),
)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_JSON_START = re.compile(r'\s*(?:\[|\{\s*")')


@dataclass(frozen=True, slots=True)
class Item:
    protocol: str
    name: str = ""
    summary: str = ""
    description: str = ""
    author: str = ""
    is_data: bool = False
    data_url: str = ""
    tags: list[str] = field(default_factory=list)
    is_public: bool = False
    groups: list[str] = field(default_factory=list)


def read_items(data: bytes | str) -> list[Item]:
    text = decode(data, MAX_IMPORT_BYTES)
    if not text.strip():
        raise refusal("The file is empty.")
    if not _JSON_START.match(text):
        return [Item(text)]
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        advice = "Look for a comma too many or too few, a comment, or quotes that are not straight."
        raise refusal(f"This is not valid JSON: {error.msg}. {advice}", error.lineno) from None
    except (RecursionError, ValueError):
        raise refusal("This JSON is nested too deeply, or has too long a number.") from None
    if isinstance(document, dict) and "taskRoles" in document:
        return [Item(text)]
    entries = document if isinstance(document, list) else [document]
    if not 1 <= len(entries) <= MAX_ITEMS:
        raise refusal(f"A file can have 1 to {MAX_ITEMS} items, and this one has {len(entries):,}.")
    return [_item(entry, f"item {number}") for number, entry in enumerate(entries, 1)]


def mend_protocol(text: str) -> str:
    """OpenPAI's own items have titles for job names and a data `uri` that is no list."""
    editor = YamlEditor(decode(text))
    if (name := text_at(editor.root, "name")) and not NAME.allows(name):
        editor.set(("name",), re.sub("[^A-Za-z0-9_-]+", "-", name).strip("-")[:MAX_NAME_LENGTH] or "job")
    text = editor.text
    for _, prerequisite in reversed(children(find(editor.root, "prerequisites"))):
        uri = find(prerequisite, "uri")
        if uri and not uri.origin and text_at(prerequisite, "type") == "data" and text_at(uri):
            text = f"{text[: uri.start]}[{json.dumps(text_at(uri), ensure_ascii=False)}]{text[uri.end :]}"
    return text


def first_paragraph(markdown: str) -> str:
    """As plain text, passing over headings and code."""
    for block in re.split(r"\n\s*\n", markdown.partition("```")[0]):
        if words := " ".join(line for line in block.split("\n") if not line.startswith("#")).split():
            return _LINK.sub(r"\1", " ".join(words)).replace("`", "").replace("**", "")
    return ""


def _item(entry: Any, where: str) -> Item:
    if not isinstance(entry, dict):
        raise refusal("Must be an object with a name and a protocol.", field=where)
    for key in entry:
        # OpenPAI's items have many more keys, so only a slip is refused.
        if key not in _KEYS and (meant := near_miss(key[:80], [each for each in _KEYS if each not in entry])):
            raise refusal(f"Unknown key. Did you mean {meant}?", field=f"{where}.{ascii(key[:80])[1:-1]}")

    def text(*spellings: str) -> str:
        key = next((key for key in spellings if entry.get(key) is not None), None)
        if key and not isinstance(entry[key], str):
            raise refusal("Must be text.", field=f"{where}.{key}")
        return str(entry[key]) if key else ""

    def names(*keys: str) -> Iterator[str]:
        for key in keys:
            listed = entry.get(key) or []
            for each in listed if isinstance(listed, list) else [listed]:
                name = each.get("name") if isinstance(each, dict) else each
                if not isinstance(name, str):
                    raise refusal("Must be a list of names.", field=f"{where}.{key}")
                yield name

    # The first marketplace kept the job as an object.
    job = entry.get("jobConfig")
    kind = plain(text("type")).lower()
    if kind != "data" and near_miss(kind[:80], ["data"]):
        raise refusal("Unknown type. Did you mean data?", field=f"{where}.type")
    is_private = entry.get("isPrivate") is True
    return Item(
        protocol=_as_yaml(job) if isinstance(job, dict) and job else text("protocol", "jobConfig"),
        name=text("name"),
        summary=text("summary", "introduction"),
        description=text("description"),
        author=text("author"),
        is_data=kind == "data",
        data_url=text("dataUrl"),
        tags=list(names("tags", "categories", "category")),
        is_public=entry.get("isPublic") is True and not is_private,
        groups=[] if is_private else list(names("groupList")),
    )


def _as_yaml(job: dict[str, Any]) -> str:
    try:
        value = to_value(read_yaml(decode(json.dumps(job, ensure_ascii=False))))
    except RecursionError:
        raise refusal("This JSON is nested too deeply.") from None
    return members(value, 0) + "\n" if isinstance(value, dict) else ""

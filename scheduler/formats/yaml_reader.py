"""Text -> YAML nodes, within limits. Messages never quote a value, since it may be a secret."""

import re
from dataclasses import dataclass, replace
from typing import Any

import yaml

from scheduler.formats.errors import FormatError, Problem, ProblemLog, refusal
from scheduler.formats.pasted import lookalike_in
from scheduler.formats.text import MAX_BYTES, describe_character
from scheduler.formats.yaml_nodes import MERGE_KEY, Entry, List, Map, Node, Scalar, is_null

MAX_DEPTH = 40
MAX_VALUES = 50_000
MAX_KEY_LENGTH = 255

_TOO_DEEP = f"The file is nested more than {MAX_DEPTH} levels deep."
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")}
_STRING_TAG = "tag:yaml.org,2002:str"
_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*(?:\s|#.*)*+)*+")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

# Noncharacters stand in, one for one, for what libyaml reads differently from js-yaml: three characters that
# it takes for line breaks, and the backslashes of escaped surrogates, which is how JSON writes an emoji.
_ORIGINALS, _STAND_INS = "\x85\u2028\u2029\\", "\ufdd0\ufdd1\ufdd2\ufdd3"
_HIDE, _RESTORE = str.maketrans(_ORIGINALS, _STAND_INS), str.maketrans(_STAND_INS, _ORIGINALS)
_MISREAD = re.compile(r"\\\\|([\x85\u2028\u2029]|\\(?=u[dD][89a-fA-F][0-9a-fA-F]{2}))")
_HIDDEN_SURROGATE = re.compile("\ufdd3u([0-9a-fA-F]{4})")


def read_yaml(text: str, max_values: int = MAX_VALUES, max_characters: int = 2 * MAX_BYTES) -> Node:
    """The limits count what aliases expand to, so later walks of the tree are bounded too."""
    try:
        return _TreeBuilder(text, max_values, max_characters).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise refusal("This is not valid YAML: it has a character or escape that is not allowed.") from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> FormatError:
    lines = text.rstrip("\n").split("\n")
    cause = re.sub(r""", but .*|(?<=character) ['"].*['"]""", "", error.problem or "cannot go on")
    is_unfinished = "end of stream" in cause or "simple key" in (error.context or "")
    mark = error.context_mark if is_unfinished and error.context_mark else error.problem_mark
    line = min(mark.line + 1, len(lines)) if mark else 1
    if "nesting depth" in cause:
        return refusal(_TOO_DEEP, line)
    if error.context and error.context_mark and error.context_mark.line + 1 < line:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    nearby = "\n".join(lines[max(line - 2, 0) : line])
    if re.match(r" *\t", lines[line - 1]):
        advice = "Indent with spaces, not tabs."
    elif "\xa0" in nearby:
        advice = "Replace the no-break spaces on this line or the one before with ordinary spaces."
    elif comment := _foreign_comment(lines, line):
        advice = f"Remove the comment on line {comment}, or begin it with #."
    elif lines[line - 1].startswith("```"):
        advice = "Remove the Markdown fence (```) around the file."
    elif "escape" in cause or "hexdecimal" in cause:
        advice = "Use single quotes around text with backslashes."
    elif is_unfinished:
        advice = "Look for a missing colon or closing quote."
    else:
        advice = "Check the indentation and brackets, and quote text that has ': ' or starts with a symbol."
    # It may be harmless prose, so the other advice stays.
    if found := lookalike_in(nearby.replace("\xa0", "")):
        advice += f" This line or the one before has the character {found}, where YAML may need a plain one."
    return refusal(f"This is not valid YAML: {cause}. {advice}", line)


@dataclass(frozen=True, slots=True)
class _Anchored:
    node: Node
    values: int
    characters: int
    height: int


def _foreign_comment(lines: list[str], line: int) -> int | None:
    """One at the top hides the bracket after it, so the parser stumbles much later."""
    return next((n for n in (1, line - 1, line) if n and re.match(r" *(?://|/\*)", lines[n - 1])), None)


class _TreeBuilder:
    def __init__(self, text: str, max_values: int, max_characters: int) -> None:
        self.text = text
        readable = _MISREAD.sub(lambda found: found[1].translate(_HIDE) if found[1] else found[0], text)
        self.has_stand_ins = readable != text
        self.next_event: Any = _PARSER(readable).get_event
        self.max_values, self.max_characters = max_values, max_characters
        self.values = self.characters = self.deepest = 0
        self.anchors: dict[str, _Anchored] = {}
        self.log = ProblemLog()

    def document(self) -> Node:
        root: Node = Scalar("")
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not is_null(node := self.node(event, 1)):
                if not is_null(root):
                    raise refusal("A second YAML document starts here. A file can hold only one.", node.line)
                root = node
        self.log.raise_if_any()
        return root

    def node(self, event: Any, depth: int) -> Node:
        line, start, end = event.start_mark.line + 1, event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            if (target := self.anchors.get(event.anchor or "")) is None:
                raise refusal("This alias has no anchor before it. Quote text that starts with *.", line)
            self.count(target.values, target.characters, depth + target.height, line)
            return replace(target.node, line=line, start=start, end=end, origin=target.node)
        if event.tag and event.tag != _STRING_TAG and event.tag not in _STANDARD_TAGS:
            self.log.add(Problem(line, "", "YAML tags are not supported. Quote text that starts with !."))
        if (event.anchor or event.tag) and (properties := _PROPERTIES.match(self.text, start, end)):
            start = properties.end()
        if not event.anchor:
            return self.content(event, depth, line, start, end)
        values, characters, deepest, self.deepest = self.values, self.characters, self.deepest, depth
        node = self.content(event, depth, line, start, end)
        self.anchors[event.anchor] = _Anchored(
            node, self.values - values, self.characters - characters, self.deepest - depth
        )
        self.deepest = max(deepest, self.deepest)
        return node

    def content(self, event: Any, depth: int, line: int, start: int, end: int) -> Node:
        if isinstance(event, yaml.ScalarEvent):
            self.count(1, len(event.value), depth, line)
            return self.scalar(event, line, start, end)
        self.count(1, 0, depth, line)
        kind = Map if isinstance(event, yaml.MappingStartEvent) else List
        node = kind(is_flow=bool(event.flow_style), line=line, start=start)
        members = []
        while type(event := self.next_event()) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            members.append(self.node(event, depth + 1))
        # The parser ends a block at the next token, which would take in the comments before that.
        node.end = event.end_mark.index if node.is_flow else members[-1].end
        if isinstance(node, Map):
            self.fill_map(node, members)
        else:
            node.items = members
        return node

    def scalar(self, event: Any, line: int, start: int, end: int) -> Scalar:
        text, style = event.value, event.style or ""
        if self.has_stand_ins:
            if style == '"':
                text = _HIDDEN_SURROGATE.sub(lambda escape: chr(int(escape[1], 16)), text)
            text = text.translate(_RESTORE)
        if style == '"' and _UNSTORABLE.search(text):
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            if found := _UNSTORABLE.search(text):
                raise refusal(f"The text contains {describe_character(found[0])}. Remove it.", line)
        elif style in ("|", ">"):
            written = self.text[start:end]
            keeps_blank_lines = "+" in written[:3]
            end = start + len(written.removesuffix("\n") if keeps_blank_lines else written.rstrip("\n"))
        is_string = event.tag == _STRING_TAG if event.tag else bool(style)
        return Scalar(text, style, is_string, line=line, start=start, end=end)

    def fill_map(self, node: Map, members: list[Node]) -> None:
        for key, value in zip(members[::2], members[1::2], strict=True):
            if not isinstance(key, Scalar) or key.origin:
                self.log.add(Problem(key.line, "", "A key must be text. Quote text that starts with {."))
            elif len(key.text) > MAX_KEY_LENGTH:
                raise refusal(f"A key can have at most {MAX_KEY_LENGTH} characters.", key.line)
            elif not key.style and key.text[:1].isspace() and (found := lookalike_in(key.text[0])):
                raise refusal(f"This line is indented with {found}. Use ordinary spaces.", key.line)
            elif first := node.written.get(key.text):
                # A key without a value may be a piece of a secret that lacks its quotes.
                name = "" if is_null(value) else key.text
                self.log.add(Problem(key.line, name, f"Duplicate key: line {first.key.line} has it already."))
            else:
                node.written[key.text] = Entry(key, value)
        if MERGE_KEY not in node.written or node.written[MERGE_KEY].key.is_string:
            node.entries = node.written
            return
        for name, entry in node.written.items():
            if name != MERGE_KEY:
                node.entries[name] = entry
                continue
            for merged in entry.value.items if isinstance(entry.value, List) else [entry.value]:
                if not isinstance(merged, Map):
                    raise refusal("Only a map, or a list of maps, can be merged with <<.", merged.line)
                for merged_name, merged_entry in merged.entries.items():
                    node.entries.setdefault(merged_name, merged_entry)

    def count(self, values: int, characters: int, depth: int, line: int) -> None:
        self.values += values
        self.characters += characters
        if depth > self.deepest:
            self.deepest = depth
            if depth > MAX_DEPTH:
                raise refusal(_TOO_DEEP, line)
        if self.values > self.max_values:
            raise refusal(f"With aliases expanded, the file has more than {self.max_values:,} values.", line)
        if self.characters > self.max_characters:
            limit = f"{self.max_characters:,} characters"
            raise refusal(f"With aliases expanded, the file has more than {limit}.", line)

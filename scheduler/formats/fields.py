"""Typed access to a YAML document. A wrong value is logged and replaced by a default, so reading goes on."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from scheduler.formats.errors import Problem, ProblemLog
from scheduler.formats.numbers import parse_whole_number
from scheduler.formats.pasted import lookalike_in
from scheduler.formats.quantities import parse_size_mib
from scheduler.formats.spelling import near_miss, suggestion
from scheduler.formats.yaml_nodes import BOOLEANS, List, Map, Node, Scalar, is_null

MAX_INT = 2**31 - 1
MAX_NAME_LENGTH = 255

_DECIMAL = re.compile(r"[-+]?[0-9][0-9_]*(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,3})?")
_OTHER_BASE = re.compile("[-+]?0(?:x[0-9a-fA-F]+|b[01]+)")


@dataclass(frozen=True, slots=True)
class NameRule:
    pattern: str
    advice: str

    def allows(self, text: str) -> bool:
        return len(text) <= MAX_NAME_LENGTH and re.fullmatch(self.pattern, text) is not None

    def __str__(self) -> str:
        return f"Use {self.advice}, at most {MAX_NAME_LENGTH} characters."


NAME = NameRule("[A-Za-z0-9_-]+", "only letters, digits, _ and -")
IDENTIFIER = NameRule("[A-Za-z_][A-Za-z0-9_]*", "only letters, digits and _, with no digit first")
ONE_LINE = NameRule(r"\S(?:.*\S)?", "one line of text with no spaces around it")


@dataclass(slots=True)
class Field:
    """A place in the document, which may be empty. A null counts as empty."""

    node: Node | None
    log: ProblemLog
    path: str = ""
    line: int | None = None
    is_moot: bool = False  # its parent is missing or wrong, and that says it all

    @property
    def is_given(self) -> bool:
        return not is_null(self.node)

    def __getitem__(self, key: str) -> "Field":
        shown = key if len(key) <= 80 and key.isprintable() else f"{key[:80]!r}"
        path = f"{self.path}.{shown}" if self.path else shown
        if isinstance(self.node, Map) and (entry := self.node.entries.get(key)):
            return Field(entry.value, self.log, path, entry.key.line)
        return Field(None, self.log, path, self.line, is_moot=not isinstance(self.node, Map))

    def renamed(self, key: str, old_key: str) -> "Field":
        """The child under its present spelling, or else its old one."""
        if self[key].is_given and self[old_key].is_given:
            self[old_key].report(f"This is the old spelling of {key}. Keep only one of them.")
        return self[old_key] if self[old_key].is_given else self[key]

    def report(self, message: str) -> None:
        self.log.add(Problem(self.line, self.path, message))

    def refuse(self, message: str) -> None:
        """Report the value. One that looks right is told which character is not."""
        self.report(message + _pasted_advice(self.node.text if isinstance(self.node, Scalar) else ""))

    def required(self) -> "Field":
        if not self.is_given and not self.is_moot:
            self.report("This field is required.")
        return self

    def non_empty(self) -> "Field":
        node = self.node
        if (isinstance(node, Map) and not node.entries) or (isinstance(node, List) and not node.items):
            self.report("At least one entry is required.")
        return self

    def entries(self, key_rule: NameRule | None = None) -> dict[str, "Field"]:
        if not isinstance(self.node, Map):
            self._expected("a map of keys and values")
            return {}
        entries = {key: self[key] for key in self.node.entries}
        for key, child in entries.items():
            if key_rule and not key_rule.allows(key):
                child.report(f"This name is not allowed. {key_rule}{_pasted_advice(key)}")
        return entries

    def closed(self, *known: str) -> "Field":
        """A map that may have only these keys."""
        for key, child in self.entries().items():
            if key not in known:
                child.report(f"Unknown key.{suggestion(key, known)}{_pasted_advice(key)}")
        return self

    def open(self, *known: str) -> "Field":
        """A map that may have any keys, except for a near miss that would go unnoticed."""
        entries = self.entries()
        absent = [key for key in known if key not in entries]
        for key, child in entries.items():
            if key not in known and (match := near_miss(key, absent)):
                child.report(f"Unknown key. Did you mean {match}?{_pasted_advice(key)}")
        return self

    def items(self, most: int = MAX_INT) -> list["Field"]:
        if not isinstance(self.node, List):
            self._expected("a list")
            return []
        if len(self.node.items) > most:
            self.report(f"At most {most:,} entries are allowed.")
        numbered = enumerate(self.node.items[:most])
        return [Field(item, self.log, f"{self.path}.{index}", item.line) for index, item in numbered]

    def text(self, default: str = "") -> str:
        if isinstance(self.node, Scalar) and self.is_given:
            return self.node.text
        self._expected("text", " Put quotes around text that has ': ' or starts with a bracket.")
        return default

    def name(self, rule: NameRule = NAME, default: str = "") -> str:
        text = self.text(default)
        if isinstance(self.node, Scalar) and self.is_given and not rule.allows(text):
            self.refuse(f"This value is not allowed. {rule}")
        return text

    def choice(self, known: Collection[str], default: str = "") -> str:
        text = self.text(default)
        if text not in known and isinstance(self.node, Scalar) and self.is_given:
            self.refuse(f"Must be {' or '.join(known)}.")
            return default
        return text

    def flag(self, default: bool) -> bool:
        if isinstance(self.node, Scalar) and not self.node.is_string and self.node.text in BOOLEANS:
            return BOOLEANS[self.node.text]
        if self.is_given:
            self.refuse("Must be true or false, without quotes.")
        return default

    def integer(self, default: int, minimum: int = 0, maximum: int = MAX_INT) -> int:
        if not self.is_given:
            return default
        text = self.node.text if isinstance(self.node, Scalar) else ""
        number = _number(text)
        if number is None or number != number.to_integral_value():
            self.refuse(f"Must be a whole number.{_in_digits(text)}")
        elif isinstance(self.node, Scalar) and self.node.is_string:
            self.report("Must be a whole number, without quotes.")
        elif re.match("[-+]?0[0-9_]", text):
            self.report("Remove the leading zero: YAML would read this number as octal.")
        elif number < minimum:
            self.report(f"Must be at least {minimum:,}." if minimum else "Must not be negative.")
        elif number > maximum:
            self.report(f"Must be at most {maximum:,}.")
        else:
            return int(number)
        return default

    def mebibytes(self) -> int:
        """A bare number, as OpenPAI has it. For one with a unit, the message does the sum."""
        if isinstance(self.node, Scalar):
            with suppress(ValueError):
                self.report(f"Must be a number of MiB, with no unit. Write {parse_size_mib(self.node.text)}.")
                return 0
        return self.integer(0)

    def parsed(self, parse: Callable[[str], int]) -> int | None:
        """The text as read by a function whose ValueError names the cause."""
        if not isinstance(self.node, Scalar) or not self.is_given:
            self._expected("a single value")
            return None
        try:
            return parse(self.node.text)
        except ValueError as error:
            self.refuse(str(error))
            return None

    def _expected(self, kind: str, advice: str = "") -> None:
        if self.is_given:
            node = self.node
            found = "a map" if isinstance(node, Map) else "a list" if isinstance(node, List) else "one value"
            self.report(f"Must be {kind}, not {found}.{advice}")


def _pasted_advice(text: str) -> str:
    return f" It has the character {found}: type it again." if (found := lookalike_in(text)) else ""


def _in_digits(text: str) -> str:
    try:
        return f" Write {parse_whole_number(text)}."
    except ValueError:
        return ""


def _number(text: str) -> Decimal | None:
    if len(text) > 100:
        return None
    if _OTHER_BASE.fullmatch(text):
        return Decimal(int(text, 0))
    return Decimal(text.replace("_", "")) if _DECIMAL.fullmatch(text) else None

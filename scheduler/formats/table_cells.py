"""Numbers, flags and times in the cells of a table. A ValueError says what to write instead."""

import re
from collections.abc import Callable, Collection
from datetime import datetime

from scheduler.formats.dates import parse_time
from scheduler.formats.durations import MAX_SECONDS, parse_duration
from scheduler.formats.numbers import parse_number
from scheduler.formats.pasted import plain
from scheduler.formats.spelling import suggestion

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(f"[0-9]+[-/.年][0-9]+[-/.月][0-9]|(?:[0-9]+[- ])?(?:{_MONTHS})", re.IGNORECASE)
_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        value = parse_number(text)
        if value.denominator != 1 or not least <= value <= most:
            raise ValueError(f"Write a whole number from {least:,} to {most:,}.")
        return int(value)

    return parse


def flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError("Write true or false.")
    return _FLAGS[text.lower()]


def one_of(kind: str, names: Collection[str]) -> Callable[[str], str]:
    """In any letter case, where that leaves no doubt."""

    def parse(text: str) -> str:
        matches = [text] if text in names else [name for name in names if name.lower() == text.lower()]
        if len(matches) != 1:
            raise ValueError(f"There is no such {kind}.{suggestion(text, names)}")
        return matches[0]

    return parse


def seconds(text: str) -> int:
    """A duration, or a bare number of seconds, which is rounded."""
    if not re.fullmatch(r"[-+0-9.,eE' ]+", plain(text)):
        return parse_duration(text)
    if (value := round(parse_number(text))) > MAX_SECONDS:
        raise ValueError(f"Write at most {MAX_SECONDS:,} seconds.")
    return value


def moment(text: str) -> int | datetime:
    """Seconds from any start, or a date and time."""
    return parse_time(text) if _DATE.match(text) else seconds(text)


def inert(text: str) -> str:
    """For a cell that Roost writes: a spreadsheet would run one that looks like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1].isspace() else text

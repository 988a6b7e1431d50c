"""Durations as people write them: 90s, 45m, 12h, 7d, 1h30m, 1.5 hours, 12:00:00 or 2-12:00:00."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction

from scheduler.formats.pasted import plain

MAX_SECONDS = 2**31 - 1

_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_TYPED_UNITS = {"w": 7 * 86400, **_UNIT_SECONDS}
# With three decimals, a comma may mark thousands.
_COUNT = r"([0-9]{1,12}(?:[.,][0-9]{1,2})?)"
_WITH_UNITS = re.compile("".join(f"(?:{_COUNT} ?{unit}(?:,? and |,? )?)?" for unit in _TYPED_UNITS))
_UNIT_WORDS = re.compile(r"(?<![a-z])(?:week|wk|day|hour|hr|minute|min|second|sec)s?(?![a-z])")
# The days as Slurm, Python and pandas write them.
_CLOCK = re.compile("(?:([0-9]{1,12})(?:-| ?d,? ))?([0-9]{1,12}):([0-5][0-9]):([0-5][0-9])")


def parse_duration(text: str) -> int:
    """The duration in seconds. A ValueError says what to write instead."""
    typed = " ".join(plain(text).split())
    text = _UNIT_WORDS.sub(lambda word: word[0][0], typed.lower())
    if text == "0":
        return 0
    if re.fullmatch("[0-9]+ ?M", typed):
        raise ValueError("M could be minutes or months. Write a duration such as 90s, 45m or 30d.")
    if clock := _CLOCK.fullmatch(text):
        seconds = _total(clock.groups("0"), _UNIT_SECONDS)
    elif text and (parts := _WITH_UNITS.fullmatch(text)):
        seconds = _total(parts.groups("0"), _TYPED_UNITS)
    elif text.isdecimal():
        raise ValueError("A duration needs a unit: s, m, h or d, as in 90s or 12h.")
    elif re.fullmatch("[0-9]+:[0-9]+", text):
        raise ValueError("This could be hours or minutes. Write all three parts, as in 12:00:00.")
    else:
        raise ValueError("Write a duration such as 90s, 45m, 12h, 7d or 12:00:00.")
    if seconds > MAX_SECONDS:
        raise ValueError(f"A duration can be at most {MAX_SECONDS // 86400}d.")
    return seconds


def _total(counts: Iterable[str], units: Mapping[str, int]) -> int:
    pairs = zip(counts, units.values(), strict=True)
    return math.ceil(sum(Fraction(count.replace(",", ".")) * size for count, size in pairs if count != "0"))


def format_duration(seconds: int) -> str:
    """The exact duration in the largest unit that divides it."""
    if seconds == 0:
        return "0s"
    return next(f"{seconds // size}{unit}" for unit, size in _UNIT_SECONDS.items() if seconds % size == 0)


def roughly(seconds: float, parts: int = 2) -> str:
    """In its largest units, for people to read: "3h 5m"."""
    rest, shown = max(0, int(seconds)), []
    for unit, size in [(unit, size) for unit, size in _UNIT_SECONDS.items() if size <= rest][:parts]:
        count, rest = divmod(rest, size)
        if count:
            shown.append(f"{count}{unit}")
    return " ".join(shown) or "0s"

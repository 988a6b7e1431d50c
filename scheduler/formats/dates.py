"""Days and times as spreadsheets write them, each in its country's way. One with two readings is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

from scheduler.formats.pasted import plain

SPREADSHEET_DAY = re.compile("[45][0-9]{4}(?:[.,][0-9]+)?")  # the years 2009 to 2064

_DAY_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y"),
)
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_DAY_AND_CLOCK = re.compile(r"(.{6,30}?),?(?:[ T]([0-9]{1,2}:.{2,30}))?")


def parse_day(text: str) -> date:
    readings = _readings(re.sub(r"[ T](0?0:00(:00(\.0+)?)?Z?|12:00(:00)? AM)$", "", plain(text)))
    if SPREADSHEET_DAY.fullmatch(text):
        raise ValueError("This looks like a spreadsheet's day number. Write the day as YYYY-MM-DD.")
    if len(readings) != 1:
        raise ValueError(f"{_doubt(readings)}Write the day as YYYY-MM-DD.")
    return readings[0]


def parse_time(text: str) -> datetime:
    """One without a zone is taken as UTC."""
    text = plain(text).upper()
    with suppress(ValueError):
        time = datetime.fromisoformat(text.replace("/", "-").replace(" UTC", "Z"))
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    parts = _DAY_AND_CLOCK.fullmatch(text)
    days = _readings(parts[1]) if parts else ()
    for form in _CLOCK_FORMATS if parts and len(days) == 1 else ():
        with suppress(ValueError):
            clock = datetime.strptime((parts and parts[2]) or "0:00", form).replace(tzinfo=UTC)
            return datetime.combine(days[0], clock.timetz())
    raise ValueError(f"Write a date with the year first, as in 2025-03-31 14:05:00. {_doubt(days)}".strip())


@lru_cache(maxsize=1024)  # a long trace has few days
def _readings(text: str) -> tuple[date, ...]:
    text, days = re.sub(r"(?i)(?<=[0-9])(?:st|nd|rd|th)\b|,", "", text), set()
    if len(text) < (8 if text.isdecimal() else 6):  # strptime would read 202712 as 2 January
        return ()
    for form in _DAY_FORMATS:
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).replace(tzinfo=UTC).date())
    return tuple(sorted(days))


def _doubt(readings: tuple[date, ...]) -> str:
    return f"It could be {' or '.join(map(str, readings))}. " if len(readings) > 1 else ""

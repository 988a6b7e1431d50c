"""Where an axis has its ticks, and how its values read."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from math import ceil, floor, log10

_MINUTE, _HOUR, _DAY = 60, 3600, 24 * 3600
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(count * _MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 4, 7, 14, 28, 56, 91, 182)),
)
_MOST_TIME_TICKS = 5  # as many labels as fit on a phone
_MOST_VALUE_STEPS = 4


@dataclass(frozen=True, slots=True)
class Unit:
    name: str = ""
    least_top: float = 1  # the axis reaches at least this, as 100 for a percentage
    is_whole: bool = False  # no ticks between whole numbers

    def show(self, value: float | None) -> str:
        if value is None:
            return "unknown"
        text = number(value)
        name = self.name.removesuffix("s") if text == "1" and len(self.name) > 2 else self.name
        return f"{text}{'' if name == '%' else ' '}{name}".strip()


def number(value: float) -> str:
    digits = 0 if value >= 100 else 1 if value >= 1 else 2
    return f"{round(value, digits):,.12g}"


def value_ticks(highest: float, unit: Unit) -> list[float]:
    """Round values from zero to the first that is not below the highest."""
    highest = round(max(highest, unit.least_top), 6)  # a mean of 100s may come out a hair above
    magnitude = 10.0 ** floor(log10(highest / _MOST_VALUE_STEPS))
    steps = (factor * magnitude for factor in (1, 2, 2.5, 5, 10))
    fitting = (step for step in steps if step * _MOST_VALUE_STEPS >= highest)
    step = next((each for each in fitting if each.is_integer() or not unit.is_whole), 1.0)
    return [index * step for index in range(ceil(round(highest / step, 6)) + 1)]


def time_ticks(start: int, end: int) -> list[tuple[int, str]]:
    # Labels with seconds are longer.
    fitting = (each for each in _TIME_STEPS if (end - start) / each < _MOST_TIME_TICKS - (each < _MINUTE))
    step = next(fitting, 364 * _DAY)
    pattern = "%H:%M:%S" if step < _MINUTE else "%H:%M"
    return [
        (at, clock(at, pattern if at % _DAY else "%-d %b"))
        for at in range(ceil(start / step) * step, end + 1, step)
    ]


@lru_cache(maxsize=1024)  # a page's charts share their moments
def clock(at: int, pattern: str) -> str:
    return datetime.fromtimestamp(at, UTC).strftime(pattern)

"""Amounts and lists in the words of wait reasons and refusals."""

from collections.abc import Iterable, Sequence

from scheduler.core.amounts import plural
from scheduler.core.caps import JOBS, Excess

GPUS, CPUS, MEMORY, TASK_SLOTS = range(4)  # positions in Amounts
_NOUNS = ("GPU", "CPU", "", "task slot", "port")
_MOST_NAMED = 3


def figure(resource: int, value: float) -> str:
    if resource == MEMORY:
        return f"{round(value / 1024, 2):,.10g} GiB" if value >= 1024 else f"{value:,} MiB"
    return f"{value / 1000 if resource == CPUS else value:,.10g}"


def quantity(resource: int, value: float, *, in_jobs: bool = False) -> str:
    """`in_jobs` reads the resource as a position in a cap, which has jobs where amounts have task slots."""
    if resource == MEMORY:
        return f"{figure(resource, value)} of memory"
    noun = "job" if in_jobs and resource == JOBS else _NOUNS[resource]
    return plural(value / 1000 if resource == CPUS else value, noun)


def cap_text(excess: Excess) -> str:
    return quantity(excess.resource, excess.cap, in_jobs=True) + (f" on {excess.sku}" if excess.sku else "")


def all_of(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: Sequence[str], separator: str = ", ") -> str:
    more = len(names) - _MOST_NAMED
    return separator.join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")

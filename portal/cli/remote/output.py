"""Tables, fields and JSON. Everything from a server passes `plain`, since other users wrote some of it."""

import json
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import click

from scheduler.formats.durations import roughly

# Control characters, line separators, and those that turn the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STATE_COLOURS = {
    "WAITING": "yellow",
    "RUNNING": "cyan",
    "STOPPING": "magenta",
    "SUCCEEDED": "green",
    "FAILED": "red",
    "STOPPED": "bright_black",
}
_TIME_KEY = re.compile("at|since|emptyBy|.*At|.*Until")
_GAP = "  "
_NARROWEST_LAST_COLUMN = 24


class Coloured(NamedTuple):
    text: str
    colour: str | None


def plain(value: object) -> str:
    """One line, in which a control character shows as its escape."""
    return _UNSAFE.sub(lambda found: repr(found[0])[1:-1], str(value))


def state(name: str) -> Coloured:
    return Coloured(name, _STATE_COLOURS.get(name))


def say(*parts: object, err: bool = False) -> None:
    click.echo("".join(map(_painted, parts)), err=err)


def heading(text: str) -> None:
    click.echo(click.style(plain(text), bold=True))


def note(*parts: object) -> None:
    """For people only: a script reads stdout."""
    say(*parts, err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str = "") -> None:
    """A column that is empty throughout is left out. Only on a terminal is the last one wrapped."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        return note(if_empty) if if_empty else None
    kept = [column for column in range(len(heads)) if any(row[column].text for row in cells)]
    lines = [[Coloured(heads[column].upper(), "bright_black") for column in kept]]
    lines += [[row[column] if row[column].text else _cell("-") for column in kept] for row in cells]
    return _print_columns(lines)


def print_records(
    records: Iterable[Mapping[str, Any]], columns: Mapping[str, str], if_empty: str = ""
) -> None:
    """`columns` has a dotted key for each head. Times are shown from now."""

    def pick(value: Any, key: str) -> object:
        for step in key.split("."):
            value = value.get(step)
        return since(datetime.fromisoformat(value)) if value and _TIME_KEY.fullmatch(key) else value

    print_table(list(columns), [[pick(each, key) for key in columns.values()] for each in records], if_empty)


def print_fields(fields: dict[str, object]) -> None:
    """A list takes one line for each of its values."""
    lines = []
    for name, given in fields.items():
        values = [_cell(each) for each in (given if isinstance(given, list) else [given])]
        for number, value in enumerate(each for each in values if each.text):
            lines.append([Coloured("" if number else name, "bright_black"), value])
    if lines:
        _print_columns(lines)


def since(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return f"{roughly(seconds)} ago" if seconds > -1 else f"in {roughly(-seconds)}"


def clock(moment: datetime | None) -> str:
    """In the local time zone."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def clock_and_since(moment: datetime | None) -> str:
    return f"{clock(moment)} ({since(moment)})" if moment else ""


def _cell(value: object) -> Coloured:
    if isinstance(value, Coloured):
        return Coloured(plain(value.text), value.colour)
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    elif isinstance(value, dict):
        value = ", ".join(f"{key}={each}" for key, each in value.items())
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    elif isinstance(value, float):
        value = f"{round(value, 2):.12g}"
    return Coloured("" if value is None else plain(value), None)


def _painted(part: object) -> str:
    text, colour = _cell(part)
    return click.style(text, fg=colour) if colour else text


def _print_columns(lines: list[list[Coloured]]) -> None:
    widths = [max(_width(line[column].text) for line in lines) for column in range(len(lines[0]) - 1)]
    indent = sum(widths) + len(_GAP) * len(widths)
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    for *first, last in lines:
        padded = (
            _painted(cell) + " " * (width - _width(cell.text))
            for cell, width in zip(first, widths, strict=True)
        )
        text = last.text
        if _NARROWEST_LAST_COLUMN <= room < _width(text):
            text = click.wrap_text(text, room).replace("\n", "\n" + " " * indent)
        click.echo(_GAP.join([*padded, click.style(text, fg=last.colour) if last.colour else text]))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    printed = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in printed)

"""A CSV file as people and spreadsheets save it -> rows whose cells know their line and column."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from scheduler.formats.errors import Problem, ProblemLog, refusal
from scheduler.formats.pasted import plain, tidy
from scheduler.formats.spelling import near_miss
from scheduler.formats.text import decode

Value = TypeVar("Value")

_DELIMITERS = ",;\t|"
_MAX_ROWS_ABOVE_HEADER = 20
_SHOWN_LENGTH = 40
_TOTALS = ("total", "totals", "grand total")
_MARKDOWN = re.compile("```|:?---+:?$")  # a fence, and the rule below a header


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: Mapping[str, str]
    log: ProblemLog

    def get(
        self, column: str, parse: Callable[[str], Value], default: Value, *, required: bool = False
    ) -> Value:
        """A ValueError of `parse` is logged, and reading goes on with the default."""
        text = self.cells.get(column, "")
        if text:
            try:
                return parse(text)
            except ValueError as error:
                shown = text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."
                self.report(column, f"Found {shown!r}. {error}")
        elif required:
            self.report(column, "This cell must not be empty.")
        return default

    def report(self, column: str, message: str) -> None:
        self.log.add(Problem(self.line, column, message))


class Table:
    """The header is the first row that has two of the known columns. Titles above it are passed over."""

    def __init__(
        self,
        data: bytes | str,
        known: Collection[str],
        max_bytes: int,
        max_rows: int,
        *,
        aliases: Mapping[str, str] | None = None,
        may_have_one: bool = False,
    ) -> None:
        self.log, self._max_rows, self._aliases = ProblemLog(), max_rows, aliases or {}
        self._text = decode(data, max_bytes)
        if not self._text.strip():
            raise refusal("The file is empty.")
        header = self._find_header(known, 2) or (may_have_one and self._find_header(known, 1))
        if not header:
            raise refusal(f"No header was found. It names columns such as {', '.join(islice(known, 4))}.", 1)
        self._delimiter, self.header_line, self.columns = header

    def require(self, required: Collection[str], optional: Collection[str]) -> list[str]:
        """Check the header, and return the columns that are not read."""
        known = [*required, *optional]
        others = [column for column in self.columns if column and column not in known]
        absent = [column for column in known if column not in self.columns]
        slips = {meant: column for column in others if (meant := near_miss(column, absent))}
        problems = [(column, f"Unknown column. Did you mean {meant}?") for meant, column in slips.items()]
        problems += [(c, "This column is missing.") for c in absent if c in required and c not in slips]
        problems += [(c, "This column is given twice.") for c in known if self.columns.count(c) > 1]
        for column, message in problems:
            self.log.add(Problem(self.header_line, column, message))
        self.log.raise_if_any()
        return others

    def __iter__(self) -> Iterator[Row]:
        width = max(position for position, column in enumerate(self.columns, start=1) if column)
        line, cells = 0, list[str]()
        for number, (line, cells) in enumerate(self._body()):
            if number == self._max_rows:
                raise refusal(f"The file has more than the limit of {self._max_rows:,} rows.", line)
            if any(cells[len(self.columns) :]) or len(cells) < width:
                advice = f" Put quotes around a value with {self._delimiter!r} in it." * (len(cells) > width)
                self.log.add(
                    Problem(line, "", f"The row has {len(cells)} cells, and the header {width}.{advice}")
                )
            else:
                yield Row(line, dict(zip(self.columns, cells, strict=False)), self.log)
        if next(filter(None, cells), "").lower().rstrip(":") in _TOTALS:
            self.log.add(Problem(line, "", "The last row looks like a row of totals. Remove it."))

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        for line, cells in _records(self._text, self._delimiter, strict=True):
            if line > self.header_line and not all(map(_MARKDOWN.match, filter(None, cells))):
                yield line, cells

    def _find_header(self, known: Collection[str], least: int) -> tuple[str, int, list[str]] | None:
        for line, text in enumerate(islice(io.StringIO(self._text), _MAX_ROWS_ABOVE_HEADER + 1), start=1):
            for delimiter in _DELIMITERS:
                for _, cells in _records(text, delimiter, strict=False):
                    columns = [
                        re.sub(r"[\s_()\[\]*:-]+", "_", plain(cell).lower()).strip("_") for cell in cells
                    ]
                    columns = [self._aliases.get(column, column) for column in columns]
                    if sum(column in known for column in columns) >= least:
                        return delimiter, line, columns
        return None


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield line, [tidy(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise refusal(f"This row is not valid CSV ({error}). Check its quotes.", line) from None

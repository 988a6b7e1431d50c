"""Queries that are turned into SQL once, and small ones planned once, as each takes longer than a run."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache, wraps
from typing import Any, TypeGuard, TypeVar, TypeVarTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from scheduler.models.row_readers import reader_of

Row = TypeVar("Row")
Arguments = TypeVarTuple("Arguments")
# A kept plan may date from when its table was small. For many values it could read all of it for each.
_MOST_VALUES_FOR_KEPT_PLAN = 8


@dataclass(frozen=True, slots=True)
class _Blank:
    position: int


def prepared(build: Callable[[*Arguments], "QuerySet[Any, Row]"]) -> Callable[[*Arguments], list[Row]]:
    """Makes a function that returns a queryset return its rows instead.

    `build` runs once, with blanks for its arguments. So it may only pass them to filters, and whatever
    varies, such as the time, must be one of them: a number, text, a time, or for `__in` a collection
    of numbers or of texts. It may return values, or models without annotations or prefetching.
    """

    @cache
    def compiled(array_types: tuple[str, ...]) -> _Statement:
        return _Statement(build(*(_blank(*each) for each in enumerate(array_types))))  # type: ignore[arg-type]

    @wraps(build)
    def run(*arguments: *Arguments) -> list[Row]:
        sizes = [len(each) for each in arguments if _is_many(each)]
        if 0 in sizes:
            return list(build(*arguments))  # the ORM knows what an empty collection means for the query
        statement, connection = compiled(tuple(map(_array_type, arguments))), connections[DEFAULT_DB_ALIAS]
        values = [_for_database(each, connection) for each in arguments]
        if max(sizes, default=0) > _MOST_VALUES_FOR_KEPT_PLAN:
            return statement.run(connection, values)
        with keeping_plans(connection):
            return statement.run(connection, values)

    return run


class _Statement:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._parameters = compiler.as_sql()
        self._read = reader_of(queryset, compiler)
        # PostgreSQL wants what a DISTINCT is ordered by among the columns.
        self._width = compiler.col_count if compiler.has_extra_select else None
        columns = [column for column, *_ in compiler.select[: compiler.col_count]]
        self._converters = [
            (position, convert, column)
            for position, (converters, column) in compiler.get_converters(columns).items()
            for convert in converters
        ]

    def run(self, connection: Any, values: Sequence[Any]) -> list[Any]:
        parameters = [values[each.position] if type(each) is _Blank else each for each in self._parameters]
        with connection.cursor() as cursor, connection.wrap_database_errors:
            cursor.execute(self._sql, parameters)
            rows = cursor.cursor.fetchall()
        if self._converters or self._width:
            rows = (self._converted(row, connection) for row in rows)
        return list(map(self._read, rows))

    def _converted(self, stored: Sequence[Any], connection: Any) -> list[Any]:
        row = list(stored[: self._width])
        for position, convert, column in self._converters:
            row[position] = convert(row[position], column, connection)
        return row


@contextmanager
def keeping_plans(connection: Any) -> Iterator[None]:
    """Django's cursors put the values into the SQL, so PostgreSQL never sees the same statement twice."""
    if connection.vendor != "postgresql":
        yield
        return
    connection.ensure_connection()
    driver = connection.connection
    usual = driver.cursor_factory, driver.prepare_threshold
    driver.cursor_factory, driver.prepare_threshold = connection.Database.Cursor, 1
    try:
        yield
    finally:
        driver.cursor_factory, driver.prepare_threshold = usual


def _is_many(argument: object) -> TypeGuard[Collection[Any]]:
    return not isinstance(argument, int | str) and isinstance(argument, Collection)


def _array_type(argument: Any) -> str:
    """Empty for a single value: with an array, PostgreSQL would find the kept plan worse and plan anew."""
    if not _is_many(argument) or len(argument) == 1:
        return ""
    return "text[]" if isinstance(next(iter(argument)), str) else "bigint[]"


def _blank(position: int, array_type: str) -> RawSQL:
    if not array_type:
        return RawSQL("%s", [_Blank(position)])
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        return RawSQL(f"SELECT unnest(%s::{array_type})", [_Blank(position)])
    return RawSQL("SELECT value FROM json_each(%s)", [_Blank(position)])


def _for_database(argument: Any, connection: Any) -> Any:
    if isinstance(argument, datetime):
        return connection.ops.adapt_datetimefield_value(argument)
    if not _is_many(argument):
        return argument
    if len(argument) == 1:
        return next(iter(argument))
    if connection.vendor != "postgresql":
        return json.dumps(list(argument))
    # The driver takes ten times as long to spell out numbers.
    return list(argument) if _array_type(argument) == "text[]" else f"{{{','.join(map(str, argument))}}}"

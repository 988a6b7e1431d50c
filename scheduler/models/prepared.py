"""Queries that are turned into SQL once, and small ones planned once, as each takes longer than a run."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from functools import cache, wraps
from typing import Any, TypeGuard, TypeVar, TypeVarTuple

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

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
    of numbers or of texts.
    """

    @cache
    def compiled(array_types: tuple[str, ...]) -> tuple[Any, Any, str, Any]:
        queryset = build(*(_blank(*each) for each in enumerate(array_types)))  # type: ignore[arg-type]
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, blanks = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda _: converters
        return queryset, compiler, sql, blanks

    @wraps(build)
    def run(*arguments: *Arguments) -> list[Row]:
        if any(_is_many(each) and not each for each in arguments):
            return list(build(*arguments))  # the ORM knows what an empty collection means for the query
        template, compiler, sql, blanks = compiled(tuple(map(_array_type, arguments)))
        connection = connections[DEFAULT_DB_ALIAS]
        values = [_for_database(each, connection) for each in arguments]
        parameters = [values[each.position] if isinstance(each, _Blank) else each for each in blanks]
        # Copies, since threads share the originals. The compiler also knows how to read the rows.
        queryset, compiler = template.all(), copy(compiler)
        compiler.connection, compiler.as_sql = connection, lambda: (sql, parameters)
        queryset.query.get_compiler = lambda *_, **__: compiler
        is_small = all(len(each) <= _MOST_VALUES_FOR_KEPT_PLAN for each in arguments if _is_many(each))
        with _keeping_plans(connection) if is_small and connection.vendor == "postgresql" else nullcontext():
            return list(queryset)

    return run


@contextmanager
def _keeping_plans(connection: Any) -> Iterator[None]:
    """Django's cursors put the values into the SQL, so PostgreSQL never sees the same statement twice."""
    connection.ensure_connection()
    driver = connection.connection
    usual = driver.cursor_factory, driver.prepare_threshold
    driver.cursor_factory, driver.prepare_threshold = connection.Database.Cursor, 1
    try:
        yield
    finally:
        driver.cursor_factory, driver.prepare_threshold = usual


def _is_many(argument: object) -> TypeGuard[Collection[Any]]:
    return isinstance(argument, Collection) and not isinstance(argument, str)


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

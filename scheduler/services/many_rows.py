"""Statements on many rows. The ORM takes longer to compile them than the database takes to run them."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.expressions import RawSQL

Rows = Sequence[models.Model]
Fields = Sequence["models.Field[Any, Any]"]


def among(ids: Iterable[int]) -> RawSQL:
    """For `__in`, as one parameter however many there are."""
    if _is_postgres():
        return RawSQL("SELECT unnest(%s::bigint[])", [f"{{{','.join(map(str, ids))}}}"])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(ids))])


def insert_ids(model: type[models.Model], key: str, ids: Iterable[int]) -> None:
    """A row for each, with only this foreign key."""
    chosen = among(ids)
    _execute(f"INSERT INTO {model._meta.db_table} ({key}_id) {chosen.sql}", chosen.params)


def count_up(model: type[models.Model], key: str, count: str, ids: Iterable[int]) -> None:
    """Add 1 to the count of the row with each of these foreign keys, or make that row."""
    table, chosen = model._meta.db_table, among(set(ids))
    # Without a WHERE, SQLite would read ON as part of a join.
    _execute(
        f"INSERT INTO {table} ({key}_id, {count}) SELECT *, 1 FROM ({chosen.sql}) AS chosen WHERE true "
        f"ON CONFLICT ({key}_id) DO UPDATE SET {count} = {table}.{count} + 1",
        chosen.params,
    )


def update_rows(rows: Rows, names: Sequence[str]) -> None:
    """Store these fields of rows that exist."""
    if not rows:
        return
    table, fields = rows[0]._meta.db_table, _fields(rows, [*names, "id"])
    *columns, _ = _columns(fields)
    if _is_postgres():
        settings = ", ".join(f"{column} = given.{column}" for column in columns)
        _run(f"UPDATE {table} SET {settings} FROM {_given(table)} WHERE {table}.id = given.id", rows, fields)
    else:
        _run(
            f"UPDATE {table} SET {', '.join(f'{each} = %s' for each in columns)} WHERE id = %s", rows, fields
        )


def insert_rows(rows: Rows, unique: Sequence[str] = (), or_update: Sequence[str] = ()) -> None:
    """The rows do not learn their ids. One whose `unique` fields exist already changes only `or_update`."""
    if not rows:
        return
    table = rows[0]._meta.db_table
    fields = [field for field in rows[0]._meta.concrete_fields if not field.primary_key]
    columns, marks = ", ".join(_columns(fields)), ", ".join(["%s"] * len(fields))
    source = f"SELECT {columns} FROM {_given(table)}" if _is_postgres() else f"VALUES ({marks})"
    statement = f"INSERT INTO {table} ({columns}) {source}"
    if unique:
        settings = ", ".join(f"{each} = EXCLUDED.{each}" for each in _columns(_fields(rows, or_update)))
        statement += f" ON CONFLICT ({', '.join(_columns(_fields(rows, unique)))}) DO UPDATE SET {settings}"
    _run(statement, rows, fields)


def _execute(statement: str, parameters: Sequence[Any]) -> None:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)


def _is_postgres() -> bool:
    return connections[DEFAULT_DB_ALIAS].vendor == "postgresql"


def _given(table: str) -> str:
    return f"json_populate_recordset(NULL::{table}, %s) AS given"


def _fields(rows: Rows, names: Sequence[str]) -> Fields:
    by_name = {field.name: field for field in rows[0]._meta.concrete_fields}
    return [by_name[name] for name in names]


def _columns(fields: Fields) -> list[str]:
    return [f'"{field.column}"' for field in fields]


def _run(statement: str, rows: Rows, fields: Fields) -> None:
    """PostgreSQL gets all rows as one JSON value. SQLite is in this process, so a loop is as quick."""
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        if _is_postgres():
            records = [{field.column: getattr(row, field.attname) for field in fields} for row in rows]
            cursor.execute(statement, [json.dumps(records, default=datetime.isoformat)])
        else:
            cursor.executemany(statement, [[_stored(row, f, connection) for f in fields] for row in rows])


def _stored(row: models.Model, field: "models.Field[Any, Any]", connection: Any) -> Any:
    value = getattr(row, field.attname)
    is_ready = value is None or (type(value) in (int, str, bool) and type(field) is not models.JSONField)
    return value if is_ready else field.get_db_prep_save(value, connection)

"""Statements on many rows. The ORM takes longer to compile them than the database takes to run them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from scheduler.models.prepared import keeping_plans

Rows = Sequence[models.Model]
Record = Mapping[str, Any]  # values by field, with an id for a foreign key
Fields = tuple["models.Field[Any, Any]", ...]


def among(ids: Iterable[int]) -> RawSQL:
    """For `__in`, as one parameter however many there are."""
    return RawSQL(*_selection(ids))


def insert_ids(model: type[models.Model], key: str, ids: Iterable[int]) -> None:
    """A row for each, with only this foreign key."""
    chosen, parameters = _selection(ids)
    with _inserting():
        _execute(f"INSERT INTO {model._meta.db_table} ({key}_id) {chosen}", parameters)


def delete_ids(model: type[models.Model], ids: Iterable[int]) -> None:
    """For rows that nothing refers to."""
    chosen, parameters = _selection(ids)
    _execute(f"DELETE FROM {model._meta.db_table} WHERE id IN ({chosen})", parameters)


def count_up(model: type[models.Model], key: str, count: str, ids: Iterable[int]) -> None:
    """Add 1 to the count of the row with each of these foreign keys, or make that row."""
    table, (chosen, parameters) = model._meta.db_table, _selection(set(ids))
    # Without a WHERE, SQLite would read ON as part of a join.
    with _inserting():
        _execute(
            f"INSERT INTO {table} ({key}_id, {count}) SELECT *, 1 FROM ({chosen}) AS chosen WHERE true "
            f"ON CONFLICT ({key}_id) DO UPDATE SET {count} = {table}.{count} + 1",
            parameters,
        )


def update_rows(rows: Rows, names: Sequence[str]) -> None:
    """Store these fields of rows that exist."""
    if rows:
        fields = _fields(type(rows[0]), [*names, "id"])
        _run(_update(type(rows[0]), fields), fields, _values(rows, fields))


def update_records(model: type[models.Model], records: Sequence[Record]) -> None:
    """All have the same fields, and "id" is the last."""
    if records:
        fields = _fields(model, list(records[0]))
        _run(_update(model, fields), fields, _values_of_records(records))


def insert_rows(rows: Rows) -> None:
    """The rows do not learn their ids."""
    if rows:
        fields = _fields_but_id(type(rows[0]))
        with _inserting():
            _run(_insertion(type(rows[0]), fields), fields, _values(rows, fields))


def create_rows(rows: Rows) -> None:
    """Unlike `insert_rows`, gives them their ids."""
    model = type(rows[0])
    fields = _fields_but_id(model)
    statement, values = f"{_insertion(model, fields)} RETURNING id", _values(rows, fields)
    ids = []
    with _inserting(), connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        for parameters in _parameter_lists(fields, values):
            cursor.execute(statement, parameters)
            ids += cursor.fetchall()
    for row, (key,) in zip(rows, ids, strict=True):
        row.pk, row._state.adding, row._state.db = key, False, DEFAULT_DB_ALIAS


def insert_values(model: type[models.Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """For the most rows of all. Their values are numbers, texts and None."""
    fields = _fields(model, names)
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        if not _is_postgres():
            cursor.executemany(_insertion(model, fields), list(rows))
            return
        statement = f"COPY {model._meta.db_table} ({', '.join(_columns(fields))}) FROM STDIN"
        with cursor.db.wrap_database_errors, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)


def insert_groups(model: type[models.Model], rows: QuerySet[Any], keys: Record, values: Record) -> None:
    """One row for each group, without leaving the database. Both give an expression for each field."""
    named = [{f"new_{name}": each for name, each in part.items()} for part in (keys, values)]
    groups = rows.annotate(**named[0]).values(*named[0]).annotate(**named[1]).order_by(*named[0])
    sql, parameters = groups.query.sql_with_params()
    columns = ", ".join(_columns(_fields(model, [*keys, *values])))
    selected = f"SELECT {', '.join([*named[0], *named[1]])} FROM ({sql}) AS grouped"
    _execute(f"INSERT INTO {model._meta.db_table} ({columns}) {selected}", parameters)


def upsert(
    model: type[models.Model],
    records: Sequence[Record],
    unique: Sequence[str],
    or_update: Sequence[str],
    add_up: Sequence[str],
) -> None:
    """A record has every field but the id. Where its `unique` fields exist, only those named change."""
    table, fields = model._meta.db_table, _fields(model, list(records[0]))
    key, replaced, added = (_columns(_fields(model, names)) for names in (unique, or_update, add_up))
    settings = [f"{each} = EXCLUDED.{each}" for each in replaced]
    settings += [f"{each} = {table}.{each} + EXCLUDED.{each}" for each in added]
    conflict = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {', '.join(settings)}"
    with _inserting():
        _run(f"{_insertion(model, fields)} {conflict}", fields, _values_of_records(records))


def _selection(ids: Iterable[int]) -> tuple[str, list[str]]:
    if _is_postgres():
        return "SELECT unnest(%s::bigint[])", [f"{{{','.join(map(str, ids))}}}"]
    return "SELECT value FROM json_each(%s)", [_json(list(ids))]


def _update(model: type[models.Model], fields: Fields) -> str:
    table, (*columns, _) = model._meta.db_table, _columns(fields)
    if not _is_postgres():
        return f"UPDATE {table} SET {', '.join(f'{each} = %s' for each in columns)} WHERE id = %s"
    settings = ", ".join(f"{column} = given.{column}" for column in columns)
    return f"UPDATE {table} SET {settings} FROM {_given(table)} WHERE {table}.id = given.id"


def _insertion(model: type[models.Model], fields: Fields) -> str:
    table, columns, marks = model._meta.db_table, ", ".join(_columns(fields)), ", ".join(["%s"] * len(fields))
    source = f"SELECT {columns} FROM {_given(table)}" if _is_postgres() else f"VALUES ({marks})"
    return f"INSERT INTO {table} ({columns}) {source}"


def _execute(statement: str, parameters: Sequence[Any]) -> None:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)


def _inserting() -> AbstractContextManager[None]:
    """An insertion of given values searches no table, so one plan suits any number of them."""
    return keeping_plans(connections[DEFAULT_DB_ALIAS])


def _is_postgres() -> bool:
    return connections[DEFAULT_DB_ALIAS].vendor == "postgresql"


def _given(table: str) -> str:
    """From two JSON values: what all rows have in common, and a list with the rest of each."""
    return f"json_populate_recordset(json_populate_record(NULL::{table}, %s), %s) AS given"


def _fields(model: type[models.Model], names: Sequence[str]) -> Fields:
    return tuple(map(_fields_by_name(model).__getitem__, names))


@cache
def _fields_by_name(model: type[models.Model]) -> Mapping[str, "models.Field[Any, Any]"]:
    return {field.name: field for field in model._meta.concrete_fields}


def _fields_but_id(model: type[models.Model]) -> Fields:
    return tuple(field for field in model._meta.concrete_fields if not field.primary_key)


def _columns(fields: Fields) -> list[str]:
    return [f'"{field.column}"' for field in fields]


def _values(rows: Rows, fields: Fields) -> list[list[Any]]:
    return [list(map(attrgetter(field.attname), rows)) for field in fields]


def _values_of_records(records: Sequence[Record]) -> list[list[Any]]:
    return [list(map(itemgetter(name), records)) for name in records[0]]


def _json(value: object) -> str:
    # `tuple` is for named ones, such as grants. Whole numbers may be keys, as for the json module.
    return orjson.dumps(value, tuple, orjson.OPT_NON_STR_KEYS).decode()


def _run(statement: str, fields: Fields, by_field: Sequence[list[Any]]) -> None:
    first, *others = _parameter_lists(fields, by_field)
    if not others:
        _execute(statement, first)
        return
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.executemany(statement, [first, *others])


def _parameter_lists(fields: Fields, by_field: Sequence[list[Any]]) -> Sequence[Sequence[Any]]:
    """PostgreSQL gets all rows at once. SQLite is in this process, so a loop is as quick."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql":
        return [list(map(_json, _split(fields, by_field)))]
    stored = ([_stored(v, f, connection) for v in values] for f, values in zip(fields, by_field, strict=True))
    return list(zip(*stored, strict=True))


def _split(fields: Fields, by_field: Sequence[list[Any]]) -> tuple[Record, Sequence[Record]]:
    columns = {str(field.column): values for field, values in zip(fields, by_field, strict=True)}
    common = {name: values[0] for name, values in columns.items() if values.count(values[0]) == len(values)}
    records: list[dict[str, Any]] = [{} for _ in by_field[0]]
    for name in columns.keys() - common.keys():
        for record, value in zip(records, columns[name], strict=True):
            record[name] = value
    return common, records


def _stored(value: Any, field: "models.Field[Any, Any]", connection: Any) -> Any:
    is_ready = value is None or (type(value) in (int, str, bool) and type(field) is not models.JSONField)
    return value if is_ready else field.get_db_prep_save(value, connection)

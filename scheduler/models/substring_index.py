"""Searching a column of ASCII names for any part, in any letter case."""

import re
from typing import Any

from django.db import connection, models
from django.db.backends.ddl_references import Statement
from django.db.models import Func, Q, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import Contains, EndsWith, GreaterThan, Regex

# Under any other collation, changing the case takes three times as long.
_UPPER = 'UPPER(%s::text COLLATE "C")'
_LETTERS = "string_to_array(%s, NULL)"
# Without the extension, or the right to create it, searches still work: they read every row.
_CREATE = f"""DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    CREATE INDEX %(name)s ON %(table)s
        USING gin ({_UPPER % "%(column)s"} gin_trgm_ops, {_LETTERS % _UPPER % "%(column)s"});
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file OR undefined_object THEN
    RAISE WARNING 'pg_trgm is not available, so searches by keyword have no index';
END $$"""


class SubstringIndex(models.Index):
    """Answers `containing` on one field, on PostgreSQL. SQLite has no such index, and gets a plain one."""

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Statement:
        if schema_editor.connection.vendor != "postgresql":
            return super().create_sql(model, schema_editor, using, **options)
        names = {"name": self.name, "table": model._meta.db_table, "column": self.fields[0]}
        return Statement(_CREATE, **{key: schema_editor.quote_name(name) for key, name in names.items()})


class _Upper(Func):
    template = _UPPER % "%(expressions)s"
    output_field = models.TextField()


class _Letters(Func):
    template = _LETTERS % "%(expressions)s"
    output_field = models.TextField()


class _Includes(Func):
    template, arg_joiner = "(%(expressions)s)", " @> "
    output_field = models.BooleanField()


def containing(column: str, part: str) -> Q:
    """For an ASCII part. The index knows runs of three letters or digits, their ends, and characters."""
    if connection.vendor != "postgresql":
        return Q(**{f"{column}__icontains": part})
    name, part = _Upper(column), part.upper()
    if re.search("[A-Z0-9]{3}", part):
        return Q(Contains(name, part))
    # The quickest test comes first. With LIKE in its place, the whole index would be read.
    holds_it = holding(column, part)
    if re.fullmatch("[A-Z0-9]{2}", part):  # for the index, name all that can follow
        at_an_end = Q(EndsWith(name, part)) | Q(Contains(name, f"{part}-")) | Q(Contains(name, f"{part}_"))
        return holds_it & (Q(Regex(name, f"{part}[A-Z0-9]")) | at_an_end)
    return holds_it & Q(_Includes(_Letters(name), _Letters(Value(part))))


def holding(column: str, part: str) -> Q:
    """As `containing`, on PostgreSQL, but without the index."""
    return Q(GreaterThan(StrIndex(_Upper(column), Value(part.upper())), 0))

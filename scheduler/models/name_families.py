"""Names that differ only in their numbers, be they decimal or hexadecimal, form a family."""

from typing import Any

from django.db import models
from django.db.backends.ddl_references import Statement

# Leaving characters out keeps any part of a name a part of its family's.
_LEFT_OUT = "0123456789ABCDEF"
FAMILY_SQL = f"""TRANSLATE(UPPER(%s::text COLLATE "C"), '{_LEFT_OUT}', '')"""


def family_of(name: str) -> str:
    """For an ASCII name, or a part of one."""
    return name.upper().translate(dict.fromkeys(map(ord, _LEFT_OUT)))


class Family(models.Func):
    template = FAMILY_SQL % "%(expressions)s"
    output_field = models.TextField()


class FamilyIndex(models.Index):
    """By the family of its first field, and then by its fields. On SQLite it is unused, and stays empty."""

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Statement:
        quote = schema_editor.quote_name
        columns = [quote(model._meta.get_field(field).column) for field in self.fields]
        if schema_editor.connection.vendor == "postgresql":
            keys = f"({FAMILY_SQL % columns[0]}, {', '.join(columns)})"
        else:
            keys = f"({columns[0]}) WHERE 0"
        return Statement(f"CREATE INDEX {quote(self.name)} ON {quote(model._meta.db_table)} {keys}")

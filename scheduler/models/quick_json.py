from typing import Any

import orjson
from django.db import models


class QuickJsonField(models.JSONField):
    """For values that are read by the thousand. Its numbers must fit 64 bits."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return None if value is None else orjson.loads(value)

    def deconstruct(self) -> Any:
        """It is stored as any other, so migrations need not know of it."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options

"""Makes of a query's rows what its queryset would. All that is the same for each run is worked out once."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model, QuerySet
from django.db.models import query as iterables
from django.db.models.base import ModelState

Row = Sequence[Any]
Reader = Callable[[Row], Any]


def reader_of(queryset: Any, compiler: Any) -> Reader:
    """The compiler must have made the queryset's SQL."""
    kind = queryset._iterable_class
    if kind is iterables.ValuesListIterable:
        return tuple
    if kind is iterables.FlatValuesListIterable:
        return lambda row: row[0]
    if kind is iterables.ValuesIterable and (names := queryset.query.selected):
        return lambda row: dict(zip(names, row, strict=True))
    if kind is iterables.ModelIterable and _is_plain(queryset):
        return _model_reader(compiler.klass_info, compiler.select)
    raise TypeError(f"The rows of this query of {queryset.model.__name__} cannot be prepared.")


def _is_plain(queryset: QuerySet[Any]) -> bool:
    joined = queryset._prefetch_related_lookups or queryset._known_related_objects  # type: ignore[attr-defined]
    return not (joined or queryset.query.annotation_select)


def _model_reader(layout: dict[str, Any], select: Sequence[Any]) -> Reader:
    model, positions = layout["model"], layout["select_fields"]
    names = [select[position][0].target.attname for position in positions]
    columns, key = slice(positions[0], positions[-1] + 1), positions[names.index(model._meta.pk.attname)]
    related = [
        (_model_reader(each, select), each["local_setter"], each["remote_setter"])
        for each in layout.get("related_klass_infos", ())
    ]

    def read(row: Row) -> Model | None:
        if row[key] is None:  # an outer join found nothing
            return None
        # As unpickling does. The constructor is slow, and sends signals that nothing here hears.
        instance: Model = model.__new__(model)
        instance._state = state = ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        vars(instance).update(zip(names, row[columns], strict=True))
        for read_other, attach, attach_back in related:
            attach(instance, other := read_other(row))
            if other is not None:
                attach_back(other, instance)
        return instance

    return read

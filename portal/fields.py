"""Form fields that take numbers and durations as people type them, and fields made from a model's."""

from collections.abc import Callable
from typing import Any, TypeVar

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.text import capfirst

from scheduler.formats.durations import format_duration, parse_duration
from scheduler.formats.numbers import parse_decimal, parse_whole_number
from scheduler.formats.pasted import plain

Parsed = TypeVar("Parsed")

_LONGEST_TEXT = 60


class WholeNumberField(forms.IntegerField):
    """A text input: a number input drops what it cannot read from a paste, and so makes 15 of 1,5."""

    widget = forms.TextInput({"inputmode": "numeric", "autocomplete": "off", "maxlength": _LONGEST_TEXT})

    def to_python(self, value: Any) -> int | None:
        return _parsed(value, parse_whole_number)


class NumberField(forms.FloatField):
    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off", "maxlength": _LONGEST_TEXT})

    def to_python(self, value: Any) -> Any:  # a float, which Django's stubs take for an int
        return _parsed(value, parse_decimal)


class DurationField(forms.Field):
    """Seconds, typed as 90s, 45m, 12h or "2 days"."""

    def __init__(self, least: int, most: int, **options: Any) -> None:
        attributes = {"autocomplete": "off", "autocapitalize": "off", "maxlength": _LONGEST_TEXT}
        super().__init__(widget=forms.TextInput(attributes), **options)
        self.least, self.most = least, most

    def prepare_value(self, value: Any) -> Any:
        return format_duration(value) if isinstance(value, int) else value

    def to_python(self, value: Any) -> int | None:
        seconds = _parsed(value, parse_duration)
        if seconds is not None and not self.least <= seconds <= self.most:
            span = f"{format_duration(self.least)} to {format_duration(self.most)}"
            raise forms.ValidationError(f"Give a duration from {span}.")
        return seconds


def _parsed(value: object, parse: Callable[[str], Parsed]) -> Parsed | None:
    try:
        return parse(text) if value is not None and (text := plain(str(value))) else None
    except ValueError as error:
        raise forms.ValidationError(str(error), "invalid") from None


def setting_field(model: type[models.Model], name: str, **options: Any) -> forms.Field:
    """The help of a setting that has a default ends with it."""
    field = model._meta.get_field(name)
    assert isinstance(field, models.Field)
    # The field's own limits come before those of its column type.
    least = next((v.limit_value for v in field.validators if isinstance(v, MinValueValidator)), 0)
    most = next((v.limit_value for v in field.validators if isinstance(v, MaxValueValidator)), 0)
    options = {"label": capfirst(field.verbose_name), "required": not field.blank, **options}
    built: forms.Field | None
    if name.endswith("_seconds"):
        built = DurationField(least, most, **options)
    elif isinstance(field, models.BooleanField):
        built = forms.BooleanField(**{**options, "required": False})
    elif field.choices:
        built = forms.ChoiceField(choices=field.choices, **options)
    else:
        kind = WholeNumberField if isinstance(field, models.IntegerField) else NumberField
        built = field.formfield(form_class=kind, min_value=least, max_value=most, **options)
    assert built
    built.help_text = built.help_text or field.help_text
    if field.has_default() and not isinstance(field, models.BooleanField):
        default = dict(field.flatchoices).get(field.default) or built.prepare_value(field.default)
        built.help_text = f"{built.help_text} Default:\N{NO-BREAK SPACE}{default}."
    return built

"""Reading bodies and queries strictly. Every refusal names its field."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import parse_qs

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request

from portal.api.errors import invalid
from scheduler.formats.durations import MAX_SECONDS, format_duration, parse_duration
from scheduler.formats.spelling import closest, near_miss

Input = serializers.Serializer[Any]
_MAX_SETTINGS_BYTES = 64 * 1024
_MAX_SETTINGS_DEPTH = 20
_MAX_CHOICES = 200
_MAX_NAMES = 10_000
Rows = TypeVar("Rows", bound=QuerySet[Any, Any])


class Text(serializers.CharField):
    """A string as it was sent: not trimmed, and never made from a number."""

    def __init__(self, max_length: int = 1024, **options: Any) -> None:
        super().__init__(max_length=max_length, trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class CommaSeparated(Text):
    def __init__(self, help_text: str = "Any of these, separated by commas.") -> None:
        super().__init__(max_length=8192, allow_blank=True, default="", help_text=help_text)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        values = [value for value in super().run_validation(data).split(",") if value]
        if len(values) > _MAX_CHOICES:
            raise serializers.ValidationError(f"Give at most {_MAX_CHOICES} values.")
        return values


class Names(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=Text(255), max_length=_MAX_NAMES, **options)


class Duration(Text):
    """Seconds, from text such as 90s or 12h."""

    def __init__(self, most: int = MAX_SECONDS, **options: Any) -> None:
        super().__init__(60, **{"help_text": "Such as 30m, 4h or 7d.", **options})
        self.most = most

    def run_validation(self, data: Any = serializers.empty) -> Any:
        try:
            seconds = parse_duration(super().run_validation(data))
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None
        if seconds > self.most:
            raise serializers.ValidationError(f"Give at most {format_duration(self.most)}.")
        return seconds


class Moment(Text):
    def __init__(self) -> None:
        super().__init__(64, allow_null=True, default=None)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        text = super().run_validation(data)
        try:
            moment = None if text is None else datetime.fromisoformat(text)
            if moment is None or moment.tzinfo:
                return moment and moment.astimezone(UTC)
        except (ValueError, OverflowError):
            pass
        raise serializers.ValidationError("Give an ISO 8601 time with its zone, as in 2030-01-31T18:00:00Z.")


class Section(Input):
    """An object within a body. It refuses unknown keys too."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            raise serializers.ValidationError({min(unknown)[:100]: [_unknown_key(min(unknown), self.fields)]})
        return super().to_internal_value(data)


class PageQuery(Input):
    offset = serializers.IntegerField(min_value=0, max_value=10**9, default=0)
    limit = serializers.IntegerField(min_value=0, max_value=10_000, default=1000)


def page(rows: Rows, query: Mapping[str, Any]) -> Rows:
    return rows[query["offset"] : query["offset"] + query["limit"]]


class Settings(serializers.JSONField):
    """A small JSON object that every database can store."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict) or not _is_storable(data, _MAX_SETTINGS_DEPTH):
            raise serializers.ValidationError(
                f"Give an object of valid text and finite numbers, at most {_MAX_SETTINGS_DEPTH} levels deep."
            )
        if len(json.dumps(data)) > _MAX_SETTINGS_BYTES:
            raise serializers.ValidationError(f"Give at most {_MAX_SETTINGS_BYTES // 1024} KiB.")
        return data


def read_body(request: Request, shape: type[Input]) -> dict[str, Any]:
    """JSON or a form. It reads the raw body, because DRF's parsers skip a chunked one."""
    fields = shape().fields
    media_type = request.content_type.partition(";")[0].strip().lower()
    try:
        if not request.body:
            data = {}
        elif media_type == "application/json":
            data = json.loads(request.body)
        elif media_type == "application/x-www-form-urlencoded":
            data = _from_form(request.body.decode(), fields)
        else:
            raise invalid("Content-Type", "Send application/json or application/x-www-form-urlencoded.")
    except UnicodeError:
        raise invalid("body", "It is not valid UTF-8.") from None
    except RecursionError:
        raise invalid("body", "It is nested too deeply.") from None
    except ValueError as error:
        raise invalid("body", f"It cannot be read as {media_type}: {error}") from None
    if not isinstance(data, dict):
        raise invalid("body", "It must be an object.")
    if unknown := data.keys() - fields.keys():
        raise invalid(min(unknown)[:100], _unknown_key(min(unknown), fields))
    return _validated(shape(data=data))


def read_part(name: str, data: object, shape: type[Section]) -> dict[str, Any]:
    """An object within free-form JSON."""
    return _validated(shape(data=data), f"{name}.")


def read_query(request: Request, shape: type[Input]) -> dict[str, Any]:
    """Unknown parameters pass, as in OpenPAI, unless misspelt. A repeated one is a comma-separated list."""
    given = {key: ",".join(values) for key, values in request.query_params.lists()}
    query = shape(data=given)
    absent = sorted(query.fields.keys() - given.keys())
    for key in given:
        # A short one, such as a cache buster's, is a slip away from too much.
        if key not in query.fields and 3 < len(key) < 100 and (meant := near_miss(key, absent)):
            raise invalid(key, f"Unknown parameter. Did you mean {meant}?")
    return _validated(query)


def _unknown_key(key: str, fields: Mapping[str, object]) -> str:
    guess = f" Did you mean {meant}?" if (meant := closest(key, fields)) else ""
    return f"Unknown key.{guess} The keys are: {', '.join(fields) or 'none'}."


def _from_form(text: str, fields: Mapping[str, object]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, values in parse_qs(text, keep_blank_values=True, errors="strict", max_num_fields=1000).items():
        name = key.removesuffix("[]")
        is_list = isinstance(fields.get(name), serializers.ListField)
        data[name] = values if is_list or len(values) > 1 else values[0]
    return data


def _validated(serializer: Input, prefix: str = "") -> dict[str, Any]:
    if serializer.is_valid():
        return dict(serializer.validated_data)
    field, problem = next(iter(serializer.errors.items()))
    while not isinstance(problem, str):
        key, problem = next(iter(problem.items() if isinstance(problem, dict) else enumerate(problem)))
        if isinstance(key, str) and key != "non_field_errors":
            field = f"{field}.{key[:100]}"
    chooser = serializer.fields.get(field)
    if isinstance(chooser, serializers.ChoiceField) and getattr(problem, "code", "") == "invalid_choice":
        problem = f"Give one of {', '.join(str(choice) for choice in chooser.choices if choice != '')}."
    raise invalid(f"{prefix}{field}".removesuffix(".non_field_errors"), problem)


def _is_storable(value: object, depth: int) -> bool:
    match value:
        case dict():
            return depth > 0 and all(_is_storable(each, depth - 1) for each in (*value, *value.values()))
        case list():
            return depth > 0 and all(_is_storable(each, depth - 1) for each in value)
        case str():
            return not any(char == "\0" or "\ud800" <= char <= "\udfff" for char in value)
        case float():
            return abs(value) < float("inf")
    return True

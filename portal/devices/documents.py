"""A YAML or JSON document in a form."""

from typing import Any

from django import forms

from scheduler.formats.errors import FormatError


def document_field(label: str, help_text: str = "", **options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": 14, "class": "mono", "spellcheck": "false", "wrap": "off"})
    return forms.CharField(label=label, help_text=help_text, strip=False, widget=widget, **options)


def as_form_error(error: FormatError) -> forms.ValidationError:
    return forms.ValidationError([str(problem) for problem in error.problems])

"""Tidies what is pasted into any form. The setting FORM_RENDERER gives every form these bound fields."""

from typing import Any

from django import forms
from django.forms.renderers import DjangoTemplates

from scheduler.formats.pasted import tidy, trim
from scheduler.formats.text import normalize_line_ends


class TidiedField(forms.BoundField):
    """A field with strip=False gets its text exactly as it was sent."""

    @property
    def data(self) -> Any:
        sent = super().data
        if not (isinstance(sent, str) and isinstance(self.field, forms.CharField) and self.field.strip):
            return sent
        if isinstance(self.field.widget, forms.Textarea | forms.PasswordInput):  # either may hold a secret
            return trim(normalize_line_ends(sent))
        return tidy(sent)


class Renderer(DjangoTemplates):
    bound_field_class = TidiedField

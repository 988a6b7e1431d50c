"""What pages share between their forms and lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from scheduler.formats.pasted import tidy
from scheduler.models import VirtualCluster
from scheduler.services.errors import Refused

PAGE_SIZE = 50


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_shown_on(form: forms.BaseForm) -> Iterator[None]:
    """Do all of the block or none. A service's refusal becomes the form's error, so the input stays."""
    try:
        with transaction.atomic():
            yield
    except Refused as error:
        show_refusal(form, error)


@contextmanager
def refusals_reported(request: HttpRequest) -> Iterator[None]:
    """For a button with no form of its own: a service's refusal shows on the next page."""
    try:
        yield
    except Refused as error:
        messages.error(request, str(error))


def show_refusal(form: forms.BaseForm, error: Refused) -> None:
    field = error.field if error.field in form.fields else None
    form.add_error(field, str(error).removeprefix(f"{field}: "))


def vcs_field(help_text: str) -> forms.Field:
    return forms.ModelMultipleChoiceField(
        VirtualCluster.objects.all(),
        to_field_name="name",
        label="VCs",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=help_text,
    )


def search_text(request: HttpRequest) -> str:
    return tidy(request.GET.get("q", "").replace("\0", ""))[:200]


def page_of(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))

"""The days, VC and grouping that the address asks for."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from portal.forms import show_refusal
from scheduler.models import QuotaSpan, User
from scheduler.services.errors import Refused
from scheduler.services.reports import Report, Slice

GROUPINGS = {"vc": "VC", "user": "User", "sku": "SKU", "day": "Day"}
EVERYTHING = "all"  # a row for each day, VC, user and SKU; not on the page
_DEFAULT_DAYS = 30


class _DayField(forms.DateField):
    input_formats = ["%Y-%m-%d"]
    default_error_messages = {"invalid": "Write a day as 2030-01-31."}
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")


class Selection(forms.Form):
    first = _DayField(label="From")
    last = _DayField(label="To")
    vc = forms.ChoiceField(
        label="VC", required=False, error_messages={"invalid_choice": "You have no such VC."}
    )
    by = forms.ChoiceField(
        choices=[(name, name) for name in (*GROUPINGS, EVERYTHING)],
        widget=forms.HiddenInput,
        error_messages={"invalid_choice": f"Group by one of {', '.join(GROUPINGS)}."},
    )

    def __init__(self, query: QueryDict, user: User) -> None:
        today = timezone.now().date()
        defaults = {"first": today - timedelta(days=_DEFAULT_DAYS - 1), "last": today, "by": "vc"}
        super().__init__(defaults | {name: value for name, value in query.items() if value})
        names = set(user.usable_vcs().values_list("name", flat=True))
        self.visible_vcs = None if user.is_admin else names
        if user.is_admin:  # a deleted VC is still part of the past
            names |= set(QuotaSpan.objects.values_list("vc", flat=True).distinct())
        field: Any = self.fields["vc"]
        field.choices = [("", "All VCs" if user.is_admin else "All my VCs"), *((n, n) for n in sorted(names))]

    def report(self) -> Report | None:
        """None if the form has errors."""
        if not self.is_valid():
            return None
        given = self.cleaned_data
        try:
            return Report(given["first"], given["last"], [given["vc"]] if given["vc"] else self.visible_vcs)
        except Refused as error:
            show_refusal(self, error)
            return None

    @property
    def columns(self) -> tuple[str, ...]:
        grouping = self.cleaned_data["by"]
        return Slice._fields if grouping == EVERYTHING else (grouping,)

    def presets(self) -> list[tuple[str, str, str, bool]]:
        """Each with its first and last day, and whether it is the chosen range."""
        today, given = timezone.now().date(), self.cleaned_data
        last_month = today.replace(day=1) - timedelta(days=1)
        ranges: dict[str, tuple[date, date]] = {
            **{f"{days} days": (today - timedelta(days=days - 1), today) for days in (7, 30, 90)},
            "Last month": (last_month.replace(day=1), last_month),
        }
        chosen = given.get("first"), given.get("last")
        return [(label, str(days[0]), str(days[1]), days == chosen) for label, days in ranges.items()]

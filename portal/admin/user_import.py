"""Importing a list of users."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from portal.accounts.forms import last_day_field
from portal.admin.user_forms import vc_choices
from portal.forms import refusals_shown_on, show_refusal
from portal.pages.access import viewer
from scheduler.core.amounts import plural
from scheduler.formats.errors import FormatError
from scheduler.formats.text import MAX_BYTES, decode
from scheduler.models.accounts import DEFAULT_GROUP
from scheduler.services import user_import
from scheduler.services.errors import Refused


class ImportForm(forms.Form):
    text = forms.CharField(
        label="Or paste the rows",
        strip=False,
        widget=forms.Textarea({"rows": 7, "class": "mono", "wrap": "off", "spellcheck": "false"}),
        error_messages={"required": "Choose a file, or paste its rows."},
        help_text="A header row names the columns: username, email, vc and last_day. One of the first two is "
        "enough. Without a username, it is the part of the address before the @.",
    )
    vc = forms.ChoiceField(label="VC", choices=vc_choices, help_text="For rows with none.")
    last_day = last_day_field("For rows with none. After it they leave the VC, and new accounts close.")

    use_required_attribute = False  # a file may stand in for the text


def import_users(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _import_page(request, ImportForm(initial={"vc": request.GET.get("vc", DEFAULT_GROUP)}))
    given, plan = request.POST.copy(), None
    try:
        if file := request.FILES.get("file"):
            given["text"] = decode(file.read(MAX_BYTES + 1))
        form = ImportForm(given)
        if form.is_valid():
            plan = user_import.plan(
                form.cleaned_data["text"], form.cleaned_data["vc"], form.cleaned_data["last_day"]
            )
    except FormatError as error:
        form = ImportForm(initial=given.dict())
        return _import_page(request, form, problems=error.problems)
    except Refused as error:
        show_refusal(form, error)
    if plan and given.get("confirm") == plan.digest:
        with refusals_shown_on(form):
            user_import.carry_out(viewer(request), plan)
            created, changed = plan.counts["created"], plan.counts["joins"]
            messages.success(request, f"Created {plural(created, 'user')}, and changed {changed}.")
            return redirect("people:invitations" if created else "admin:users")
    return _import_page(request, form, plan=plan, is_repeated="confirm" in given)


def _import_page(request: HttpRequest, form: ImportForm, **context: Any) -> HttpResponse:
    return render(request, "admin/user_import.html", {"form": form, **context})

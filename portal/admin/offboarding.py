"""The page of the jobs that a user leaves behind."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from portal.forms import page_of, posted
from portal.pages.access import viewer
from portal.pages.parameters import whole_numbers
from scheduler.core.amounts import plural
from scheduler.models import Job, User
from scheduler.services import jobs
from scheduler.services.offboarding import MOST_AT_ONCE, hand_over, jobs_left


class HandOverForm(forms.Form):
    fate = forms.ChoiceField(
        label="What to do",
        choices=[("transfer", "Transfer"), ("stop", "Stop")],
        initial="transfer",
        widget=forms.RadioSelect,
        help_text="A transferred job keeps running. A stopped one gets its grace period.",
    )
    reason = forms.CharField(
        required=False,
        max_length=jobs.MAX_STOP_REASON,
        help_text="Optional. It is kept in each job's events.",
    )

    def __init__(self, data: QueryDict | None, account: User) -> None:
        super().__init__(data)
        self.fields["heir"] = forms.ModelChoiceField(
            User.objects.filter(is_active=True).exclude(pk=account.pk),
            to_field_name="username",
            label="New owner",
            required=False,
            empty_label="Choose a user",
            help_text="A member of the job's VC, or an admin. They are told, and its lease is then theirs.",
        )
        self.order_fields(["fate", "heir"])

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given.get("fate") == "transfer" and "heir" in given and not given["heir"]:
            self.add_error("heir", "Choose who gets the jobs.")
        if "all" not in self.data and "job" not in self.data:
            self.add_error(None, "Tick at least one job, or apply it to all.")
        return given


def hand_over_jobs(request: HttpRequest, pk: str) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    form, ticked = HandOverForm(posted(request), account), whole_numbers(request.POST.getlist("job"))
    refusals: dict[int, str] = {}
    if form.is_valid():
        chosen = jobs_left(account) if "all" in request.POST else jobs_left(account).filter(pk__in=ticked)
        refusals = _carry_out(request, chosen, **form.cleaned_data)
        if not refusals:
            return redirect("admin:user-jobs", pk)
    page = page_of(request, jobs_left(account))
    rows = [(job, job.pk in ticked or job.pk in refusals, refusals.get(job.pk)) for job in page]
    return render(
        request, "admin/user_jobs.html", {"account": account, "form": form, "page": page, "rows": rows}
    )


def _carry_out(
    request: HttpRequest, chosen: QuerySet[Job], fate: str, heir: User | None, reason: str
) -> dict[int, str]:
    done, refused = hand_over(viewer(request), chosen, fate, heir, reason)
    refusals = {job.pk: why for job, why in refused.items()}
    if done + len(refusals) < len(chosen):
        messages.warning(request, f"That is the most at once: {MOST_AT_ONCE}. Repeat it for the rest.")
    if done:
        count = plural(done, "job")
        messages.success(request, f"Told {count} to stop." if fate == "stop" else f"Gave {count} to {heir}.")
    if refusals:
        causes = " ".join(list(dict.fromkeys(refusals.values()))[:3])
        messages.error(request, f"Refused for {plural(len(refusals), 'job')}, marked below. {causes}")
    elif not done:
        messages.info(request, "Those jobs have ended or changed hands meanwhile.")
    return refusals

"""What an admin can do about one alert."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from portal.admin.prompts import Prompt, SnoozeForm
from portal.forms import posted, refusals_reported, refusals_shown_on
from portal.pages.access import viewer
from scheduler.formats.durations import roughly
from scheduler.models import Alert, Job
from scheduler.services import alerts, jobs, ownership
from scheduler.services.errors import Refused

_BACK = "admin:attention"


class NudgeForm(forms.Form):
    text = forms.CharField(
        label="Note",
        max_length=ownership.MAX_NUDGE,
        widget=forms.Textarea({"rows": 5}),
        help_text="It is kept among the job's events, which the VC's members can read.",
    )


class StopForm(forms.Form):
    reason = forms.CharField(
        max_length=jobs.MAX_STOP_REASON,
        widget=forms.Textarea({"rows": 3}),
        help_text="The owner receives it, and it is kept among the job's events.",
    )


def snooze(request: HttpRequest, pk: str) -> HttpResponse:
    alert, form = get_object_or_404(Alert, pk=pk), SnoozeForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            alerts.snooze(viewer(request), alert, seconds := form.cleaned_data["duration"])
            messages.success(request, f"{alert.rule} is snoozed for {alert.subject}, for {roughly(seconds)}.")
            return redirect(_BACK)
    text = f"The rule leaves {alert.subject} alone meanwhile. Afterwards it warns anew before any stop."
    return Prompt(f"Snooze “{alert.rule}”?", text, "Snooze", _BACK).page(request, form)


@require_POST
def wake(request: HttpRequest, pk: str) -> HttpResponse:
    alert = get_object_or_404(Alert, pk=pk)
    with refusals_reported(request):
        alerts.snooze(viewer(request), alert, 0)
        messages.success(request, f"{alert.rule} is no longer snoozed for {alert.subject}.")
    return redirect(_BACK)


def nudge(request: HttpRequest, pk: str) -> HttpResponse:
    alert, job = _alert_and_job(pk)
    form = NudgeForm(posted(request), initial={"text": f"{alert.message} Do you still need this job?"})
    if form.is_valid():
        with refusals_shown_on(form):
            ownership.nudge(viewer(request), job, form.cleaned_data["text"])
            messages.success(request, f"{job.owner} has your note about job {job.name}.")
            return redirect(_BACK)
    text = f"{job.owner} gets it in the portal, and by mail where that is set up. The job goes on."
    return Prompt(f"Ask about {job.name}", text, "Send note", _BACK).page(request, form)


def stop(request: HttpRequest, pk: str) -> HttpResponse:
    alert, job = _alert_and_job(pk)
    form = StopForm(posted(request), initial={"reason": alert.message[: jobs.MAX_STOP_REASON]})
    if form.is_valid():
        with refusals_shown_on(form):
            if job.is_finished or job.stop_requested_at:
                raise Refused("The job has already ended, or is stopping.")
            jobs.stop(viewer(request), job, form.cleaned_data["reason"])
            messages.success(request, f"Told job {job.key} to stop.")
            return redirect(_BACK)
    text = f"It belongs to {job.owner}. Its tasks get their grace period, and it is not retried."
    return Prompt(f"Stop {job.name}?", text, "Stop job", _BACK, is_dangerous=True).page(request, form)


def _alert_and_job(pk: str) -> tuple[Alert, Job]:
    alert = get_object_or_404(Alert, pk=pk, job__isnull=False)
    assert alert.job
    return alert, alert.job

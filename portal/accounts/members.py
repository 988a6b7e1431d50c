"""A VC's members, and requests to become one."""

import re

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from portal.accounts.forms import last_day_field
from portal.forms import PAGE_SIZE, posted, refusals_reported, refusals_shown_on, search_text
from portal.pages.access import viewer
from scheduler.models import User, VirtualCluster
from scheduler.services import access_requests, members
from scheduler.services.errors import Forbidden

_MOST_AT_ONCE = 200


class MembersForm(forms.Form):
    users = forms.CharField(
        label="Usernames",
        max_length=65 * _MOST_AT_ONCE,
        widget=forms.Textarea({"rows": 2, "autocapitalize": "off", "spellcheck": "false"}),
        help_text="One or more, with spaces or commas between them. For a member, this sets a new last day.",
    )
    last_day = last_day_field("Leave it empty for no end.")

    def clean_users(self) -> list[User]:
        names = list(dict.fromkeys(re.findall(r"[^\s,;]+", self.cleaned_data["users"].lower())))
        if not 0 < len(names) <= _MOST_AT_ONCE:
            raise forms.ValidationError(f"Give 1 to {_MOST_AT_ONCE} usernames.")
        found = User.objects.annotate(folded=Lower("username")).filter(folded__in=names)
        if unknown := sorted(set(names) - {user.username.lower() for user in found}):
            raise forms.ValidationError(f"There is no user named {', '.join(unknown[:10])}.")
        return list(found)


class AccessForm(forms.Form):
    vc = forms.ModelChoiceField(
        VirtualCluster.objects.none(), to_field_name="name", label="VC", empty_label="Choose one"
    )
    note = forms.CharField(
        label="Note for its leads",
        required=False,
        max_length=access_requests.MAX_NOTE,
        widget=forms.Textarea({"rows": 3}),
        help_text="Who you are, and what you want to run.",
    )


def member_list(request: HttpRequest, name: str) -> HttpResponse:
    user, form = viewer(request), MembersForm(posted(request))
    vc = _managed_vc(request, name) if form.is_bound else get_object_or_404(user.usable_vcs(), name=name)
    if form.is_valid():
        with refusals_shown_on(form):
            for each in form.cleaned_data["users"]:
                members.put_member(user, vc, each, form.cleaned_data["last_day"])
            messages.success(request, f"The members of VC {vc} are saved.")
            return redirect("members", name)
    text, may_manage = search_text(request), members.may_manage(user, vc)
    everyone = members.members_of(vc)
    found = [each for each in everyone if text.lower() in f"{each.user.username} {each.user.email}".lower()]
    context = {
        "vc": vc,
        "form": form,
        "search": text,
        "count": len(everyone),
        "may_manage": may_manage,
        "page": Paginator(found, PAGE_SIZE).get_page(request.GET.get("page")),
        "requests": access_requests.waiting().filter(vc=vc) if may_manage else (),
    }
    return render(request, "accounts/members.html", context)


@require_POST
def change_member(request: HttpRequest, name: str, username: str) -> HttpResponse:
    actor, vc = viewer(request), _managed_vc(request, name)
    user = get_object_or_404(User, username=username)
    with refusals_reported(request):
        match action := request.POST.get("action"):
            case "approve":
                access_requests.approve(actor, vc, user)
                messages.success(request, f"{user} is now a member.")
            case "decline":
                access_requests.decline(actor, vc, user, request.POST.get("reason", ""))
                messages.success(request, f"The request of {user} is declined.")
            case "promote" | "demote":
                members.set_lead(actor, vc, user, action == "promote")
                messages.success(
                    request, f"{user} is {'now' if action == 'promote' else 'no longer'} a lead."
                )
            case "remove":
                members.remove_member(actor, vc, user)
                messages.success(request, f"{user} is no longer a member. Their jobs go on.")
    return redirect("members", name) if actor.usable_vcs().contains(vc) else redirect("access")


def access(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    own, asked = user.usable_vcs(), access_requests.waiting().filter(user=user)
    others = VirtualCluster.objects.exclude(pk__in=own).exclude(pk__in=asked.values("vc"))
    form = AccessForm(posted(request), initial={"vc": request.GET.get("vc")})
    form.fields["vc"].queryset = others  # type: ignore[attr-defined]
    if form.is_valid():
        with refusals_shown_on(form):
            access_requests.ask(user, **form.cleaned_data)
            messages.success(request, "Your request is sent. The answer will come as a notification.")
            return redirect("access")
    leads = members.leads_by_vc()
    context = {"form": form, "asked": asked, "others": [(vc, leads.get(vc.name, [])) for vc in others]}
    return render(request, "accounts/access.html", context)


@require_POST
def withdraw_request(request: HttpRequest, name: str) -> HttpResponse:
    if access_requests.withdraw(viewer(request), get_object_or_404(VirtualCluster, name=name)):
        messages.success(request, "Your request is withdrawn.")
    return redirect("access")


def _managed_vc(request: HttpRequest, name: str) -> VirtualCluster:
    vc = get_object_or_404(viewer(request).usable_vcs(), name=name)
    try:
        members.check_may_manage(viewer(request), vc)
    except Forbidden as error:
        raise PermissionDenied(str(error)) from None
    return vc

"""The links that let users without a password in."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from portal.accounts.sign_on import public_url
from portal.csv_files import csv_download
from portal.forms import page_of
from scheduler.core.amounts import plural
from scheduler.formats.table_cells import inert
from scheduler.services import invitations


@never_cache
def invitation_list(request: HttpRequest) -> HttpResponse:
    if request.method == "POST" and settings.SMTP:
        messages.success(request, f"Mailed {plural(invitations.mail_all(), 'invitation')}.")
        return redirect("people:invitations")
    page = page_of(request, invitations.invited())
    context = {
        "page": page,
        "rows": [(user, public_url(request, invitations.path_for(user))) for user in page],
        "days": invitations.LIFETIME.days,
        "has_mail_server": bool(settings.SMTP),
        "provider": settings.OIDC and settings.OIDC.name,
    }
    return render(request, "admin/user_invitations.html", context)


@never_cache
def invitation_file(request: HttpRequest) -> HttpResponse:
    rows = [
        (user.username, inert(user.email), public_url(request, invitations.path_for(user)))
        for user in invitations.invited()
    ]
    return csv_download("roost-invitations.csv", [("username", "email", "link"), *rows])

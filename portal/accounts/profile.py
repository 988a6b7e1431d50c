"""A user's mail address, notifications, password and single sign-on."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from portal.accounts.forms import CurrentPasswordForm, EmailForm, PasswordForm, SubscriptionForm
from portal.accounts.sign_in import source_of
from portal.accounts.sign_on import leave_for_provider
from portal.content_policy import ANY_SITE, forms_may_lead_to
from portal.forms import refusals_shown_on
from portal.pages.access import viewer
from scheduler.services import accounts, notifications, ssh_keys


@require_safe
def profile(request: HttpRequest) -> HttpResponse:
    return _page(request)


@require_POST
def change_email(request: HttpRequest) -> HttpResponse:
    form = EmailForm(request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            accounts.update_user(viewer(request), email=form.cleaned_data["email"])
            messages.success(request, "Your mail address is saved.")
            return redirect("profile")
    return _page(request, email_form=form)


@require_POST
def subscribe(request: HttpRequest) -> HttpResponse:
    form = SubscriptionForm(viewer(request), request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            notifications.subscribe(viewer(request), **form.cleaned_data)
            messages.success(request, "Your choice of notifications is saved.")
            return redirect("profile")
    return _page(request, subscription_form=form)


@sensitive_post_parameters()
@require_POST
def change_password(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    form = PasswordForm(user, request.POST, source=source_of(request, user.username))
    if form.is_valid():
        with refusals_shown_on(form):
            accounts.change_password(user, form.cleaned_data["password"])
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and you are signed out everywhere else.")
            return redirect("profile")
    return _page(request, password_form=form)


@sensitive_post_parameters()
@require_POST
def connect(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    form = CurrentPasswordForm(user, request.POST, source=source_of(request, user.username), prefix="connect")
    if form.is_valid():
        return leave_for_provider(request, connects=user.pk)
    return _page(request, connect_form=form)


@forms_may_lead_to(*ANY_SITE if settings.OIDC else ())  # a provider may pass the browser on to another
def _page(request: HttpRequest, **overrides: object) -> HttpResponse:
    user = viewer(request)
    context = {
        "email_form": EmailForm(initial={"email": user.email}),
        "subscription_form": SubscriptionForm(user),
        "has_mail_server": bool(settings.SMTP),
        "password_form": PasswordForm(user),
        "connect_form": CurrentPasswordForm(user, prefix="connect"),
        "token_labels": [token.label or "unnamed" for token in user.tokens.filter(is_application=True)],
        "key_titles": [key.title or "untitled" for key in ssh_keys.keys_of(user)],
        "secret_names": user.named_secrets.values_list("name", flat=True),
        "provider": settings.OIDC and settings.OIDC.name,
    }
    return render(request, "accounts/profile.html", {**context, **overrides})

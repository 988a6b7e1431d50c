"""Signing in with a password, and choosing the first one."""

import secrets
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_safe

from portal.accounts.forms import NewPasswordForm
from portal.connect.hosts import service_domains
from portal.content_policy import forms_may_lead_to
from portal.forms import posted, refusals_shown_on
from scheduler.services import invitations, throttle
from scheduler.services.errors import Refused

_KNOWN_BROWSER = f"{settings.SESSION_COOKIE_NAME}_known"
_KNOWN_SECONDS = 180 * 24 * 3600


def source_of(request: HttpRequest, username: str) -> str:
    """A browser that this user has signed in on counts apart from whoever shares its address."""
    mark = request.get_signed_cookie(_KNOWN_BROWSER, "", salt=_salt(username), max_age=_KNOWN_SECONDS)
    return f"browser {mark}" if mark else throttle.source_of(request.META.get("REMOTE_ADDR", ""))


def _salt(username: str) -> str:
    return ascii(username)


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The username or password is wrong.",
    }
    wait_seconds = 0

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request
        username = self.cleaned_data["username"]
        try:
            with throttle.counted(username, source_of(self.request, username)):
                return super().clean()
        except throttle.Throttled as error:
            self.wait_seconds = error.seconds
            raise forms.ValidationError(str(error)) from None


# `next` may be a link to Jupyter or TensorBoard.
@method_decorator(forms_may_lead_to(*(f"*.{domain}:*" for domain in service_domains())), name="dispatch")
class SignIn(LoginView):
    template_name = "accounts/login.html"
    form_class = SignInForm
    next_page = "home"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(provider=settings.OIDC and settings.OIDC.name, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        response.set_signed_cookie(
            _KNOWN_BROWSER,
            secrets.token_hex(16),
            salt=_salt(form.get_user().username),
            max_age=_KNOWN_SECONDS,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.wait_seconds:
            response.status_code, response["Retry-After"] = 429, form.wait_seconds
        return response


@login_not_required
@require_safe
def confirm_sign_out(request: HttpRequest) -> HttpResponse:
    """For clients that sign out by a link, which alone must not end a session."""
    return render(request, "accounts/sign_out.html") if request.user.is_authenticated else redirect("login")


@login_not_required
@sensitive_post_parameters()
@never_cache
def invitation(request: HttpRequest) -> HttpResponse:
    key = request.GET.get("key", "")
    try:
        invitee = invitations.invitee(key)
    except Refused as error:
        return render(request, "accounts/refused.html", {"cause": str(error)}, status=403)
    form = NewPasswordForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            login(request, invitations.accept(key, form.cleaned_data["password"]))
            messages.success(request, f"Your password is set. Your username is {invitee}.")
            return redirect("home")
    return render(request, "accounts/invitation.html", {"form": form, "invitee": invitee})

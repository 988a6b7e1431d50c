"""How admins bring users in: lists, invitations and the sign-in provider."""

from typing import Any

from django.conf import settings
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.sign_on import public_url
from portal.api.admins import AdminView
from portal.api.base import Routes
from portal.api.describing import Media, describe
from portal.api.errors import ApiError
from portal.api.inputs import Input, Text, read_query
from scheduler.core.amounts import plural
from scheduler.models import User
from scheduler.models.accounts import DEFAULT_GROUP
from scheduler.services import invitations, sign_on, user_import
from scheduler.services.audit import log_action
from scheduler.services.errors import Refused


class _Onboarding(AdminView):
    """An invitation is as good as a password, so even reading takes an admin who has signed in."""

    needs_login_token = True

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method != "OPTIONS":
            self.require_login_token()


class _ImportOptions(Input):
    vc = Text(64, default=DEFAULT_GROUP)
    lastDay = serializers.DateField(required=False)
    dryRun = serializers.BooleanField(default=False)


_ROW = {
    "line": int,
    "username": str,
    "email": str,
    "virtualClusters": [str],
    "lastDay": str | None,
    "outcome": str,
}


class UserImport(_Onboarding):
    @describe(
        "Import users from a CSV file",
        body=Media("text/csv", "username,email\nstudent1,student1@example.org\n"),
        query=_ImportOptions,
        reply={"dryRun": bool, "rows": [_ROW], "unreadColumns": [str]},
        errors=["InvalidProtocolError"],
    )
    def post(self, request: Request) -> Response:
        given = read_query(request, _ImportOptions)
        plan = user_import.plan(request.body, given["vc"], given.get("lastDay"))
        if not given["dryRun"]:
            user_import.carry_out(self.user, plan)
        rows = [
            {
                "line": step.line,
                "username": step.username,
                "email": step.email,
                "virtualClusters": step.vcs,
                "lastDay": step.last_day,
                "outcome": step.outcome,
            }
            for step in plan.steps
        ]
        return Response({"dryRun": given["dryRun"], "rows": rows, "unreadColumns": plan.unread_columns})


class Invitations(_Onboarding):
    @describe(
        "List the links of users who have no way in yet", reply=[{"username": str, "email": str, "link": str}]
    )
    def get(self, request: Request) -> Response:
        return Response(
            [
                {
                    "username": user.username,
                    "email": user.email,
                    "link": public_url(request, invitations.path_for(user)),
                }
                for user in invitations.invited()
            ]
        )

    @describe("Mail those users their links")
    def post(self, request: Request) -> Response:
        if not settings.SMTP:
            raise Refused("Roost has no mail server. ROOST_SMTP_URL sets one.")
        message = f"Mailed {plural(invitations.mail_all(), 'invitation')}."
        log_action(self.user.username, "people-invitations", message)
        return Response({"message": message})


class ProviderLink(_Onboarding):
    @describe("Disconnect a user from the sign-in provider", errors=["NoUserError"])
    def delete(self, request: Request, username: str) -> Response:
        user = User.objects.filter(username=username, identity__isnull=False).first()
        if user is None:
            raise ApiError("NoUserError", f"No user named {username} is connected to the provider.")
        sign_on.disconnect(self.user, user)
        return Response({"message": f"{user} no longer signs in through the provider."})


ROUTES: Routes = {
    "/user-imports": UserImport,
    "/invitations": Invitations,
    "/users/{username}/identity": ProviderLink,
}

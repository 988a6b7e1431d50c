"""A VC's members and leads, and requests to join."""

from datetime import datetime

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import VC, ApiView, Routes
from portal.api.describing import describe
from portal.api.errors import ApiError, refusals
from portal.api.inputs import Input, Text, read_body
from portal.api.lookups import find_user, find_vc
from scheduler.models import VirtualCluster
from scheduler.services import access_requests, members

_LOOKUPS = ["NoVirtualClusterError", "NoUserError"]


class Members(ApiView):
    @describe(
        "List a VC's members",
        reply=[{"username": str, "lead": bool, "lastDay": str | None, "fromProvider": bool}],
        errors=_LOOKUPS[:1],
    )
    def get(self, request: Request, vc: str) -> Response:
        found = find_vc(vc)
        if not self.user.usable_vcs().contains(found):
            raise ApiError("ForbiddenUserError", f"You are not a member of VC {vc}.")
        return Response(
            [
                {
                    "username": each.user.username,
                    "lead": each.is_lead,
                    "lastDay": each.last_day,
                    "fromProvider": each.is_from_provider,
                }
                for each in members.members_of(found)
            ]
        )


class _Membership(Input):
    lastDay = serializers.DateField(allow_null=True, required=False)
    lead = serializers.BooleanField(required=False)


class _Managing(ApiView):
    def managed(self, name: str) -> VirtualCluster:
        self.require_login_token()
        members.check_may_manage(self.user, vc := find_vc(name))
        return vc


class OneMember(_Managing):
    @describe("Add or change a member, which also grants their request", body=_Membership, errors=_LOOKUPS)
    def put(self, request: Request, vc: str, username: str) -> Response:
        found, user, given = self.managed(vc), find_user(username), read_body(request, _Membership)
        is_member = members.group_of(found).members.contains(user)
        if "lastDay" in given or not is_member:
            members.put_member(self.user, found, user, given.get("lastDay"), is_lead=given.get("lead"))
        elif "lead" in given:
            members.set_lead(self.user, found, user, given["lead"])
        return Response({"message": f"{user} is a member of VC {vc}."})

    @describe("Remove a member", errors=_LOOKUPS)
    def delete(self, request: Request, vc: str, username: str) -> Response:
        members.remove_member(self.user, self.managed(vc), find_user(username))
        return Response({"message": f"{username} is no longer a member of VC {vc}."})


class AccessRequests(ApiView):
    @describe(
        "List your own requests to join a VC, and those that you can answer",
        reply=[{"username": str, "virtualCluster": str, "note": str, "createdAt": datetime}],
    )
    def get(self, request: Request) -> Response:
        return Response(
            [
                {
                    "username": each.user.username,
                    "virtualCluster": each.vc.name,
                    "note": each.note,
                    "createdAt": each.created_at,
                }
                for each in access_requests.visible_to(self.user)
            ]
        )


class _Note(Input):
    note = Text(access_requests.MAX_NOTE, allow_blank=True, default="")


class Asking(ApiView):
    @describe(
        "Ask a VC's leads for access", body=_Note, status=201, errors=[_LOOKUPS[0], "ConflictRequestError"]
    )
    def post(self, request: Request, vc: str) -> Response:
        self.require_login_token()
        with refusals(conflict="ConflictRequestError"):
            access_requests.ask(self.user, find_vc(vc), **read_body(request, _Note))
        return Response({"message": "Your request is sent."}, 201)


class _Reason(Input):
    reason = Text(access_requests.MAX_NOTE, allow_blank=True, default="")


class OneRequest(_Managing):
    @describe(
        "Withdraw your request, or decline another's", body=_Reason, errors=[*_LOOKUPS, "NoRequestError"]
    )
    def delete(self, request: Request, vc: str, username: str) -> Response:
        self.require_login_token()
        if username != self.user.username:
            access_requests.decline(
                self.user, self.managed(vc), find_user(username), **read_body(request, _Reason)
            )
        elif not access_requests.withdraw(self.user, find_vc(vc)):
            raise ApiError("NoRequestError", f"You have no open request to join VC {vc}.")
        return Response({"message": "The request is closed."})


ROUTES: Routes = {
    VC + "/members": Members,
    VC + "/members/{username}": OneMember,
    "/access-requests": AccessRequests,
    VC + "/access-requests": Asking,
    VC + "/access-requests/{username}": OneRequest,
}

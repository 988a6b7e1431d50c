"""Users. Everyone may read them, admins change them, and each changes their own address and password."""

from collections.abc import Iterable

from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.sign_in import source_of
from portal.api.admins import AdminView
from portal.api.base import ApiView, Json, Routes
from portal.api.describing import Named, describe
from portal.api.errors import ApiError, invalid, refusals
from portal.api.inputs import Input, Names, Section, Settings, Text, read_body
from portal.api.lookups import find_user
from portal.api.patches import Patch, patched, require_whole
from scheduler.models import Storage, User, VirtualCluster
from scheduler.services import accounts, groups, throttle
from scheduler.services.audit import log_action

_USER = Named(
    "User",
    {
        "username": str,
        "email": str,
        "admin": bool,
        "active": bool,
        "grouplist": [str],
        "virtualCluster": [str],
        "storageConfig": [str],
        "extension": dict,
    },
)
_MISSING = ["NoUserError"]


class _NewUser(Input):
    username = Text(64)
    password = Text(required=False, help_text="Without one, they come in by invitation or single sign-on.")
    email = Text(254, allow_blank=True, allow_null=True, default="")
    admin = serializers.BooleanField(default=False)
    virtualCluster = Names(default=list)
    extension = Settings(default=dict)


class _Profile(Section):
    username = Text(64)
    email = Text(254, allow_blank=True, allow_null=True, required=False)
    extension = Settings(required=False)


class _Account(_Profile):
    password = Text(required=False)
    admin = serializers.BooleanField(required=False)
    active = serializers.BooleanField(
        required=False, help_text="False revokes their tokens. Their jobs go on."
    )
    virtualCluster = Names(required=False)


class _AccountChange(Patch):
    data = _Account()  # type: ignore[assignment]


class Users(AdminView):
    is_open_to_read = needs_login_token = True

    @describe("List the users", reply=[_USER])
    def get(self, request: Request) -> Response:
        return Response(
            _described(User.objects.prefetch_related("groups__vcs", "groups__storages"), self.user)
        )

    @describe(
        "Create a user, who also joins default", body=_NewUser, status=201, errors=["ConflictUserError"]
    )
    def post(self, request: Request) -> Response:
        given = read_body(request, _NewUser)
        with refusals({"vcs": "virtualCluster"}, conflict="ConflictUserError"):
            user = accounts.create_user(
                given["username"],
                given.get("password"),
                email=given["email"] or "",
                is_admin=given["admin"],
                vcs=given["virtualCluster"],
                extension=given["extension"],
            )
        log_action(self.user.username, "user-new", f"User {user} is created.", given)
        return Response({"message": f"User {user} is created."}, 201)

    @describe("Change a user", body=_AccountChange, status=201, errors=_MISSING)
    def put(self, request: Request) -> Response:
        given = read_body(request, _AccountChange)
        require_whole(given, "email", "virtualCluster", "admin", "password", "extension")
        data = given["data"]
        user, keys = find_user(data["username"]), {"vcs": "data.virtualCluster", "password": "data.password"}
        with refusals(keys), transaction.atomic():
            _save_profile(user, given, data.get("password"))
            accounts.update_user(
                user, is_admin=data.get("admin"), is_active=data.get("active"), vcs=data.get("virtualCluster")
            )
        summary = f"User {user} is saved{', with a new password' if 'password' in data else ''}."
        log_action(self.user.username, "user", summary, data)
        return Response({"message": summary}, 201)


class OneUser(AdminView):
    is_open_to_read = needs_login_token = True

    @describe("Read a user", reply=_USER, errors=_MISSING)
    def get(self, request: Request, username: str) -> Response:
        return Response(_described([find_user(username)], self.user)[0])

    @describe("Delete a user, or deactivate one who has had jobs", errors=[*_MISSING, "RemoveAdminError"])
    def delete(self, request: Request, username: str) -> Response:
        user = find_user(username)
        if user.is_admin:
            raise ApiError("RemoveAdminError", f"{user} is an admin. Take that right away first.")
        fate = "is deleted" if groups.remove_user(user) else "has had jobs, and so is deactivated instead"
        log_action(self.user.username, "user-delete", f"User {username} {fate}.")
        return Response({"message": f"User {username} {fate}."})


class _OwnAccount(_Profile):
    oldPassword = Text(required=False)
    newPassword = Text(required=False)


class _OwnChange(Patch):
    data = _OwnAccount()  # type: ignore[assignment]


class Me(ApiView):
    @describe("Read your own user", reply=_USER)
    def get(self, request: Request) -> Response:
        return Response(_described([self.user], self.user)[0])

    @describe(
        "Change your mail address, extension or password. A new password ends your login tokens",
        body=_OwnChange,
        status=201,
        errors=["IncorrectPasswordError", "TooManyRequestsError"],
    )
    def put(self, request: Request) -> Response:
        self.require_login_token()
        given = read_body(request, _OwnChange)
        require_whole(given, "email", "oldPassword", "newPassword", "extension")
        data = given["data"]
        if data["username"] != self.user.username:
            raise ApiError("ForbiddenUserError", f"You are {self.user}, and can change only yourself here.")
        if "newPassword" in data:
            self._check_password(data.get("oldPassword"))
        with refusals({"password": "data.newPassword"}), transaction.atomic():
            _save_profile(self.user, given, data.get("newPassword"))
        return Response({"message": f"User {self.user} is saved."}, 201)

    def _check_password(self, password: str | None) -> None:
        if password is None:
            raise invalid("data.oldPassword", "A new password needs the present one.")
        with throttle.counted(self.user.username, source_of(self.request._request, self.user.username)):
            if not self.user.check_password(password):
                raise ApiError("IncorrectPasswordError", "The password is wrong.")


def _save_profile(user: User, given: Json, password: str | None) -> None:
    data = given["data"]
    with refusals({"email": "data.email", "extension": "data.extension"}):
        if "email" in data:
            accounts.update_user(user, email=data["email"] or "")
        if "extension" in data:
            accounts.update_user(
                user, edit_extension=lambda old: patched(old, data["extension"], is_patch=given["patch"])
            )
    if password is not None:
        accounts.change_password(user, password)


def _described(users: Iterable[User], viewer: User) -> list[Json]:
    every_vc = list(VirtualCluster.objects.values_list("name", flat=True))
    every_storage = list(Storage.objects.values_list("name", flat=True))
    described = []
    for user in users:
        own = user.groups.all()
        is_admin = any(group.is_admin for group in own)
        vcs = sorted({vc.name for group in own for vc in group.vcs.all()})
        storages = sorted({storage.name for group in own for storage in group.storages.all()})
        described.append(
            {
                "username": user.username,
                "email": user.email,
                "admin": is_admin,
                "active": user.is_active,
                "grouplist": [group.name for group in own],
                "virtualCluster": every_vc if is_admin else vcs,
                "storageConfig": every_storage if is_admin else storages,
                # Clients keep credentials in it.
                "extension": user.extension if viewer.is_admin or viewer == user else {},
            }
        )
    return described


ROUTES: Routes = {"/users": Users, "/users/me": Me, "/users/{username}": OneUser}

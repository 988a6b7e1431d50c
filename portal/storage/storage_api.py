"""OpenPAI's storage routes and their admin side. Credentials go in and never come out."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.admins import AdminView
from portal.api.base import Json
from portal.api.describing import Named, describe
from portal.api.errors import ApiError, invalid, refusals
from portal.api.inputs import Input, Names, Text, read_body, read_query
from portal.api.lookups import find_by_name
from scheduler.core.mounts import StorageKind, storage_variable, usual_mount_path
from scheduler.formats.storage_kinds import LONGEST_VALUE
from scheduler.models import Group, Storage, User
from scheduler.services import storages
from scheduler.services.errors import Refused

_COLUMNS = {
    "name": "name",
    "type": "kind",
    "description": "description",
    "share": "is_shared",
    "readOnly": "is_read_only",
    "default": "is_default",
    "holdsOutputs": "holds_outputs",
}
_LISTED = {
    **dict.fromkeys(("name", "volumeName", "type", "description", "mountPath", "variable"), str),
    **dict.fromkeys(("share", "default", "readOnly"), bool),
}
_STORAGE = Named("Storage", {**_LISTED, "data": {str: str}, "groups?": [str], "holdsOutputs?": bool})
_MISSING = ["NoStorageError"]


class _ListQuery(Input):
    default = serializers.BooleanField(default=False, help_text="Only those that `storages: []` mounts.")


class _StorageChange(Input):
    description = Text(200, required=False, allow_blank=True)
    share = serializers.BooleanField(required=False, help_text="If false, each user gets a folder in it.")
    readOnly = serializers.BooleanField(required=False)
    default = serializers.BooleanField(required=False)
    holdsOutputs = serializers.BooleanField(required=False, help_text="Only on Kubernetes.")
    groups = Names(required=False)

    def get_fields(self) -> dict[str, serializers.Field[object, object, object, object]]:
        # A serializer has a `data` of its own.
        help_text = "The whole address, with the keys of its type. Without credentials, the stored ones stay."
        address = serializers.DictField(
            child=Text(LONGEST_VALUE, allow_blank=True), required=False, help_text=help_text
        )
        return {**super().get_fields(), "data": address}


class _NewStorage(_StorageChange):
    name = Text(63)
    type = serializers.ChoiceField([kind.value for kind in StorageKind])


class Storages(AdminView):
    is_open_to_read = True

    @describe("List your storages", query=_ListQuery, reply={"storages": [_LISTED]})
    def get(self, request: Request) -> Response:
        defaults = list(Storage.objects.defaults_of(self.user))
        wanted = (
            defaults if read_query(request, _ListQuery)["default"] else Storage.objects.usable_by(self.user)
        )
        return Response({"storages": [_listed(each) | {"default": each in defaults} for each in wanted]})

    @describe("Add a storage", body=_NewStorage, reply=_STORAGE, status=201, errors=["ConflictStorageError"])
    def post(self, request: Request) -> Response:
        return Response(_described(_saved(Storage(), read_body(request, _NewStorage)), self.user), 201)


class OneStorage(AdminView):
    is_open_to_read = True

    @describe("Read a storage that you have", reply=_STORAGE, errors=_MISSING)
    def get(self, request: Request, storage: str) -> Response:
        found = _find(storage)
        if not Storage.objects.usable_by(self.user).contains(found):
            raise ApiError("ForbiddenUserError", f"Storage {found} is granted to none of your groups.")
        return Response(_described(found, self.user))

    @describe("Change a storage or its groups", body=_StorageChange, reply=_STORAGE, errors=_MISSING)
    def put(self, request: Request, storage: str) -> Response:
        return Response(_described(_saved(_find(storage), read_body(request, _StorageChange)), self.user))

    @describe("Delete a storage, but not its data", errors=[*_MISSING, "ConflictStorageError"])
    def delete(self, request: Request, storage: str) -> Response:
        with refusals(conflict="ConflictStorageError"):
            storages.delete_storage(_find(storage))
        return Response({"message": f"Storage {storage} is deleted. Its data is where it was."})


class StorageCheck(AdminView):
    @describe("Try a storage's address and credentials", reply={"ok": bool, "message": str}, errors=_MISSING)
    def post(self, request: Request, storage: str) -> Response:
        try:
            storages.check_storage(_find(storage))
        except Refused as refusal:
            return Response({"ok": False, "message": str(refusal)})
        return Response({"ok": True, "message": f"Storage {storage} answers, and can be read."})


def _find(name: str) -> Storage:
    return find_by_name(Storage.objects.all(), name, "storage")


def _saved(storage: Storage, given: Json) -> Storage:
    groups = list(storage.groups.all()) if storage.pk else []
    if "groups" in given:
        groups = [group for group in Group.objects.all() if group.name in given["groups"]]
        if unknown := set(given["groups"]) - {group.name for group in groups}:
            raise invalid("groups", f"There is no group named {min(unknown)}.")
    for key in given.keys() & _COLUMNS:
        setattr(storage, _COLUMNS[key], given[key])
    data = given.get("data", storage.address)
    in_data = [setting.key for kind in storages.offered_kinds().values() for setting in kind]
    keys = {key: f"data.{key}" for key in (*in_data, *(each[:80] for each in data))}
    with refusals(keys | {column: key for key, column in _COLUMNS.items()}, conflict="ConflictStorageError"):
        storages.save_storage(storage, data, groups)
    return storage


def _listed(storage: Storage) -> Json:
    return {
        **{key: getattr(storage, column) for key, column in _COLUMNS.items() if key in _LISTED},
        "volumeName": storage.address.get("claimName", storage.name),
        "mountPath": usual_mount_path(storage.name),
        "variable": storage_variable(storage.name),
    }


def _described(storage: Storage, user: User) -> Json:
    described = {**_listed(storage), "data": storage.address}
    if user.is_admin:
        described |= {
            "groups": [each.name for each in storage.groups.all()],
            "holdsOutputs": storage.holds_outputs,
        }
    return described

"""The routes of a user's SSH keys and named secrets."""

from datetime import datetime

from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Json, Routes
from portal.api.describing import describe
from portal.api.errors import ApiError, refusals
from portal.api.inputs import Input, Text, read_body
from scheduler.formats.masking import MAX_SECRET_LENGTH
from scheduler.formats.ssh_keys import MAX_KEY_LENGTH
from scheduler.services import named_secrets, ssh_keys

_KEY = {"id": str, "title": str, "value": str, "fingerprint": str}


class _NewKey(Input):
    value = Text(MAX_KEY_LENGTH)
    title = Text(ssh_keys.MAX_TITLE, allow_blank=True, default="")


class SshKeys(ApiView):
    @describe("List your SSH keys", reply=[_KEY])
    def get(self, request: Request) -> Response:
        return Response([_described(key) for key in ssh_keys.keys_of(self.user)])

    @describe("Add an SSH public key", body=_NewKey, status=201, reply=_KEY, errors=["ConflictSshKeyError"])
    def post(self, request: Request) -> Response:
        self.require_login_token()
        with refusals(conflict="ConflictSshKeyError"):
            return Response(_described(ssh_keys.add_key(self.user, **read_body(request, _NewKey))), 201)


class OneSshKey(ApiView):
    @describe("Remove an SSH key, by its id", errors=["NoSshKeyError"])
    def delete(self, request: Request, key: str) -> Response:
        self.require_login_token()
        if not ssh_keys.remove_key(self.user, "SHA256:" + key.translate(str.maketrans("-_", "+/"))):
            raise ApiError("NoSshKeyError", f"You have no SSH key with the id {key}.")
        return Response({"message": "The key is removed."})


def _described(key: ssh_keys.SshKey) -> Json:
    fingerprint = key.public.fingerprint
    fit_for_a_path = fingerprint.removeprefix("SHA256:").translate(str.maketrans("+/", "-_"))
    return {"id": fit_for_a_path, "title": key.title, "value": key.public.line, "fingerprint": fingerprint}


class _Secret(Input):
    value = Text(MAX_SECRET_LENGTH)


class Secrets(ApiView):
    @describe("List the names of your secrets", reply=[{"name": str, "changedAt": datetime}])
    def get(self, request: Request) -> Response:
        stored = self.user.named_secrets.defer("sealed")
        return Response([{"name": each.name, "changedAt": each.changed_at} for each in stored])


class OneSecret(ApiView):
    @describe("Store or replace a named secret", body=_Secret)
    def put(self, request: Request, name: str) -> Response:
        is_new = named_secrets.store(self.user, name, read_body(request, _Secret)["value"])
        return Response({"message": f"{name} is {'stored' if is_new else 'replaced'}."})

    @describe("Delete a named secret", errors=["NoSecretError"])
    def delete(self, request: Request, name: str) -> Response:
        if not named_secrets.delete(self.user, name):
            raise ApiError("NoSecretError", f"You have no secret named {name}.")
        return Response({"message": f"{name} is deleted."})


ROUTES: Routes = {
    "/ssh-keys": SshKeys,
    "/ssh-keys/{key}": OneSshKey,
    "/secrets": Secrets,
    "/secrets/{name}": OneSecret,
}

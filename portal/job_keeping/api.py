"""Archiving, restoring and deleting jobs, and acting on several at once. An array may stand for a job."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import JOB, ApiView, Json, Routes
from portal.api.describing import describe
from portal.api.errors import error_response, invalid
from portal.api.inputs import Input, Text, read_body
from portal.api.lookups import find_target, no_job
from scheduler.services import archive, bulk_actions, targets
from scheduler.services.errors import Refused
from scheduler.services.jobs import MAX_STOP_REASON
from scheduler.services.targets import Target

DONE = {"status": int, "message": str}


def said(target: Target, predicate: str, status: int = 200) -> Response:
    return Response(
        {"status": status, "message": f"{targets.noun(target).title()} {target} {predicate}."}, status
    )


class JobArchive(ApiView):
    @describe("Archive a finished job or array", reply=DONE, status=202, errors=["NoJobError"])
    def put(self, request: Request, job: str) -> Response:
        archive.archive(self.user, target := find_target(self.user, job))
        return said(target, "is archived", 202)

    @describe("Restore an archived job or array", reply=DONE, errors=["NoJobError"])
    def delete(self, request: Request, job: str) -> Response:
        archive.restore(self.user, target := find_target(self.user, job))
        return said(target, "is in the job list")


class Deletable(ApiView):
    """The DELETE of a job's own route."""

    @describe("Delete a finished job or array, with its logs and output", reply=DONE, errors=["NoJobError"])
    def delete(self, request: Request, job: str) -> Response:
        archive.delete(self.user, target := find_target(self.user, job))
        return said(target, "is deleted")


class _Bulk(Input):
    action = serializers.ChoiceField([action.value for action in bulk_actions.Action])
    jobs = serializers.ListField(child=Text(), max_length=bulk_actions.MOST_AT_ONCE)
    tag = Text(allow_blank=True, default="")
    reason = Text(MAX_STOP_REASON, allow_blank=True, default="")


class Bulk(ApiView):
    @describe(
        "Stop, archive, restore, delete, tag or untag several jobs and arrays",
        body=_Bulk,
        reply={"changed": [str], "unchanged": [str], "refused": [{"job": str, "code": str, "message": str}]},
    )
    def post(self, request: Request) -> Response:
        given = read_body(request, _Bulk)
        found = {key: targets.find_target(self.user, key) for key in dict.fromkeys(given["jobs"])}
        existing: list[Target] = [target for target in found.values() if target is not None]
        action, chosen = bulk_actions.Action(given["action"]), sorted(set(existing), key=existing.index)
        try:
            result = bulk_actions.apply(self.user, action, chosen, tag=given["tag"], reason=given["reason"])
        except Refused as error:
            raise invalid("reason" if error.field == "reason" else "tag", str(error)) from None
        refused = [_refusal(key, no_job(key)) for key, target in found.items() if target is None]
        return Response(
            {
                "changed": [target.key for target in result.changed],
                "unchanged": [target.key for target in result.unchanged],
                "refused": refused + [_refusal(target.key, error) for target, error in result.refused],
            }
        )


def _refusal(key: str, error: Exception) -> Json:
    return {"job": key, **error_response(error).data}


ROUTES: Routes = {"/jobs/bulk": Bulk, JOB + "/archive": JobArchive}

"""A job's tags and lease."""

from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import JOB, ApiView, Routes
from portal.api.describing import describe
from portal.api.errors import ApiError, invalid, refusals
from portal.api.inputs import Input, Text, read_body
from portal.api.lookups import find_job, find_target
from portal.api.task_shapes import millis
from portal.job_keeping.api import DONE, said
from scheduler.formats.durations import parse_duration
from scheduler.services import leases, tags


class _Tag(Input):
    value = Text()


class JobTag(ApiView):
    @describe("Tag a job, or every job of an array", body=_Tag, reply=DONE, errors=["NoJobError"])
    def put(self, request: Request, job: str) -> Response:
        found, name = find_target(self.user, job), read_body(request, _Tag)["value"]
        with refusals({"name": "value"}):
            tags.add_tag(self.user, found, name)
        return said(found, f"has the tag {name}")

    @describe("Remove a tag", body=_Tag, reply=DONE, errors=["NoJobError", "NoTagError"])
    def delete(self, request: Request, job: str) -> Response:
        found, name = find_target(self.user, job), read_body(request, _Tag)["value"]
        if not tags.remove_tag(self.user, found, name):
            raise ApiError("NoTagError", f"Job {found} has no tag {name}.")
        return said(found, f"no longer has the tag {name}")


class _Renewal(Input):
    duration = Text(allow_blank=True, default="")


class JobLease(ApiView):
    @describe(
        "Renew a job's lease",
        body=_Renewal,
        reply={"leaseEndTime": int, "grantedSeconds": int, "message": str},
        errors=["NoJobError"],
    )
    def post(self, request: Request, job: str) -> Response:
        found, text = find_job(self.user, job), read_body(request, _Renewal)["duration"]
        try:
            seconds = parse_duration(text) if text else None
        except ValueError as error:
            raise invalid("duration", str(error)) from None
        renewal = leases.renew(self.user, found, seconds)
        return Response(
            {
                "leaseEndTime": millis(renewal.ends_at),
                "grantedSeconds": renewal.granted_seconds,
                "message": renewal.message,
            }
        )


ROUTES: Routes = {JOB + "/tag": JobTag, JOB + "/lease": JobLease}

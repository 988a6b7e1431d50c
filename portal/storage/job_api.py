"""What a job mounts, and the files of its output."""

from datetime import datetime

from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView
from portal.api.describing import Media, describe
from portal.api.errors import ApiError
from portal.api.inputs import Input, Text, read_query
from portal.api.lookups import find_job
from portal.storage import job_data
from portal.storage.output_files import file_response
from scheduler.models import Job, User
from scheduler.services import outputs

_NO_OUTPUT = ["NoJobError", "NoOutputError"]


class _PathQuery(Input):
    path = Text(4096, default="", allow_blank=True, help_text="Within the job's output folder.")


class JobStorages(ApiView):
    @describe(
        "Read what a job mounts, and where its output folder is",
        reply={
            "storages": [{"name": str, "mountPath": str, "variable": str}],
            "output": {"lasts": bool, "storage": str | None, "path": str | None},
        },
        errors=["NoJobError"],
    )
    def get(self, request: Request, job: str) -> Response:
        output = outputs.output_of(found := find_job(self.user, job))
        path = output.path if outputs.may_read(self.user, found) else ""
        mounts = [
            {"name": each.use.name, "mountPath": each.use.path, "variable": each.variable}
            for each in job_data.mounted(found)
        ]
        where = {"lasts": output.is_lasting, "storage": output.storage or None, "path": path or None}
        return Response({"storages": mounts, "output": where})


class OutputFolder(ApiView):
    @describe(
        "List a folder of your job's output",
        query=_PathQuery,
        reply=[{"name": str, "isFolder": bool, "size": int, "changedAt": datetime}],
        errors=_NO_OUTPUT,
    )
    def get(self, request: Request, job: str) -> Response:
        found, path = _own_job(self.user, job), read_query(request, _PathQuery)["path"]
        try:
            entries = outputs.list_files(found, path)
        except OSError:
            raise _no_output(found, "folder") from None
        return Response(
            [
                {
                    "name": each.name,
                    "isFolder": each.is_folder,
                    "size": each.size,
                    "changedAt": each.changed_at,
                }
                for each in entries
            ]
        )


class OutputFile(ApiView):
    @describe(
        "Download a file of your job's output",
        query=_PathQuery,
        reply=Media("application/octet-stream"),
        errors=_NO_OUTPUT,
    )
    def get(self, request: Request, job: str) -> HttpResponseBase:
        found, path = _own_job(self.user, job), read_query(request, _PathQuery)["path"]
        try:
            return file_response(request._request, found, path)
        except OSError:
            raise _no_output(found, "file") from None


def _own_job(user: User, key: str) -> Job:
    if not outputs.may_read(user, job := find_job(user, key)):
        raise ApiError("ForbiddenUserError", "Only the job's owner and admins can read its output.")
    return job


def _no_output(job: Job, noun: str) -> ApiError:
    if outputs.local_folder(job):
        return ApiError("NoOutputError", f"The output of job {job} has no such {noun}.")
    return ApiError("NoOutputError", f"Job {job} has not started, or its output is not on the server.")

"""Jobs' accelerator requests."""

from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Json
from portal.api.describing import Named, describe
from portal.api.inputs import PageQuery, Text, page, read_query
from portal.api.lookups import find_attempt, find_job
from scheduler.core.handles import handle_kind
from scheduler.executors.device_environment import AcceleratorRequest
from scheduler.models import TaskAttempt
from scheduler.services import accelerator_requests

_REQUEST = Named(
    "AcceleratorRequest",
    {
        **dict.fromkeys(["uuid", "state", "taskRoleName", "containerId", "group", "resourceClass"], str),
        **dict.fromkeys(["taskIndex", "taskAttemptId"], int),
        **dict.fromkeys(["deviceProfile", "node", "device", "handleType", "handle"], str | None),
        "deviceProfileGroup": int | None,
        "accel": {str: str},
    },
)


class _RequestQuery(PageQuery):
    attempt = Text(10, required=False, help_text="Of the job. By default its latest.")


class AcceleratorRequests(ApiView):
    @describe(
        "List a job's accelerator requests. The offset and limit count task attempts",
        query=_RequestQuery,
        reply=[_REQUEST],
        errors=["NoJobError"],
    )
    def get(self, request: Request, job: str) -> Response:
        found, query = find_job(self.user, job), read_query(request, _RequestQuery)
        roles = {role.name: role for role in found.spec.roles if role.devices}
        tasks = find_attempt(found, query.get("attempt")).task_attempts.filter(role__in=roles)
        return Response(
            [
                _request(task, each)
                for task in page(tasks.defer("last_lines"), query)
                for each in accelerator_requests.requests_of(task, roles[task.role])
            ]
        )


def _request(task: TaskAttempt, request: AcceleratorRequest) -> Json:
    return {
        "uuid": request.uuid,
        "state": request.state,
        "taskRoleName": task.role,
        "taskIndex": task.index,
        "taskAttemptId": task.number,
        "containerId": task.uid,
        "group": request.group.suffix,
        "resourceClass": request.resource_class,
        "deviceProfile": request.profile or None,
        "deviceProfileGroup": request.group.profile_group,
        "node": request.node or None,
        "device": request.device or None,
        "handleType": handle_kind(request.handle),
        "handle": request.handle or None,
        "accel": dict(request.group.accel),
    }

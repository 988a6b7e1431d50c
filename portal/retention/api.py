"""How long finished jobs and their logs are kept. For admins only."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.admins import AdminView
from portal.api.base import Routes
from portal.api.describing import describe
from portal.api.errors import refusals
from portal.api.forms import Reviewed
from portal.api.inputs import Text, read_body
from scheduler.models import Retention
from scheduler.services import retention

_COLUMNS = {
    "archiveAfterDays": "archive_days",
    "deleteLogsAfterDays": "log_days",
    "deleteAfterDays": "delete_days",
    "keepTag": "keep_tag",
}
_POLICY = {
    **dict.fromkeys(_COLUMNS, int | None),
    "keepTag": str,
    "effectiveLogDays": int,
    "due": {"archive": int, "deleteLogs": int, "delete": int},
}


class _Change(Reviewed):
    archiveAfterDays = serializers.IntegerField(required=False, allow_null=True)
    deleteLogsAfterDays = serializers.IntegerField(required=False, allow_null=True)
    deleteAfterDays = serializers.IntegerField(required=False, allow_null=True)
    keepTag = Text(255, required=False, allow_blank=True)


class RetentionPolicy(AdminView):
    @describe("Get the retention policy, and how many jobs are due under it", reply=_POLICY)
    def get(self, request: Request) -> Response:
        return _shown(Retention.objects.current())

    @describe("Change the given settings of the retention policy", body=_Change, reply=_POLICY)
    def put(self, request: Request) -> Response:
        given, policy = read_body(request, _Change), Retention.objects.current()
        vars(policy).update({column: given[key] for key, column in _COLUMNS.items() if key in given})
        with refusals({column: key for key, column in _COLUMNS.items()}):
            (retention.check_policy if given["dryRun"] else retention.save_policy)(policy)
        return _shown(policy)


def _shown(policy: Retention) -> Response:
    due = retention.due_under(policy)
    return Response(
        {
            **{key: getattr(policy, column) for key, column in _COLUMNS.items()},
            "effectiveLogDays": policy.effective_log_days,
            "due": {"archive": due.to_archive, "deleteLogs": due.to_lose_logs, "delete": due.to_delete},
        }
    )


ROUTES: Routes = {"/retention": RetentionPolicy}

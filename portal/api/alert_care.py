"""Roost's own view of alerts: their evidence, what happens next, and snoozing them."""

from datetime import datetime

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.admin.alert_rows import with_subjects
from portal.admin.rule_words import actions_of
from portal.api.base import JOB, ApiView, Json, Routes
from portal.api.describing import Named, describe
from portal.api.inputs import Duration, Input, PageQuery, page, read_body, read_query
from portal.api.lookups import find_by_id, find_job
from scheduler.models import Alert, Job, User
from scheduler.services import alerts

_TIMES = {"firedAt": "fired_at", "actsAt": "acts_at", "actedAt": "acted_at", "resolvedAt": "resolved_at"}
ALERT = Named(
    "Alert",
    {
        "id": int,
        "rule": str,
        "armed": bool,
        "job": str | None,
        "node": str | None,
        "gpu": int | None,
        "message": str,
        "unknown": bool,
        "actions": [str],
        **dict.fromkeys([*_TIMES, "snoozedUntil"], datetime | None),
    },
)


class _AlertQuery(PageQuery):
    withResolved = serializers.BooleanField(default=False)


class AlertHistory(ApiView):
    @describe(
        "List the alerts that you can see, newest first, also snoozed ones", query=_AlertQuery, reply=[ALERT]
    )
    def get(self, request: Request) -> Response:
        return _listed(request, _visible_to(self.user))


class JobAlerts(ApiView):
    @describe("List a job's alerts, newest first", query=_AlertQuery, reply=[ALERT], errors=["NoJobError"])
    def get(self, request: Request, job: str) -> Response:
        return _listed(request, _visible_to(self.user).filter(job=find_job(self.user, job)))


class _Snooze(Input):
    duration = Duration(
        required=False, help_text="For admins. Without it, the time that the rule allows owners."
    )


class AlertSnooze(ApiView):
    @describe(
        "Snooze an alert, which keeps its job for now", body=_Snooze, reply=ALERT, errors=["NoAlertError"]
    )
    def put(self, request: Request, alert: str) -> Response:
        return self._snooze(alert, read_body(request, _Snooze).get("duration"))

    @describe("Wake an alert (admins)", reply=ALERT, errors=["NoAlertError"])
    def delete(self, request: Request, alert: str) -> Response:
        return self._snooze(alert, 0)

    def _snooze(self, number: str, seconds: int | None) -> Response:
        found = alerts.snooze(self.user, find_by_id(_visible_to(self.user), number, "alert"), seconds)
        return Response(described_alert(found))


def described_alert(alert: Alert) -> Json:
    return {
        "id": alert.pk,
        "rule": alert.rule.name,
        "armed": alert.rule.is_armed,
        "job": alert.job.key if alert.job else None,
        "node": alert.node or None,
        "gpu": alert.gpu,
        "message": alert.message,
        "unknown": alert.is_unknown,
        "actions": actions_of(alert.rule, alert),
        **{key: getattr(alert, column) for key, column in _TIMES.items()},
        "snoozedUntil": alert.snoozed_until if alert.is_snoozed else None,
    }


def _visible_to(user: User) -> QuerySet[Alert]:
    fired = with_subjects(Alert.objects.filter(fired_at__isnull=False))
    return fired if user.is_admin else fired.filter(job__in=Job.objects.visible_to(user), rule__is_armed=True)


def _listed(request: Request, found: QuerySet[Alert]) -> Response:
    query = read_query(request, _AlertQuery)
    found = found if query["withResolved"] else found.filter(resolved_at=None)
    return Response([described_alert(each) for each in page(found.order_by("-pk"), query)])


ROUTES: Routes = {
    "/alerts/history": AlertHistory,
    "/alerts/{alert}/snooze": AlertSnooze,
    JOB + "/alerts": JobAlerts,
}

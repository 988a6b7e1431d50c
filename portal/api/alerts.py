"""Alerts in the shape of Alertmanager's, and the receiver for Alertmanager's own."""

import json

from django.conf import settings
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Json, Routes
from portal.api.describing import describe
from portal.api.errors import invalid
from portal.api.machines import MachineView
from scheduler.models import Alert
from scheduler.services.external_alerts import ExternalAlert, receive

MAX_ALERTS = 1000
MAX_LABELS, MAX_LABEL_LENGTH = 100, 2000
_NEVER = "0001-01-01T00:00:00Z"


class Alerts(ApiView):
    @describe(
        "List firing alerts as Alertmanager does: all for admins, and for others those about their own jobs",
        reply=[
            {
                "id": int,
                "labels": {str: str},
                "annotations": {"summary": str},
                **dict.fromkeys(["startsAt", "endsAt", "generatorURL", "fingerprint"], str),
                "status": {"state": str, "silencedBy": [str], "inhibitedBy": [str]},
                "receivers": [str],
            }
        ],
    )
    def get(self, request: Request) -> Response:
        firing = Alert.objects.firing().with_jobs().select_related("rule")
        if not self.user.is_admin:
            firing = firing.filter(job__owner=self.user, rule__is_armed=True)
        return Response(
            [_shape(alert) for alert in firing if not (alert.is_snoozed or alert.rule.is_snoozed)]
        )


class Receiver(MachineView):
    def own_token(self) -> str:
        return str(settings.ALERTMANAGER_TOKEN)

    @describe(
        "Take in Alertmanager's webhook call",
        body={"alerts": [{"status": str, "labels": {str: str}, "annotations?": {str: str}}]},
        reply={"taken": int, "ignored": int},
    )
    def post(self, request: Request) -> Response:
        try:
            body = json.loads(request.body)
        except (ValueError, RecursionError):
            raise invalid("body", "Send Alertmanager's JSON.") from None
        alerts = body.get("alerts") if isinstance(body, dict) else None
        if not isinstance(alerts, list) or len(alerts) > MAX_ALERTS:
            raise invalid("alerts", f"Send a list of at most {MAX_ALERTS} alerts.")
        taken = receive([_read(f"alerts[{position}]", alert) for position, alert in enumerate(alerts)])
        return Response({"taken": taken, "ignored": len(alerts) - taken})


def _read(field: str, alert: object) -> ExternalAlert:
    if not isinstance(alert, dict) or alert.get("status") not in ("firing", "resolved"):
        raise invalid(f"{field}.status", "Must be firing or resolved.")
    labels = _texts(f"{field}.labels", alert.get("labels"))
    annotations = _texts(f"{field}.annotations", alert.get("annotations") or {})
    if not labels.get("alertname", "").strip():
        raise invalid(f"{field}.labels.alertname", "This label is required.")
    summary = annotations.get("summary") or annotations.get("description", "")
    return ExternalAlert(labels, summary, alert["status"] == "firing")


def _texts(field: str, given: object) -> dict[str, str]:
    if not (
        isinstance(given, dict)
        and len(given) <= MAX_LABELS
        and all(isinstance(v, str) for v in given.values())
    ):
        raise invalid(field, f"Must be a map of at most {MAX_LABELS} texts.")
    return {_printable(name): _printable(value) for name, value in given.items()}


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text[:MAX_LABEL_LENGTH])


def _shape(alert: Alert) -> Json:
    assert alert.fired_at
    rule, job = alert.rule, alert.job
    labels = {
        "severity": "error" if rule.kind.is_about_nodes else "warn",
        **alert.labels,
        "alertname": rule.name,
    }
    if job:
        labels |= {"job_name": job.key, "username": job.owner.username, "virtual_cluster": job.vc.name}
    if alert.node:
        labels["node_name"] = alert.node
    if alert.gpu is not None:
        labels["minor_number"] = str(alert.gpu)
    return {
        "id": alert.pk,
        "labels": labels,
        "annotations": {"summary": alert.message},
        "startsAt": alert.fired_at.isoformat().replace("+00:00", "Z"),
        "endsAt": _NEVER,
        "generatorURL": "",
        "status": {"state": "active", "silencedBy": [], "inhibitedBy": []},
        "receivers": [rule.name] if rule.is_armed else [],
        "fingerprint": f"{alert.pk:016x}",
    }


ROUTES: Routes = {"/alerts": Alerts, "/alerts/receiver": Receiver}

"""Taking nodes and GPUs out of service. For admins only."""

from collections.abc import Iterable
from datetime import datetime
from typing import NoReturn

from django.db.models import QuerySet
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.admin.hold_form import WORDINGS
from portal.admin.holds import report_of, report_of_lifting
from portal.api.admins import AdminView
from portal.api.base import Json, Routes
from portal.api.describing import Named, OneOf, describe
from portal.api.errors import ApiError, invalid, refusals
from portal.api.forms import IMPACT, Reviewed, by_column, impact
from portal.api.inputs import CommaSeparated, Input, Moment, Text, read_body, read_query
from portal.api.lookups import find_node, row_number
from scheduler.core.holds import HoldKind
from scheduler.models import NodeHold
from scheduler.services import holds, node_checks, previews
from scheduler.services.audit import log_action
from scheduler.services.errors import Refused
from scheduler.services.outages import Outage, outages_of

_MOST = 10_000
_KEYS = {"starts_at": "startsAt", "ends_at": "endsAt", "empty_by": "emptyBy"}
HOLD = Named(
    "Hold",
    {
        "id": int,
        **dict.fromkeys(["batch", "node", "kind", "state", "reason", "author"], str),
        "gpu": int | None,
        **dict.fromkeys(["source", "liftedBy"], str | None),
        **dict.fromkeys(["createdAt", "startsAt"], datetime),
        **dict.fromkeys(["endsAt", "emptyBy", "liftedAt", "nodeEmptyBy"], datetime | None),
        "nodeTasks": int,
    },
)
_CHECK = Named("HealthCheck", {"node": str, "gpu": int | None, "verdict": str, "message": str})


class _NewHolds(Reviewed):
    kind = serializers.ChoiceField([kind.value for kind in HoldKind])
    nodes = serializers.ListField(child=Text(253), max_length=_MOST)
    reason = Text(allow_blank=True)
    gpus = serializers.ListField(child=serializers.IntegerField(min_value=0), max_length=_MOST, default=list)
    startsAt = Moment()
    endsAt = Moment()
    emptyBy = Moment()
    preemptNow = serializers.BooleanField(default=False)


class _KeptIfAbsent(Moment):
    def get_default(self) -> NoReturn:
        raise serializers.SkipField


class _Amendment(Reviewed):
    reason = Text(allow_blank=True, required=False)
    startsAt = _KeptIfAbsent()
    endsAt = _KeptIfAbsent()
    emptyBy = _KeptIfAbsent()


class _Lifting(Input):
    despiteFailures = serializers.BooleanField(
        default=False, help_text="Otherwise, what fails its health check is marked as faulty."
    )


class _HoldQuery(Input):
    node = CommaSeparated()
    withEnded = serializers.BooleanField(default=False)
    offset = serializers.IntegerField(min_value=0, max_value=10**9, default=0)
    limit = serializers.IntegerField(min_value=0, max_value=_MOST, default=_MOST)


class Holds(AdminView):
    @describe("List the holds in force or booked, newest first", query=_HoldQuery, reply=[HOLD])
    def get(self, request: Request) -> Response:
        query = read_query(request, _HoldQuery)
        found = NodeHold.objects.all() if query["withEnded"] else NodeHold.objects.standing()
        if query["node"]:
            found = found.filter(node__in=query["node"])
        return Response(_described(found.order_by("-pk")[query["offset"] :][: query["limit"]]))

    @describe(
        "Take nodes or GPUs out of service",
        body=_NewHolds,
        reply={"holds": [HOLD]},
        status=201,
        also={200: IMPACT},
    )
    def post(self, request: Request) -> Response:
        given = read_body(request, _NewHolds)
        wanted = _hold_request(given)
        try:
            if given["dryRun"]:
                return Response(impact(previews.preview_hold(self.user, wanted)))
            placed = holds.place(self.user, wanted)
        except Refused as error:
            field = (
                "preemptNow" if error.field == "empty_by" and given["preemptNow"] else error.field or "body"
            )
            raise invalid(_KEYS.get(field, field), str(error)) from None
        log_action(self.user.username, "hold-new", report_of(WORDINGS[wanted.kind].done, placed))
        return Response({"holds": _described(placed)}, 201)


class ChosenHolds(AdminView):
    """One hold by its id, or all those of a batch."""

    @describe(
        "Read a hold, or those placed together", reply=OneOf(HOLD, {"holds": [HOLD]}), errors=["NoHoldError"]
    )
    def get(self, request: Request, hold: str = "", batch: str = "") -> Response:
        described = _described(_find(hold, batch))
        return Response({"holds": described} if batch else described[0])

    @describe(
        "Change a hold, or those placed together. A null start is now, and a null end or deadline is none",
        body=_Amendment,
        reply=OneOf({"holds": [HOLD]}, IMPACT),
        errors=["NoHoldError"],
    )
    def put(self, request: Request, hold: str = "", batch: str = "") -> Response:
        chosen, given = _find(hold, batch), read_body(request, _Amendment)
        changes = by_column(given, {"reason": "reason", **_KEYS})
        with refusals(_KEYS):
            if given["dryRun"]:
                return Response(impact(previews.preview_amendment(chosen, changes)))
            changed = holds.amend(chosen, changes)
        log_action(self.user.username, "hold-change", report_of("Changed the hold on", changed), changes)
        return Response({"holds": _described(changed)})

    @describe(
        "Lift a hold, or those placed together",
        query=_Lifting,
        reply={"lifted": [HOLD], "remaining": [HOLD], "checks": [_CHECK]},
        errors=["NoHoldError"],
    )
    def delete(self, request: Request, hold: str = "", batch: str = "") -> Response:
        chosen, standing = _find(hold, batch), NodeHold.objects.standing()
        lifted = list(standing.filter(pk__in=chosen))
        if chosen.exclude(source="").exists():
            raise ApiError("ForbiddenUserError", holds.LIFTED_BY_ROOST)
        is_forced = read_query(request, _Lifting)["despiteFailures"]
        checks = node_checks.resume(self.user, chosen, despite_failures=is_forced)
        if lifted:
            log_action(
                self.user.username, "hold-lift", report_of_lifting(lifted), {"despiteFailures": is_forced}
            )
        return Response(
            {
                "lifted": _described(chosen.filter(pk__in=[each.pk for each in lifted])),
                "remaining": _described(standing.filter(node__in=chosen.values("node"))),
                "checks": [_described_check(each) for each in checks],
            }
        )


class NodeCheck(AdminView):
    @describe("Judge a node's GPUs by their latest readings", reply=_CHECK, errors=["NoNodeError"])
    def get(self, request: Request, node: str) -> Response:
        return Response(_described_check(*node_checks.check([(find_node(node).name, None)])))


def _described_check(check: node_checks.Check) -> Json:
    return {"node": check.node, "gpu": check.gpu, "verdict": check.verdict, "message": check.message}


def _find(hold: str, batch: str) -> QuerySet[NodeHold]:
    found = NodeHold.objects.filter(batch=batch) if batch else NodeHold.objects.filter(pk=row_number(hold))
    if not found.exists():
        raise ApiError("NoHoldError", f"There is no {'batch' if batch else 'hold'} {(batch or hold)[:100]}.")
    return found


def _hold_request(given: Json) -> holds.HoldRequest:
    times = {field: given[key] for field, key in _KEYS.items()}
    if given["preemptNow"]:
        if given["emptyBy"]:
            raise invalid("preemptNow", "Give either this or emptyBy.")
        times["empty_by"] = timezone.now()
    return holds.HoldRequest(HoldKind(given["kind"]), given["nodes"], given["reason"], given["gpus"], **times)


def _described(rows: Iterable[NodeHold]) -> list[Json]:
    return [described_outage(outage) for outage in outages_of(rows)]


def described_outage(outage: Outage) -> Json:
    hold = outage.hold
    has_ended = hold.released_at or (hold.ends_at and hold.ends_at <= timezone.now())
    return {
        "id": hold.pk,
        "batch": hold.batch,
        "node": hold.node,
        "gpu": hold.gpu,
        "kind": hold.kind,
        "state": "ended" if has_ended else outage.state,
        "reason": hold.reason,
        "author": hold.author,
        "source": hold.source or None,
        "createdAt": hold.created_at,
        "startsAt": hold.starts_at,
        "endsAt": hold.ends_at,
        "emptyBy": hold.empty_by,
        "liftedAt": hold.released_at,
        "liftedBy": hold.released_by or None,
        "nodeTasks": outage.emptying.tasks,
        "nodeEmptyBy": outage.emptying.by,
    }


ROUTES: Routes = {
    "/holds": Holds,
    "/holds/{hold}": ChosenHolds,
    "/holds/batches/{batch}": ChosenHolds,
    "/nodes/{node}/check": NodeCheck,
}

"""Why a job waits and what lies ahead of it, what a submission would do, and where users stand."""

from collections.abc import Iterable, Sequence

from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import JOB, VC, ApiView, Json, Routes
from portal.api.describing import JOB_FILE, Named, OrNull, describe
from portal.api.inputs import Input, Text, read_query
from portal.api.lookups import find_job, find_vc
from portal.api.names import camel_case
from portal.api.task_shapes import millis
from scheduler.core.policy import ANY_SKU, Bounds
from scheduler.core.standing import Standing
from scheduler.services.outlook import Outlook, outlook_of, standings_in
from scheduler.services.preemptions import SeenPreemption
from scheduler.services.previews import preview_job
from scheduler.services.waiting import last_checked, wait_reasons

REASON = Named("Reason", {"code": str, "message": str})
PREEMPTION = {
    "time": int,
    "reason": str,
    "rule": str,
    "attemptId": int,
    "gpus": float,
    "gpuHoursLost": float,
    "figures": dict,
    "winner": str | None,
}
_OUTLOOK = {
    "waitReasons": [REASON],
    "placeInLine": OrNull({"position": int, "length": int, "firstAhead": object}),
    "startEstimate": OrNull({"time": int | None, "note": str}),
    "wouldStartSooner": [REASON],
}
_AMOUNTS = Named("Bounds", dict.fromkeys(["gpu", "cpu", "memory", "jobs?"], float | None))


class JobOutlook(ApiView):
    @describe(
        "Say why a job waits, and for how long",
        reply={"state": str, "checkedTime": int | None, **_OUTLOOK},
        errors=["NoJobError"],
    )
    def get(self, request: Request, job: str) -> Response:
        found = find_job(self.user, job)
        return Response(
            {
                "state": found.state,
                "waitReasons": wait_reasons([found]).get(found.pk, []),
                "checkedTime": millis(last_checked(found)),
                **_outlook(outlook_of(found)),
            }
        )


class _PreviewQuery(Input):
    cloneOf = Text(required=False, help_text="The job whose secrets stand in for masked ones.")


class JobPreview(ApiView):
    @describe(
        "Say what submitting a job file would do",
        body=JOB_FILE,
        query=_PreviewQuery,
        reply={
            "decision": str,
            "message": str,
            "nodes": [str],
            "borrowed": bool,
            "backfilled": bool,
            "victims": [{"job": str | None, "virtualCluster": str, "gpus": float, "rule": str}],
            **_OUTLOOK,
        },
        errors=["InvalidProtocolError", "NoStorageError", "NoJobError"],
    )
    def post(self, request: Request) -> Response:
        key = read_query(request, _PreviewQuery).get("cloneOf")
        preview = preview_job(self.user, request.body, cloned_from=find_job(self.user, key) if key else None)
        return Response(
            {
                "decision": preview.decision,
                "message": preview.summary,
                "nodes": preview.nodes,
                "borrowed": preview.is_borrowed,
                "backfilled": preview.is_backfilled,
                "victims": [
                    {
                        "job": v.job.key if v.job else None,
                        "virtualCluster": v.vc,
                        "gpus": v.gpus,
                        "rule": v.rule,
                    }
                    for v in preview.victims
                ],
                "waitReasons": [reason._asdict() for reason in preview.reasons],
                **_outlook(preview.outlook),
            }
        )


class Standings(ApiView):
    @describe(
        "List what each user holds in a VC, against their share and cap",
        reply=[
            {
                "username": str,
                **dict.fromkeys(["held", "share", "cap"], _AMOUNTS),
                **{key: {str: _AMOUNTS} for key in ("heldBySku", "shareBySku", "capBySku")},
                **dict.fromkeys(["dru", "pastDru"], float),
                **dict.fromkeys(["runningJobs", "waitingJobs"], int),
                "nextPlaceInLine": int | None,
            }
        ],
        errors=["NoVirtualClusterError"],
    )
    def get(self, request: Request, vc: str) -> Response:
        return Response([_standing(each) for each in standings_in(find_vc(vc), self.user)])


def preemptions(seen: Iterable[SeenPreemption]) -> list[Json]:
    return [
        {
            "time": millis(each.record.at),
            "reason": each.record.reason,
            "rule": each.record.rule,
            "attemptId": each.record.attempt_number,
            "gpus": each.record.gpus,
            "gpuHoursLost": each.record.gpu_hours_lost,
            "figures": {camel_case(name): value for name, value in sorted(each.record.figures.items())},
            "winner": each.winner.key if each.winner else None,
        }
        for each in seen
    ]


def _outlook(outlook: Outlook | None) -> Json:
    if outlook is None:
        return {"placeInLine": None, "startEstimate": None, "wouldStartSooner": []}
    place = outlook.place
    return {
        "placeInLine": place
        and {"position": place.position, "length": place.length, "firstAhead": place.first_ahead},
        "startEstimate": {"time": millis(outlook.estimated_start), "note": outlook.estimate_note},
        "wouldStartSooner": [{"code": each.code, "message": each.message} for each in outlook.sooner],
    }


def _standing(standing: Standing) -> Json:
    return {
        "username": standing.user,
        "held": _resources(standing.held),
        "heldBySku": {sku: _resources(held) for sku, held in standing.held_by_sku.items()},
        "share": _resources(standing.share),
        "shareBySku": {sku: _resources(share) for sku, share in standing.sku_shares.items()},
        "dru": standing.dru,
        "pastDru": standing.past_dru,
        "cap": _cap(standing.caps.get(ANY_SKU, Bounds())),
        "capBySku": {sku: _cap(cap) for sku, cap in standing.caps.items() if sku != ANY_SKU},
        "runningJobs": standing.running_jobs,
        "waitingJobs": standing.waiting_jobs,
        "nextPlaceInLine": standing.next_place,
    }


def _cap(cap: Bounds) -> Json:
    return {**_resources(cap), "jobs": cap.jobs}


def _resources(amounts: Sequence[float | None]) -> Json:
    gpus, cpu_milli, memory_mib = amounts[:3]
    return {"gpu": gpus, "cpu": None if cpu_milli is None else cpu_milli / 1000, "memory": memory_mib}


ROUTES: Routes = {"/jobs/preview": JobPreview, JOB + "/outlook": JobOutlook, VC + "/standings": Standings}

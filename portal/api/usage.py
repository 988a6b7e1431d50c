"""GPU-hours and waits, of the VCs that the caller can use."""

from datetime import date

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Json, Routes
from portal.api.describing import Media, describe
from portal.api.forms import require_valid
from portal.api.inputs import Input, Text, read_query
from portal.api.names import camel_case
from portal.csv_files import csv_download
from portal.usage.selection import EVERYTHING, GROUPINGS, Selection
from portal.usage.table import csv_rows, figures_of, records
from scheduler.models import Monitor, User
from scheduler.services.reports import Report, Slice

_FIGURES = {
    "ownedGpuHours": float | None,
    **dict.fromkeys(["allocatedGpuHours", "borrowedGpuHours", "measuredGpuHours"], float),
    **dict.fromkeys(["usedGpuHours", "idleGpuHours"], float | None),
    **dict.fromkeys(["lostGpuHours", "unmetGpuHours"], float),
    "starts": int,
    **dict.fromkeys(["medianWaitSeconds", "longestWaitSeconds"], float | None),
}


class _UsageQuery(Input):
    first = serializers.DateField(required=False, help_text="In UTC. The default is 29 days ago.")
    last = serializers.DateField(required=False, help_text="The default is today.")
    vc = Text(64, allow_blank=True, required=False)
    by = serializers.ChoiceField([*GROUPINGS, EVERYTHING], default="vc")


class Usage(ApiView):
    @describe(
        "Report GPU-hours and waits. Null is unknown, or does not apply",
        query=_UsageQuery,
        reply={
            "first": date,
            "last": date,
            "simulated": bool,
            "total": _FIGURES,
            "data": [{**{f"{column}?": str for column in Slice._fields}, **_FIGURES}],
        },
    )
    def get(self, request: Request) -> Response:
        report, columns = _chosen(request, self.user)
        return Response(
            {
                "first": report.days[0],
                "last": report.days[-1],
                "simulated": Monitor.objects.current().is_simulated,
                "total": _keyed(figures_of(report.total())),
                "data": [names | _keyed(figures) for names, figures in records(report, columns)],
            }
        )


class UsageCsv(ApiView):
    @describe("Report GPU-hours and waits as CSV", query=_UsageQuery, reply=Media("text/csv"))
    def get(self, request: Request) -> HttpResponse:
        rows = csv_rows(*_chosen(request, self.user), is_simulated=Monitor.objects.current().is_simulated)
        return csv_download("roost-usage.csv", rows)


def _chosen(request: Request, user: User) -> tuple[Report, tuple[str, ...]]:
    read_query(request, _UsageQuery)
    form = Selection(request.GET, user)
    report = form.report()
    require_valid(form)
    assert report
    return report, form.columns


def _keyed(figures: Json) -> Json:
    return {camel_case(name): value for name, value in figures.items()}


ROUTES: Routes = {"/usage": Usage, "/usage.csv": UsageCsv}

from collections.abc import Sequence
from datetime import datetime, timedelta

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Json, Routes
from portal.api.describing import Named, describe
from portal.api.inputs import Input, read_query
from portal.overview.lately import Lately
from portal.pages.job_rows import job_rows
from scheduler.formats.durations import MAX_SECONDS
from scheduler.models import Job
from scheduler.services.usage import vc_usage

_MOST = 50
_LINES = Named("JobLines", [{"name": str, "state": str, "note": str, "at": datetime}])
_QUOTA = {"virtualCluster": str, "sku": str, **dict.fromkeys(["owned", "allocated", "borrowed"], float)}


class _Span(Input):
    seconds = serializers.IntegerField(min_value=1, max_value=MAX_SECONDS, default=86_400)


class Overview(ApiView):
    @describe(
        f"List up to {_MOST} each of your jobs that ended, were preempted, expire or are active, "
        "and your VCs' GPUs",
        query=_Span,
        reply={**dict.fromkeys(["finished", "preempted", "expiring", "active"], _LINES), "quota": [_QUOTA]},
    )
    def get(self, request: Request) -> Response:
        lately = Lately(self.user, timedelta(seconds=read_query(request, _Span)["seconds"]), _MOST)
        quota = [
            {
                "virtualCluster": usage.vc.name,
                "sku": name,
                "owned": sku.owned.gpus,
                "allocated": sku.guaranteed.gpus,
                "borrowed": sku.borrowed.gpus,
            }
            for usage in vc_usage(self.user.usable_vcs())
            for name, sku in usage.skus.items()
            if sku.owned.gpus or sku.borrowed.gpus
        ]
        return Response(
            {
                "finished": self._lines(lately.finished(), "end", folds_arrays=True),
                "preempted": self._lines(lately.preempted(), "preempted_at"),
                "expiring": self._lines([job for job, _ in lately.expiring()[:_MOST]], "lease_end"),
                "active": self._lines(lately.active(), "submitted_at", folds_arrays=True),
                "quota": quota,
            }
        )

    def _lines(self, jobs: Sequence[Job], time: str, *, folds_arrays: bool = False) -> list[Json]:
        return [
            {
                "name": row.name,
                "state": row.state,
                "note": row.reason or row.counts,
                "at": getattr(row.job, time),
            }
            for row in job_rows(jobs, self.user, folds_arrays=folds_arrays)
        ]


ROUTES: Routes = {"/overview": Overview}

"""What happened to my jobs, and how full my VCs are."""

from datetime import timedelta

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from portal.charts import panels
from portal.overview.lately import Lately
from portal.pages.access import viewer
from portal.pages.job_rows import job_rows
from scheduler.core.states import State
from scheduler.services.usage import vc_usage

LATELY = timedelta(days=7)
ROWS = 8


@require_safe
@never_cache
def home(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    lately = Lately(user, LATELY, ROWS)
    counts = dict(lately.mine.values_list("state").annotate(count=Count("*")).order_by())
    stamp = panels.stamp(request, bool(counts))
    context = {
        "has_jobs": bool(counts),
        "counts": [(state, counts.get(state, 0)) for state in State],
        "active": job_rows(lately.active(), user, folds_arrays=True),
        "finished": job_rows(lately.finished(), user, folds_arrays=True),
        "preempted": lately.preempted(),
        "expiring": lately.expiring(),
        "stamp": stamp,
        "panel": panels.activity_panel(request, "Your GPUs", owner=user) if stamp and counts else None,
        "usages": vc_usage(user.usable_vcs()),
    }
    return render(request, "pages/home.html", context)

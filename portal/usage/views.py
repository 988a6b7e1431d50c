from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.admin.quota_move import current_advice
from portal.csv_files import csv_download
from portal.forms import PAGE_SIZE
from portal.pages.access import viewer
from portal.usage.figures import charts_of
from portal.usage.selection import EVERYTHING, GROUPINGS, Selection
from portal.usage.table import csv_rows, rows_by, shortages
from scheduler.models import Monitor


@require_safe
def usage(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    form = Selection(request.GET, user)
    if (report := form.report()) is None:
        return render(request, "usage/page.html", {"form": form}, status=400)
    grouping = "vc" if form.cleaned_data["by"] == EVERYTHING else form.cleaned_data["by"]
    is_simulated = Monitor.objects.current().is_simulated
    context = {
        "form": form,
        "report": report,
        "total": report.total(),
        "charts": charts_of(report, is_simulated=is_simulated),
        "shortages": shortages(report),
        "grouping": grouping,
        "groupings": GROUPINGS.items(),
        "heading": GROUPINGS[grouping],
        "page": Paginator(rows_by(report, grouping), PAGE_SIZE).get_page(request.GET.get("page")),
        "is_simulated": is_simulated,
        "unused": current_advice() if user.is_admin else [],
    }
    return render(request, "usage/page.html", context)


@require_safe
def usage_csv(request: HttpRequest) -> HttpResponse:
    form = Selection(request.GET, viewer(request))
    if (report := form.report()) is None:
        problems = (f"{name}: {errors[0]}\n" for name, errors in form.errors.items())
        return HttpResponseBadRequest("".join(problems), content_type="text/plain; charset=utf-8")
    rows = csv_rows(report, form.columns, is_simulated=Monitor.objects.current().is_simulated)
    name = f"roost-usage-{form.cleaned_data['by']}-{report.days[0]}-to-{report.days[-1]}.csv"
    return csv_download(name, rows)

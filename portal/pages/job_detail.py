"""A job's own page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from portal.charts import panels
from portal.pages.access import visible_job
from portal.pages.job_parts import Part, parts_context
from portal.pages.job_tags import TagForm
from scheduler.services.jobs import MAX_STOP_REASON


@require_safe
@never_cache
def job_detail(request: HttpRequest, username: str, name: str) -> HttpResponse:
    job = visible_job(request, username, name)
    context = parts_context(request, job, set(Part))
    attempt, run = context["selection"].attempt, context["selection"].run
    stamp = panels.stamp(request, attempt.number, attempt.state, run.pk)
    context |= {
        "max_stop_reason": MAX_STOP_REASON,
        "tag_form": TagForm(),
        "stamp": stamp,
        "panel": stamp and panels.attempt_panel(request, job, attempt, run),
        "task_choices": ((role.name, index) for role in job.spec.roles for index in range(role.instances)),
    }
    return render(request, "pages/job_detail.html", context)


@require_safe
def download_config(request: HttpRequest, username: str, name: str) -> HttpResponse:
    job = visible_job(request, username, name)
    response = HttpResponse(job.config, content_type="application/yaml; charset=utf-8")
    response["Content-Disposition"] = str(content_disposition_header(True, f"{job.name}.yaml"))
    return response

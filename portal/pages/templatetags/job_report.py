"""The card with a finished job's GPU-hours and sizing advice."""

from django import template

from scheduler.models import Job
from scheduler.services.job_report import report_on

register = template.Library()


@register.inclusion_tag("job_report/card.html")
def report_card(job: Job, is_finished: bool, of_array: bool = False) -> dict[str, object]:
    return {"report": report_on(job, of_array=of_array) if is_finished else None}

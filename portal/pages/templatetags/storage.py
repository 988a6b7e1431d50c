"""The job page's card of storages and output."""

from django import template

from portal.storage import job_data, words
from scheduler.models import Job, User
from scheduler.services import outputs

register = template.Library()


@register.simple_tag
def data_of(job: Job, user: User) -> dict[str, object]:
    mounts = [(each, words.traits(each.storage) if each.storage else []) for each in job_data.mounted(job)]
    return {"mounts": mounts, "output": outputs.output_of(job), "may_read": outputs.may_read(user, job)}

"""The gallery, and a template's own page."""

from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from portal.forms import page_of, search_text
from portal.marketplace.markdown import to_html
from portal.pages.access import viewer
from portal.submission.downloads import as_download
from portal.submission.summary import summarise
from scheduler.formats.draft_model import draft_of
from scheduler.formats.shared_file import named_secrets_in
from scheduler.formats.template_file import DATA_PARAMETER, takes_data, value_notes
from scheduler.formats.yaml_reader import read_yaml
from scheduler.models.marketplace import Template, TemplateTag
from scheduler.services import marketplace

_SHELVES = {"": "All", "jobs": "Jobs", "data": "Data", "mine": "Mine"}
_SHOWN_TAGS, _SHOWN_JOBS = 24, 30


def visible_template(request: HttpRequest, key: str) -> Template:
    """A hidden template is as absent as one that does not exist."""
    return get_object_or_404(marketplace.visible_templates(viewer(request)), key=key)


def tag_counts(templates: QuerySet[Template]) -> list[tuple[str, int]]:
    tags = TemplateTag.objects.filter(template__in=templates.values("pk"))
    return list(tags.values_list("name").annotate(uses=Count("pk")).order_by("-uses", "name"))


@require_safe
def gallery(request: HttpRequest) -> HttpResponse:
    user, words = viewer(request), search_text(request)
    tag, shelf = request.GET.get("tag", "").replace("\0", "")[:100], request.GET.get("show", "")
    found = marketplace.search(user, words, [tag] if tag else [])
    if shelf == "mine":
        found = found.filter(author=user)
    elif shelf in ("jobs", "data"):
        found = found.filter(is_data=shelf == "data")
    context = {
        "page": page_of(request, found.defer("protocol", "description")),
        "words": words,
        "tag": tag,
        "tags": tag_counts(found)[:_SHOWN_TAGS],
        "shelf": shelf if shelf in _SHELVES else "",
        "shelves": _SHELVES.items(),
    }
    return render(request, "marketplace/gallery.html", context)


@require_safe
def detail(request: HttpRequest, key: str) -> HttpResponse:
    user, template = viewer(request), visible_template(request, key)
    root = read_yaml(template.protocol)
    draft, notes = draft_of(root), value_notes(template.protocol, root)
    context = {
        "template": template,
        "description": to_html(template.description),
        "parameters": [(name, value, notes.get(name, "")) for name, value in draft.parameters],
        "secrets": [name for name, _ in draft.secrets],
        "named_secrets": named_secrets_in(template.protocol),
        "images": list(dict.fromkeys(role.image for role in draft.roles)),
        "size": summarise(user, draft, root),
        "may_change": template.may_be_changed_by(user),
    }
    if template.is_data and template.data_url:
        jobs = marketplace.search(user).filter(
            is_data=False, protocol__contains=f"parameters.{DATA_PARAMETER}"
        )
        context["jobs"] = [job for job in jobs[:_SHOWN_JOBS] if takes_data(job.protocol)]
    return render(request, "marketplace/detail.html", context)


@require_safe
def download(request: HttpRequest, key: str) -> HttpResponse:
    return as_download(visible_template(request, key).protocol)

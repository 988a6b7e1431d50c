"""From a template to a job of one's own."""

from contextlib import suppress
from functools import partial

from django.http import HttpRequest, HttpResponse

from portal.marketplace.views import visible_template
from portal.submission.editor import Editor
from portal.submission.names import fresh_job_name
from portal.submission.offer import DEFAULT_VC, Offer
from portal.submission.views import Page, form_view
from scheduler.formats.draft import apply_draft, read_draft
from scheduler.formats.errors import FormatError
from scheduler.formats.template_file import DATA_PARAMETER, STORAGES, add_storages
from scheduler.formats.yaml_nodes import children, find
from scheduler.formats.yaml_reader import read_yaml
from scheduler.models.marketplace import Template
from scheduler.services import marketplace


def job_text(template: Template, offer: Offer, data: Template | None = None, vc: str = "") -> str:
    """Under a new name, and in a VC and on SKUs that the user has."""
    draft = read_draft(template.protocol)
    draft.name = fresh_job_name(offer.user, draft.name)
    if vc or not offer.skus_by_vc.get(draft.vc or DEFAULT_VC):
        draft.vc = vc or offer.first_vc()
    for role in draft.roles:
        if role.sku not in offer.skus_for(draft):
            role.sku = ""
    if data is None:
        return apply_draft(template.protocol, draft)
    draft.parameters = list((dict(draft.parameters) | {DATA_PARAMETER: data.data_url}).items())
    storages = [storage for _, storage in children(find(read_yaml(data.protocol), *STORAGES))]
    return apply_draft(template.protocol, draft, [partial(add_storages, storages=storages)])


class _TemplatePage(Page):
    leads_with_parameters = True

    def __init__(self, request: HttpRequest, template: Template) -> None:
        self.template = template
        super().__init__(request)

    def first_editor(self) -> Editor:
        key = self.request.GET.get("data", "").replace("\0", "")
        data = visible_template(self.request, key) if key else None
        editor = Editor(self.template.protocol, is_users_own=True)
        # A file at the size limit has no room for the changes. It opens as it is.
        with suppress(FormatError):
            editor.source = job_text(self.template, self.offer, data)
        return editor

    def on_submitted(self) -> None:
        marketplace.count_use(self.template)

    def more_context(self) -> dict[str, object]:
        return {"template": self.template, "named_secrets": self.named_secrets()}


@form_view
def use(request: HttpRequest, key: str) -> HttpResponse:
    return _TemplatePage(request, visible_template(request, key)).respond()

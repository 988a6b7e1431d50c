"""The form, opened on a copy of a job or an array."""

from django.http import Http404, HttpRequest, HttpResponse

from portal.job_differences import differences
from portal.pages.access import viewer
from portal.submission.copies import Original
from portal.submission.editor import Editor
from portal.submission.views import Page, form_view
from scheduler.formats.errors import FormatError
from scheduler.formats.secrets import QUOTED_MASK
from scheduler.services.ssh_keys import authorized_keys
from scheduler.services.targets import find_target


class _CopyPage(Page):
    def __init__(self, request: HttpRequest, username: str, name: str) -> None:
        if (target := find_target(viewer(request), f"{username}~{name}")) is None:
            raise Http404
        self.copied = Original.of(target)
        super().__init__(request, self.copied.job)

    def more_context(self) -> dict[str, object]:
        context: dict[str, object] = {"original": self.copied.target}
        if not self.copied.job.lends_secrets_to(self.user):
            context["named_secrets"] = self.named_secrets()
            context["needs_own_secrets"] = QUOTED_MASK in self.copied.job.config
        return context


class _ClonePage(_CopyPage):
    def first_editor(self) -> Editor:
        return Editor(self.copied.clone_for(self.user), is_users_own=True)

    def side_panel(self) -> dict[str, object]:
        try:
            changed = differences(self.copied.text, self.editor.text())
        except FormatError:
            return super().side_panel()
        return {**super().side_panel(), "is_compared": True, "differences": changed}


class _DebugPage(_CopyPage):
    def first_editor(self) -> Editor:
        try:
            text = self.copied.debugging_for(self.user, self.request.GET.get("role"))
        except FormatError:
            raise Http404 from None
        return Editor(text, is_users_own=True)

    def more_context(self) -> dict[str, object]:
        return {**super().more_context(), "is_debugging": True, "lacks_key": not authorized_keys(self.user)}


@form_view
def clone(request: HttpRequest, username: str, name: str) -> HttpResponse:
    return _ClonePage(request, username, name).respond()


@form_view
def debug(request: HttpRequest, username: str, name: str) -> HttpResponse:
    return _DebugPage(request, username, name).respond()

"""One address serves the form and every action on it. Nothing is kept on the server until a job is made."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from portal.pages.access import viewer
from portal.submission.command_line import run_command
from portal.submission.downloads import as_download, file_name
from portal.submission.editor import Editor
from portal.submission.folder_field import FOLDER
from portal.submission.folder_upload import store_folder
from portal.submission.offer import Offer, whole_number
from portal.submission.posted import pack, read_editor
from portal.submission.sheet import Sheet
from portal.submission.submitting import submit_once
from portal.submission.summary import summarise
from portal.submission.verdict import verdict_on
from scheduler.formats.draft import read_draft
from scheduler.formats.errors import FormatError, Problem, refusal
from scheduler.formats.secrets import QUOTED_MASK
from scheduler.formats.shared_file import named_secrets_in
from scheduler.formats.text import MAX_BYTES, decode, normalize_line_ends
from scheduler.formats.yaml_nodes import dotted
from scheduler.formats.yaml_reader import read_yaml
from scheduler.models import Job
from scheduler.services import jobs
from scheduler.services.errors import Refused

_SPLIT_WORDS = 60  # enough for the options, which a line must not break


def form_view(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A post can hold secrets, so it is kept out of caches and error reports."""
    return never_cache(sensitive_post_parameters()(require_http_methods(["GET", "HEAD", "POST"])(view)))


@form_view
def submit(request: HttpRequest) -> HttpResponse:
    return Page(request).respond()


class Page:
    leads_with_parameters = False

    def __init__(self, request: HttpRequest, original: Job | None = None) -> None:
        self.request, self.original, self.user = request, original, viewer(request)
        self.offer = Offer.to(self.user)
        self.action = request.POST.get("action", "submit")
        self.opened_at = timezone.now()
        if request.method == "POST":
            self.editor = read_editor(request.POST)
            with suppress(ValueError, OverflowError, OSError):
                self.opened_at = datetime.fromtimestamp(float(request.POST.get("opened_at", "")), UTC)
        else:
            self.editor = self.first_editor()

    def first_editor(self) -> Editor:
        return Editor.for_new_job(self.user, self.offer)

    def on_submitted(self) -> None:
        pass

    def more_context(self) -> dict[str, object]:
        return {}

    def named_secrets(self) -> list[str]:
        try:
            return named_secrets_in(self.editor.source)
        except FormatError:
            return []

    def respond(self) -> HttpResponse:
        try:
            if self.request.method != "POST":
                self.action = "show-form"
            return self.act() or self.render()
        except FormatError as error:
            return self.render(error.problems)

    def act(self) -> HttpResponse | None:
        editor = self.editor
        match self.action.split(":"):
            case ["submit"]:
                job = submit_once(self.user, editor.text_to_submit(), self.original, self.opened_at)
                self.on_submitted()
                return self.go_to(job)
            case ["summarise"]:
                return render(self.request, "submission/summary.html", self.side_panel())
            case ["export"]:
                return as_download(editor.text())
            case ["import"] if file := self.request.FILES.get("file"):
                was_form = editor.draft is not None
                editor.load(file.read(MAX_BYTES + 1))
                if was_form:
                    editor.show_form(self.offer)
                else:
                    read_draft(editor.source)  # raises what is wrong with it
            case ["take-folder"] if editor.draft:
                editor.draft.added[FOLDER.name] = self.posted_folder()
            case ["drop-folder"] if editor.draft:
                editor.draft.added[FOLDER.name] = ""
            case ["show-yaml"]:
                editor.show_yaml()
            case ["show-form"]:
                editor.show_form(self.offer)
            case ["add", "roles"]:
                editor.add_role(self.offer)
            case ["add", section]:
                editor.add_pair(section)
            case ["remove", section, row] if (index := whole_number(row)) is not None:
                editor.remove(section, index)
        return None

    def posted_folder(self) -> str:
        parts = [self.request.FILES.get(name) for name in ("listing", "contents")]
        try:
            return store_folder(self.user, *(part.read() if part else b"" for part in parts))
        except Refused as refused:
            raise refusal(str(refused), field=dotted(FOLDER.path)) from None

    def go_to(self, job: Job) -> HttpResponse:
        response = redirect("job", job.owner.username, job.submitted_name)
        # A script's request would follow a redirect and draw the job's page for nothing.
        wants_json = self.request.headers.get("Accept", "").startswith("application/json")
        return JsonResponse({"url": response.url}) if wants_json else response

    def side_panel(self) -> dict[str, object]:
        try:
            draft = self.editor.draft or read_draft(self.editor.source)
        except FormatError:
            return {}
        root = command = None
        with suppress(FormatError):
            root = read_yaml(text := decode(self.editor.text()))
            if QUOTED_MASK not in text:  # only a clone can fill those in
                command = run_command(draft, root) or f"roost submit {file_name(text)}"
        return {
            "summary": summarise(self.user, draft, root),
            "verdict": verdict_on(self.user, self.editor, self.original, self.describe),
            "command": command,
            "command_words": command and command.split(" ", _SPLIT_WORDS),
            "takes_choices": self.editor.draft is not None and len(draft.roles) == 1,
        }

    def describe(self, problems: Sequence[Problem]) -> list[str]:
        """In the terms of the view that is open."""
        sheet = self.sheet()
        return [sheet.describe(problem) if sheet else str(problem) for problem in problems]

    def sheet(self) -> Sheet | None:
        if self.editor.draft is None:
            return None
        keeps_secrets = self.original is not None and self.original.lends_secrets_to(self.user)
        sheet = Sheet(self.editor, self.editor.draft, self.offer, keeps_secrets)
        if self.leads_with_parameters:
            sheet.label_own_pairs()
        return sheet

    def render(self, problems: tuple[Problem, ...] = ()) -> HttpResponse:
        editor, sheet = self.editor, self.sheet()
        context = {
            **self.more_context(),
            "may_run": jobs.may_run_processes(self.user),
            "has_vc": bool(self.offer.skus_by_vc),
            "offer": json.dumps(self.offer.for_browser()),
            "opened_at": str(self.opened_at.timestamp()),
            "source": pack(editor.source),
            "is_users_own": editor.is_users_own,
            "yaml": normalize_line_ends(editor.source),
            "sheet": sheet,
            **self.side_panel(),
            "was_submitting": self.action == "submit",
            "problem_count": len(problems),
            "problems": sheet.place(problems) if sheet else problems,
        }
        return render(self.request, "submission/page.html", context, status=400 if problems else 200)

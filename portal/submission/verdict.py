"""What would happen if the job in the form were submitted now."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from portal.defaults import DEFAULT_IMAGE
from portal.submission.editor import Editor
from scheduler.core.spec import PriorityClass
from scheduler.formats.draft import JobDraft, read_draft
from scheduler.formats.errors import FormatError, Problem
from scheduler.models import Job, User
from scheduler.services.errors import Refused
from scheduler.services.previews import Preview, preview_job

_SHOWN_PROBLEMS = 3
_REFUSED = "It would be refused as it stands."


@dataclass(frozen=True, slots=True)
class Verdict:
    tone: str
    headline: str
    details: Sequence[str] = ()
    preview: Preview | None = None
    risk: str = ""  # of being preempted


def verdict_on(
    user: User, editor: Editor, original: Job | None, describe: Callable[[Sequence[Problem]], list[str]]
) -> Verdict:
    try:
        preview = preview_job(user, _with_blanks_filled(editor).text_to_submit(), cloned_from=original)
    except FormatError as error:
        return Verdict("danger", _REFUSED, describe(error.problems[:_SHOWN_PROBLEMS]))
    except Refused as refusal:
        return Verdict("danger", _REFUSED, describe([Problem(None, refusal.field or "", str(refusal))]))
    tone = "warn" if preview.decision != "start" else "borrowed" if preview.is_borrowed else "ok"
    headline = "Waits, because:" if preview.decision == "wait" else preview.summary
    reasons = [reason.message for reason in preview.reasons]
    return Verdict(
        tone, headline, reasons, preview, _risk(preview, editor.draft or read_draft(editor.source))
    )


def _risk(preview: Preview, draft: JobDraft) -> str:
    if preview.is_borrowed or draft.priority_class == PriorityClass.OPPO:
        return "High: it yields whenever a VC wants the hardware back."
    if preview.is_backfilled:
        return "High: it yields to the jobs that it passes."
    if draft.borrow and preview.decision == "wait":
        return "High if it starts on borrowed hardware."
    if draft.priority_class == PriorityClass.PROD:
        return "Lowest: no class outranks it."
    return "Low: production jobs of its VC outrank it."


def _with_blanks_filled(editor: Editor) -> Editor:
    """People choose a size before they type the command, and neither that nor the name decides the start."""
    draft = editor.draft
    if draft is None:
        return editor
    roles = [
        replace(role, commands=role.commands.strip() or "true", image=role.image or DEFAULT_IMAGE)
        for role in draft.roles
    ]
    return replace(editor, draft=replace(draft, name=draft.name or "job", roles=roles))

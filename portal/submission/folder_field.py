"""The form's field for the snapshot that a job's tasks start in."""

from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from portal.submission import folder_upload
from portal.submission.added_fields import Line
from scheduler.formats.folder_archive import DIGEST
from scheduler.models import User
from scheduler.services import folder_snapshots


class _Chooser(forms.Widget):
    use_fieldset = True
    user: User

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        context = {
            "name": name,
            "digest": value,
            "snapshot": DIGEST.fullmatch(value) and folder_snapshots.find(self.user, value),
            "max_bytes": folder_upload.MAX_BYTES,
            "max_files": folder_upload.MAX_FILES,
        }
        return render_to_string("submission/folder.html", context)


class _Folder(Line):
    def control(self, user: User, value: str) -> forms.Field | None:
        field = forms.Field(label=self.label, help_text=self.help, required=False, widget=_Chooser)
        field.widget.user = user
        return field


FOLDER = _Folder(
    "snapshot",
    ("extras", "roost", "snapshot"),
    "Your code",
    "Tasks start in a frozen copy of the folder, less what its .gitignore and .roostignore name.",
    section="Data",
)

"""A job file as a download."""

import re
from contextlib import suppress

from django.http import HttpResponse

from scheduler.formats.draft import read_draft
from scheduler.formats.errors import FormatError


def file_name(text: str) -> str:
    name = "job"
    # Half-written YAML is worth saving too.
    with suppress(FormatError):
        name = re.sub(r"[^A-Za-z0-9_-]", "", read_draft(text).name)[:200].lstrip("-") or name
    return f"{name}.yaml"


def as_download(text: str) -> HttpResponse:
    response = HttpResponse(text, content_type="application/yaml; charset=utf-8")
    response["Content-Disposition"] = f'attachment; filename="{file_name(text)}"'
    return response

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from scheduler.formats import folder_archive
from scheduler.services import folder_snapshots


def send(form, listing, contents):
    parts = {"listing": json.dumps(listing).encode(), "contents": contents}
    return form.act("take-folder", **{name: SimpleUploadedFile(name, data) for name, data in parts.items()})


def test_the_job_starts_in_the_files_that_were_sent(form, tmp_path):
    send(form, [["run", 9], ["src/é.py", 4], ["src/__init__.py", 0]], b"#!/bin/shpass")
    assert "A copy of 3 files" in form.html and "--no-snapshot" not in form.response.context["command"]
    folder_archive.unpack(folder_snapshots.path_of(form.submit().spec.snapshot), tmp_path)
    assert (tmp_path / "src/é.py").read_text() == "pass"
    assert [bool((tmp_path / name).stat().st_mode & 0o100) for name in ("run", "src/é.py")] == [True, False]


def test_a_folder_can_be_taken_off_again(form):
    assert send(form, [["a", 1]], b"a").act("drop-folder").submit().spec.snapshot is None


@pytest.mark.parametrize(
    ("listing", "problem"),
    [
        ([["../a", 1]], "is not a path inside the folder"),
        ([["a", 2]], "A file changed while it was sent"),
        ([["a", 0]] * 5001, "The form takes 5,000 files and 5 MiB"),
    ],
)
def test_a_refusal_is_at_the_field_and_keeps_the_rest(form, listing, problem):
    assert problem in send(form, listing, b"a").problems["snapshot"]
    assert form.values["roles-0-commands"] == "echo hello"


@pytest.mark.parametrize("listing", [5, [[1, 1]], [["a", -1]], [["a", "1"]], [["\ud800", 1]]])
def test_a_damaged_listing_is_a_bad_request(form, listing):
    assert send(form, listing, b"a").response.status_code == 400

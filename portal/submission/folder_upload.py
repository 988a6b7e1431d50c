"""Makes a snapshot of the files that static/js/submission-folder.js sends."""

import gzip
import hashlib
import io
import json
import tarfile

from django.core.exceptions import BadRequest

from scheduler.models import User
from scheduler.services import folder_snapshots
from scheduler.services.errors import Forbidden, Refused

MAX_BYTES = 5 << 20  # with the rest of the form, it has to fit one request
MAX_FILES = 5000


def store_folder(user: User, listing: bytes, contents: bytes) -> str:
    """`listing` is JSON, [[name, size], ...], and `contents` has those files in turn. Returns the digest."""
    if not user.usable_vcs().exists():
        raise Forbidden("You have no VC to run a snapshot in.")
    files = _read_listing(listing)
    if len(files) > MAX_FILES or len(contents) > MAX_BYTES:
        raise Refused(
            f"The form takes {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB. `roost run` takes more."
        )
    if sum(size for _, size in files) != len(contents):
        raise Refused("A file changed while it was sent. Choose the folder again.")
    packed, source = io.BytesIO(), io.BytesIO(contents)
    with gzip.GzipFile("", "wb", 3, packed, mtime=0) as stream, tarfile.open(None, "w", stream) as tar:
        for name, size in files:
            header, data = tarfile.TarInfo(name), source.read(size)
            # A browser does not tell which files are executable.
            header.size, header.mode = size, 0o755 if data.startswith(b"#!") else 0o644
            tar.addfile(header, io.BytesIO(data))
    archive = packed.getvalue()
    digest = f"sha256:{hashlib.sha256(archive).hexdigest()}"
    folder_snapshots.receive(user, digest, len(archive), 0, archive)
    return digest


def _read_listing(listing: bytes) -> list[tuple[str, int]]:
    try:
        files = [(name.encode().decode(), size) for name, size in json.loads(listing)]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BadRequest("The folder's listing is damaged.") from None
    if not all(type(size) is int and size >= 0 and "\0" not in name for name, size in files):
        raise BadRequest("The folder's listing is damaged.")
    return files

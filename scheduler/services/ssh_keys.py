"""Users' SSH public keys. They live in `extension.sshKeys`, where OpenPAI's clients read and write them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from scheduler.formats.pasted import is_one_line
from scheduler.formats.ssh_keys import PublicKey, parse_public_key
from scheduler.models import User
from scheduler.services.errors import Conflict, Refused

MAX_KEYS = 20
MAX_TITLE = 100
_FIELD = "sshKeys"


@dataclass(frozen=True, slots=True)
class SshKey:
    title: str
    public: PublicKey


def keys_of(user: User) -> list[SshKey]:
    return [key for key, _ in _usable_entries(user)]


def authorized_keys(user: User) -> list[str]:
    """Lines for an authorized_keys file, with neither options nor comments."""
    return [key.public.line for key in keys_of(user)]


def add_key(user: User, value: str, title: str = "") -> SshKey:
    """With no title, the key's comment serves as one."""
    try:
        public = parse_public_key(value)
    except ValueError as error:
        raise Refused(str(error), "value") from None
    if len(title) > MAX_TITLE or not is_one_line(title):
        raise Refused(f"A title is one line of at most {MAX_TITLE} characters.", "title")
    key = SshKey(title.strip() or public.comment[:MAX_TITLE] or public.line.split()[0], public)
    with _editing(user) as entries:
        if public.fingerprint in entries:
            raise Conflict("You have already added this key.", "value")
        if len(entries) >= MAX_KEYS:
            raise Refused(f"You can have at most {MAX_KEYS} keys.", "value")
        now_ms = int(timezone.now().timestamp() * 1000)
        entries[public.fingerprint] = {"title": key.title, "value": public.line, "time": now_ms}
    return key


def remove_key(user: User, fingerprint: str) -> bool:
    with _editing(user) as entries:
        return entries.pop(fingerprint, None) is not None


def check_keys_in(extension: Mapping[str, Any]) -> None:
    entries = extension.get(_FIELD) or []
    if not isinstance(entries, list) or len(entries) > MAX_KEYS:
        raise Refused(f"{_FIELD} must be a list of at most {MAX_KEYS} keys.", "extension")
    for index, entry in enumerate(entries):
        try:
            _read(entry)
        except ValueError as error:
            raise Refused(f"{_FIELD}[{index}]: {error}", "extension") from None


def _read(entry: object) -> SshKey:
    if not (isinstance(entry, dict) and isinstance(entry.get("value"), str)):
        raise ValueError("Give an object with a title and a value.")
    return SshKey(str(entry.get("title") or "")[:MAX_TITLE], parse_public_key(entry["value"]))


def _usable_entries(user: User) -> Iterator[tuple[SshKey, Any]]:
    entries = user.extension.get(_FIELD)
    for entry in entries if isinstance(entries, list) else ():
        with suppress(ValueError):
            yield _read(entry), entry


@contextmanager
def _editing(user: User) -> Iterator[dict[str, Any]]:
    """The entries by fingerprint."""
    with transaction.atomic():
        user.refresh_from_db(fields=["extension"], from_queryset=User.objects.select_for_update())
        entries = {key.public.fingerprint: entry for key, entry in _usable_entries(user)}
        yield entries
        user.extension[_FIELD] = list(entries.values())
        user.save(update_fields=["extension"])

"""Secrets that a user stores once, and that their jobs name as `<% $secrets.NAME %>`."""

import re
from collections.abc import Iterator
from dataclasses import astuple, replace

from django.db import transaction
from django.utils import timezone

from scheduler.core.spec import JobSpec
from scheduler.formats.errors import FormatError, Problem
from scheduler.formats.job import JobFile
from scheduler.formats.masking import MAX_SECRET_LENGTH
from scheduler.formats.references import REFERENCE, path_of
from scheduler.formats.scripts import MAX_SCRIPT_LENGTH
from scheduler.formats.secrets import RESERVED_PREFIX
from scheduler.models import Job, User
from scheduler.models.accounts import NamedSecret
from scheduler.services.errors import Refused
from scheduler.services.stores import seal_secrets, unseal_secrets

MAX_SECRETS = 100
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_LENT = f"{RESERVED_PREFIX}named."  # with no value, it marks one of a job's secrets as a copy


@transaction.atomic
def store(user: User, name: str, value: str) -> bool:
    """Returns whether the name is new. Nothing gives the value back."""
    if not _NAME.fullmatch(name):
        raise Refused("Use up to 64 letters, digits, _ and -, and begin with a letter or _.", "name")
    if not value.strip() or len(value) > MAX_SECRET_LENGTH or "\0" in value:
        raise Refused(f"Give text of 1 to {MAX_SECRET_LENGTH:,} characters.", "value")
    User.objects.select_for_update().get(pk=user.pk)
    if user.named_secrets.exclude(name=name).count() >= MAX_SECRETS:
        raise Refused(f"You can have at most {MAX_SECRETS} secrets.", "name")
    stored = {"sealed": seal_secrets({name: value}), "changed_at": timezone.now()}
    return NamedSecret.objects.update_or_create(user=user, name=name, defaults=stored)[1]


def delete(user: User, name: str) -> bool:
    return bool(_NAME.fullmatch(name) and user.named_secrets.filter(name=name).delete()[0])


def lend(user: User, file: JobFile) -> JobFile:
    """Adds the user's secrets that the file names and does not define.

    The job gets a copy, so a transfer to another user never opens that user's secrets to it.
    """
    uses = [
        path_of(reference)
        for text in _texts(file.spec)
        for reference in REFERENCE.finditer(text)
        if reference[1] == "secrets"
    ]
    wanted = set(uses) - file.secrets.keys()
    if not wanted:
        return file
    lent: dict[str, str] = {}
    for secret in user.named_secrets.all():
        if secret.name in wanted:
            try:
                lent |= unseal_secrets(secret.sealed)
            except Refused:
                message = f"Your secret {secret.name} was stored under another secret key. Store it again."
                raise Refused(message) from None
    if sum(len(lent.get(name, "")) for name in uses) > MAX_SCRIPT_LENGTH:
        message = f"Your named secrets would add over {MAX_SCRIPT_LENGTH:,} characters to the scripts."
        raise FormatError([Problem(file.line_of("taskRoles"), "taskRoles", message)])
    return replace(file, secrets=file.secrets | lent | {_LENT + name: "" for name in lent})


def kept_for_clone(user: User, original: Job | None) -> dict[str, str] | None:
    """What masked values stand for. Not copies of named secrets, which may have been replaced or deleted."""
    if original is None or not original.lends_secrets_to(user):
        return None
    secrets = unseal_secrets(original.sealed_secrets)
    return {key: value for key, value in secrets.items() if _LENT + key.removeprefix(_LENT) not in secrets}


def _texts(spec: JobSpec) -> Iterator[str]:
    for role in spec.roles:
        yield role.script
        yield from (hook.script for hook in role.start_hooks + role.success_hooks)
        yield from astuple(role.registry_login) if role.registry_login else ()

"""From the provider's word about a person to an account and its groups."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import count

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from scheduler.models import Group, User
from scheduler.models.accounts import Identity
from scheduler.services import accounts, invitations, provider, terms
from scheduler.services.audit import log_action
from scheduler.services.errors import Conflict, Forbidden, Refused
from scheduler.services.provider import Person
from scheduler.services.stores import seal_secrets, unseal_secrets
from scheduler.services.validation import save_checked

EVERYONE = "*"
CHECK_EVERY = timedelta(minutes=15)
_TIME_FOR_CHECKS = timedelta(seconds=15)  # alerts and mail wait on the same queue


class NameTaken(Conflict):
    """The person may own that account or not. Only its password can tell."""


@transaction.atomic
def sign_in(person: Person, *, may_rename: bool = False) -> User:
    known = Identity.objects.filter(issuer=settings.OIDC.issuer, subject=person.subject).first()
    identity = known or _link(_invited_as(person) or _new_user(person, may_rename), person)
    if not identity.user.is_active:
        raise Forbidden(f"Your account {identity.user} is deactivated. Ask an admin.")
    _believe(identity, person)
    return identity.user


@transaction.atomic
def connect(user: User, person: Person) -> None:
    """For someone who has just proved that both accounts are theirs."""
    _believe(_link(user, person), person)


@transaction.atomic
def disconnect(admin: User, user: User) -> None:
    _withdraw(user)
    Identity.objects.filter(user=user).delete()
    log_action(admin.username, "user-disconnect", f"{user} no longer signs in through the provider.")


@transaction.atomic
def map_groups(external_names: Mapping[Group, str]) -> None:
    for group, name in external_names.items():
        group.external_name = name
        save_checked(group, only=["external_name"])
    Identity.objects.update(checked_at=timezone.now() - CHECK_EVERY)


def check_due() -> None:
    """Asks the provider about those who work with tokens and may not sign in for months."""
    if not settings.OIDC:
        return
    began = timezone.now()
    askable = Identity.objects.filter(issuer=settings.OIDC.issuer, user__is_active=True)
    due = askable.filter(checked_at__lte=began - CHECK_EVERY).exclude(sealed_refresh_token="")
    for identity in due.select_related("user").order_by("checked_at"):
        if timezone.now() - began > _TIME_FOR_CHECKS:
            return
        # Claimed first: a provider may revoke a refresh token that two workers both use.
        if due.filter(pk=identity.pk).update(checked_at=timezone.now()):
            try:
                _check(identity)
            except Refused:
                return  # an outage withdraws nothing until the terms run out


def _check(identity: Identity) -> None:
    sealed = identity.sealed_refresh_token
    try:
        person = provider.ask_again(identity.subject, unseal_secrets(sealed)["token"])
    except provider.GrantEnded:
        person = None
    is_revoked = person is None and provider.grants_last()
    with transaction.atomic():
        terms.lock(identity.user)
        unchanged = Identity.objects.filter(pk=identity.pk, sealed_refresh_token=sealed)
        if not unchanged.update(sealed_refresh_token=""):
            return  # they signed in again meanwhile
        if person:
            _believe(identity, person)
        elif is_revoked:
            _withdraw(identity.user)


def _believe(identity: Identity, person: Person) -> None:
    user, now = identity.user, timezone.now()
    terms.follow_provider(user, _groups_of(person), now + settings.OIDC.trusted_for)
    identity.sealed_refresh_token = seal_secrets(
        {"token": person.refresh_token} if person.refresh_token else {}
    )
    identity.checked_at = now
    identity.save()
    if person.verified_email and not user.email:
        user.email = person.verified_email
        with suppress(Refused):
            save_checked(user, only=["email"])


def _withdraw(user: User) -> None:
    terms.follow_provider(user, [], timezone.now())
    accounts.end_provider_sign_ins(user)


def _groups_of(person: Person) -> list[Group]:
    claimed = person.groups | {EVERYONE}
    return [group for group in Group.objects.exclude(external_name="") if group.external_name in claimed]


def _invited_as(person: Person) -> User | None:
    """The one match by mail that is safe: an admin wrote the address, and the provider has verified it."""
    email = person.verified_email
    if not (email and email.isascii() and email.isprintable()):  # other letters can fold to ASCII ones
        return None
    matches = list(invitations.invited().filter(email__iexact=email))
    return matches[0] if len(matches) == 1 else None


def _new_user(person: Person, may_rename: bool) -> User:
    if not (settings.OIDC.is_open or _groups_of(person)):
        raise Forbidden(f"None of your groups at {settings.OIDC.name} may use Roost. Ask an admin.")
    letters = unicodedata.normalize("NFKD", person.username.partition("@")[0])
    wanted = re.sub(r"[^\w.-]", "", letters, flags=re.ASCII).lstrip(".-")[:56] or "user"
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    free = next(name for name in names if not User.objects.filter(username__iexact=name).exists())
    if free != wanted and not may_rename:
        raise NameTaken(f"Roost already has an account named {wanted}.")
    user = accounts.create_user(free, None, joins_default=False)
    log_action("sign-on", "user-new", f"User {user} is created.")
    return user


def _link(user: User, person: Person) -> Identity:
    try:
        with transaction.atomic():
            identity = Identity.objects.create(user=user, issuer=settings.OIDC.issuer, subject=person.subject)
    except IntegrityError:
        raise Conflict("One of the two accounts is already connected. An admin can disconnect it.") from None
    log_action("sign-on", "user-connect", f"{user} is {person.subject} at {identity.issuer}.")
    return identity

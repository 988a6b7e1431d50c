"""Users and their groups. Callers check that the actor is an admin, or the user concerned."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from scheduler.models import Group, User, VirtualCluster
from scheduler.models.accounts import ADMIN_GROUP, DEFAULT_GROUP
from scheduler.services.errors import Conflict, Refused
from scheduler.services.ssh_keys import check_keys_in
from scheduler.services.validation import save_checked

PASSWORD_LENGTHS = range(6, 1025)  # OpenPAI's minimum, which its clients rely on


@transaction.atomic
def create_user(
    username: str,
    password: str | None,
    *,
    email: str = "",
    is_admin: bool = False,
    vcs: Collection[str] = (),
    extension: dict[str, Any] | None = None,
    joins_default: bool = True,
) -> User:
    """Without a password, the user comes in by an invitation or through the sign-in provider."""
    if User.objects.filter(username__iexact=username).exists():
        raise Conflict(f"There is already a user named {username}.", "username")
    check_keys_in(extension or {})
    user = User(username=username, email=email, extension=extension or {})
    if password is None:
        user.set_unusable_password()
    else:
        _set_password(user, password)
    save_checked(user)
    user.groups.add(*_vc_groups(vcs))
    if joins_default:
        user.groups.add(Group.objects.get_or_create(name=DEFAULT_GROUP)[0])
    if is_admin:
        user.groups.add(_admin_group())
    return user


def update_user(
    user: User,
    *,
    email: str | None = None,
    is_admin: bool | None = None,
    is_active: bool | None = None,
    vcs: Collection[str] | None = None,
    edit_extension: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
) -> None:
    """None leaves a setting as it is. Deactivating a user ends their sign-ins and tokens."""
    with keeping_an_admin():
        if email is not None:
            user.email = email
            save_checked(user, only=["email"])
        if edit_extension is not None:
            # Read anew under the lock, or an SSH key that was added meanwhile would be lost.
            user.refresh_from_db(fields=["extension"], from_queryset=User.objects.select_for_update())
            check_keys_in(extension := edit_extension(user.extension))
            user.extension = extension
            user.save(update_fields=["extension"])
        if is_active is not None:
            if is_active != user.is_active:
                user.is_active, user.ends_at = is_active, None
                user.save(update_fields=["is_active", "ends_at"])
                if is_active:
                    _delete_sessions(user)
            if not is_active:
                user.tokens.all().delete()
                end_provider_sign_ins(user)
        if vcs is not None:
            others = VirtualCluster.objects.exclude(name__in=vcs).values_list("name", flat=True)
            user.groups.remove(*_vc_groups(list(others)))
            user.groups.add(*_vc_groups(vcs))
        if is_admin:
            user.groups.add(_admin_group())
        elif is_admin is not None:
            user.groups.remove(*Group.objects.filter(is_admin=True))


@transaction.atomic
def change_password(user: User, password: str) -> None:
    """This ends the user's sign-ins and login tokens. Application tokens stay."""
    _set_password(user, password)
    user.save(update_fields=["password"])


def end_provider_sign_ins(user: User) -> None:
    """Signs out a user who has no password: sessions and invitations hang on the mark that stands for it."""
    if not user.has_usable_password():
        user.set_unusable_password()
        User.objects.filter(pk=user.pk, password__startswith="!").update(password=user.password)
        user.tokens.filter(is_application=False).delete()


def leave_group(user: User, group: Group) -> None:
    with keeping_an_admin():
        user.groups.remove(group)


@transaction.atomic
def set_members(vc: VirtualCluster, members: Iterable[User], prod_users: Iterable[User]) -> None:
    Group.objects.get(name=vc.name).members.set(members)
    vc.prod_users.set(prod_users)


def _delete_sessions(user: User) -> None:
    """They count for nothing while their user is deactivated, and must not come back to life afterwards."""
    unexpired = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    own = [each.pk for each in unexpired if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=own).delete()


def _set_password(user: User, password: str) -> None:
    if len(password) not in PASSWORD_LENGTHS:
        shortest, longest = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise Refused(f"A password has {shortest} to {longest} characters.", "password")
    user.set_password(password)


def _admin_group() -> Group:
    return Group.objects.update_or_create(name=ADMIN_GROUP, defaults={"is_admin": True})[0]


def _vc_groups(names: Collection[str]) -> list[Group]:
    groups = list(Group.objects.filter(name__in=names, vcs__name__in=names).distinct())
    if unknown := set(names) - {group.name for group in groups}:
        raise Refused(f"There is no VC named {min(unknown)}.", "vcs")
    return groups


@contextmanager
def keeping_an_admin() -> Iterator[None]:
    admins = User.objects.filter(is_active=True, groups__is_admin=True)
    with transaction.atomic():
        # Locked, or two admins could each remove the other.
        had_one = list(Group.objects.filter(is_admin=True).select_for_update()) and admins.exists()
        yield
        if had_one and not admins.exists():
            raise Refused("That would leave Roost without an active admin.")

"""Memberships that end by themselves: on a date, or when the sign-in provider stops vouching for them."""

from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from scheduler.models import Group, User
from scheduler.models.accounts import Term
from scheduler.services import accounts
from scheduler.services.audit import log_action
from scheduler.services.errors import Refused

_LONGEST = timedelta(days=20 * 366)


def end_of(last_day: date | None) -> datetime | None:
    """Access lasts through the whole of its last day, in UTC."""
    if last_day is None:
        return None
    today = timezone.now().date()
    if not today <= last_day <= today + _LONGEST:
        raise Refused("Give a day from today to 20 years ahead.", "last_day")
    return datetime.combine(last_day + timedelta(days=1), time(), UTC)


def last_day_of(end: datetime) -> date:
    return (end - timedelta(days=1)).date()


def is_for_good(user: User, group: Group) -> bool:
    return user.groups.contains(group) and not user.terms.filter(group=group).exists()


@transaction.atomic
def set_term(user: User, group: Group, ends_at: datetime | None, *, is_from_provider: bool = False) -> None:
    """Makes the user a member until then, or for good."""
    lock(user)
    user.groups.add(group)
    if ends_at is None:
        user.terms.filter(group=group).delete()
    else:
        user.terms.update_or_create(
            group=group, is_from_provider=is_from_provider, defaults={"ends_at": ends_at}
        )


def set_many(grants: Collection[tuple[int, int, datetime | None]]) -> None:
    """`set_term` for many locked users, each given as their id, a group's id and the end."""
    Membership = User.groups.through
    joined = (Membership(user_id=user, group_id=group) for user, group, _ in grants)
    Membership.objects.bulk_create(joined, ignore_conflicts=True)
    for group in {group for _, group, _ in grants}:
        users = [user for user, of_group, _ in grants if of_group == group]
        Term.objects.filter(group=group, user__in=users, is_from_provider=False).delete()
    Term.objects.bulk_create(
        Term(user_id=user, group_id=group, ends_at=end) for user, group, end in grants if end
    )


@transaction.atomic
def follow_provider(user: User, groups: Collection[Group], ends_at: datetime) -> None:
    """What an admin or a lead gave stays, whatever the provider says."""
    lock(user)
    before = set(user.groups.all())
    for group in groups:
        if not is_for_good(user, group):
            set_term(user, group, ends_at, is_from_provider=True)
    user.groups.remove(*_end_terms(user, Q(is_from_provider=True) & ~Q(group__in=groups)))
    after = set(user.groups.all())
    for verb, changed in (("joined", after - before), ("left", before - after)):
        if changed:
            log_action("sign-on", "user-groups", f"{user} {verb} {_listed(changed)}.")


def end_due() -> None:
    now = timezone.now()
    due = Q(ends_at__lte=now)
    for user in User.objects.filter(terms__ends_at__lte=now).distinct():
        with transaction.atomic():
            lock(user)
            unvouched = set(user.terms.filter(due, is_from_provider=True).values_list("group", flat=True))
            if unvouched:
                accounts.end_provider_sign_ins(user)
            if left := _end_terms(user, due):
                user.groups.remove(*(group for group in left if group.pk not in unvouched))
                # Past the signal, so that a lead who signs in again after a holiday is a lead again.
                User.groups.through.objects.filter(user=user, group__in=left).delete()
                log_action("Roost", "user-groups", f"The time of {user} in {_listed(left)} has ended.")
    for user in User.objects.filter(is_active=True, ends_at__lte=now, groups=None):
        accounts.update_user(user, is_active=False)
        log_action("Roost", "user-deactivate", f"{user} is deactivated: their last day has passed.")


def lock(user: User) -> None:
    User.objects.select_for_update(no_key=True).only("pk").get(pk=user.pk)


def _end_terms(user: User, which: Q) -> list[Group]:
    """Returns the groups in which the user has no other term."""
    ended = user.terms.filter(which)
    groups = [term.group for term in ended.select_related("group")]
    ended.delete()
    return list(Group.objects.filter(pk__in=[group.pk for group in groups]).exclude(terms__user=user))


def _listed(groups: Collection[Group]) -> str:
    return ", ".join(sorted(group.name for group in groups))

"""A VC's members, as its leads and the admins manage them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from django.db import transaction
from django.db.models import F, Prefetch, QuerySet
from django.utils import timezone

from scheduler.models import Group, User, VirtualCluster
from scheduler.models.accounts import Term
from scheduler.services import accounts, terms
from scheduler.services.audit import log_action
from scheduler.services.errors import Forbidden, Refused
from scheduler.services.notifications import Message, tell


@dataclass(frozen=True, slots=True)
class Member:
    user: User
    is_lead: bool
    last_day: date | None
    is_from_provider: bool


def group_of(vc: VirtualCluster) -> Group:
    if group := vc.groups.filter(name=vc.name).first():
        return group
    raise Refused(f"VC {vc} has no group of its own name. Saving it on its admin page restores that.")


def members_of(vc: VirtualCluster) -> list[Member]:
    """Leads first."""
    leads = set(leads_of(vc))
    own_terms = Prefetch("terms", Term.objects.filter(group__name=vc.name))
    found = []
    for user in User.objects.filter(groups__name=vc.name).prefetch_related(own_terms):
        ends = {term.is_from_provider: terms.last_day_of(term.ends_at) for term in user.terms.all()}
        found.append(Member(user, user in leads, ends.get(False), True in ends))
    return sorted(found, key=lambda member: not member.is_lead)


def leads_of(vc: VirtualCluster) -> QuerySet[User]:
    return User.objects.filter(is_active=True, led_groups__name=vc.name, groups__name=vc.name)


def leads_by_vc() -> dict[str, list[str]]:
    """Usernames, by the VC's name."""
    leads = Group.leads.through.objects.filter(user__is_active=True, user__groups=F("group"))
    found = defaultdict(list)
    for vc, username in leads.values_list("group__name", "user__username").order_by("user__username"):
        found[vc].append(username)
    return found


def may_manage(user: User, vc: VirtualCluster) -> bool:
    """Not a lead whose group gives more than its own VC, for they could hand that out too."""
    if user.is_admin:
        return True
    group = Group.objects.filter(name=vc.name, leads=user, members=user, is_admin=False).first()
    return group is not None and list(group.vcs.all()) == [vc]


def check_may_manage(user: User, vc: VirtualCluster) -> None:
    if not may_manage(user, vc):
        raise Forbidden(f"Only an admin or a lead of VC {vc} can manage its members.")


@transaction.atomic
def put_member(
    actor: User, vc: VirtualCluster, user: User, last_day: date | None = None, *, is_lead: bool | None = None
) -> None:
    """Adds the user, or changes their last day. With no day, they stay for good."""
    group = _group_to_change(actor, vc, user)
    if is_lead is not None or user == actor:
        _check_is_admin(actor)
    if not user.is_active:
        raise Refused(f"{user} is deactivated.")
    is_new = not group.members.contains(user)
    if last_day or not _is_from_provider(user, group):
        terms.set_term(user, group, terms.end_of(last_day))
    else:
        user.terms.filter(group=group, is_from_provider=False).delete()
    user.access_requests.filter(vc=vc).delete()
    until = f" through {last_day}" if last_day else ""
    log_action(actor.username, "vc-member", f"{user} is a member of VC {vc}{until}.")
    if is_new:
        _tell(user, f"You are now a member of VC {vc}", f"{actor} added you{until}.", vc)
    if is_lead is not None:
        set_lead(actor, vc, user, is_lead)


@transaction.atomic
def set_lead(actor: User, vc: VirtualCluster, user: User, is_lead: bool) -> None:
    _check_is_admin(actor)
    group = _group_to_change(actor, vc, user)
    if not group.members.contains(user):
        raise Refused(f"{user} is not a member of VC {vc}.")
    if is_lead == group.leads.contains(user):
        return
    if is_lead:
        group.leads.add(user)
        _tell(user, f"You now lead VC {vc}", "You can manage its members and answer requests to join.", vc)
    else:
        group.leads.remove(user)
    log_action(actor.username, "vc-lead", f"{user} {'now' if is_lead else 'no longer'} leads VC {vc}.")


@transaction.atomic
def remove_member(actor: User, vc: VirtualCluster, user: User) -> None:
    """Their jobs go on."""
    group = _group_to_change(actor, vc, user)
    if not group.members.contains(user):
        raise Refused(f"{user} is not a member of VC {vc}.")
    if _is_from_provider(user, group):
        raise Refused(f"{user} is a member through the sign-in provider's groups. Remove them there.")
    accounts.leave_group(user, group)
    log_action(actor.username, "vc-member-removal", f"{user} is no longer a member of VC {vc}.")


def _group_to_change(actor: User, vc: VirtualCluster, user: User) -> Group:
    check_may_manage(actor, vc)
    terms.lock(user)
    if user != actor and leads_of(vc).contains(user):
        _check_is_admin(actor)
    return group_of(vc)


def _check_is_admin(actor: User) -> None:
    if not actor.is_admin:
        raise Forbidden("Only an admin can appoint, change or remove a lead.")


def _is_from_provider(user: User, group: Group) -> bool:
    return user.terms.filter(group=group, is_from_provider=True).exists()


def members_path(vc: VirtualCluster) -> str:
    return f"/vcs/{vc.name}/members/"


def _tell(user: User, subject: str, body: str, vc: VirtualCluster) -> None:
    key = f"member {vc.pk} {subject[:7]} {timezone.now().timestamp()}"
    tell([user], Message(key, "access", subject, body, members_path(vc)))

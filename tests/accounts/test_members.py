from datetime import timedelta

import pytest
from django.utils import timezone
from pytest_django.asserts import assertContains, assertNotContains

from scheduler.models import AuditEntry, Group
from scheduler.services import accounts, members, terms

MEMBERS, ROUTE = "/vcs/vision/members/", "/virtual-clusters/vision/members"
FORBIDDEN = (403, "ForbiddenUserError")


@pytest.fixture
def lead(world, vision, browser):
    browser(world.admin).post(f"{MEMBERS}carol/", {"action": "promote"})
    return world.carol


def names(vc):
    return [member.user.username for member in members.members_of(vc)]


def subjects(user):
    return [note.subject for note in user.notifications.all()]


def test_a_lead_adds_and_removes_members_and_it_is_audited(world, vision, lead, browser):
    client = browser(lead)
    assertContains(client.post(MEMBERS, {"users": "alice, nobody"}), "no user named nobody")
    assertContains(client.post(MEMBERS, {"users": "alice", "last_day": "2001-01-01"}), "from today")
    assert names(vision) == ["carol"]
    client.post(MEMBERS, {"users": " Alice;\r\nbob"})
    vision.prod_users.add(world.bob)
    client.post(f"{MEMBERS}bob/", {"action": "remove"})
    assert (names(vision), vision.prod_users.count()) == (["carol", "alice"], 0)
    assert subjects(world.alice) == ["You are now a member of VC vision"]
    assert (
        AuditEntry.objects.filter(actor="carol").first().summary == "bob is no longer a member of VC vision."
    )
    assertNotContains(browser(world.alice).get(MEMBERS), "Remove")


def test_a_leads_power_ends_at_other_leads_other_vcs_and_their_own_term(world, vision, lead, api):
    caller = api(lead)
    assert api(world.admin).send("PUT", f"{ROUTE}/bob", {"lead": True}).status_code == 200
    assert caller.error("PUT", f"{ROUTE}/alice", {"lead": True}) == FORBIDDEN
    assert caller.error("PUT", f"{ROUTE}/carol", {"lastDay": None}) == FORBIDDEN
    assert caller.error("DELETE", f"{ROUTE}/bob") == FORBIDDEN
    assert caller.error("PUT", "/virtual-clusters/default/members/carol") == FORBIDDEN
    assert api(lead, application=True).error("PUT", f"{ROUTE}/alice") == FORBIDDEN
    Group.objects.get(name="vision").vcs.add(world.alice.usable_vcs().get())
    assert caller.error("PUT", f"{ROUTE}/alice") == FORBIDDEN
    assert names(vision) == ["bob", "carol"]


def test_a_membership_lasts_through_its_last_day(world, vision, lead, api, wait):
    today = str(timezone.now().date())
    for username in ("alice", "bob"):
        api(lead).send("PUT", f"{ROUTE}/{username}", {"lastDay": today})
    api(lead).send("PUT", f"{ROUTE}/bob", {"lastDay": None})
    accounts.update_user(world.alice, vcs=["default", "vision"])  # as saving her admin page does
    terms.end_due()
    assert [each["lastDay"] for each in api(lead).get(ROUTE)] == [None, today, None]
    wait(timedelta(days=1).total_seconds())
    terms.end_due()
    world.alice.refresh_from_db()
    assert (names(vision), world.alice.is_active) == (["carol", "bob"], True)


def test_whoever_is_removed_and_added_again_starts_afresh(world, vision, lead):
    members.put_member(world.admin, vision, lead, timezone.now().date())
    accounts.set_members(vision, [], [])
    accounts.set_members(vision, [lead], [])
    assert members.members_of(vision) == [members.Member(lead, False, None, False)]


def test_a_request_reaches_the_lead_who_answers_it(world, vision, lead, browser):
    for user in (world.alice, world.bob):
        browser(user).post("/access/", {"vc": "vision", "note": "<b>thesis</b>"})
    assert subjects(lead)[:2] == ["bob asks to join VC vision", "alice asks to join VC vision"]
    assert subjects(world.admin) == []
    client = browser(lead)
    assertContains(client.get(MEMBERS), "&lt;b&gt;thesis", count=2)
    client.post(f"{MEMBERS}alice/", {"action": "approve"})
    client.post(f"{MEMBERS}bob/", {"action": "decline", "reason": "We are full."})
    assertContains(client.post(f"{MEMBERS}bob/", {"action": "approve"}, follow=True), "no open request")
    assert (names(vision), world.bob.notifications.get().body) == (["carol", "alice"], "We are full.")


def test_without_a_lead_the_admins_are_asked_once(world, api):
    caller, route = api(world.alice), "/virtual-clusters/vision/access-requests"
    assert caller.send("POST", route).status_code == 201
    assert caller.send("DELETE", f"{route}/alice").status_code == 200
    caller.send("POST", route, {"note": "again"})
    assert (
        caller.error("POST", route) == api(world.carol).error("POST", route) == (409, "ConflictRequestError")
    )
    assert subjects(world.admin) == ["alice asks to join VC vision"]
    seen = [len(api(user).get("/access-requests")) for user in (world.alice, world.admin, world.carol)]
    assert seen == [1, 1, 0]
    accounts.update_user(world.alice, vcs=["vision"])
    assert caller.get("/access-requests") == []


def test_a_lead_whose_last_day_has_passed_comes_back_as_a_plain_member(world, vision, lead, wait):
    members.put_member(world.admin, vision, lead, timezone.now().date())
    members.put_member(world.admin, vision, world.bob, is_lead=True)
    wait(timedelta(days=1).total_seconds())
    terms.end_due()
    members.put_member(world.bob, vision, lead)
    assert list(members.leads_of(vision)) == [world.bob]


def test_whoever_asks_for_access_sees_who_will_answer(world, lead, browser):
    assertContains(browser(world.alice).get("/access/"), "<span>carol</span>")


def test_reactivating_a_user_revives_no_session(world, browser):
    hers, his = browser(world.alice), browser(world.bob)
    accounts.update_user(world.alice, is_active=False)
    accounts.update_user(world.alice, is_active=True)
    assert [client.get("/profile/").status_code for client in (hers, his)] == [302, 200]


@pytest.mark.parametrize("way", ["last day", "own VCs", "the group"])
def test_the_right_to_prod_ends_with_the_membership(world, vision, wait, way):
    members.put_member(world.admin, vision, world.bob, timezone.now().date())
    vision.prod_users.add(world.bob, world.carol)
    if way == "last day":
        wait(timedelta(days=1).total_seconds())
        terms.end_due()
    elif way == "own VCs":
        accounts.update_user(world.bob, vcs=["default"])
    else:
        members.group_of(vision).members.remove(world.bob)
    assert list(vision.prod_users.all()) == [world.carol]

import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.auth import get_user
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone
from pytest_django.asserts import assertContains, assertNotContains

from portal import sign_on_settings
from scheduler.models import User
from scheduler.models.accounts import Identity, Term
from scheduler.services import accounts, members, sign_on, terms, tokens
from scheduler.tasks import review_accounts
from tests.support.parts import free_port
from tests.support.server import PASSWORD


@pytest.fixture
def arrive(world, provider, browser):
    """Someone with these claims signs in. The provider's `lab` is VC vision, and its `ops` the admins."""
    browser(world.admin).post("/admin/users/sign-on/", {"group-vision": "lab", "group-admingroup": "ops"})

    def arrive(subject, start="/login/sign-on/", **claims):
        client = browser()
        provider.describe(subject, **{"preferred_username": subject, "groups": ["lab"], **claims})
        reply = client.get(provider.answer(client.get(start).url, sub=subject))
        return client, reply

    return arrive


def groups_of(username):
    return [group.name for group in User.objects.get(username=username).groups.all()]


def let_the_chore_ask():
    Identity.objects.update(checked_at=timezone.now() - sign_on.CHECK_EVERY)
    review_accounts()


def test_a_first_sign_in_makes_an_account_with_the_mapped_rights(arrive):
    claims = {"preferred_username": "Zoë Q@example.org", "email": "zoe@example.org", "email_verified": True}
    client, reply = arrive("s-1", "/login/sign-on/?next=/jobs/", groups=["lab", "ops", "choir"], **claims)
    user = get_user(client)
    assert (reply.url, user.username, user.email, user.is_admin) == (
        "/jobs/",
        "ZoeQ",
        "zoe@example.org",
        True,
    )
    assert groups_of("ZoeQ") == ["admingroup", "vision"]
    assertNotContains(client.get("/profile/"), "Change password")
    assert get_user(arrive("s-1", preferred_username="renamed")[0]) == user
    assert groups_of("ZoeQ") == ["vision"]


def test_whoever_is_in_no_mapped_group_gets_no_account_unless_it_is_open(arrive, settings):
    assertContains(arrive("dana", groups=["choir"])[1], "None of your groups at Campus", status_code=403)
    assert not User.objects.filter(username="dana").exists()
    settings.OIDC = replace(settings.OIDC, is_open=True)
    assert arrive("dana", groups=["choir"])[1].url == "/"
    assert groups_of("dana") == []


def test_a_nested_claim_can_hold_the_groups(arrive, settings):
    settings.OIDC = replace(settings.OIDC, groups_claim="realm.roles")
    arrive("dana", groups=["ops"], realm={"roles": ["lab"]})
    assert groups_of("dana") == ["vision"]


def test_a_matching_name_or_address_opens_no_existing_account(world, arrive):
    accounts.update_user(world.admin, email="root@example.org")
    claims = {"preferred_username": "Admin", "email": "root@example.org", "email_verified": True}
    client, reply = arrive("other", **claims)
    assertContains(reply, "already has an account named Admin", status_code=403)
    assert get_user(client).is_anonymous
    user = get_user(arrive("other", "/login/sign-on/?rename", **claims)[0])
    assert (user.username, user.is_admin) == ("Admin-2", False)


@pytest.mark.parametrize(
    ("verified", "account"), [(True, "s123"), (False, "eve"), ("false", "eve"), (None, "eve")]
)
def test_an_invited_account_opens_only_to_a_verified_address(arrive, verified, account):
    accounts.create_user("s123", None, email="pupil@example.org")
    user = get_user(arrive("eve", email="Pupil@example.org", email_verified=verified)[0])
    assert (user.username, user.email) == (account, "pupil@example.org" if verified is True else "")


def test_an_account_is_connected_with_its_password(world, provider, arrive, browser):
    provider.describe("a-7", groups=["lab"])
    for user, outcome in ((world.alice, 302), (world.bob, 403)):
        client = browser(user)
        assertContains(client.post("/profile/connect/", {"connect-current": "guess"}), "not your current")
        away = client.post("/profile/connect/", {"connect-current": PASSWORD}).url
        assert client.get(provider.answer(away, sub="a-7")).status_code == outcome
    assert get_user(arrive("a-7")[0]) == world.alice
    assert (groups_of("alice"), groups_of("bob")) == (["default", "vision"], ["default"])
    browser(world.admin).post(f"/admin/users/{world.alice.pk}/disconnect/")
    assert (groups_of("alice"), Identity.objects.count()) == (["default"], 0)


def test_whoever_is_disconnected_is_not_invited_to_choose_a_password(world, arrive, api):
    arrive("dana", email="dana@example.org", email_verified=True)
    api(world.admin).do("DELETE", "/users/dana/identity")
    assert api(world.admin).get("/invitations") == []


def test_the_provider_withdraws_only_what_it_gave_and_needs_no_sign_in_for_it(world, provider, arrive, api):
    dana = get_user(arrive("dana", groups=["lab", "ops"])[0])
    caller = api(dana, application=True)
    members.put_member(world.admin, world.alice.usable_vcs().get(), dana)
    sign_on.connect(world.carol, sign_on.Person("c", "c", "", frozenset(["lab"]), ""))
    provider.describe("dana", groups=[])
    let_the_chore_ask()
    arrive("c", groups=[])
    assert (groups_of("dana"), groups_of("carol")) == (["default"], ["vision"])
    assert caller.get("/tokens/check")["admin"] is False
    provider.describe("dana", groups=["lab"])
    let_the_chore_ask()
    assert groups_of("dana") == ["default", "vision"]


@pytest.mark.parametrize(("scopes", "left"), [((), []), (("profile", "groups"), ["vision"])])
def test_a_revoked_grant_ends_access_if_it_was_meant_to_last(provider, arrive, settings, scopes, left):
    settings.OIDC = replace(settings.OIDC, scopes=scopes)
    client, _ = arrive("dana")
    provider.remove("dana")
    let_the_chore_ask()
    assert (groups_of("dana"), get_user(client).is_authenticated) == (left, bool(left))


def test_an_outage_withdraws_nothing_until_the_trust_runs_out(world, vision, arrive, settings, browser):
    client, _ = arrive("dana")
    members.set_lead(world.admin, vision, get_user(client), True)
    working, settings.OIDC = settings.OIDC, replace(settings.OIDC, issuer=f"http://127.0.0.1:{free_port()}")
    Identity.objects.update(issuer=settings.OIDC.issuer)
    let_the_chore_ask()
    assertContains(browser().get("/login/sign-on/"), "no usable answer from Campus", status_code=502)
    assert groups_of("dana") == ["vision"]
    assert timedelta(days=6) < Term.objects.get().ends_at - timezone.now() <= timedelta(days=7)
    Term.objects.update(ends_at=timezone.now())
    terms.end_due()
    assert (groups_of("dana"), get_user(client).is_anonymous) == ([], True)
    settings.OIDC = working
    Identity.objects.update(issuer=working.issuer)
    assert members.may_manage(get_user(arrive("dana")[0]), vision)


def test_a_lead_cannot_remove_what_the_provider_would_give_again(world, arrive, api):
    arrive("dana")
    reply = api(world.admin).send("DELETE", "/virtual-clusters/vision/members/dana")
    assertContains(reply, "Remove them there", status_code=400)


def test_a_deactivated_user_stays_out(arrive):
    accounts.update_user(get_user(arrive("dana")[0]), is_active=False)
    assertContains(arrive("dana")[1], "is deactivated", status_code=403)


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider, arrive, browser):
    provider.describe("dana", groups=["lab"])
    client, other = browser(), browser()
    away = client.get("/login/sign-on/?next=//elsewhere.invalid/").url
    assert parse_qs(urlsplit(away).query)["code_challenge_method"] == ["S256"]
    assertContains(client.get(provider.answer(away, sub=None)), "cancelled", status_code=403)
    back = provider.answer(away, sub="dana")
    assertContains(other.get(back), "another browser", status_code=403)
    assert [client.get(back).get("Location") for _ in range(2)] == ["/", None]
    for query in ("", "?code=%00&state=%00", "?error=%3Cb%3E&error_description=%ff%22"):
        assert other.get(f"/login/sign-on/return/{query}").status_code == 403


@pytest.mark.parametrize("slip", ["nonce=another", "client_id=another"])
def test_a_code_made_for_another_request_signs_nobody_in(provider, arrive, browser, slip):
    provider.describe("dana", groups=["lab"])
    client = browser()
    away = re.sub(rf"{slip.partition('=')[0]}=\w+", slip, client.get("/login/sign-on/").url)
    assert client.get(provider.answer(away, sub="dana")).status_code == 403
    assert get_user(client).is_anonymous


def test_an_openpai_client_gets_its_token_on_loopback_after_a_click(world, provider, api, browser):
    info, client = api().get("/authn/info"), browser(world.alice)
    assert (info["authn_type"], api().get("/info")["authnMethod"]) == ("OIDC", "OIDC")
    page = client.get(info["loginURI"], {"redirect_uri": "http://localhost:4711/callback?n=1", "from": "/x"})[
        "Location"
    ]
    assertContains(client.get(page), "localhost:4711")
    assert not world.alice.tokens.exists()
    target = urlsplit(client.post(page).url)
    given = {key: value for key, (value,) in parse_qs(target.query).items()}
    assert tokens.find_token(given.pop("token")).user == world.alice
    assert (target.netloc, given) == (
        "localhost:4711",
        {"n": "1", "user": "alice", "admin": "false", "from": "/x"},
    )
    for elsewhere in (
        "https://a.invalid/",
        "http://localhost:1@a.invalid/",
        "http://localhost:1\\.a.invalid",
    ):
        assert client.post("/login/program/", query_params={"redirect_uri": elsewhere}).status_code == 400
    assertContains(client.get(client.get("/api/v1/authn/oidc/logout")["Location"]), "Sign out of Roost?")


@pytest.mark.parametrize(
    ("issuer", "client_id", "complaint"),
    [("http://login.invalid", "roost", "must be like https"), ("https://login.invalid", "", "Set both")],
)
def test_unsafe_or_partial_settings_stop_the_start(monkeypatch, issuer, client_id, complaint):
    monkeypatch.setenv("ROOST_OIDC_ISSUER", issuer)
    monkeypatch.setenv("ROOST_OIDC_CLIENT_ID", client_id)
    with pytest.raises(ImproperlyConfigured, match=complaint):
        sign_on_settings.oidc()

import csv
import re
from datetime import date, timedelta

import pytest
from django.contrib.auth import get_user
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from pytest_django.asserts import assertContains

from scheduler.formats.dates import parse_day
from scheduler.formats.errors import FormatError
from scheduler.formats.roster import parse_roster
from scheduler.models import Delivery, User
from scheduler.services import accounts, invitations, members, terms, tokens, user_import

PAGE = "/admin/users/import/"
CLEAN = "username,email,last_day\ns1,s1@example.org,2040-06-30\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\nLogin;E-Mail;End Date;Name\n;;;\n s1 ;s1@example.org;30.06.2040;Zoë\n",
        'Spring class,,\n\nUser Name,Email Address,Until\ns1,"Q, Z <s1@example.org>",6/30/2040 0:00\n,,\n',
    ],
)
def test_a_list_reads_alike_however_it_was_saved(saved):
    (entry,) = parse_roster(saved).entries
    assert (entry.username, entry.email, entry.last_day) == ("s1", "s1@example.org", date(2040, 6, 30))


def test_a_day_with_two_readings_is_refused():
    with pytest.raises(ValueError, match="could be 2040-01-02 or 2040-02-01"):
        parse_day("01/02/2040")
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        parse_day("2040111")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("s1,s1@example.org", "Line 1: No header"),
        ("username,emial\ns1,s1@example.org", "Line 1: emial: Unknown column. Did you mean email?"),
        ("username\ns1\nS1", "Line 3: username: S1 is also on line 2."),
        ("username\n1.23E+08", "Line 2: username: Found '1.23E+08'."),
        ("email\ns1@", "Line 2: email: Found 's1@'."),
        ("username,vc\ns1,vison", "Line 2: vc: There is no VC named vison. Did you mean vision?"),
        ("username,last_day\ns1,2001-01-01", "Line 2: last_day: Give a day from today"),
        ("email\nalice@elsewhere.example", "Line 2: username: User alice exists, without this mail address."),
        ("email\npupil@example.org", "Line 2: email: User bob has this mail address."),
        ("username\n" + "s\n" * 2001, "Line 2002: The file has more than the limit of 2,000 rows."),
    ],
    ids=lambda text: text[:20],
)
def test_a_doubtful_row_is_named(world, text, problem):
    accounts.update_user(world.bob, email="pupil@example.org")
    with pytest.raises(FormatError, match=re.escape(problem)):
        user_import.plan(text)


def test_a_class_is_previewed_imported_invited_and_closed(world, vision, browser, wait):
    accounts.update_user(world.bob, is_active=False)
    admin, options = browser(world.admin), {"vc": "vision", "last_day": timezone.now().date()}
    text = "Name;Login;Email\nZoë;;S1@example.org\n;s2;=1+1@example.org\n;Alice;\n;bob;\n;carol;\n"
    preview = admin.post(PAGE, {"file": SimpleUploadedFile("class.csv", text.encode("utf-16")), **options})
    assertContains(preview, "2 new users, 1 changed")
    confirmation = {
        "text": preview.context["form"]["text"].value(),
        "confirm": preview.context["plan"].digest,
    }
    assertContains(admin.post(PAGE, confirmation | options | {"vc": "default"}), "changed since the last")
    assert User.objects.count() == 4
    assert admin.post(PAGE, confirmation | options).url == "/admin/users/invitations/"
    assertContains(admin.post(PAGE, confirmation | options), "0 new users, 0 changed")

    first, second = csv.DictReader(admin.get("/admin/users/invitations.csv").text.splitlines())
    assert second["email"] == "'=1+1@example.org"
    pupil, chosen = browser(), {"password": "my own one", "repeated": "my own one"}
    pupil.post(first["link"], chosen)
    assertContains(browser().post(first["link"], chosen), "has been used", status_code=403)
    assert [vc.name for vc in get_user(pupil).usable_vcs()] == ["vision"]
    token = tokens.issue_token(get_user(pupil), is_application=True)
    members.put_member(world.admin, vision, User.objects.get(username="s2"))

    wait(timedelta(days=1).total_seconds())
    terms.end_due()
    assert [member.user.username for member in members.members_of(vision)] == ["carol", "s2"]
    assert [user.username for user in User.objects.filter(is_active=False)] == ["bob", "s1"]
    assert (get_user(pupil).is_anonymous, tokens.find_token(token)) == (True, None)


def test_a_bad_row_imports_nobody_and_keeps_the_text(world, browser):
    reply = browser(world.admin).post(PAGE, {"text": "username\ngood\nb a d", "vc": "default"})
    assertContains(reply, "Line 3: username")
    assertContains(reply, "good\nb a d</textarea>")


def test_the_api_imports_and_mails_the_links(world, api, settings, browser, monkeypatch):
    settings.SMTP = {"host": "127.0.0.1", "port": 1}
    caller = api(world.admin)
    for query, invited in (("?dryRun=true", 0), ("", 1)):
        (row,) = caller.send("POST", f"/user-imports{query}", CLEAN, "text/csv").json()["rows"]
        assert (row["outcome"], row["lastDay"], len(caller.get("/invitations"))) == (
            "created",
            "2040-06-30",
            invited,
        )
    assert [caller.send("POST", "/invitations").json()["message"][:8] for _ in range(2)] == [
        "Mailed 1",
        "Mailed 0",
    ]
    link = Delivery.objects.get(address="s1@example.org").content["path"]
    assert [browser().get(each).status_code for each in (link, link[:-1], "/invitation/?key=%00:é")] == [
        200,
        403,
        403,
    ]
    monkeypatch.setattr(invitations, "LIFETIME", timedelta(seconds=-1))
    assert browser().get(link).status_code == 403
    assert api(world.admin, application=True).error("GET", "/invitations") == (403, "ForbiddenUserError")


def test_importing_again_moves_or_lifts_the_end_in_a_few_queries(
    world, vision, django_assert_max_num_queries
):
    text = "username\ncarol\n" + "".join(f"s{number}\n" for number in range(50))
    for last_day in (date(2040, 1, 1), date(2041, 1, 1), None):
        with django_assert_max_num_queries(20):
            user_import.carry_out(world.admin, user_import.plan(text, "vision", last_day))
        assert [member.last_day for member in members.members_of(vision)] == [None] + [last_day] * 50


def test_correcting_an_address_voids_the_link_that_went_to_the_wrong_one(world, settings, browser):
    settings.SMTP = {"host": "127.0.0.1", "port": 1}
    pupil = accounts.create_user("pupil", None, email="pupli@example.org")
    invitations.mail_all()
    accounts.update_user(pupil, email="pupil@example.org")
    invitations.mail_all()
    assert {
        each.address: browser().get(each.content["path"]).status_code for each in Delivery.objects.all()
    } == {
        "pupli@example.org": 403,
        "pupil@example.org": 200,
    }


def test_an_option_that_the_import_does_not_know_imports_nobody(world, api):
    for option in ("dry_run=true", "last_day=2040-01-01"):
        reply = api(world.admin).send("POST", f"/user-imports?{option}", CLEAN, "text/csv")
        assert reply.json()["message"].startswith(f"{option.partition('=')[0]}: This route takes no such")
    assert not User.objects.filter(username="s1").exists()

import csv
import re
from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains, assertNotContains

from portal.pages import capped_pages, job_export, job_list
from portal.pages.job_list import PAGE_SIZE
from scheduler.formats.fields import NAME
from scheduler.services import job_search, jobs, keywords, name_order, tags
from tests.support.job_files import job_file


@pytest.fixture
def listed(world, client):
    client.force_login(world.alice)
    return lambda query="", **headers: [
        row.job.name for row in client.get(f"/jobs/?{query}", headers=headers).context["rows"]
    ]


def test_filters_search_and_order_come_from_the_url(world, listed):
    jobs.stop(world.alice, world.run("halting"))
    world.run("big", gpus=2, priority="prod")
    world.submit("bobs", user=world.bob)
    world.submit("hidden", user=world.carol, vc="vision")
    assert listed() == ["big", "halting"]
    assert listed("user=*") == ["bobs", "big", "halting"]
    assert listed("user=bob") == ["bobs"]
    assert listed("user=carol") == listed("user=*&vc=vision") == []
    assert listed("state=STOPPING") == listed("state=stopping") == ["halting"]
    assert listed("user=*&state=WAITING,RUNNING") == ["bobs", "big"]
    assert listed("priority=prod") == listed("q=BI") == ["big"]
    assert listed("sort=totalGpuNumber") == listed("sort=-jobName") == ["halting", "big"]


def test_two_letters_are_found_before_anything_that_a_name_may_hold(world, listed):
    signs = [each for each in map(chr, range(256)) if not each.isalnum() and re.fullmatch(NAME.pattern, each)]
    names = ["zq", "a-Zq", "xzqy", "xZQY", "zq9", *(f"zq{sign}" for sign in signs)]
    for name in (*names, "z-q", "qz"):
        world.submit(name)
    assert listed("q=zQ") == names[::-1]


@pytest.mark.parametrize("limit", ["_COMMON_AMONG_NEWEST", "_MOST_IDS", ""], ids=["common", "old", "rare"])
def test_any_keyword_finds_just_the_names_or_owners_that_hold_it(world, listed, monkeypatch, limit):
    if limit:
        monkeypatch.setattr(keywords, limit, 1)
    names = ["Q", "xq-z", "z-q", "zq_1", "zqx1", "bob-too"]
    for name in names:
        world.submit(name)
    world.submit("other", user=world.bob)
    for word in ("q", "Q-", "-q", "q-Z", "_", "q_1", "zq_", "%", "q%", "\\", "q z", "é", "zqß", "QX1"):
        expected = [name for name in reversed(names) if word.lower() in name.lower()]
        assert listed(f"user=*&q={quote(word)}") == expected, word
    assert listed("user=*&q=BOB") == ["other", "bob-too"]
    assert listed("user=*&q=alic") == names[::-1]
    jobs.submit(world.alice, job_file("Sweep", roost={"array": {"count": 12}}))
    assert (listed("q=wEEp"), listed("q=P-1")) == (["Sweep-0"], ["Sweep-1"])


@pytest.mark.parametrize("limit", ["_MOST_FAMILIES", "_MOST_MERGED", "_FURTHEST", ""])
def test_a_common_keyword_pages_by_name_however_its_families_interleave(world, listed, monkeypatch, limit):
    monkeypatch.setattr(keywords, "_COMMON_AMONG_NEWEST", 1)
    monkeypatch.setattr(name_order, "_TRIED_FIRST", 3)
    monkeypatch.setattr(capped_pages, "COUNTED_AHEAD", 2)
    monkeypatch.setattr(job_list, "PAGE_SIZE", 2)
    if limit:
        monkeypatch.setattr(name_order, limit, 1)
    for name in ("a1", "a2", "arun", "m1run", "m2RUNx", "m3run", "m4ruin", "m5ru7n", "m6runx", "run9f", "z"):
        world.submit(name)
    world.submit("m3run", user=world.bob)
    world.submit("m4run", user=world.carol, vc="vision")
    jobs.submit(world.alice, job_file("srun", roost={"array": {"count": 3}}))
    expected = {
        "rUn": ["arun", "m1run", "m2RUNx", "m3run", "m3run", "m6runx", "run9f", "srun-0"],
        "3run": ["m3run", "m3run"],
        "n-2": ["srun-2"],
        "9F": ["run9f"],
    }
    for word, names in expected.items():
        pages = range(1, (len(names) + 3) // 2)
        for sort, wanted in (("jobName", names), ("-jobName", names[::-1])):
            assert [n for page in pages for n in listed(f"user=*&q={word}&sort={sort}&page={page}")] == wanted
    assert listed("user=*&q=run&sort=jobName&vc=unknown") == []
    with CaptureQueriesContext(connection) as queries:
        listed("user=*&q=run&sort=jobName")
    is_merged = any("LATERAL" in str(query["sql"]) for query in queries)
    assert is_merged == (connection.vendor == "postgresql" and not limit)


def test_a_job_that_names_no_class_is_listed_in_the_class_that_it_gets(world, client, listed):
    for name, priority in (("unnamed", None), ("named", "test"), ("urgent", "prod")):
        world.submit(name, priority=priority)
    assert listed("priority=test") == ["named", "unnamed"]
    page = client.get("/jobs/?priority=test")
    assertContains(page, '<option value="test" selected>')
    assertContains(page, ">Test</td>", count=2)


@pytest.mark.parametrize("few", [0, 1000], ids=["many", "few"])
def test_every_order_pages_through_all_jobs_once(world, listed, monkeypatch, few):
    monkeypatch.setattr(job_search, "_FEW_TO_SORT", few)
    monkeypatch.setattr(job_list, "PAGE_SIZE", 2)
    world.submit("d", user=world.bob, gpus=2)
    world.submit("a", priority="prod")
    world.run("e", user=world.admin, vc="vision")
    world.submit("b", user=world.bob)
    world.submit("c", instances=2)
    world.submit("hidden", user=world.carol, vc="vision")
    world.alice.groups.add(*world.carol.groups.all())
    expected = {"jobName": "abcdeh", "username": "eacdbh", "vc": "dabceh", "totalTaskNumber": "daebhc"}
    for order, initials in expected.items():
        for sort, wanted in ((order, initials), (f"-{order}", initials[::-1])):
            names = [name for page in (1, 2, 3) for name in listed(f"user=*&sort={sort}&page={page}")]
            assert "".join(name[0] for name in names) == wanted, sort


def test_a_long_list_is_counted_only_so_far(world, client, listed, monkeypatch):
    monkeypatch.setattr(capped_pages, "COUNTED_AHEAD", 2)
    monkeypatch.setattr(job_list, "PAGE_SIZE", 1)
    for name in "abcd":
        world.submit(name)
    assertContains(client.get("/jobs/?page=2"), "2 of 3+")
    assertContains(client.get("/jobs/?page=3"), "3 of 4<")
    assertContains(client.get("/jobs/?page=9"), "4 of 4<")


def test_rows_give_the_hardware_and_how_many_tasks_run(world, client, listed):
    job = world.run("pair", instances=2, gpus=1)
    world.submit("queued")
    sku, page = job.task_attempts.first().sku, client.get("/jobs/")
    assertContains(page, f">{sku}</span>", count=1)
    assertContains(page, ">2/2<")
    assertContains(page, ">0/1<")
    assertContains(client.get("/jobs/alice/pair/"), f" {sku}</span></dd>")


def test_the_cookie_chooses_the_columns(world, client, listed):
    world.submit("only")
    client.cookies["job_columns"] = "ended.nonsense.vc"
    page = client.get("/jobs/")
    assert [each.column.title for each in page.context["headings"]] == ["Name", "State", "VC", "Ended"]
    assert page.text.count("<td") == page.text.count("<th ") == 5


def test_the_csv_has_what_the_filters_find_and_runs_no_formula(world, client, listed):
    world.end(broken := world.run("broken", gpus=1), 1, output="ImportError: no\n")
    tags.add_tag(world.alice, broken, "=1+1")
    world.submit("sweep", user=world.bob, roost={"array": {"count": 2}})
    world.submit("hidden", user=world.carol, vc="vision")
    text = client.get("/jobs/?format=csv&user=*&sort=jobName&page=2").content.decode("utf-8-sig")
    first, *others = csv.DictReader(text.splitlines())
    assert [(row["name"], row["run_seconds"]) for row in others] == [("sweep-0", ""), ("sweep-1", "")]
    wanted = {"state": "FAILED", "ending": "A Python import failed.", "gpus": "1", "tags": "'=1+1"}
    assert first.items() >= wanted.items()


def test_a_csv_of_too_many_jobs_is_refused(world, client, listed, monkeypatch):
    monkeypatch.setattr(job_export, "MOST_ROWS", 1)
    world.submit("one")
    world.submit("two")
    assertContains(client.get("/jobs/?format=csv", follow=True), "Narrow the filters")
    assertContains(client.get("/jobs/?format=csv&q=two"), "two,alice")


def test_menus_name_only_what_the_user_may_see(world, client, listed):
    world.submit("hidden", user=world.carol, vc="vision")
    assertNotContains(client.get("/jobs/"), "carol")


@pytest.mark.parametrize(
    "query", ["sort=password", "sort=--", "page=x", "page=-1", "page=999", "q=%00&vc=%00"]
)
def test_nonsense_in_the_url_is_ignored(world, listed, query):
    world.submit("only")
    assert listed(query) == ["only"]


def test_rows_give_the_cause_of_failure_and_the_reason_for_waiting(world, client, listed):
    world.end(world.run("broken"), 1, output="ImportError: no\n")
    world.submit("queued")
    assertContains(client.get("/jobs/"), "A Python import failed.")
    assertContains(client.get("/jobs/"), "has not looked at it yet")


def test_a_full_page_costs_no_more_queries_than_one_row(world, listed):
    def count_queries():
        with CaptureQueriesContext(connection) as queries:
            listed()
        return len(queries)

    world.submit("first")
    for_one = count_queries()
    for number in range(PAGE_SIZE):
        world.submit(f"job-{number}")
    assert count_queries() == for_one
    assert listed("page=2") == ["first"]


def test_an_open_page_keeps_its_rows_but_cannot_ask_for_hidden_ones(world, listed):
    shown = world.submit("shown")
    hidden = world.submit("hidden", user=world.carol, vc="vision")
    world.submit("newer")
    assert listed(x_shown_jobs=f"{hidden.pk},{shown.pk},x") == ["shown"]


def test_bulk_stop_stops_only_what_the_user_may_stop(world, client, listed):
    mine, kept = world.submit("mine"), world.submit("kept")
    bobs = world.submit("bobs", user=world.bob)
    hidden = world.submit("hidden", user=world.carol, vc="vision")
    form = {"job": [mine.pk, bobs.pk, hidden.pk, "x"], "reason": "wrong data"}
    reply = client.post("/jobs/stop/?user=*", form, follow=True)
    assert [world.state(job) for job in (mine, kept, bobs, hidden)] == ["STOPPED"] + 3 * ["WAITING"]
    assertContains(reply, "Told 1 job to stop.")
    assertContains(reply, "bobs: Only the job")
    assert reply.context["search"].usernames == []
    assert "hidden" not in " ".join(map(str, reply.context["messages"]))

import csv
import io

import pytest

from scheduler.models import Monitor, QuotaSpan
from scheduler.monitoring.local import SIMULATED


@pytest.fixture
def history(world, today, watcher):
    world.run("measured", gpus=2)
    world.run("unread", vc="vision", sku="T4", user=world.carol)
    watcher.by_job = {"measured": {"utilisation": 25}, "unread": {}}
    watcher.run(12)


def table(client, query=""):
    reply = client.get(f"/usage/usage.csv?{query}")
    assert reply.content.startswith(b"\xef\xbb\xbf") and reply.content.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


def test_members_see_only_their_own_vcs(world, history, client):
    assert client.get("/usage/").status_code == client.get("/usage/usage.csv").status_code == 302
    client.force_login(world.carol)
    assert [name for name, _ in client.get("/usage/?by=user").context["page"]] == ["carol"]
    assert {row["vc"] for row in table(client, "by=all")} == {"vision"}
    for path in ("/usage/?vc=default", "/usage/usage.csv?vc=default"):
        reply = client.get(path)
        assert (reply.status_code, "no such VC" in reply.text, "alice" in reply.text) == (400, True, False)
    world.carol.groups.clear()
    assert table(client) == []


def test_unknown_use_is_not_zero_and_simulated_use_says_so(history, as_admin):
    assert "Simulated" not in as_admin.get("/usage/").text
    assert "Unknown" in as_admin.get("/usage/?vc=vision").text
    assert "67% of held time was measured" in as_admin.get("/usage/").text
    Monitor.objects.update(source=SIMULATED)
    assert "Simulated" in as_admin.get("/usage/").text
    columns = "user", "owned_gpu_hours", "allocated_gpu_hours", "used_gpu_hours", "idle_gpu_hours", "readings"
    assert [[row[name] for name in columns] for row in table(as_admin, "by=user")] == [
        ["alice", "", "0.400", "0.100", "0.300", "simulated"],
        ["carol", "", "0.200", "", "", ""],
    ]


def test_every_grouping_adds_up_to_the_same(history, as_admin):
    for grouping in ("vc", "user", "sku", "day", "all"):
        rows = table(as_admin, f"by={grouping}")
        assert sum(float(row["allocated_gpu_hours"]) for row in rows) == pytest.approx(0.6)
        assert as_admin.get(f"/usage/?by={grouping}").context["total"].allocated == pytest.approx(0.6)


def test_a_sku_that_jobs_waited_for_makes_the_case_for_a_purchase(world, today, wait, as_admin):
    for name in ("running", "queued"):
        world.run(name, gpus=8, vc="vision", sku="V100", user=world.carol)
    assert "Unmet demand" not in as_admin.get("/usage/").text
    wait(2 * 3600)
    text = as_admin.get(f"/usage/?first={today}&last={today}").text
    assert "V100</strong>: jobs waited for 16.0 GPU-hours, or 0.7 GPUs around the clock." in text


def test_names_stay_text(history, as_admin):
    QuotaSpan.objects.filter(sku="T4").update(sku='=1+1,"<b>é')
    assert "'=1+1,\"<b>é" in [row["sku"] for row in table(as_admin, "by=sku")]
    assert "&lt;b&gt;é" in as_admin.get("/usage/?by=sku").text


def test_a_bad_range_keeps_what_was_typed(as_admin):
    for query, cause in (
        ("first=2030-02-01&last=2030-01-01", "before the first"),
        ("first=2030-02-01&last=2033-01-01", "at most 366 days"),
        ("first=2030-02-01&last=soon%00", "Write a day as"),
        ("first=2030-02-01&last=2030-02-02&by=colour", "Group by one of"),
    ):
        page, file = as_admin.get(f"/usage/?{query}"), as_admin.get(f"/usage/usage.csv?{query}")
        assert page.status_code == file.status_code == 400
        assert cause in page.text and cause in file.text and 'value="2030-02-01"' in page.text

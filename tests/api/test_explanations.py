from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from scheduler.core.holds import HoldKind
from scheduler.models import Preemption, TaskAttempt, UserLimit, VirtualCluster
from scheduler.services import holds, limits
from tests.support.job_files import job_file


def limit(vc="default", **values):
    limits.save_limit(UserLimit(vc=VirtualCluster.objects.get(name=vc), **values))


def by_code(entries):
    return {entry["code"]: entry["message"] for entry in entries}


def preview(caller, name="tried", **options):
    reply = caller.send("POST", "/jobs/preview", job_file(name, **options), "text/yaml")
    assert reply.status_code == 200, reply.content
    return reply.json()


def test_a_cap_and_tomorrows_maintenance_both_show_in_page_and_api(world, api, client):
    limit(cap_gpus=8)
    world.run("holder", gpus=8, roost={"maxRuntime": "1h"})
    start = timezone.now() + timedelta(days=1)
    end = start + timedelta(hours=4)
    request = holds.HoldRequest(
        HoldKind.MAINTENANCE, ["v1", "v2", "v3"], "<new> driver", starts_at=start, ends_at=end
    )
    holds.place(world.admin, request)
    world.run("blocked", gpus=4)

    outlook = api(world.bob).get("/jobs/alice~blocked/outlook")
    reasons = by_code(outlook["waitReasons"])
    assert "is 8 GPUs. Their jobs hold 8, and this one needs 4. Stop one" in reasons["UserCap"]
    assert (
        "3 of 3 V100 nodes" in reasons["Maintenance"]
        and "Give one that ends before" in reasons["Maintenance"]
    )
    assert outlook["waitReasons"] == api(world.bob).get("/jobs/alice~blocked")["jobStatus"]["waitReasons"]
    assert outlook["startEstimate"]["time"] == pytest.approx(end.timestamp() * 1000, abs=1)
    assert outlook["placeInLine"] == {"position": 1, "length": 1, "firstAhead": []}

    client.force_login(world.alice)
    page = client.get("/jobs/alice/blocked/")
    assert page.context["wait_reasons"] == outlook["waitReasons"]
    assert "An estimate, not a promise" in page.text and "&lt;new&gt; driver" in page.text
    assert "23h" in by_code(preview(api(world.bob), gpus=4)["wouldStartSooner"])["ShorterRuntime"]


def test_scattered_gpus_are_explained_with_the_earliest_fit(world, api):
    world.run("x", gpus=7, roost={"maxRuntime": "5h"})
    world.run("y", gpus=5, roost={"maxRuntime": "2h"})
    world.run("four", gpus=4)
    outlook = api(world.alice).get("/jobs/alice~four/outlook")
    assert "4 GPUs are free, but at most 3 GPUs together" in by_code(outlook["waitReasons"])["Fragmented"]
    assert outlook["startEstimate"]["time"] / 1000 == pytest.approx(
        timezone.now().timestamp() + 7230, abs=600
    )
    assert list(by_code(outlook["wouldStartSooner"])) == ["FewerGpus", "Borrow"]
    assert api(world.alice).get("/jobs/alice~x/outlook")["startEstimate"] is None


def test_a_dry_run_stores_nothing_and_a_real_submission_gets_the_same_decision(world, api):
    world.run("full", gpus=8)
    world.run("half", gpus=4)
    alice = api(world.alice)
    alice.get("/jobs")  # a token notes its first use
    verbs = set()

    def note_verb(execute, sql, *rest):  # Django's own record has no SQL for PostgreSQL's named cursors
        verbs.add(sql.split()[0])
        return execute(sql, *rest)

    with connection.execute_wrapper(note_verb):
        waits = preview(alice, gpus=8)
    assert verbs == {"SELECT"}
    assert (waits["decision"], waits["victims"]) == ("wait", [])
    assert by_code(waits["wouldStartSooner"])["FewerGpus"].startswith("4 GPUs")
    assert waits["startEstimate"] == {
        "time": None,
        "note": "It depends on jobs that have no time limit: alice~full, alice~half.",
    }
    world.run("real", gpus=8)
    assert alice.get("/jobs/alice~real")["jobStatus"]["waitReasons"] == waits["waitReasons"]

    starts = preview(alice, gpus=4)
    assert (starts["decision"], starts["backfilled"]) == ("start", True)
    assert [task.node for task in world.run("small", gpus=4).task_attempts.all()] == starts["nodes"]

    preempts = preview(alice, gpus=2, priority="prod")
    world.run("urgent", gpus=2, priority="prod")
    assert preempts["decision"] == "preempt"
    assert [victim["job"] for victim in preempts["victims"]] == [
        each.job.key for each in Preemption.objects.all()
    ]


def test_a_preview_counts_the_tasks_that_start_and_refuses_as_a_submission_would(world, api):
    partial = preview(api(world.alice), gpus=8, instances=3, gang=False)
    assert partial["decision"] == "partial" and "2 of its 3 tasks" in partial["message"]
    assert api(world.alice).error("POST", "/jobs/preview", job_file("big", gpus=9)) == (
        400,
        "InvalidProtocolError",
    )
    assert api(world.carol).error("POST", "/jobs/preview", job_file("x")) == (403, "ForbiddenUserError")


def test_an_evicted_borrower_learns_the_rule_the_figures_and_its_loss_but_not_a_hidden_winner(
    world, api, client
):
    lent = world.run("lent", gpus=4, sku="T4", priority="oppo")
    TaskAttempt.objects.update(placed_at=timezone.now() - timedelta(hours=3))
    world.restart()
    (victim,) = preview(api(world.carol), vc="vision", sku="T4")["victims"]
    assert victim == {"job": None, "virtualCluster": "default", "gpus": 4, "rule": "reclaim"}
    world.run("secret-plan", user=world.carol, vc="vision", sku="T4")
    world.end(lent, 143)

    (record,) = api(world.alice).get("/jobs/alice~lent")["jobStatus"]["preemptions"]
    assert (record["rule"], record["winner"], record["gpuHoursLost"]) == (
        "reclaim",
        None,
        pytest.approx(12, abs=0.5),
    )
    assert record["figures"] == {
        "ownedGpus": 16,
        "guaranteedGpus": 0,
        "borrowedGpus": 4,
        "winnerOwnedGpus": 12,
        "winnerGuaranteedGpus": 0,
        "winnerGpus": 1,
    }
    assert (
        api(world.admin).get("/jobs/alice~lent")["jobStatus"]["preemptions"][0]["winner"]
        == "carol~secret-plan"
    )
    for user, sees_winner in [(world.alice, False), (world.admin, True)]:
        client.force_login(user)
        page = client.get("/jobs/alice/lent/").text
        assert "The owner used 0 of its 12, and asked for 1 more" in page and "GPU-hours" in page
        assert ("secret-plan" in page) is sees_winner


def test_a_cap_on_one_sku_sends_a_flexible_job_to_the_other(world, api):
    limit("vision", sku="T4", cap_gpus=2)
    limit("vision", sku="V100", cap_gpus=8)
    skus = {"first": "T4", "second": "T4", "third": "T4", "flexible": None}
    jobs = {name: world.run(name, user=world.carol, vc="vision", sku=sku) for name, sku in skus.items()}
    assert [job.task_attempts.get().sku for job in jobs.values()] == ["T4", "T4", "", "V100"]
    outlook = api(world.carol).get("/jobs/carol~third/outlook")
    assert "is 2 GPUs on T4" in by_code(outlook["waitReasons"])["UserCap"]
    assert by_code(outlook["wouldStartSooner"]) == {"OtherSku": "SKU V100 instead of T4 would start now."}


def test_a_sku_that_could_never_serve_a_flexible_job_is_not_named(world, api):
    world.run("owner", gpus=8, instances=2)
    world.run("lent", gpus=8, instances=2, priority="oppo")
    reasons = by_code(api(world.alice).get("/jobs/alice~lent/outlook")["waitReasons"])
    assert list(reasons) == ["NoIdleHardware", "Opportunistic"] and "V100" in reasons["NoIdleHardware"]


def test_members_see_their_standing_and_others_do_not(world, api, client):
    limit(user=world.bob, share_gpus=4, cap_jobs=3)
    limit(sku="V100", user=world.alice, share_gpus=6)
    world.run("mine", gpus=3)
    world.run("his", gpus=8, user=world.bob)
    world.run("more", gpus=8, user=world.bob)

    alice, bob = api(world.alice).get("/virtual-clusters/default/standings")
    assert (alice["dru"], alice["shareBySku"]["V100"]["gpu"], alice["nextPlaceInLine"]) == (0.5, 6, None)
    assert (bob["dru"], bob["cap"]["jobs"], bob["waitingJobs"], bob["nextPlaceInLine"]) == (2, 3, 1, 1)
    client.force_login(world.bob)
    assert "You may hold at most 3 jobs at once" in client.get("/vcs/default/").text

    assert api(world.carol).error("GET", "/virtual-clusters/default/standings") == (403, "ForbiddenUserError")
    assert api(world.carol).error("GET", "/jobs/bob~more/outlook") == (404, "NoJobError")
    client.force_login(world.carol)
    assert [client.get(f"/vcs/{vc}/").status_code for vc in ("default", "vision")] == [404, 200]

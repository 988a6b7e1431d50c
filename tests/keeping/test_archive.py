from dataclasses import astuple
from datetime import timedelta

import pytest
from django.apps import apps
from django.core import serializers
from django.utils import timezone
from pytest_django.asserts import assertContains, assertRedirects

from scheduler.models import AuditEntry, Reading
from scheduler.services import archive, quota_advice, setup, tags, use_sums
from scheduler.services.errors import Refused
from scheduler.services.reports import Report
from scheduler.services.stores import log_store


def finished(world, name, **options):
    job = world.run(name, **options)
    world.end(job, output="done\n")
    return job


def test_archived_jobs_leave_the_lists_but_stay_readable_until_restored(world, api, as_user):
    finished(world, "old")
    world.run("live")
    alice, client = api(world.alice), as_user("alice")

    def listed():
        pages = ([row.name for row in client.get(f"/jobs/{q}").context["rows"]] for q in ("", "?archived=1"))
        routes = ([job["name"] for job in alice.get(f"/jobs?archived={q}")] for q in ("false", "true"))
        both = list(pages)
        assert both == list(routes)
        return both

    assert alice.error("PUT", "/jobs/alice~live/archive") == (400, "InvalidParametersError")
    assert api(world.bob).error("PUT", "/jobs/alice~old/archive") == (403, "ForbiddenUserError")
    assert api(world.carol).error("DELETE", "/jobs/alice~old") == (404, "NoJobError")
    assert alice.send("PUT", "/jobs/alice~old/archive").status_code == 202
    assert listed() == [["live"], ["old"]]
    assert alice.get("/jobs/alice~old")["archived"]
    assertContains(client.get("/jobs/alice/old/"), "/jobs/alice/old/actions/restore/")
    assertRedirects(client.post("/jobs/alice/old/actions/restore/"), "/jobs/alice/old/")
    assert listed() == [["live", "old"], []]


def test_deleting_leaves_nothing_that_the_user_wrote(world, api, django_capture_on_commit_callbacks):
    job = world.run("marker", "echo marker", description="marker", secrets={"token": "hunter2hunter2"})
    world.end(job, 1, output="ImportError: marker\n")
    tags.add_tag(world.alice, job, "marker")
    uid, alice = job.task_attempts.get().uid, api(world.alice)
    with django_capture_on_commit_callbacks(execute=True):
        assert alice.send("DELETE", "/jobs/alice~marker").status_code == 200
    tables = apps.get_app_config("scheduler").get_models()
    rows = (row for table in tables for row in table.objects.all())
    assert "marker" not in serializers.serialize("json", rows)
    job.refresh_from_db()
    assert (job.sealed_secrets, log_store().size(uid, "all")) == ("", 0)
    assert api(world.admin).get("/jobs?archived=all") == []
    assert api(world.admin).error("GET", f"/jobs/{job.key}") == (404, "NoJobError")


def test_deleting_changes_no_usage_figure(world, wait):
    began = timezone.now()
    victim = world.run("victim", gpus=8, instances=2)
    wait(3600)
    winner = world.run("winner", gpus=8, instances=2, priority="prod")
    wait(900)
    world.end(victim, 143)
    wait(86_400)
    at, task = int(timezone.now().timestamp()), winner.task_attempts.first()
    Reading.objects.create(
        at=at, seconds=60, measured_seconds=60, utilisation=40, node="v1", gpu=0, task=task
    )
    use_sums.add(Reading.objects.all())
    world.end(winner)
    wait(60)
    world.end(victim)

    def figures():
        now = timezone.now()
        waits = quota_advice._waits(setup.current_setup(), began - timedelta(1), now)
        slices = Report(began.date(), now.date()).slices
        # The database gives rows in any order, and with them the last digits of a sum.
        totals = {
            key: [*(round(x, 9) for x in astuple(each)[:-1]), sorted(each.waits)]
            for key, each in slices.items()
        }
        return totals, {key: sorted(each) for key, each in waits.items()}

    before = figures()
    total = Report(began.date(), timezone.now().date()).total()
    assert total.lost and total.busy and total.longest_wait and before[1]
    for job in (victim, winner):
        archive.delete(world.alice, job)
    assert figures() == before


def test_the_scheduler_still_learns_of_the_end_of_a_job_deleted_at_once(world):
    job = world.run("full", gpus=8, instances=2)
    for task in job.task_attempts.all():
        world.executor.end(task.uid, 0)
    world.dispatcher.step()
    archive.delete(world.alice, job)
    assert world.run("next", gpus=8, instances=2).state == "RUNNING"


def test_an_array_goes_only_as_a_whole(world):
    first = world.run("sweep", roost={"array": {"count": 2}})
    world.end(first)
    with pytest.raises(Refused, match="whole array"):
        archive.archive(world.alice, first)
    with pytest.raises(Refused, match="not finished"):
        archive.delete(world.alice, first.array)
    world.end(first.array.jobs.get(array_index=1))
    assert archive.delete(world.alice, first.array)
    assert world.submit("sweep", roost={"array": {"count": 2}}).name == "sweep-0"


def test_a_bulk_request_answers_for_each_job(world, api):
    finished(world, "done")
    finished(world, "bobs", user=world.bob)
    world.run("sweep", roost={"array": {"count": 2}})
    alice = api(world.alice)

    def act(action, *names, **more):
        return alice.send("POST", "/jobs/bulk", {"action": action, "jobs": names, **more}).json()

    reply = act("archive", "done", "alice~done", "sweep", "bob~bobs", "nothing")
    assert reply["changed"] == ["alice~done"]
    assert {each["job"]: each["code"] for each in reply["refused"]} == {
        "nothing": "NoJobError",
        "alice~sweep": "InvalidParametersError",
        "bob~bobs": "ForbiddenUserError",
    }
    assert act("archive", "done")["unchanged"] == ["alice~done"]
    assert act("tag", "sweep", tag="a,b")["message"].startswith("tag: ")
    act("tag", "sweep", tag="v2")
    act("untag", "sweep-0", tag="v2")
    assert [job["name"] for job in alice.get("/jobs?tagsContain=v2")] == ["sweep-1"]


def test_an_admin_acts_on_ticked_rows_and_is_audited(world, as_user):
    ticked = {"job": [finished(world, "one").pk, world.run("two").pk], "tag": " <b> "}
    assertContains(as_user("carol").post("/jobs/delete/", ticked, follow=True), "No job was deleted.")
    client = as_user("admin")
    assertContains(client.post("/jobs/tag/?user=*", ticked, follow=True), ">&lt;b&gt;</a>", count=2)
    reply = client.post("/jobs/delete/?user=*", ticked, follow=True)
    assertContains(reply, "Deleted 1 job.")
    assertContains(reply, "alice~two has not finished")
    assert [entry.action for entry in AuditEntry.objects.all()] == ["job-delete", "job-tag", "job-tag"]

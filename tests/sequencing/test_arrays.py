import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains, assertRedirects

from scheduler.models import Job
from scheduler.services import jobs, notifications, ownership, release, tags
from scheduler.services.errors import Conflict
from scheduler.services.waiting import wait_reasons
from tests.support.job_files import job_file


def sweep(world, count, at_once=None, **options):
    first = world.run("sweep", roost={"array": {"count": count, "maxRunning": at_once}}, **options)
    return list(first.array.jobs.order_by("array_index"))


def states(world, members):
    return " ".join(world.state(job)[:4].lower() for job in members)


def test_each_job_has_its_own_name_and_index(world):
    assert [job.name for job in sweep(world, 3)] == ["sweep-0", "sweep-1", "sweep-2"]
    seen = [launch.environment for launch in world.executor.launches.values()]
    assert sorted(
        (env["PAI_JOB_NAME"], env["ROOST_ARRAY_INDEX"], env["ROOST_ARRAY_COUNT"]) for env in seen
    ) == [(f"alice~sweep-{index}", str(index), "3") for index in range(3)]


def test_max_running_holds_across_retries_restarts_and_slow_exits(world):
    members = first, second, third, last = sweep(world, 4, 2, retries=1)
    assert states(world, members) == "runn runn wait wait"
    assert [reason["code"] for reason in wait_reasons([last])[last.pk]] == ["ArrayLimit"]
    world.end(first, 1)
    world.restart()
    world.tick()
    assert states(world, members) == "runn runn wait wait"
    assert first.retries == 1
    jobs.stop(world.alice, second)
    world.tick()
    assert [world.state(second), world.state(third)] == ["STOPPING", "WAITING"]
    world.executor.end(second.task_attempts.get().uid, 143)
    world.dispatcher.step()
    world.restart()  # between the exit and the release
    release.release_due()
    world.tick()
    assert states(world, members) == "runn stop runn wait"


def test_an_array_stops_as_one_in_few_queries(world):
    members = sweep(world, 40, 1)
    with CaptureQueriesContext(connection) as queries:
        assert jobs.stop_all(world.admin, members[0].array, "wrong data")
    assert len(queries) < 60
    world.end(members[0], 143)
    assert set(Job.objects.values_list("state", "exit_code")) == {("STOPPED", -210)}
    assert len(world.executor.launches) == 1
    assert [each.subject for each in world.alice.notifications.all()] == ["admin stopped your array sweep"]


def test_jobs_and_arrays_share_their_names(world):
    sweep(world, 2)
    world.submit("other-1")
    for name, roost in [
        ("sweep", None),
        ("sweep-1", {"array": {"count": 1}}),
        ("other", {"array": {"count": 2}}),
    ]:
        with pytest.raises(Conflict):
            world.submit(name, roost=roost)
    assert Job.objects.count() == 3


def test_its_owner_hears_of_the_first_failure_and_of_the_end(world):
    notifications.subscribe(world.alice, ["succeeded", "failed"], by_mail=False, webhook=None)
    for job, status in zip(sweep(world, 3), (0, 1, 1), strict=True):
        world.end(job, status)
    first, last = world.alice.notifications.order_by("pk")
    assert first.subject == "Job sweep-1 failed"
    assert last.subject == "Array sweep failed"
    assert last.body.startswith("Its jobs: 1 succeeded, 2 failed.\n\nOutput: A folder for each job under ")


def test_it_is_one_row_that_any_of_its_jobs_can_match(world, as_user):
    members = sweep(world, 4, 3)
    world.end(members[1], 1)
    world.end(members[2], 1)
    tags.add_tag(world.alice, members[3], "best")
    client = as_user("alice")

    def listed(query):
        return [(row.name, row.state, row.counts) for row in client.get(f"/jobs/?{query}").context["rows"]]

    for query in ("", "state=FAILED", "tag=best", "q=sweep", "q=sweep-2"):
        assert listed(query) == [("sweep", "RUNNING", "2 running, 2 failed")]
    assert listed("state=SUCCEEDED") == listed("state=FAILED&tag=best") == []
    home = client.get("/").context
    assert ([row.name for row in home["active"]], home["finished"]) == (["sweep"], [])
    page = client.get("/jobs/alice/sweep/?state=failed")
    assert [row.name for row in page.context["rows"]] == ["sweep-1", "sweep-2"]
    assert as_user("carol").get("/jobs/alice/sweep/").status_code == 404


def test_pages_stop_some_of_its_jobs_or_all(world, as_user):
    members = sweep(world, 3, 1)
    array = members[0].array
    assert as_user("bob").post("/jobs/alice/sweep/actions/stop/").status_code == 403
    reply = as_user("alice").post("/jobs/stop/?state=WAITING", {"job": members[2].pk, "within": array.pk})
    assertRedirects(reply, "/jobs/alice/sweep/?state=WAITING")
    assert states(world, members) == "runn wait stop"
    assertContains(
        as_user("alice").post("/jobs/stop/", {"array": array.pk}, follow=True), "Told 1 array to stop."
    )
    assert [world.state(job) for job in members] == ["STOPPING", "STOPPED", "STOPPED"]


def test_the_api_lists_shows_and_stops_it(world, api):
    alice = api(world.alice)
    alice.send(
        "POST", "/jobs", job_file("sweep", roost={"array": {"count": 3, "maxRunning": 1}}), "text/yaml"
    )
    world.tick()
    assert [job["array"]["index"] for job in alice.get("/jobs")] == [2, 1, 0]
    (row,) = alice.get("/jobs?groupArrays=true")
    array = alice.get("/arrays/alice~sweep")
    assert array["counts"] == row["array"]["counts"]
    assert [job["state"] for job in array["jobs"]] == ["RUNNING", "WAITING", "WAITING"]
    assert array["waitReasons"][0]["code"] == "ArrayLimit"
    assert api(world.carol).error("GET", "/arrays/alice~sweep") == (404, "NoJobError")
    assert (
        alice.send("PUT", "/jobs/alice~sweep/executionType", {"value": "STOP"}).json()["state"] == "STOPPING"
    )


def test_a_transfer_takes_the_whole_array_and_old_addresses_follow(world, as_user):
    members = sweep(world, 2, 1)
    for job in members:  # as offboarding does
        ownership.transfer(world.admin, job, world.bob)
    assert [job.owner for job in Job.objects.all()] == [world.bob, world.bob]
    for path in ("sweep/", "sweep-1/?attempt=0", "sweep-0/lease/"):
        assertRedirects(as_user("alice").get(f"/jobs/alice/{path}"), f"/jobs/bob/{path}")
    assert as_user("carol").get("/jobs/alice/sweep-1/").status_code == 404
    world.submit("sweep-1")
    assert as_user("alice").get("/jobs/alice/sweep-1/").status_code == 200

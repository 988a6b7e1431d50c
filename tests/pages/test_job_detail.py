import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains, assertNotContains

from portal.pages.job_parts import TASKS_PER_PAGE
from portal.pages.job_selection import WINDOW, Window
from scheduler.services import jobs

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(world, client):
    client.force_login(world.alice)
    return lambda job, query="": client.get(f"/jobs/{job.owner.username}/{job.name}/?{query}")


def test_the_opening_sentence_follows_the_job(world, visit):
    job = world.submit("story", instances=2, retries=1)
    assertContains(visit(job), "Waiting to start.")
    assertContains(visit(job), "has not looked at it yet")
    world.tick()
    assertContains(visit(job), "Running 2 of 2 tasks on ")
    world.end(job, 3)
    world.tick()
    world.end(job)
    assertContains(visit(job), "The job succeeded after 1 retry.")


def test_a_failure_names_the_task_the_cause_and_the_real_exit_status(world, visit):
    job = world.run("oom", instances=2)
    world.end(job, 7, index=1, output="RuntimeError: CUDA out of memory. Tried 2 GiB\n")
    world.end(job, 143)
    page = visit(job)
    assertContains(page, "Failed in task main 1: CUDA ran out of memory.")
    assertContains(page, "Use a smaller batch")
    assertContains(page, "code, not the platform")
    assertContains(page, "<code>7</code>")
    assertContains(page, "Tried 2 GiB")
    assert page.context["current"].key == "main.1"


def test_one_selector_switches_tasks_diagnosis_events_and_log(world, visit):
    job = world.run("retried", instances=2, retries=1)
    world.end(job, 3)
    world.tick()
    for query, number in [("", 1), ("attempt=0", 0), ("attempt=1", 1)]:
        page = visit(job, query)
        run = job.task_attempts.get(job_attempt__number=number, index=0)
        assert {row.run.job_attempt.number for row in page.context["tasks"]} == {number}
        assert {event.attempt_number for event in page.context["events"]} == {number}
        assert ("data-diagnosis" in page.text) == (number == 0)
        assertContains(page, f"/logs/{run.uid}/all/")


def test_each_run_of_a_retried_task_keeps_its_log_and_diagnosis(world, visit):
    job = world.run("solo", instances=2, gang=False, role={"taskRetryCount": 1})
    world.end(job, 3, index=1)
    world.tick()
    first, second = job.task_attempts.filter(index=1)
    assert [row.run for row in visit(job, "task=main.1").context["runs"]] == [first, second]
    assertContains(visit(job, "task=main.1"), f"/logs/{second.uid}/")
    earlier = visit(job, "task=main.1&run=0")
    assertContains(earlier, f"/logs/{first.uid}/")
    assertContains(earlier, "<code>3</code>")


@pytest.mark.parametrize("chosen", [0, 1, 500, 999, 1000])
def test_a_long_history_shows_a_window_around_the_chosen_attempt(chosen):
    window = Window.around(str(chosen), 1000)
    assert chosen in window.numbers and len(window.numbers) == WINDOW
    assert (window.earlier is None, window.later is None) == (chosen < 500, chosen > 500)


@pytest.mark.parametrize(
    "query",
    [
        "attempt=9",
        "attempt=-1",
        "attempt=%C2%B2",
        "task=%00.0",
        "task=main.99999999999",
        "run=4",
        "stream=..&page=x",
    ],
)
def test_nonsense_in_the_url_shows_the_latest(world, visit, query):
    job = world.run("plain")
    assertContains(visit(job, query), f"/logs/{job.task_attempts.get().uid}/all/")


def test_700_tasks_cost_no_more_queries_than_two(world, visit):
    def measure(job):
        with CaptureQueriesContext(connection) as queries:
            page = visit(job)
        return len(queries), len(page.context["tasks"])

    small, large = (world.submit(f"size-{n}", instances=n, gang=False) for n in (2, 700))
    visit(small)  # the first look also reads the cluster into memory
    assert measure(large) == (measure(small)[0], TASKS_PER_PAGE)
    assert visit(large, "task=main.699").context["current"].run.index == 699
    assert visit(large, "state=FAILED").context["tasks"] == []


@pytest.mark.parametrize(("is_running", "shown"), [(False, "STOPPED"), (True, "STOPPING")])
def test_the_reply_to_stop_already_shows_it_with_the_scheduler_paused(
    world, client, visit, is_running, shown
):
    job = (world.run if is_running else world.submit)("unwanted", retries=3)
    for _ in range(2):
        reply = client.post("/jobs/alice/unwanted/stop/", {"reason": "wrong data"}, follow=True)
        assertContains(reply, f'data-job-state="{shown}"')
        assertContains(reply, 'data-open-dialog="stop-dialog" disabled')
    assert job.events.get(reason="StopRequested").count == 1
    assertContains(reply, "alice stopped the job: wrong data")


def test_an_overlong_reason_is_refused_and_stops_nothing(world, client, visit):
    job = world.run("wanted")
    assertContains(client.post("/jobs/alice/wanted/stop/", {"reason": "x" * 501}, follow=True), "at most 500")
    assert world.state(job) == "RUNNING"


def test_a_secret_is_in_neither_the_page_nor_the_config(world, client, visit):
    job = world.run("careful", "echo <% $secrets.key %>", secrets={"key": "hunter2-made-up"})
    for reply in (visit(job), client.get("/jobs/alice/careful/config/")):
        assertContains(reply, "$secrets.key")
        assertNotContains(reply, "hunter2")


def test_what_users_wrote_or_printed_stays_text(world, visit):
    job = world.run("markup", f"echo '{MARKUP}'", description=MARKUP, retries=1)
    world.end(job, 1, output=f"ImportError: {MARKUP}\n")
    stopped = jobs.stop(world.alice, world.submit("stopped"), MARKUP)
    for page in (visit(job), visit(stopped)):
        assert "&lt;img src=x" in page.text and MARKUP not in page.text

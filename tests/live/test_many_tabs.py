"""Open tabs do not take the portal down, and none of them misses a change."""

import re
from contextlib import ExitStack

import pytest

from tests.live.visitor import Visitor, next_message
from tests.support.job_files import job_file

TABS = 100
DOWNLOADS = 20  # more than a web process has database connections
CHANGED = {"type": "changed"}


@pytest.fixture
def cleanup():
    with ExitStack() as cleanup:
        yield cleanup


def test_a_job_is_submitted_and_stopped_with_a_hundred_tabs_and_stalled_downloads(any_server, cleanup):
    server, path = any_server, "/jobs/admin/much-watched/"
    server.submit(job_file("much-watched", "sleep 600"))
    server.wait_for_state("much-watched", "RUNNING")
    visitor = Visitor(server, "admin", cleanup)
    log, uid = re.search(r'data-log-url="(.+/logs/(\w+)/)', visitor.http.get(path).text).groups()
    large = server.data / "logs" / uid[:2] / f"{uid}.stderr.log"
    large.parent.mkdir(parents=True, exist_ok=True)
    with large.open("wb") as file:
        file.truncate(2**30)
    cleanup.callback(large.unlink)
    tabs = [visitor.open(path) for _ in range(TABS)]
    for _ in range(DOWNLOADS):
        assert cleanup.enter_context(visitor.http.stream("GET", f"{log}stderr/")).status_code == 200
    assert next_message(visitor.open(f"{log}stderr/"))["offset"] >= 2**30 - 2**20

    server.submit(job_file("meanwhile", "sleep 600"))
    server.wait_for_state("meanwhile", "RUNNING")
    for name in ("meanwhile", "much-watched"):
        assert visitor.post(f"/jobs/admin/{name}/stop/").status_code == 302
        server.wait_for_state(name, "STOPPED")
    assert [next_message(tab) for tab in tabs] == [CHANGED] * TABS


def test_a_reconnect_misses_no_event(demo, cleanup):
    """A page gets all its parts once its socket has opened, and from then on those that change."""
    path, visitor = "/jobs/admin/left-alone/", Visitor(demo, "admin", cleanup)
    demo.submit(job_file("left-alone", "sleep 600"))
    visitor.open(f"{path}page/").close()
    visitor.post(f"{path}stop/")
    demo.wait_for_state("left-alone", "STOPPED")
    socket = visitor.open(f"{path}page/")
    events = demo.api().get("/jobs/admin~left-alone/events").json()["data"]
    shown = re.findall(r'<li id="event-.*?<strong>(\w+)', next_message(socket)["html"], re.DOTALL)
    assert "StopRequested" in shown
    assert shown == [event["reason"] for event in events]
    demo.api().put("/jobs/admin~left-alone/tag", json={"value": "afterwards"}).raise_for_status()
    assert "afterwards" in next_message(socket)["html"]
    socket.send("clock")
    assert 'id="facts"' in next_message(socket)["html"]

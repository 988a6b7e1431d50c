"""What the socket of a job's page draws, held against the page as a request gets it."""

import re

import pytest
from django.http import Http404
from django.test.html import parse_html

from portal.live.job_page import JobPageSocket
from scheduler.services import archive, jobs, leases, ownership, tags

TICKING = re.compile(r'<span data-since=.*?</span>|<time .*?</time>|name="csrfmiddlewaretoken" value="\w+"')


def live_elements(html):
    """By id. The charts are left out, as they come by request."""

    def found_in(element):
        attributes = dict(element.attributes)
        if "data-live" in attributes:
            yield attributes["id"], str(element)
            return
        for child in element.children:
            if not isinstance(child, str):
                yield from found_in(child)

    found = found_in(parse_html(f"<div>{TICKING.sub('', html)}</div>"))
    return {name: element for name, element in found if name != "readings"}


class OpenPage:
    def __init__(self, client, job, user, query=""):
        client.force_login(user)
        self.client, self.address = client, f"/jobs/{job.owner.username}/{job.name}/?{query}"
        self.socket = JobPageSocket()
        self.socket.user, self.socket.job_id = user, job.pk
        self.socket.scope = {
            "path": f"/ws/jobs/{job.owner.username}/{job.name}/page/",
            "query_string": query.encode(),
            "headers": [(b"host", b"testserver")],
            "url_route": {"kwargs": {"username": job.owner.username, "name": job.name}},
        }
        self.shown = {}
        self.catch_up()

    def catch_up(self):
        """Returns the ids of what was sent."""
        sent = live_elements(self.socket.draw_outdated())
        self.shown |= sent
        assert self.shown == live_elements(self.client.get(self.address).text)
        return set(sent)


@pytest.mark.parametrize("query", ["", "attempt=0&task=main.1&events=warnings"])
def test_the_parts_add_up_to_the_page_all_through_a_life(world, client, query):
    first = world.run("first")
    job = world.submit("story", instances=2, retries=1, roost={"after": [{"job": "first", "on": "finished"}]})
    page = OpenPage(client, job, world.alice, query)
    for step in (
        lambda: world.end(first),
        world.tick,
        lambda: leases.renew(world.alice, job, 86400),
        lambda: world.end(job, 3, index=1),
        lambda: world.end(job, 143),
        lambda: jobs.stop(world.alice, job, "enough"),
        lambda: world.end(job, 143),
        lambda: archive.archive(world.alice, job),
    ):
        step()
        page.catch_up()
    assert "Archived" in page.shown["job-title"]


def test_only_what_may_have_changed_is_sent(world, client):
    job = world.run("steady")
    page = OpenPage(client, job, world.bob)
    assert page.catch_up() == set()
    tags.add_tag(world.alice, job, "<b>v2</b>")
    assert page.catch_up() == {"tag-list"}
    ownership.nudge(world.admin, job, "Still needed?")
    assert page.catch_up() == {"events"}


def test_nothing_is_drawn_once_the_right_is_lost(world, client):
    job = world.run("private")
    page = OpenPage(client, job, world.bob)
    world.bob.groups.clear()
    world.end(job)
    with pytest.raises(Http404):
        page.socket.draw_outdated()

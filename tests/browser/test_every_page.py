"""Every page of the URL configuration, with the longest names that Roost accepts."""

import re
from http import HTTPStatus

from tests.browser.faults import Inspector
from tests.browser.stage import Stage
from tests.browser.tour import Tour

INLINE_CODE = re.compile(
    r"<style|<script(?![^>]*(src=|application/json))|<[^<>]* (style|on[a-z]+|hx-on[^ =]*)="
)


def test_no_page_has_a_fault_of_access_or_scrolls_sideways(world, wait, page):
    inspector, faults, visitors = Inspector(page), [], set()
    with Stage(page) as stage:
        for route, visitor, path in Tour(world, wait).pages():
            stage.sign_in(visitor)
            reply = stage.get(path)
            if reply.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
                continue
            is_page = reply.getvalue().lstrip().startswith(b"<!doctype html>")
            assert is_page and str(reply.status_code) in ("200", route), f"tour.py has no way to {route}"
            assert not INLINE_CODE.search(reply.text), (
                f"the content policy forbids inline code, as on {route}"
            )
            stage.show(path, reply.text)
            part = "main" if visitor in visitors else "html"  # the top bar is the same each time
            visitors.add(visitor)
            faults += [f"{route} {fault}" for fault in inspector.faults(part)]
    assert not faults, "\n".join(faults)


def test_the_inspector_finds_each_kind_of_fault(world, page):
    inspector = Inspector(page)
    with Stage(page) as stage:
        page.goto(f"{stage.url}/login/")
        assert inspector.faults() == []
        page.evaluate("""() => {
            document.querySelector("h1").style.color = "var(--border)";
            document.querySelector("footer").style.width = "500px";
            document.querySelector("button").style.outline = "none";
            document.querySelector("label").remove();
        }""")
        found = "\n".join(inspector.faults())
    for fault in (
        "light) color-contrast",
        "dark) color-contrast",
        "scrolls sideways",
        "no sign of focus",
        "label",
    ):
        assert fault in found

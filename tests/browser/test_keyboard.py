"""Without a mouse. test_every_page.py checks that each control shows its focus."""

import re

import pytest
from playwright.sync_api import expect

from scheduler.models import VirtualCluster
from tests.browser.stage import Stage
from tests.monitoring.conftest import Watcher

MOST_TABS = 80
REFRESH = re.compile("/cluster/map/")


@pytest.fixture
def visit(world, page):
    with Stage(page) as stage:

        def visit(path, user=world.alice):
            stage.sign_in(user)
            page.goto(stage.url + path)

        yield visit


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tab_to(control):
    for _ in range(MOST_TABS):
        press(control.page, "Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {control}")


def test_the_first_stop_skips_the_top_bar(page, visit):
    visit("/")
    press(page, "Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_in_viewport()
    press(page, "Enter", "Tab")
    expect(page.locator("main :focus")).to_have_count(1)


def test_a_dialog_takes_the_focus_gives_it_back_and_stops_the_job(world, page, visit):
    job = world.run("train")
    visit("/jobs/alice/train/")
    tab_to(stop := page.get_by_role("button", name="Stop", exact=True))
    press(page, "Enter")
    expect(page.locator("dialog[open] :focus")).to_have_count(1)
    press(page, "Escape")
    expect(stop).to_be_focused()
    press(page, "Space")
    tab_to(page.locator("dialog[open] .primary"))
    press(page, "Enter")
    expect(page.locator("[data-job-state]")).to_have_text("Stopping")
    assert world.state(job) == "STOPPING"


def test_a_fetched_dialog_gives_the_focus_back(world, wait, page, visit):
    Watcher(world, wait).rule("No GPU use")
    visit("/admin/rules/", world.admin)
    tab_to(snooze := page.locator("a[data-prompt]"))
    press(page, "Enter")
    expect(page.get_by_role("dialog").get_by_label("For how long")).to_be_focused()
    press(page, "Escape")
    expect(snooze).to_be_focused()


def test_the_log_is_searched_and_the_matches_are_left(world, page, visit):
    world.end(world.run("train"), output="loss 3\nsaved\nloss 2\n")
    visit("/jobs/alice/train/")
    tab_to(search := page.get_by_label("Search the whole log"))
    page.keyboard.type("loss\n")
    tab_to(second := page.get_by_role("button", name="loss 2"))
    press(page, "Enter")
    expect(second).to_have_attribute("aria-current", "true")
    press(page, "Escape")
    expect(second).to_be_hidden()
    expect(search).to_be_focused()
    tab_to(page.get_by_role("region", name="Log", exact=True))


def test_arrow_keys_move_across_the_map_which_has_one_stop_for_each_model(world, page, visit):
    world.run("train", gpus=8, sku="V100")
    page.set_viewport_size({"width": 360, "height": 740})  # one node on each line
    page.route(REFRESH, lambda request: request.abort())  # until the test is ready for one
    visit("/cluster/")
    group = page.locator(".tiles", has=page.locator("a.cell"))
    first, second = (group.locator(".tile").nth(index).locator(".cell") for index in (0, 1))
    tab_to(group.locator(".tile-name").first)
    press(page, "ArrowRight", "ArrowRight", "ArrowDown")
    expect(second.nth(1)).to_be_focused()
    press(page, "ArrowUp", "ArrowLeft")
    expect(first.first).to_be_focused()
    expect(page.locator("#map-tip")).to_contain_text("Allocated to alice")
    press(page, "Tab")
    expect(group.locator(":focus")).to_have_count(0)
    press(page, "Shift+Tab")
    expect(first.first).to_be_focused()

    before = first.first.element_handle()
    page.unroute(REFRESH)
    page.wait_for_function("cell => !cell.isConnected", arg=before)  # the first refresh replaces the map
    expect(group.locator("[tabindex='0']")).to_be_focused()
    press(page, "Enter")
    expect(page).to_have_url(re.compile("/jobs/alice/train/$"))


def test_arrow_keys_read_a_chart(world, wait, settings, page, visit):
    settings.READING_SECONDS = 120
    world.run("train")
    Watcher(world, wait).run(minutes=6)
    visit("/")
    tab_to(page.locator(".chart-plot"))
    tip = page.locator(".chart-tip")
    expect(tip).to_contain_text("Really busy")
    latest = tip.inner_text()
    press(page, "Home")
    assert tip.inner_text() != latest
    press(page, "Tab")
    expect(tip).to_be_hidden()


def test_the_bar_with_the_save_button_never_covers_the_focus(world, page, visit):
    page.set_viewport_size({"width": 360, "height": 600})
    visit(f"/admin/vcs/{VirtualCluster.objects.get(name='default').pk}/scheduling/", world.admin)
    fields = page.locator("main .field :is(input, select)").all()
    fields[0].focus()
    for field in fields:
        expect(field).to_be_focused()
        box = field.bounding_box()
        assert box["y"] + box["height"] <= page.locator(".save-bar").bounding_box()["y"]
        press(page, "Tab")

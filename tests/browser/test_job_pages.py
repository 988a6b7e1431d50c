"""The job pages in real Chromium. Tasks wait at gates, which are files that a test creates."""

import shlex
import sys

import pytest
from playwright.sync_api import expect

from tests.support.job_files import job_file

USER = "watcher"
PROGRESS_THEN_TRACEBACK = r"""
import os, sys, time
def wait(gate):
    sys.stdout.buffer.flush()
    while not os.path.exists(os.path.join(sys.argv[1], gate)):
        time.sleep(0.05)
write = sys.stdout.buffer.write
for step in range(1, 100_001):
    write(f"\r\x1b[32m{step}/100000\x1b[0m".encode())
    if step == 10:
        wait("rest")
write(b" \xe2\x96")
wait("character")
write(b"\x88 \x1b[3")
wait("colour")
write(b"1mdone\x1b[0m\n")
sys.stdout.buffer.flush()
raise ValueError("<b>bad</b> loss")
"""


class Gates:
    def __init__(self, folder):
        self.folder = folder

    def wait(self, name):
        return f"until [ -e {self.folder / name} ]; do sleep 0.05; done"

    def open(self, name):
        (self.folder / name).touch()


@pytest.fixture
def gates(tmp_path):
    return Gates(tmp_path)


@pytest.fixture(scope="module")
def cookies(demo, chromium):
    """One sign-in for all these tests, since checking a password is slow on purpose."""
    demo.add_user(USER)
    with chromium.new_context() as context:
        demo.sign_in(context.new_page(), USER)
        return context.cookies()


@pytest.fixture
def watch(demo, page, cookies):
    """Submits a job and opens its page."""
    page.context.add_cookies(cookies)
    names = []

    def submit_and_open(name, *commands, **options):
        names.append(name)
        demo.submit(job_file(name, *commands, **options), USER)
        page.goto(f"{demo.url}/jobs/{USER}/{name}/")

    yield submit_and_open
    for name in names:
        stop(demo, name)


def stop(demo, name):
    demo.api().put(f"/jobs/{USER}~{name}/executionType", json={"value": "STOP"}).raise_for_status()


def expect_state(page, state):
    expect(page.locator("[data-job-state]")).to_have_text(state)


def log_lines(page):
    return page.locator("[data-log] > div")


def test_state_events_and_log_change_around_what_the_user_is_doing(page, watch, gates):
    watch("lively", "echo first", gates.wait("end"), "echo second")
    expect(log_lines(page)).to_have_text(["first"])
    expect_state(page, "Running")
    page.get_by_text("Config", exact=True).click()
    search = page.get_by_label("Search the whole log")
    search.fill("half-typed")
    gates.open("end")
    expect_state(page, "Succeeded")
    expect(page.locator("[data-events]")).to_contain_text("The job succeeded.")
    expect(log_lines(page)).to_have_text(["first", "second"])
    expect(search).to_have_value("half-typed")
    expect(search).to_be_focused()
    expect(page.locator("#config")).to_be_visible()


def test_the_page_follows_the_latest_attempt_until_one_is_chosen(page, watch, gates):
    count = f"echo >> {gates.folder}/runs; n=$(wc -l < {gates.folder}/runs); echo run $n"
    watch("thrice", count, gates.wait("$n"), "[ $n = 3 ] || exit 4$n", retries=2)
    expect(log_lines(page)).to_have_text(["run 1"])
    gates.open("1")
    expect(log_lines(page)).to_have_text(["run 2"])
    expect(page.locator("[data-diagnosis]")).to_have_count(0)

    page.click("[data-attempt='0']")
    expect(log_lines(page)).to_have_text(["run 1"])
    gates.open("2")
    gates.open("3")
    expect_state(page, "Succeeded")
    expect(page.locator("[data-attempt]")).to_have_count(3)
    for _ in range(2):
        expect(log_lines(page)).to_have_text(["run 1"])
        expect(page.locator("[data-diagnosis] code")).to_have_text("41")
        expect(page.locator("[data-run]")).to_contain_text("Failed")
        expect(page.locator("[data-events]")).to_contain_text("Attempt 1 follows")
        page.reload()

    page.get_by_text("Follow the latest").click()
    expect(log_lines(page)).to_have_text(["run 3"])
    page.go_back()
    expect(log_lines(page)).to_have_text(["run 1"])


def test_the_pickers_choose_task_and_stream(page, watch):
    say = "echo out $PAI_CURRENT_TASK_ROLE_CURRENT_TASK_INDEX; echo err >&2; sleep 600"
    watch("pair", say, instances=2)
    page.get_by_label("Stream").select_option("stdout")
    expect(log_lines(page)).to_have_text(["out 0"])
    page.get_by_label("Task", exact=True).select_option("main.1")
    expect(log_lines(page)).to_have_text(["out 1"])
    page.get_by_label("Stream").select_option("stderr")
    expect(log_lines(page)).to_have_text(["err"])


def test_a_lost_connection_shows_and_misses_nothing(demo, page, watch, gates):
    # Chromium's offline mode leaves open websockets alone, so the test has to cut those itself.
    page.add_init_script(
        "window.sockets = []; WebSocket = class extends WebSocket {"
        "constructor(url) { super(url); sockets.push(this); } }"
    )
    watch("cut-off", "seq 3", gates.wait("more"), "seq 4 2000")
    expect(log_lines(page)).to_have_count(3)
    expect(page.locator("[data-connection]")).to_have_text("Live")
    page.context.set_offline(True)
    page.evaluate("sockets.forEach((socket) => socket.close())")
    expect(page.locator("[data-connection]")).to_contain_text("Connection lost")
    gates.open("more")
    demo.wait_for_state("cut-off", "SUCCEEDED", USER)
    expect(log_lines(page)).to_have_count(3)
    page.context.set_offline(False)
    expect_state(page, "Succeeded")
    expect(page.locator("[data-events]")).to_contain_text("The job succeeded.")
    expect(log_lines(page)).to_have_count(2000)
    assert log_lines(page).all_text_contents() == [str(number) for number in range(1, 2001)]
    expect(page.locator("[data-connection]")).to_have_text("Live")


def test_a_progress_bar_is_one_live_line_and_the_traceback_is_readable(page, watch, gates):
    script = gates.folder / "train.py"
    script.write_text(PROGRESS_THEN_TRACEBACK)
    watch("progress", shlex.join([sys.executable, str(script), str(gates.folder)]) + " 2>&1")
    expect(log_lines(page)).to_have_text(["10/100000"])
    gates.open("rest")
    expect(log_lines(page)).to_have_text(["100000/100000"])
    gates.open("character")
    expect(log_lines(page)).to_have_text(["100000/100000 █"])
    gates.open("colour")
    for _ in range(2):
        expect(log_lines(page).last).to_have_text("ValueError: <b>bad</b> loss")
        expect(log_lines(page).nth(0)).to_have_text("100000/100000 █ done")
        expect(log_lines(page).nth(1)).to_have_text("Traceback (most recent call last):")
        page.reload()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    assert download.value.path().read_bytes().count(b"\r\x1b[32m") == 100_000


def test_stacked_progress_bars_stay_in_place(page, watch):
    watch("stacked", r"for n in 1 2 3; do printf '\repoch %s\n\rbatch %s\033[A' $n $n; done")
    expect(log_lines(page)).to_have_text(["epoch 3", "batch 3"])


def test_a_huge_log_stays_bounded_and_can_be_searched_whole(page, watch, gates):
    watch("huge", "echo ready", gates.wait("go"), "seq 100; echo 'OSError: early'; seq 101 100000")
    expect(log_lines(page)).to_have_text(["ready"])
    gates.open("go")
    expect(log_lines(page).last).to_have_text("100000")
    expect(log_lines(page).last).to_be_visible()
    assert log_lines(page).count() <= 2500
    found = page.locator("[data-log] .is-found")
    page.get_by_role("button", name="First error").click()
    expect(found).to_have_text("OSError: early")
    expect(page.get_by_text("Paused while you read.")).to_be_visible()
    page.get_by_label("Search the whole log").fill("54321")
    page.keyboard.press("Enter")
    expect(found).to_have_text("54321")
    expect(page.get_by_text("Paused while you read.")).to_be_visible()
    page.get_by_role("button", name="Show earlier lines").click()
    expect(log_lines(page).first).to_have_text("52321")
    page.get_by_role("button", name="Go to the start").click()
    expect(log_lines(page).first).to_have_text("ready")
    page.get_by_role("button", name="Follow").click()
    expect(log_lines(page).last).to_have_text("100000")


def test_stop_answers_at_once_and_cannot_be_pressed_again(page, watch, gates):
    watch(
        "stubborn", "trap '' TERM", "echo ready", gates.wait("exit"), retries=3, roost={"gracePeriod": "5m"}
    )
    expect(log_lines(page)).to_have_text(["ready"])
    expect_state(page, "Running")
    button = page.get_by_role("button", name="Stop", exact=True)
    button.click()
    page.get_by_label("Reason").fill("wrong data")
    with page.expect_navigation() as navigation:
        page.get_by_role("button", name="Stop job").click()
    assert 'data-job-state="STOPPING"' in navigation.value.text()
    expect(button).to_be_disabled()
    gates.open("exit")
    expect_state(page, "Stopped")
    expect(page.locator("[data-events]")).to_contain_text("watcher stopped the job: wrong data")
    expect(page.locator("[data-attempt]")).to_have_count(1)


def test_list_rows_update_in_place_and_keep_the_selection(demo, page, watch, gates):
    watch("row-kept", "sleep 600")
    watch("row-ending", gates.wait("end"))
    page.goto(f"{demo.url}/jobs/?state=WAITING,RUNNING")
    page.get_by_label("Search").fill("row-")
    page.wait_for_url("**q=row-*")
    names = page.locator(".job-name a")
    expect(names).to_have_text(["row-ending", "row-kept"])
    page.get_by_label("Select row-kept").check()
    gates.open("end")
    expect(page.locator("[data-job-id]").first).to_contain_text("Succeeded")
    expect(page.get_by_label("Select row-kept")).to_be_checked()
    expect(page.get_by_label("Select row-kept")).to_be_focused()
    page.get_by_role("button", name="Update the list").click()
    expect(names).to_have_text(["row-kept"])
    page.get_by_role("button", name="Stop selected").click()
    expect(page.get_by_role("dialog")).to_contain_text("row-kept")
    page.get_by_role("button", name="Stop jobs").click()
    expect(page.get_by_text("Told 1 job to stop.")).to_be_visible()
    expect(page.get_by_label("Search")).to_have_value("row-")
    demo.wait_for_state("row-kept", "STOPPED", USER)


def test_home_keeps_its_rows_while_the_user_is_on_one(demo, page, watch, gates):
    watch("home-ending", gates.wait("end"))
    page.goto(demo.url)
    rows = page.locator("#active li", has_text="home-")
    page.keyboard.press("Tab")
    rows.get_by_role("link").focus()
    gates.open("end")
    expect(page.locator("#finished")).to_contain_text("home-ending")
    demo.submit(job_file("home-newer", gates.wait("last")), USER)
    expect(rows.get_by_role("link")).to_have_text(["home-ending", "home-newer"])
    expect(rows.get_by_role("link").first).to_be_focused()
    page.get_by_role("link", name="Submit a job").focus()
    expect(rows.get_by_role("link")).to_have_text(["home-newer"])
    gates.open("last")


def test_chosen_columns_keep_the_selection_and_are_remembered(demo, page, watch):
    watch("columned", "sleep 600")
    page.goto(f"{demo.url}/jobs/")
    page.get_by_label("Search").fill("columned")
    expect(page.get_by_role("link", name="CSV")).to_have_attribute(
        "href", f"?q=columned&user={USER}&format=csv"
    )
    page.get_by_label("Select columned").check()
    page.get_by_role("button", name="Columns").click()
    page.get_by_label("Priority", exact=True).and_(page.get_by_role("checkbox")).uncheck()
    page.get_by_role("button", name="Done").click()
    expect(page.locator("thead")).not_to_contain_text("Priority")
    expect(page.get_by_label("Select columned")).to_be_checked()
    page.reload()
    expect(page.locator("thead")).to_contain_text("Retries")
    expect(page.locator("thead")).not_to_contain_text("Priority")


def test_each_button_of_the_list_acts_on_the_ticked_rows_that_allow_it(demo, page, watch):
    watch("tidy-done", "true")
    demo.wait_for_state("tidy-done", "SUCCEEDED", USER)
    demo.submit(
        job_file(
            "tidy-never", roost={"after": [{"job": "tidy-done", "on": "failed"}], "array": {"count": 2}}
        ),
        USER,
    )
    page.goto(f"{demo.url}/jobs/?q=tidy-")
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Tags").click()
    page.get_by_label("Tag to add").fill("v2")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Tagged 1 job and 1 array.")).to_be_visible()
    page.get_by_label("Select tidy-done").check()
    expect(page.get_by_role("button", name="Stop selected")).to_be_disabled()
    page.get_by_role("button", name="Archive").click()
    expect(page.locator(".job-name > a")).to_have_text(["tidy-never"])
    page.get_by_label("Current or archived").select_option("Archived")
    page.get_by_label("Select tidy-done").check()
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("Restored 1 job.")).to_be_visible()

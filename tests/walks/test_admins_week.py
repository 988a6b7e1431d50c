"""An admin's week, in the browser and with the command. Each day builds on the one before.

To save time the demo has the days until Wednesday, and Kubernetes those from Thursday, which need real nodes.
With WHOLE_WEEK=1 both have all.
"""

import csv
import io
import os
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.pods.cluster import GPU_LABELS, NODES
from tests.support.backends import postgres_server
from tests.support.parts import wait_for
from tests.support.provider import Provider
from tests.support.server import run_roost


@pytest.fixture(scope="module")
def node_labels():
    """Four T4s to a node, as in the demo."""
    return {node: {**GPU_LABELS, "nvidia.com/gpu.count": "4", "roost/sku": "T4"} for node in NODES}


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        provider.describe("u17", preferred_username="dana", email="dana@example.org", groups=["staff"])
        yield provider


@pytest.fixture(scope="module")
def own_settings(provider):
    return {**provider.environment, "ROOST_READING_SECONDS": "2"}


def test_an_admins_week(site):
    admin = Admin(site)
    early, late = (monday, tuesday, wednesday), (thursday, friday, weekend)
    share = (catch_up, *late) if site.cluster else early
    days = (*early, *late) if os.environ.get("WHOLE_WEEK") else share
    for day in (day_zero, *days):
        day(site, admin)


def day_zero(site, admin):
    page, roost = admin.page, admin.roost
    if not site.cluster:
        roost("stop", *roost("jobs", "--all", "-q").split())  # the samples
    roost("admin", "user", "set", "admin", "--email", "admin@example.org")
    page.goto("/admin/users/sign-on/")
    page.get_by_label("VC default").fill("staff")
    admin.press("Save groups")
    expect(admin.news).to_contain_text("saved")

    admin.open("Nodes")
    for node in admin.t4_nodes:
        expect(page.locator("tr", has_text=node)).to_contain_text("In service")
    assert "It works" in roost("run", "-f", *admin.job("smoke-test", 1), "echo It works")
    assert {rule["armed"] for rule in roost.json("admin", "rules")} == {False}
    assert "Nothing needs you" in roost("admin", "attention")


def monday(site, admin):
    """Triage."""
    page, roost = admin.page, admin.roost
    site.add_user("maria")
    site.change_rule("No GPU use", durationSeconds=4)
    maria = site.shell("maria")
    for name in ("notebook", "forgotten"):
        maria("run", *admin.job(name, 1), "sleep 900")
    (fault,) = roost.json("admin", "fault", admin.t4_nodes[-1], "--gpu", 3, "-r", "Falls off the bus")[
        "holds"
    ]

    wait_for(lambda: roost.json("admin", "attention")["alerts"]["totalCount"] == 2, "both alerts")
    admin.open("Attention")
    expect(page.locator("#hardware")).to_contain_text("Falls off the bus")
    notebook, forgotten = (page.locator(".alert-line", has_text=name) for name in ("notebook", "forgotten"))
    expect(notebook).to_contain_text("Observed only")
    expect(forgotten.locator(".chart")).to_be_visible()
    assert "maria~notebook" in roost("admin", "arm", "No GPU use", "--dry-run")
    assert site.mail.to("maria") == []

    notebook.get_by_role("link", name="Nudge").click()
    page.get_by_label("Note", exact=True).fill("Still needed?")
    admin.press("Send note")
    expect(admin.news).to_contain_text("maria has your note")
    (alert,) = (
        each for each in roost.json("admin", "attention")["alerts"]["data"] if "notebook" in each["job"]
    )
    assert "snoozed until" in roost("admin", "snooze", alert["id"], "4h")
    forgotten.get_by_role("link", name="Stop").click()
    page.get_by_label("Reason").fill("Idle since Friday")
    admin.press("Stop job")
    expect(notebook).to_contain_text("Snoozed")
    assert "Still needed?" in body(site.await_mail("maria", "notebook"))
    assert "Idle since Friday" in body(site.await_mail("maria", "forgotten"))

    roost("admin", "resume", "--hold", fault["id"])
    maria("stop", "notebook")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    expect(page.locator("#resolved")).to_contain_text("notebook")
    site.change_rule("No GPU use", durationSeconds=3600)


def tuesday(site, admin):
    """People."""
    page, roost = admin.page, admin.roost
    for name in ("prof", "postdoc"):
        site.add_user(name)
    roost("admin", "vc", "set", "default", f"{admin.t4_type}=1")
    admin.open("VCs")
    admin.press("New VC", "link")
    page.get_by_label("Name", exact=True).fill("lab")
    page.get_by_label(admin.t4_type).fill("1")
    page.get_by_label("prof", exact=True).check()
    admin.press("Create VC")
    page.locator(".vc-line", has_text="lab").get_by_role("link", name="Scheduling").click()
    page.get_by_label("Most GPUs to borrow").fill("2")
    page.get_by_role("button", name="Save").click()
    expect(admin.news).to_contain_text("saved")
    assert "each user 8" in roost("admin", "vc", "cap", "lab", "--gpus", 8)
    admin.press("Members and leads", "link")
    admin.press("Make lead: prof")
    expect(page.locator("#members")).to_contain_text("Lead")

    visitor = site.tab()  # Dana, who is new, and then the lead
    visitor.goto("/")
    visitor.get_by_text("Campus").click()
    visitor.get_by_label("Subject").fill("u17")
    visitor.get_by_role("button", name="Authorize").click()
    visitor.get_by_role("link", name="Ask to join").click()
    visitor.get_by_label("VC", exact=True).select_option("lab")
    visitor.get_by_label("Note for its leads").fill("For my thesis")
    visitor.get_by_role("button", name="Send request").click()
    expect(visitor.get_by_text("Waiting for an answer")).to_be_visible()
    visitor.context.clear_cookies()
    visitor.goto(link_in(site, site.await_mail("prof", "dana asks to join")))
    visitor.get_by_label("Username").fill("prof")
    visitor.get_by_label("Password", exact=True).fill(site.passwords["prof"])
    visitor.keyboard.press("Enter")
    expect(visitor.locator("#requests")).to_contain_text("For my thesis")
    visitor.get_by_role("button", name="Approve dana").click()
    expect(visitor.locator("#members")).to_contain_text("dana")
    visitor.close()
    postdoc, prof = site.shell("postdoc"), site.shell("prof")
    postdoc("access", "ask", "lab", "Starting today")
    assert "Starting today" in prof("access", "list")
    prof("access", "approve", "lab", "postdoc")
    prof("admin", "member", "add", "lab", "maria")

    last_day = from_now(days=90)[:10]
    page.get_by_role("link", name="Import a list").click()
    rows = "Login;E-mail\r\ns1001;s1001@example.org\r\ns1002;s1002@example.org\r\n".encode("utf-8-sig")
    page.get_by_label("File").set_input_files({"name": "class.csv", "mimeType": "text/csv", "buffer": rows})
    page.get_by_label("Last day").fill(last_day)
    admin.press("Preview")
    expect(page.locator("#review")).to_contain_text("2 new users")
    admin.press("Import these users")
    expect(page.get_by_text("s1002@example.org")).to_be_visible()
    assert f"s1002 no {last_day}" in prof("admin", "member", "list", "lab")

    for name in ("train", "scratch"):
        postdoc("run", "--vc", "lab", *admin.job(name, 2), "sleep 900")
    admin.await_state("postdoc~train", "RUNNING")
    admin.open("Users")
    admin.press("postdoc", "link")
    admin.press("Deactivate")
    admin.press("Deactivate user")
    page.get_by_role("checkbox", name="train").check()
    page.get_by_label("New owner").select_option("maria")
    admin.press("Apply to the ticked jobs")
    expect(admin.news).to_contain_text("Gave 1 job to maria")
    assert "Stopped 1" in roost("admin", "user", "offboard", "postdoc", "--stop", "Has left")
    assert "Sign in again" in postdoc("jobs", status=1)
    admin.await_state("postdoc~scratch", "STOPPED")


def wednesday(site, admin):
    """A dispute: the lab's big job waits, while VC default uses nothing."""
    page, roost = admin.page, admin.roost
    site.shell("prof")("run", "--vc", "lab", *admin.job("paper", 4), "sleep 900")
    wait_for(lambda: roost.json("usage", "--vc", "lab")["total"]["unmetGpuHours"], "the wait to count")
    admin.press("Usage", "link")
    for figure in ("Owned", "Allocated", "Really used", "Unmet", "Median wait"):
        expect(page.get_by_role("columnheader", name=figure)).to_be_visible()
    expect(page.locator("#table").get_by_role("link", name="lab")).to_be_visible()

    admin.open("VCs")
    admin.press("Move quota", "link")
    page.get_by_label("From").select_option("default")
    page.get_by_label("To", exact=True).select_option("lab")
    page.get_by_label("Type of cell").select_option(admin.t4_type)
    page.get_by_label("Until").fill(from_now(days=3))
    admin.press("Preview")
    expect(page.locator(".affected", has_text="paper")).to_contain_text("Starts")
    admin.press("Move quota")
    expect(page.locator("#moves")).to_contain_text("from default to lab")
    admin.await_state("prof~paper", "RUNNING")
    admin.press("Revert now…", "link")
    expect(page.locator("#review")).to_contain_text("Borrows")
    page.locator("#review").get_by_role("button").click()
    expect(admin.news).to_contain_text("back from VC lab")
    roost("stop", "prof~paper")

    assert "until" in roost("admin", "vc", "move", "default", "lab", admin.t4_type, "--until", "5s")
    wait_for(lambda: not roost.json("admin", "vc", "moves"), "the move to revert by itself")
    assert roost.json("admin", "vc", "show", "lab")["cells"] == {admin.t4_type: 1}
    admin.open("Audit log")
    expect(page.get_by_text("The move by admin has ended")).to_be_visible()


def catch_up(site, admin):
    """What the first days leave behind: a lab, with a job of Maria's."""
    admin.roost("admin", "vc", "set", "lab")
    admin.roost("admin", "vc", "move", "default", "lab", admin.t4_type)
    site.add_user("maria", ["lab"])
    site.shell("maria")("run", "--vc", "lab", *admin.job("train", 2), "sleep 900")
    admin.await_state("maria~train", "RUNNING")


def thursday(site, admin):
    """Maintenance."""
    page, roost = admin.page, admin.roost
    admin.open("Nodes")
    for node in admin.t4_nodes:
        page.get_by_label(f"Select {node}").check()
    admin.press("Book maintenance")
    page.get_by_label("Reason").fill("New driver")
    page.get_by_label("Start").fill(from_now(hours=2))
    admin.press("Preview")
    expect(page.locator(".affected", has_text="train")).to_contain_text("Preempted")
    admin.press("Book maintenance")
    assert "New driver" in site.await_mail("maria", "train will be preempted")["Subject"]
    roost("run", "--wait", "--vc", "lab", "--max-runtime", "10m", *admin.job("short", 1), "true")

    booking = roost.json("admin", "holds")[0]
    assert "Driver 580" in roost("admin", "amend", booking["id"], "-r", "Driver 580")
    admin.press("Change", "link")
    page.get_by_label("Start").clear()
    admin.press("Preview")
    admin.press("Change the maintenance")
    expect(page.locator(".batch")).to_contain_text("In maintenance")
    expect(page.locator(".batch .progress")).to_have_count(0)

    *sound, broken = admin.t4_nodes
    (fault,) = roost.json("admin", "fault", broken, "-r", "Fan has failed")["holds"]
    wait_for(lambda: all(each["verdict"] == "passed" for each in admin.checks(sound)), "fresh readings")
    admin.press("End the maintenance", "link")
    expect(page.locator("#checks li", has_text=sound[0])).to_contain_text("Passed")
    admin.press("End the maintenance")
    expect(admin.news).to_contain_text(f"In service: {', '.join(sound)}.")
    expect(admin.news).to_contain_text(f"{broken} stays out")
    assert admin.node_of("maria~train") in sound
    roost("admin", "resume", "--hold", fault["id"])


def friday(site, admin):
    """Accounts, a backup and an upgrade."""
    page, roost = admin.page, admin.roost
    admin.press("Usage", "link")
    with page.expect_download() as download:
        admin.press("Detailed CSV", "link")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    marias = [row for row in rows if (row["vc"], row["user"], row["sku"]) == ("lab", "maria", "T4")]
    for kind in ("allocated", "idle", "lost"):
        assert sum(float(row[f"{kind}_gpu_hours"] or 0) for row in marias) > 0
    assert "lab maria T4" in roost("usage", "--by", "all")

    backup, settings = roost.home / "backup.tar.gz", site.server.environment
    assert "Saved" in run_roost("backup", backup, "--data", site.server.data, **settings).stdout
    with postgres_server() if site.cluster else nullcontext() as empty:
        elsewhere = settings | {"DATABASE_URL": empty} if empty else settings
        assert "Restored" in run_roost("restore", backup, "--data", roost.home / "copy", **elsewhere).stdout

    if site.cluster:  # the demo ends its tasks with it
        (before,) = site.cluster.pods()
        site.server.stop()
        site.server.start()
        assert site.cluster.pod(before["metadata"]["name"])["status"]["phase"] == "Running"
        assert roost.json("status", "maria~train")["jobStatus"]["retries"] == 1


def weekend(site, admin):
    """A node dies. A make-believe one cannot, so there it is marked as faulty."""
    page, roost = admin.page, admin.roost
    dead = admin.node_of("maria~train")
    with site.cluster.silence(dead) if site.cluster else nullcontext():
        if not site.cluster:
            (fault,) = roost.json("admin", "fault", dead, "--now", "-r", "No power")["holds"]
        wait_for(lambda: admin.node_of("maria~train") != dead, "the job to run elsewhere")
        admin.open("Attention")
        expect(page.locator("#hardware .entry")).to_have_count(1)
        expect(page.locator("#hardware")).to_contain_text(dead)
    if not site.cluster:
        roost("admin", "resume", "--hold", fault["id"])
    wait_for(lambda: "Nothing needs you" in roost("admin", "attention"), "the node to return")

    status = roost.json("status", "maria~train")["jobStatus"]
    assert (status["state"], status["retries"], status["retryDetails"]["user"]) == ("RUNNING", 2, 0)
    if site.cluster:
        assert "maria~train" in body(site.await_mail("admin", f"Node {dead} is lost"))
        assert len(site.mail.to("admin")) == 1
        wait_for(lambda: len(site.cluster.pods()) == 1, "one pod to be left")


class Admin:
    def __init__(self, site):
        self.page, self.roost, self._image = site.tab("admin"), site.shell("admin"), site.image
        self.news = self.page.locator(".messages[role=status]")
        cells = self.roost.json("admin", "vc", "show", "default")["cells"]
        (self.t4_type,) = (name for name in cells if "T4" in name)
        self.t4_nodes = [
            each["name"] for each in self.roost.json("admin", "nodes") if "T4" in each["skuTypes"]
        ]

    def open(self, name):
        if not self.page.url.split("/", 3)[3].startswith("admin/"):
            self.press("Admin", "link")
        self.page.get_by_role("navigation", name="Admin").get_by_role("link", name=name).click()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def job(self, name, gpus):
        """The options of `roost run`."""
        return (
            "-n",
            name,
            "-g",
            gpus,
            "--sku=T4",
            "-i",
            self._image,
            "--grace-period=1s",
            "--no-snapshot",
            "--",
        )

    def await_state(self, job, state):
        wait_for(
            lambda: self.roost.json("status", job)["jobStatus"]["state"] == state, f"{job} to be {state}"
        )

    def checks(self, nodes):
        return self.roost.json("admin", "check", *nodes)

    def node_of(self, job):
        """Once it runs."""

        def node():
            (role,) = self.roost.json("status", job)["taskRoles"].values()
            return next(
                (
                    task["containerNodeName"]
                    for task in role["taskStatuses"]
                    if task["taskState"] == "RUNNING"
                ),
                None,
            )

        return wait_for(node, f"{job} to run")


def from_now(**span):
    return f"{datetime.now(UTC) + timedelta(**span):%Y-%m-%dT%H:%M}"


def body(mail):
    return mail.get_body("plain").get_content()


def link_in(site, mail):
    return next(word for word in body(mail).split() if word.startswith(site.url))

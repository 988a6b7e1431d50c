"""A researcher's day, in the browser and with the command."""

import re
from contextlib import chdir

import psutil
import pytest
from playwright.sync_api import expect

from tests.plugins.bench import make_key, require_sshd
from tests.pods.cluster import GPU_LABELS
from tests.support.parts import wait_for
from tests.walks.conftest import CLAIM
from tests.walks.site import PHONE

TOKEN = "made-up-token"
NIGHT = """
echo "from the night" > "$ROOST_STORAGE_HOME/notes"
echo "process $$"
if [ "$FC_FRAMEWORK_ATTEMPT_ID" = 1 ] && [ "$RANK" = 1 ]; then
  echo "RuntimeError: CUDA out of memory" >&2
  exit 1
fi
sleep 600
"""
# It saves on SIGTERM. Once resumed, it ends when the evaluation has.
TRAIN = """
echo "first draft: rank $RANK of $WORLD_SIZE, master ${MASTER_ADDR:?}, token $TOKEN"
trap 'echo "epoch 7" > "$ROOST_OUTPUT_DIR/checkpoint"; exit 0' TERM
if [ -e "$ROOST_OUTPUT_DIR/checkpoint" ]; then echo "resumed at $(cat "$ROOST_OUTPUT_DIR/checkpoint")"; fi
df -m /dev/shm | awk 'NR == 2 { print "shared memory " $2 }' || true
echo training
until [ -e "$ROOST_USER_OUTPUTS/evaluate/best" ]; do sleep 2 & wait $!; done
"""


@pytest.fixture(scope="module")
def node_labels():
    return {"node1": {**GPU_LABELS, "roost/sku": "T4"}, "node2": {**GPU_LABELS, "roost/sku": "A100"}}


@pytest.fixture(scope="module")
def own_settings():
    return {"ROOST_READING_SECONDS": "2"}


def test_a_researchers_day(site):
    require_sshd()
    day = Day(site)
    with chdir(day.project):
        for step in STEPS:
            step(day)


class Day:
    """Maria and Tom are in VC default, which has one node of T4s. The A100s belong to other VCs."""

    def __init__(self, site):
        self.site, self.admin = site, site.shell("admin")
        self.t4s, self.a100_owners = (
            _divide_the_cluster(site) if site.cluster else _clear_the_demo(self.admin)
        )
        site.keep_only_rule("No GPU use")
        site.change_rule("No GPU use", enabled=False)
        site.add_user("maria")
        site.add_user("tom")
        self.page, self.roost, self.tom = site.tab("maria"), site.shell("maria"), site.shell("tom")
        self.key = make_key(self.roost.home / "key")
        self.project = self.roost.home / "project"
        self.project.mkdir()

    def run(self, name, *arguments, by=None, gpus=1, sku="T4"):
        size = ["--gpus", gpus, "--sku", sku] if gpus else []
        basics = ["--name", name, "--image", self.site.image, "--cpus", 1, "--memory", "256Mi", *size]
        return (by or self.roost)("run", *basics, *arguments)

    def open(self, job, part=""):
        self.page.goto(f"/jobs/maria/{job}/{part}")
        return self.page

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def submit_as(self, name):
        self.field("Job name").fill(name)
        self.page.get_by_role("button", name="Submit job").click()
        self.page.wait_for_url(f"**/jobs/maria/{name}/")

    def await_words(self, words, *command, by=None):
        """What the command prints, once that has these words."""
        shell = by or self.roost
        return wait_for(lambda: words in (said := shell(*command)) and said, f"{words!r} from {command}")


def the_night(day):
    """The first attempt is lost to the platform, and the second runs out of memory."""
    day.run("night", "--no-snapshot", "--tasks", 2, "--storage", "home", NIGHT)
    process = re.search(r"process (\d+)", day.await_words("process", "logs", "night", "--task", "main-0"))[1]
    if cluster := day.site.cluster:
        pod = cluster.pods(job="night", index=0)[0]["metadata"]["name"]
        cluster.api.delete(cluster.api.path("pods", pod), gracePeriodSeconds=1)
    else:
        next(each for each in psutil.Process(int(process)).parents() if each.name() == "roost-task").kill()
    day.roost("wait", "night", status=1)


def check_the_night(day):
    day.page.goto("/")
    expect(day.page.locator("#finished")).to_contain_text(re.compile("night.*memory.*Failed", re.S))
    expect(day.page.locator("#overview")).to_contain_text("T4")
    today = day.roost("today")
    assert re.search("Finished in the last 1d.* night FAILED .*memory", today)
    assert f"default T4 {day.t4s} 0 0" in today


def read_the_failure(day):
    page = day.page
    page.locator("#finished").get_by_role("link", name="night").click()
    expect(page.locator("#summary")).to_contain_text(re.compile("Failed in task main 1: .*memory"))
    expect(page.locator("#attempt-diagnosis")).to_contain_text("RuntimeError: CUDA out of memory")
    expect(page.locator("#facts")).to_contain_text("0 counted against a limit of 0")
    page.get_by_role("link", name="Attempt 0").click()
    expect(page.locator("#attempt-diagnosis")).to_contain_text("The platform, not the job's code.")
    why = day.roost("why", "night")
    assert "First to fail main-1 on " in why and "Retries 1, of which 0 counted" in why
    assert "Telling line RuntimeError: CUDA out of memory" in why


def debug(day):
    assert "roost ssh-key add" in day.roost("debug", "night", status=1)
    day.roost("ssh-key", "add", day.key.with_suffix(".pub"))
    assert "Starts now" in day.roost("debug", "night", "--dry-run")

    page = day.page
    page.get_by_role("link", name="Debug", exact=True).click()
    expect(day.field("Image")).to_have_value(day.site.image)
    expect(day.field("Tasks")).to_have_value("1")
    page.get_by_text("Advanced job options").click()
    expect(day.field("Lease")).to_have_value("2h")
    day.field("Time limit").fill("8h")
    day.submit_as("debug")
    expect(page.locator("#connect")).to_contain_text("roost ssh debug")
    assert "Connect ssh: roost ssh debug" in day.roost("status", "debug")
    shell = day.roost.process("ssh", "debug", "-F/dev/null", "-i", day.key, "cat $ROOST_STORAGE_HOME/notes")
    assert shell.stdout == "from the night\n", shell.stderr


def submit_from_the_working_directory(day):
    day.roost("secret", "set", "TOKEN", input=TOKEN)
    (day.project / "train.sh").write_text(TRAIN)
    options = "--tasks", 2, "--secret", "TOKEN", "--notify", "--lease", "12h"
    assert "Snapshot of 1 file" in day.run("queued", *options, ". ./train.sh", gpus=day.t4s // 2)

    day.page.goto("/submit/")
    with day.page.expect_file_chooser() as chooser:
        day.page.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files(day.project)
    expect(day.page.get_by_role("group", name="Your code")).to_contain_text("A copy of 1 file")

    (day.project / "train.sh").write_text("echo a later edit")
    page = day.open("queued")
    expect(page.locator("#summary")).to_contain_text("Waiting to start.")
    assert TOKEN not in page.content()


def choose(day):
    offer = "SKU A100 instead of T4 would start now, on borrowed hardware."
    why = day.await_words(offer, "why", "queued")
    assert re.search(r"Estimated start [-\d :]+ \(in [78]h", why)
    assert "Starts now" in day.roost("clone", "queued", "--sku", "A100", "--borrow", "--dry-run")

    day.page.get_by_role("link", name="Clone").click()
    panel = day.page.get_by_role("complementary", name="Your request")
    expect(panel).to_contain_text(offer)
    panel.get_by_role("button", name="Take A100").click()
    expect(panel).to_contain_text(re.compile("Starts now.*borrowed.*Preemption risk.?High", re.S))
    day.submit_as("train")
    day.roost("stop", "queued")


def watch_it_start(day):
    first_line = re.compile(r"first draft: rank 0 of 2, master [\d.]+, token \*{6}")
    expect(day.page.get_by_role("region", name="Log")).to_contain_text(first_line)
    expect(day.page.locator("#summary")).to_contain_text("It is on borrowed hardware")
    log = day.await_words("training", "logs", "train", "--task", "main-1")
    assert "rank 1 of 2" in log
    if day.site.cluster:
        assert "shared memory 128" in log  # half the task's memory, where Kubernetes would give 64 MiB
        expect(day.page.locator("#events")).to_contain_text("Pulled")
        assert "Pulled" in day.roost("events", "train")


def sweep(day):
    day.run("sweep", "--no-snapshot", "--array", 40, "--max-running", 6, "sleep 600")
    best = "echo 7 > $ROOST_OUTPUT_DIR/best"
    day.run("evaluate", "--no-snapshot", "--after", "sweep:finished", best)
    day.await_words(f"Array of 40: {41 - day.t4s} waiting, {day.t4s - 1} running", "jobs")
    assert "sweep" in day.roost("why", "evaluate")
    day.page.goto("/jobs/")
    expect(day.page.get_by_role("link", name=re.compile("sweep"))).to_have_count(1)

    # The first GPU that comes free is Tom's, although Maria's runs have waited longer.
    day.run("toms", "--no-snapshot", "true", by=day.tom)
    day.roost("stop", "sweep-0")
    assert "SUCCEEDED" in day.tom("wait", "toms")


def answer_the_idle_warning(day):
    day.roost("renew", "debug", "1h")
    day.site.change_rule("No GPU use", durationSeconds=4, enabled=True, armed=True)
    mail = day.site.await_mail("maria", "No GPU use: job debug")
    assert "roost keep debug" in day.await_words("The rule acts", "status", "debug")
    assert "leaves debug alone until" in day.roost("keep", "debug")

    phone = day.site.tab("maria", PHONE)
    phone.goto(re.search(r"http\S+/alerts/\d+/", mail.get_body(["plain"]).get_content())[0])
    phone.get_by_role("button", name="Stop it now").click()
    phone.get_by_role("button", name="Stop job").click()
    assert "STOPPED" in day.roost("wait", "debug", status=143)
    phone.close()
    day.site.change_rule("No GPU use", enabled=False)


def be_preempted(day):
    page = day.open("train")
    for vc, (tasks, gpus) in day.a100_owners.items():
        options = "--no-snapshot", "--vc", vc, "--tasks", tasks, "sleep 600"
        day.run(vc, *options, by=day.admin, gpus=gpus, sku="A100")
    expect(page.locator("#preemptions")).to_contain_text(re.compile("borrowed.*The retry is free", re.S))
    expect(page.locator("#summary")).to_contain_text("Waiting to run again.")
    assert re.search("Place in line 1 of .* Preempted .*borrowed", day.roost("why", "train"))
    assert re.search("Preempted, which costs no retry .* train WAITING", day.roost("today"))
    day.admin("stop", *day.a100_owners)
    expect(page.get_by_role("region", name="Log")).to_contain_text("resumed at epoch 7")


def fix_a_mistake(day):
    page = day.open("sweep")
    for index in range(10, 20):
        page.get_by_label(f"Select sweep-{index}", exact=True).dispatch_event("click")
    page.get_by_role("button", name="Stop selected").click()
    page.get_by_role("button", name="Stop jobs").click()
    expect(page.locator("#summary")).to_contain_text("11 stopped")
    stopped = day.roost("stop", *(f"sweep-{index}" for index in range(20, 30)))
    assert stopped.count("is told to stop") == 10

    day.open("sweep-12", "clone/")
    expect(day.field("Command")).to_have_value(re.compile("^export ROOST_ARRAY_INDEX=12 "))
    day.field("Memory (MiB)").fill("512")
    expect(page.locator("[data-differences]")).to_contain_text("- memoryMB: 256+ memoryMB: 512")
    assert "+ jobRetryCount: 2" in day.roost("clone", "sweep-22", "--retries", 2, "--dry-run")


def extend_the_lease(day):
    page = day.page
    page.goto("/")
    page.locator("#expiring li", has_text="train").get_by_role("link", name="Renew").click()
    day.field("Extend by").fill("16h")
    page.get_by_role("button", name="Renew the lease").click()
    expect(page.get_by_text("You got all 16h.")).to_be_visible()
    assert "at most 30d" in day.roost("renew", "train", "60d")


def the_next_morning(day):
    page = day.open("train")
    day.await_words("mean use", "api", "get", "/jobs/maria~train/report")
    day.roost("stop", "sweep")
    assert "SUCCEEDED" in day.roost("wait", "evaluate", "train")
    report = re.compile(r"Output:? \S*maria/train.*GPU-hours:? .*preempted attempts.*Sizing:? .*GPU", re.S)
    assert report.search(day.site.await_mail("maria", "Job train succeeded").get_content())
    assert report.search(day.roost("status", "train"))
    assert report.search(day.roost("inbox", "--limit", 100))
    assert "nothing new" in day.roost("inbox")
    expect(page.locator("#report")).to_contain_text(re.compile("GPU-hours: .*preempted attempts"))


STEPS = (
    the_night,
    check_the_night,
    read_the_failure,
    debug,
    submit_from_the_working_directory,
    choose,
    watch_it_start,
    sweep,
    answer_the_idle_warning,
    be_preempted,
    fix_a_mistake,
    extend_the_lease,
    the_next_morning,
)


def _clear_the_demo(admin):
    """Returns the number of T4s, and for each VC the tasks and GPUs of a job that takes all its A100s."""
    admin("stop", *admin("jobs", "--all", "--quiet").split())
    return 4, {"vision": (1, 8), "language": (2, 8)}


def _divide_the_cluster(site):
    """Likewise."""
    api = site.server.api()
    cells = api.get("/virtual-clusters/default/settings").json()["cells"]
    for vc, sku in (("default", "T4"), ("vision", "A100")):
        own = {kind: count for kind, count in cells.items() if sku in kind}
        api.put(f"/virtual-clusters/{vc}", json={"cells": own}).raise_for_status()
    home = {"name": "home", "type": "claim", "data": {"claimName": CLAIM}, "groups": ["default"]}
    api.post("/storages", json={**home, "share": False, "holdsOutputs": True}).raise_for_status()
    return 2, {"vision": (1, 2)}

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains, assertNotContains

from portal.charts import panels
from scheduler.models import Monitor, Node, Reading, UseSum
from tests.support.made_readings import backdate, store_readings


def lines(chart):
    return {shape.name: shape.summary.rpartition("last ")[2] for shape in chart.shapes}


def test_the_job_page_has_a_line_for_each_gpu_and_the_average(world, as_user):
    job = world.run("train", gpus=2)
    backdate(job, 600)
    store_readings(job, [80, 20], ages=(0, 300), memory_mib=2048, temperature=61)
    task = job.task_attempts.get()
    Reading.objects.create(
        at=Monitor.objects.get().swept_at, seconds=15, node="v1", task=task, cpu_percent=150
    )

    page = as_user("bob").get("/jobs/alice/train/")
    panel = page.context["panel"]
    first, second = (f"main 0, GPU {gpu}" for gpu in task.gpus)
    assert lines(panel.lead) == {first: "80%", second: "20%", "Average": "50%"}
    assert panel.lead.shapes[0].outline.count("M") == 2  # with a gap between the sweeps
    others = {chart.title: set(lines(chart).values()) for chart, _ in panel.others}
    assert others == {"GPU memory": {"2 GiB"}, "Temperature": {"61 °C"}, "CPU": {"1.5 cores"}}
    assert all(chart.time_ticks == panel.lead.time_ticks for chart, _ in panel.others)
    assertNotContains(page, "Simulated")


def test_a_wide_job_shows_the_chosen_task_and_the_spread_of_all(world, as_user):
    job = world.run("wide", instances=12, priority="oppo")
    store_readings(job, [90] * 11 + [30])
    panel = as_user("alice").get("/jobs/alice/wide/?task=main.11").context["panel"]
    assert list(lines(panel.lead).values()) == ["30%", "90%", "30%", "85%"]
    assert "task main 11" in panel.note


def test_charts_follow_the_attempt_and_the_range(world, as_user):
    job = world.run("again", retries=1)
    backdate(job, 3 * 3600)
    store_readings(job, [10], ages=[2 * 3600])
    world.end(job, 1)
    job.task_attempts.update(not_before=None)
    world.tick()
    job.refresh_from_db()
    store_readings(job, [70])

    def panel(query):
        return as_user("alice").get(f"/jobs/alice/again/?{query}").context["panel"]

    assert list(lines(panel("").lead).values()) == ["70%"]
    assert list(lines(panel("attempt=0&range=nonsense").lead).values()) == ["10%"]
    assert panel("attempt=0").range.choices == ["1h", "all"]
    assert panel("attempt=0&range=1h").lead.is_empty


def test_an_open_page_is_not_sent_the_same_charts_again(world, as_user, settings):
    settings.READING_SECONDS = 10**10  # so that no sweep falls between the requests
    world.run("train")
    client = as_user("alice")
    stamp = client.get("/jobs/alice/train/").context["stamp"]
    assertContains(client.get("/jobs/alice/train/", headers={panels.SHOWN_HEADER: stamp}), "data-unchanged")
    assertNotContains(client.get("/jobs/alice/train/", headers={panels.SHOWN_HEADER: "1"}), "data-unchanged")


@pytest.mark.parametrize("path", ["/jobs/alice/train/", "/", "/vcs/default/", "/cluster/", "/jobs/"])
def test_every_page_labels_simulated_readings_and_explains_missing_ones(world, as_user, path):
    job, client = world.run("train"), as_user("alice")
    assertContains(client.get(path), "Nothing reads this cluster&#x27;s GPUs")
    store_readings(job, [50], ages=[600], source="Simulated")
    page = client.get(path)
    assertContains(page, "No readings have come for 10m")
    assert "simulated" in page.text.lower()


def test_only_admins_read_the_readers_own_words(world, as_user):
    store_readings(world.run("train"), [None])
    Monitor.objects.update(problem="<b>prometheus.internal</b> refused")
    assertContains(as_user("admin").get("/jobs/alice/train/"), "&lt;b&gt;prometheus.internal")
    page = as_user("alice").get("/jobs/alice/train/")
    assertNotContains(page, "prometheus.internal")
    assertContains(page, "An admin can see why")
    assert page.context["panel"].lead.is_empty


def test_home_and_the_vc_tell_allocated_from_busy(world, as_user):
    store_readings(world.run("mine", gpus=4), [100, 50, 0, None])
    store_readings(world.run("theirs", user=world.bob, gpus=2), [100])
    store_readings(world.run("elsewhere", user=world.carol, vc="vision"), [100])
    now = Monitor.objects.get().swept_at
    Reading.objects.filter(node="").delete()
    UseSum.objects.update(at=now)
    Reading.objects.create(at=now, seconds=15)

    home, vc = (as_user("alice").get(path).context["panel"] for path in ("/", "/vcs/default/?range=7d"))
    assert list(lines(home.lead).values()) == ["4 GPUs", "1.5 GPUs", "1 GPU"]
    assert "were 50% busy" in home.note
    assert list(lines(vc.lead).values()) == ["6 GPUs", "3.5 GPUs", "1 GPU"]
    assert vc.range.chosen == "7d"


def test_the_node_page_has_ecc_errors_and_names_what_is_unknown(world, as_user):
    job = world.run("train")
    store_readings(job, [40], ecc_errors=3)
    node = Node.objects.get(name=job.task_attempts.get().node)
    page = as_user("admin").get(f"/admin/nodes/{node.pk}/")
    assertContains(page, "Uncorrected ECC errors. GPU")
    assertContains(page, "from 3 to 3")
    assertContains(page, "GPU memory, Power, Temperature.")


def test_the_map_tells_working_from_idle_and_unknown(world, as_user):
    job = world.run("train", gpus=4)
    store_readings(job, [100], ages=[600])
    store_readings(job, [87, 0, 0, None])
    page = as_user("carol").get("/cluster/")
    assert dict(page.context["activities"]) == {"working": 1, "idle": 2, "unknown": 1}
    assertContains(page, "Working: 87% in the last 1m")
    assertContains(page, "Allocated but idle: 0%", count=2)
    assertNotContains(page, "train")


def test_the_map_shows_readings_of_devices_that_kubernetes_chose(world, as_user):
    store_readings(world.run("train"), [87])
    Reading.objects.exclude(gpu=None).update(gpu=99)
    assertContains(as_user("alice").get("/cluster/"), "Working: 87%")


def test_the_list_has_use_lease_and_tags_at_no_cost_for_each_row(world, as_user):
    def look():
        with CaptureQueriesContext(connection) as queries:
            rows = client.get("/jobs/").context["rows"]
        return len(queries), {
            row.job.name: (row.use.percent, row.use.is_idle, bool(row.lease)) for row in rows
        }

    client = as_user("alice")
    store_readings(world.run("busy", gpus=2), [100, 50])
    for_one, _ = look()
    store_readings(world.run("idle"), [0])
    world.run("unread").tags.create(name="sweep")
    assert look() == (
        for_one,
        {"busy": (75, False, True), "idle": (0, True, True), "unread": (None, False, True)},
    )


def test_the_list_draws_recent_use_with_gaps_where_there_are_no_readings(world, as_user):
    job = world.run("train", gpus=2)
    store_readings(job, [80, 20], ages=(0, 60, 300))
    (row,) = as_user("alice").get("/jobs/").context["rows"]
    assert (row.trend.count("M"), row.trend.count("L"), row.trend.count(" 50")) == (2, 1, 3)

"""Changing a hold, telling the owners, and the health check before hardware returns."""

from scheduler.models import NodeHold
from scheduler.services import node_checks, watch
from tests.admin.reviews import confirmed, outcomes
from tests.admin.test_holds import form, in_hours, node_page, nodes_in, on_t1


def batch_url(action):
    return f"/admin/nodes/holds/batches/{NodeHold.objects.standing().first().batch}/{action}/"


def news(user):
    return list(user.notifications.order_by("pk").values_list("subject", flat=True))


def gpus_of(node, count, **reading):
    return {(node, index): reading for index in range(count)}


def test_an_owner_hears_once_of_the_jobs_that_a_window_hits_and_of_each_change(world, as_admin):
    on_t1(world, "endless")
    day = on_t1(world, "day", roost={"maxRuntime": "1d"})
    short = on_t1(world, "short", roost={"maxRuntime": "10m"})
    confirmed(as_admin, *form("maintenance", "t1", starts_at=in_hours(2), reason="Driver"))
    assert news(world.carol) == ["2 jobs of yours will be preempted: Driver"]
    assert not short.events.filter(reason="NodeNeeded")

    moved = {"reason": "Driver", "starts_at": in_hours(48)}
    expected = {"endless": "preempted", "day": "keepsRunning", "short": "keepsRunning"}
    assert outcomes(as_admin.post(batch_url("change"), moved)) == expected
    confirmed(as_admin, batch_url("change"), moved)
    confirmed(as_admin, batch_url("change"), {**moved, "ends_at": in_hours(50)})
    as_admin.post(batch_url("lift"))
    assert news(world.carol)[1:] == [
        "Job endless will be preempted: Driver",
        "Job day will not be preempted after all: Driver",
        "Job endless will not be preempted after all: Driver",
    ]
    assert day.events.first().reason == "NodeNotNeeded"


def test_there_is_no_all_clear_while_another_hold_is_in_the_way(world, as_admin):
    on_t1(world, "endless")
    for hours, reason in ((2, "Driver"), (5, "Power")):
        confirmed(as_admin, *form("maintenance", "t1", starts_at=in_hours(hours), reason=reason))
    for reason in ("Driver", "Power"):
        as_admin.post(f"/admin/nodes/holds/batches/{NodeHold.objects.get(reason=reason).batch}/lift/")
    assert news(world.carol) == [
        "Job endless will be preempted: Driver",
        "Job endless will be preempted: Power",
        "Job endless will not be preempted after all: Power",
    ]


def test_a_window_that_is_brought_forward_to_now_gives_no_all_clear(world, as_admin):
    on_t1(world, "endless")
    confirmed(as_admin, *form("maintenance", "t1", starts_at=in_hours(2), reason="Driver"))
    confirmed(as_admin, batch_url("change"), {"reason": "At once"})
    assert news(world.carol)[1:] == ["Job endless will be preempted: At once"]


def test_a_job_that_starts_after_the_booking_is_warned_too(world, as_admin, wait):
    confirmed(as_admin, *form("maintenance", "t1", starts_at=in_hours(24 * 14), reason="Power"))
    wait(60)
    on_t1(world, "late")
    on_t1(world, "brief", roost={"maxRuntime": "1h"})
    for _ in range(2):
        watch.watch()
    assert news(world.carol) == ["Job late will be preempted: Power"]


def test_running_maintenance_is_extended_for_one_node_with_no_gap(world, as_admin, later):
    end = in_hours(1)
    confirmed(as_admin, *form("maintenance", "t1", "v1", ends_at=end))
    url = f"/admin/nodes/holds/{NodeHold.objects.get(node='t1').pk}/change/"
    page = as_admin.get(url)
    assert list(page.context["form"].fields) == ["reason", "ends_at"] and f'value="{end}"' in page.text
    longer = {"reason": "why", "ends_at": in_hours(3)}
    gaps = as_admin.post(url, longer).context["form"].review.impact.gaps
    assert any(gap.message.startswith(f"From {end.replace('T', ' ')} UTC") for gap in gaps)
    assert len(confirmed(as_admin, url, longer).context["batches"]) == 2
    later(hours=2)
    assert nodes_in(as_admin, "maintenance") == ["t1"] and NodeHold.objects.count() == 2


def test_a_drain_gets_a_deadline_and_bad_changes_are_errors_at_their_fields(world, as_admin, later):
    job = on_t1(world, "slow")
    confirmed(as_admin, *form("drain", "t1"))
    url = batch_url("change")
    for fields, field, cause in [
        ({"reason": " "}, "reason", "Say why"),
        ({"empty_by": in_hours(-1)}, "empty_by", "has passed"),
        ({"empty_by": in_hours(3), "ends_at": in_hours(2)}, "ends_at", "after the start"),
    ]:
        errors = as_admin.post(url, {"reason": "why", **fields}).context["form"].errors
        assert list(errors) == [field] and cause in errors[field][0]
    deadline = in_hours(1)
    confirmed(as_admin, url, {"reason": "why", "empty_by": deadline})
    later(hours=2)
    world.tick()
    assert job.preemptions.get().rule == "hold"
    confirmed(as_admin, url, {"reason": "A deadline that has passed may stay", "empty_by": deadline})


def test_what_fails_its_health_check_stays_out_until_an_admin_insists(as_admin, watcher):
    watcher.by_gpu = gpus_of("t1", 4) | gpus_of("v1", 8) | gpus_of("v2", 8)
    watcher.run(2)
    confirmed(as_admin, *form("maintenance", "t1", "v1", "v2", "v3"))
    confirmed(as_admin, *form("fault", "v2", gpus=[5]))
    del watcher.by_gpu["t1", 2]
    watcher.by_gpu |= {
        ("v1", 0): {"stray_mib": 9000},
        ("v1", 1): {"ecc_errors": 2},
        ("v2", 5): {"ecc_errors": 9},
    }
    watcher.run(2)

    checks = {each.node: each for each in as_admin.get(batch_url("lift")).context["checks"]}
    assert {node: (each.verdict, each.faults) for node, each in checks.items()} == {
        "t1": ("failed", "No reading comes from GPU 2 any more."),
        "v1": (
            "failed",
            "Uncorrected ECC errors on GPU 1. Something that is no job holds the memory of GPU 0.",
        ),
        "v2": ("passed", ""),
        "v3": ("unknown", ""),
    }
    assert "7 GPUs answered" in node_page(as_admin, "v2")
    text = as_admin.post(batch_url("lift"), follow=True).text
    assert "In service: v2, v3." in text and "t1 stays out. Faulty: Failed its health check." in text

    for insisting, expected in (({}, ["v2", "v3"]), ({"despite_failures": "on"}, ["t1", "v2", "v3"])):
        as_admin.post(f"/admin/nodes/holds/{NodeHold.objects.standing().get(node='t1').pk}/lift/", insisting)
        assert nodes_in(as_admin, "in-service") == expected


def test_missing_readings_fail_no_node(watcher, wait):
    assert node_checks.check([("t1", None)])[0].message == "Nothing reads the GPUs."
    watcher.by_gpu = gpus_of("t1", 4)
    watcher.run(2)
    wait(3600)
    assert node_checks.check([("t1", None)])[0].findings == [("unknown", "There are no current readings.")]


def test_a_window_that_ends_by_itself_is_checked_just_before(world, as_admin, watcher, wait):
    confirmed(as_admin, *form("maintenance", "t1", "v1", ends_at=in_hours(1)))
    watcher.by_gpu = gpus_of("t1", 4, ecc_errors=1) | gpus_of("v1", 8)
    for seconds, alerts in ((0, 0), (52 * 60, 1), (0, 1)):
        wait(seconds)
        watcher.run(2)
        watch.watch()
        assert len(news(world.admin)) == alerts
    wait(600)
    assert nodes_in(as_admin, "in-service") == ["v1", "v2", "v3"]

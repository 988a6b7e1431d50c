from datetime import timedelta

from django.utils import timezone

from scheduler.models import NodeHold, UserLimit, VirtualCluster
from scheduler.services import holds, limits
from tests.monitoring.conftest import watcher  # noqa: F401

DRAIN = {"kind": "drain", "nodes": ["t1", "v1"], "reason": "driver"}


def test_a_dry_run_returns_the_preview_and_stores_nothing(world, api):
    world.run("busy", user=world.carol, vc="vision", sku="T4")
    body = {"kind": "fault", "nodes": ["t1"], "reason": "ECC", "preemptNow": True, "dryRun": True}
    preview = api(world.admin).send("POST", "/holds", body).json()
    assert [(job["username"], job["name"], job["outcome"]) for job in preview["jobs"]] == [
        ("carol", "busy", "preempted")
    ]
    assert [gap["virtualClusters"] for gap in preview["guaranteeGaps"]] == [["vision"]]
    assert api(world.admin).error("POST", "/holds?dryRun=true", DRAIN)[0] == 400
    assert not NodeHold.objects.exists()


def test_holds_are_placed_listed_and_lifted(world, api):
    world.run("busy", user=world.carol, vc="vision", sku="T4")
    admin, deadline = api(world.admin), (timezone.now() + timedelta(hours=1)).replace(microsecond=0)
    reply = admin.send("POST", "/holds", {**DRAIN, "emptyBy": deadline.isoformat()})
    t1, v1 = reply.json()["holds"]
    assert (reply.status_code, t1["state"], v1["state"], t1["author"]) == (
        201,
        "draining",
        "drained",
        "admin",
    )
    assert (t1["nodeTasks"], t1["nodeEmptyBy"]) == (1, f"{deadline:%Y-%m-%dT%H:%M:%SZ}")
    assert admin.get("/holds?node=t1") == [admin.get(f"/holds/{t1['id']}")] == [t1]

    admin.send("POST", "/holds", {"kind": "fault", "nodes": ["v1"], "gpus": [3], "reason": "ECC"})
    result = admin.send("DELETE", f"/holds/batches/{t1['batch']}").json()
    assert [(hold["state"], hold["liftedBy"]) for hold in result["lifted"]] == [("ended", "admin")] * 2
    assert [(hold["node"], hold["gpu"]) for hold in result["remaining"]] == [("v1", 3)]
    assert admin.send("DELETE", f"/holds/{t1['id']}").json()["lifted"] == []
    assert [len(admin.get(f"/holds?{query}")) for query in ("", "withEnded=true", "offset=1")] == [1, 3, 0]


def test_roosts_own_holds_and_unknown_ones_cannot_be_lifted(world, api):
    holds.sync_system_holds("probe", {"v1": "silent"})
    admin = api(world.admin)
    assert admin.error("DELETE", f"/holds/{NodeHold.objects.get().pk}") == (403, "ForbiddenUserError")
    for key in ("999999", "9" * 30, "x", "batches/none"):
        assert admin.error("DELETE", f"/holds/{key}") == (404, "NoHoldError")


def test_a_refusal_begins_with_the_field(world, api):
    admin = api(world.admin)
    for changes, beginning in [
        ({"kind": "melt"}, "kind: Give one of cordon"),
        ({"nodes": []}, "nodes: Choose at least one"),
        ({"nodes": ["v9"]}, "nodes: The cluster has no node v9"),
        ({"reason": ""}, "reason: Say why"),
        ({"gpus": [0]}, "gpus: Single GPUs can only be marked as faulty"),
        ({"emptyBy": "2031-01-01T00:00"}, "emptyBy: Give an ISO 8601 time with its zone"),
        ({"emptyBy": "0001-01-01T00:00+10:00"}, "emptyBy: Give an ISO 8601 time"),
        ({"endsAt": 17}, "endsAt: Not a valid string"),
        ({"startsAt": (timezone.now() + timedelta(days=1)).isoformat()}, "startsAt: Only maintenance"),
        ({"kind": "cordon", "preemptNow": True}, "preemptNow: Only a drain or a fault"),
        ({"dryrun": True}, "dryrun: Unknown key"),
    ]:
        reply = admin.send("POST", "/holds", DRAIN | changes)
        assert reply.status_code == 400 and reply.json()["message"].startswith(beginning)


def test_a_vcs_policy_and_limits_can_be_read(world, api):
    vc = VirtualCluster.objects.get(name="default")
    limits.save_limit(UserLimit(vc=vc, user=world.bob, sku="V100", share_gpus=2, cap_jobs=0))
    admin = api(world.admin)
    policy = admin.get("/virtual-clusters/default/policy")
    assert (policy["queuePolicy"], policy["minDruDiff"], policy["maxBorrowedGpus"]) == ("backfill", 0.5, None)
    assert admin.get("/virtual-clusters/default/limits") == [
        {
            "id": UserLimit.objects.get().pk,
            "username": "bob",
            "skuType": "V100",
            "share": {"gpu": 2, "cpu": None, "memory": None},
            "cap": {"gpu": None, "cpu": None, "memory": None, "jobs": 0},
        }
    ]
    assert admin.error("GET", "/virtual-clusters/none/policy") == (404, "NoVirtualClusterError")


def test_a_hold_is_changed_in_place_and_what_is_left_out_stays(world, api):
    admin, end = api(world.admin), f"{timezone.now() + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    t1, _ = admin.send("POST", "/holds", {**DRAIN, "endsAt": end}).json()["holds"]
    batch = f"/holds/batches/{t1['batch']}"
    assert "jobs" in admin.send("PUT", batch, {"reason": "Only tried", "dryRun": True}).json()
    assert admin.send("PUT", batch, {"startsAt": end}).json()["message"].startswith("startsAt: It has begun")
    admin.send("PUT", f"/holds/{t1['id']}", {"endsAt": None})
    admin.send("PUT", batch, {"reason": "Firmware"})
    assert [(hold["node"], hold["reason"], hold["endsAt"]) for hold in admin.get("/holds")] == [
        ("v1", "Firmware", end),
        ("t1", "driver", None),
    ]


def test_a_node_that_fails_its_check_is_lifted_into_a_fault_unless_forced(world, api, watcher):  # noqa: F811
    admin = api(world.admin)
    (hold,) = admin.send("POST", "/holds", {**DRAIN, "nodes": ["t1"]}).json()["holds"]
    watcher.by_gpu = {("t1", 0): {"ecc_errors": 3}}
    watcher.run(2)
    assert admin.get("/nodes/t1/check")["verdict"] == "failed"
    (fault,) = admin.send("DELETE", f"/holds/{hold['id']}").json()["remaining"]
    assert (fault["kind"], fault["author"]) == ("fault", "Roost")
    assert admin.send("DELETE", f"/holds/{fault['id']}?despiteFailures=true").json()["remaining"] == []

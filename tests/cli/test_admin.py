import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock

from roost import ApiError, Client
from tests.support.parts import wait_for

NEXT_MONTH = f"{datetime.now(UTC) + timedelta(days=30):%Y-%m-%d}"


def test_a_node_is_drained_after_a_preview_and_a_fault_outlasts_resuming(roost, admin):
    roost("run", "--name", "in-the-way", "--gpus", "1", "sleep 600")
    node = wait_for(lambda: Client().job("in-the-way").tasks[0].node, "the job to be placed")
    drain = "admin", "drain", node, "--now", "-r", "New driver"
    assert "Only an admin" in roost.text(*drain, status=1)
    assert "in-the-way alice default preempted" in admin.text(*drain, "--dry-run")
    assert admin.json("admin", "holds") == []
    assert "has your note" in admin.text("admin", "nudge", "alice~in-the-way", "Please move")
    assert "Stopped 1" in admin.text("admin", "user", "offboard", "alice", "--stop", "Left")

    admin(*drain)
    admin("admin", "cordon", node, "-r", "And more", "--until", f"{NEXT_MONTH}T12:00")
    (fault,) = admin.json("admin", "fault", node, "--gpu", "3", "-r", "ECC errors")["holds"]
    assert "New driver" in admin.text("admin", "nodes", node)
    assert "Faulty hardware: 1" in admin.text("admin", "attention")
    assert roost.json("cluster", "nodes")[node]["gpuAvailable"] == 0
    assert f"keeps hold {fault['id']}" in admin.text("admin", "resume", node)
    assert [hold["id"] for hold in admin.json("admin", "holds")] == [fault["id"]]
    admin("admin", "resume", "--hold", str(fault["id"]))
    assert "All nodes are in service" in admin.text("admin", "holds")
    assert "no node named" in admin.text("admin", "resume", "misspelt", status=1)
    assert "ECC errors" in admin.text("admin", "audit", "--by", "admin", "--values")


def test_a_vc_gets_a_quota_a_policy_and_people(server, admin):
    assert "No job would be hit" in admin.text("admin", "vc", "set", "speech", "T4-NODE=1", "--dry-run")
    assert "speech" not in admin.json("cluster")
    admin("admin", "vc", "set", "speech", "T4-NODE=1")
    admin("admin", "vc", "move", "language", "speech", "A100-NODE", "--until", "3d")
    assert admin.json("admin", "vc", "set", "speech", "T4-NODE=0")["cells"] == {"A100-NODE": 1}
    assert "speech yes 8 0 8 A100" in admin.text("cluster")
    assert "A100 1 12 96 GiB" in admin.text("cluster", "skus", "--vc", "speech")
    admin("admin", "vc", "policy", "speech", "rebalance=true", "maxWaitSeconds=1800")
    assert "maxWaitSeconds 1800" in admin.text("admin", "vc", "policy", "speech")
    assert "maxWait: Unknown key" in admin.text("admin", "vc", "policy", "speech", "maxWait=1", status=1)
    for most in ("2", "4"):
        admin("admin", "vc", "cap", "speech", "--gpus", most)
    assert admin.text("admin", "vc", "show", "speech").endswith("USER MOST GPUS each user 4")

    password = admin("admin", "user", "add", "bob", "--vc", "speech").stdout.strip()
    assert Client.sign_in(server.url, "bob", password).username == "bob"
    admin("admin", "user", "set", "bob", "--email", "bob@example.org")
    assert "bob no bob@example.org default, speech" in admin.text("admin", "user", "list")
    Path("class.csv").write_text("Username;Email\r\ncarol;carol@example.org\r\n", "utf-8-sig")
    admin("admin", "user", "import", "class.csv", "--vc", "speech", "--last-day", NEXT_MONTH)
    assert "carol carol@example.org http" in admin.text("admin", "user", "invitations")
    admin("admin", "member", "add", "speech", "bob", "--lead")
    assert admin.text("admin", "member", "list", "speech").endswith(f"bob yes - carol no {NEXT_MONTH}")
    admin("admin", "member", "remove", "speech", "carol")
    assert [each["username"] for each in admin.json("admin", "member", "list", "speech")] == ["bob"]
    admin("admin", "user", "remove", "bob", "--yes")

    (move,) = admin.json("admin", "vc", "moves")
    assert "back from VC speech" in admin.text("admin", "vc", "revert", str(move["id"]))
    assert "no move" in admin.text("admin", "vc", "keep", str(move["id"]), status=1)
    admin("admin", "vc", "delete", "speech", "--yes")
    assert "speech" not in admin.json("cluster")


def test_a_hold_is_amended_alone_or_with_its_batch(admin):
    nodes = [each["name"] for each in admin.json("admin", "nodes")[-2:]]
    first, second = admin.json("admin", "cordon", *nodes, "-r", "Fan", "--until", "1h")["holds"]
    assert "a local time" in admin.text("admin", "amend", str(first["id"]), "--until", "18:00:00", status=2)
    admin("admin", "amend", str(first["id"]), "-r", "Fans")
    admin("admin", "amend", str(second["id"]), "--no-end", "--alone")
    assert "both given and removed" in admin.text(
        "admin", "amend", "1", "--no-end", "--until", "2h", status=2
    )
    assert [(hold["reason"], hold["endsAt"]) for hold in admin.json("admin", "holds")] == [
        ("Fans", None),
        ("Fans", first["endsAt"]),
    ]
    admin("admin", "resume", "--force", *nodes)
    assert admin.json("admin", "holds") == []


def test_a_rule_is_armed_and_disarmed_by_its_name(admin):
    admin("admin", "arm", "Long running")
    assert "Long running yes" in admin.text("admin", "rules")
    admin("admin", "disarm", "Long running")
    assert "Long running no" in admin.text("admin", "rules")
    assert "The rules are: " in admin.text("admin", "arm", "Idle", status=1)


def test_keeping_a_job_goes_on_after_an_alert_that_is_refused(roost, monkeypatch):
    alerts = [{"id": 2, "rule": "Strict"}, {"id": 1, "rule": "Idle"}]
    replies = [alerts, ApiError(403, {"message": "No."}), {"snoozedUntil": "2030-01-31T18:00:00Z"}]
    monkeypatch.setattr("roost.Client.call", Mock(side_effect=replies))
    said = roost.text("keep", "alice~train", status=1)
    assert "Idle leaves alice~train alone" in said and "Strict: No." in said


def test_a_request_for_access_is_withdrawn_or_declined(roost, admin):
    admin("admin", "vc", "set", "closed")
    for answer in (
        lambda: roost("access", "withdraw", "closed"),
        lambda: admin("access", "decline", "closed", "alice"),
    ):
        roost("access", "ask", "closed", "Please")
        assert "alice closed" in admin.text("access", "list")
        answer()
        assert roost.json("access", "list") == []
    admin("admin", "vc", "delete", "closed", "--yes")


def test_the_cluster_and_its_usage_come_as_tables(admin):
    for verb, path in (("profiles", "/device-profiles"), ("storages", "/storages")):
        listed = admin.json("cluster", verb)
        assert listed == json.loads(admin("api", "get", path).stdout)
        assert all(
            each["name"] in admin.text("cluster", verb)
            for each in (listed if verb == "profiles" else listed[verb])
        )
    assert "Total" in admin.text("usage", "--by", "user")
    assert "language" in admin("usage", "--csv").stdout
    assert "vc: " in admin.text("usage", "--vc", "nowhere", status=1)

"""Rules, alerts, webhooks, notifications and figures."""

import json

import pytest

from scheduler.models import AuditEntry
from scheduler.monitoring.conditions import Condition
from scheduler.services import delivery, watch
from tests.support.made_readings import backdate, store_readings
from tests.support.web_server import WebServer

RULE = {"name": "Old", "condition": "long_running", "durationSeconds": 60, "jobAction": "stop"}


def test_a_rule_observes_until_armed_and_then_its_owner_can_keep_the_job(world, api):
    backdate(world.run("train"), 120)
    admin, alice = api(world.admin), api(world.alice)
    path = f"/alert-rules/{admin.do('POST', '/alert-rules', RULE, 201)['id']}"
    watch.watch()
    (alert,) = admin.do("PUT", f"{path}/armed", {"value": True, "dryRun": True})["alerts"]
    assert alert["actions"] == ["warn alice", "stop the job 1h later"]
    assert (admin.get(path)["armed"], alice.get("/jobs/alice~train/alerts")) == (False, [])

    admin.do("PUT", f"{path}/armed", {"value": True})
    assert [each["rule"] for each in alice.get("/jobs/alice~train/alerts")] == ["Old"]
    snooze = f"/alerts/{alert['id']}/snooze"
    assert api(world.carol).error("PUT", snooze) == (404, "NoAlertError")
    assert api(world.bob).error("PUT", snooze) == alice.error("PUT", snooze, {"duration": "9d"})
    assert alice.do("PUT", snooze)["snoozedUntil"]
    assert (alice.get("/alerts"), admin.get("/attention")["alerts"]["totalCount"]) == ([], 1)
    assert admin.do("DELETE", snooze)["snoozedUntil"] is None
    assert "not snoozed" in admin.refusal("DELETE", snooze)
    assert admin.do("PUT", f"{path}/snooze", {"duration": "1h"})["snoozedUntil"]
    assert admin.do("DELETE", f"{path}/snooze")["snoozedUntil"] is None
    admin.do("DELETE", path)
    assert admin.get("/alerts/history?withResolved=true") == []


def test_every_condition_has_working_defaults_and_refuses_what_does_not_suit_it(world, api):
    admin = api(world.admin)
    made = {
        each: admin.do("POST", "/alert-rules", {"name": each, "condition": each}, 201) for each in Condition
    }
    ecc = f"/alert-rules/{made[Condition.ECC]['id']}"
    assert admin.do("PUT", ecc, {"threshold": 3, "cordons": True})["threshold"] == 3
    assert admin.refusal("PUT", ecc, {"jobAction": "stop"}).startswith("jobAction:")
    assert admin.error("PUT", ecc, {"name": Condition.IDLE}) == (409, "ConflictRuleError")
    idle = f"/alert-rules/{made[Condition.IDLE]['id']}"
    admin.do("PUT", idle, {"virtualClusters": ["vision"]})
    assert admin.do("PUT", idle, {"tag": "idle"})["virtualClusters"] == ["vision"]


def test_a_webhook_is_called_and_its_address_is_never_shown(world, api, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    admin, alice = api(world.admin), api(world.alice)
    with WebServer() as target:
        hook = {"name": "chat", "url": f"{target.url}/hidden", "signingKey": "hidden too"}
        path = f"/webhooks/{admin.do('POST', '/webhooks', hook, 201)['id']}"
        assert alice.refusal("PUT", "/notifications/subscription", {"webhook": "chat"}).startswith("webhook:")
        admin.do("PUT", path, {"virtualClusters": ["default"]})
        admin.do("POST", f"{path}/test", status=202)
        delivery.send_due()
    assert admin.get(path)["calls"][0]["sentAt"]
    assert alice.do("PUT", "/notifications/subscription", {"webhook": "chat"})["webhook"] == "chat"
    rule = admin.do("POST", "/alert-rules", {**RULE, "webhook": "chat"}, 201)
    assert admin.do("PUT", f"/alert-rules/{rule['id']}", {"tag": "old"})["webhook"] == "chat"
    assert "calls this webhook" in admin.refusal("DELETE", path)
    assert "hidden" not in json.dumps([admin.get(path), list(AuditEntry.objects.values_list("values"))])


def test_news_that_was_asked_for_arrives_and_is_marked_read(world, api):
    alice = api(world.alice)
    alice.do("PUT", "/notifications/subscription", {"changes": ["failed"]})
    world.end(world.run("train"), 3)
    (note,) = alice.get("/notifications?unread=true")
    assert (note["kind"], api(world.bob).get("/notifications")) == ("failed", [])
    assert alice.do("POST", "/notifications/read", {"upTo": note["id"]}) == {"unread": 0}


def test_usage_covers_only_the_callers_vcs(world, api, wait):
    job = world.run("train", gpus=2)
    wait(1800)
    world.end(job)
    (row,) = api(world.bob).get("/usage?by=user")["data"]
    assert (row["user"], row["allocatedGpuHours"], row["usedGpuHours"]) == ("alice", pytest.approx(1), None)
    assert "alice,,1.000" in api(world.bob).send("GET", "/usage.csv?by=user").text
    carol = api(world.carol)
    assert carol.get("/usage?by=user")["data"] == []
    assert carol.refusal("GET", "/usage?vc=default").startswith("vc:")


def test_the_map_shows_an_outsider_who_holds_gpus_but_not_the_job(world, api):
    world.run("train", gpus=2)
    for user, name in ((world.bob, "train"), (world.carol, None)):
        (tile,) = (each for each in api(user).get("/cluster/map")["data"] if each["occupants"])
        assert [(each["username"], each["jobName"]) for each in tile["occupants"]] == [("alice", name)]
    assert (tile["free"]["gpu"], [cell["state"] for cell in tile["cells"]].count("allocated")) == (6, 2)
    shares = api(world.carol).get("/cluster/health")["virtualClusters"]
    assert shares["default"] == {"V100": {"owned": 16, "allocated": 2, "borrowed": 0}}


def test_readings_are_null_where_nothing_was_read(world, api):
    job = world.run("train", gpus=2)
    backdate(job, 600)
    store_readings(job, [80, None])
    alice = api(world.alice)
    ((_, line),) = alice.get("/jobs/alice~train/readings")["gpus"]["utilisation"].items()
    assert set(line) == {None, 80}
    assert max(filter(None, alice.get("/cluster/activity?range=1h")["unknown"])) == 1
    assert api(world.carol).error("GET", "/cluster/activity?vc=default") == (403, "ForbiddenUserError")
    node = api(world.admin).get(f"/nodes/{job.task_attempts.get().node}/readings")
    assert len(node["gpus"]["utilisation"]) == 1


def test_a_log_is_searched_for_text_or_for_errors(world, api):
    world.end(world.run("train"), 1, output="step 1\nValueError: bad\n")
    path = "/jobs/alice~train/attempts/0/taskRoles/main/taskIndex/0/attempts/0/logs/search"
    assert api(world.bob).get(f"{path}?text=STEP")["matches"] == [{"offset": 0, "text": "step 1"}]
    assert [match["text"] for match in api(world.bob).get(path)["matches"]] == ["ValueError: bad"]

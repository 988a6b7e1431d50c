"""Requests that must not do what they seem to say."""

from scheduler.models import AlertRule, Job
from scheduler.services import alert_rules, ownership
from tests.support.job_files import job_file


def test_reads_follow_a_transferred_job_and_changes_are_told_where_it_went(world, api):
    ownership.transfer(world.admin, world.run("train"), world.bob)
    old, caller = "/jobs/alice~train", api(world.alice)
    assert caller.get(old)["jobStatus"]["username"] == "bob"
    assert caller.get(f"{old}/events")["data"][0]["reason"] == "Transferred"
    assert "bob~train has no attempt 7" in caller.do("GET", f"{old}/attempts/7", status=404)["message"]
    refusal = api(world.admin).do("PUT", f"{old}/executionType", {"value": "STOP"}, 404)
    assert refusal["message"] == "Job alice~train was transferred, and is now bob~train."
    for method, path in (("GET", old), ("DELETE", old)):
        assert "bob" not in api(world.carol).do(method, path, status=404)["message"]
    world.submit("train")
    assert caller.get(old)["jobStatus"]["username"] == "alice"


def test_a_dry_run_is_refused_where_there_is_none(world, api):
    reply = api(world.alice).send("POST", "/jobs?dryRun=true", job_file("train"), "text/yaml")
    assert reply.json()["message"] == "dryRun: This route takes no such option in its address."
    assert not Job.objects.exists()


def test_deleting_a_vc_does_not_turn_its_rule_on_all_the_others(world, api):
    alert_rules.ship_rules()
    admin, rule = api(world.admin), AlertRule.objects.get(name="No GPU use")
    admin.do("PUT", f"/alert-rules/{rule.pk}", {"virtualClusters": ["vision"]})
    assert "No GPU use covers only VC vision" in admin.refusal("DELETE", "/virtual-clusters/vision")
    admin.do("PUT", f"/alert-rules/{rule.pk}", {"virtualClusters": ["vision", "default"]})
    admin.do("DELETE", "/virtual-clusters/vision")

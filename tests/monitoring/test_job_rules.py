import os
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from scheduler.core import exits
from scheduler.models import Alert, AlertRule, JobAction, Notification, VirtualCluster
from scheduler.services import accounts, alert_actions, alert_rules, alerts, readings
from scheduler.services.errors import Forbidden, Refused
from scheduler.services.stores import log_store

IDLE = {"utilisation": 0, "memory_mib": 30_000}


def firing():
    return {(alert.rule.name, alert.job.name): alert for alert in Alert.objects.firing()}


@pytest.fixture
def notebook(world, watcher):
    """Idle from its start, under a rule that warns after 10 minutes and stops 10 minutes later."""
    watcher.rule("No GPU use", duration_seconds=600, warning_seconds=600, keep_seconds=1200)
    watcher.by_job["notebook"] = IDLE
    return world.run("notebook")


def test_early_work_does_not_protect_a_job_that_then_sits_idle(world, watcher, mail):
    watcher.rule("No GPU use", duration_seconds=3600)
    job = world.run("notebook")
    watcher.run(10)
    watcher.by_job["notebook"] = IDLE
    watcher.run(58)
    assert mail.mails == []

    watcher.run(2)
    world.restart()
    watcher.run(58)
    (warning,) = mail.to("alice")
    text = warning.get_content()
    assert re.search("▇.?▁▁▁", text) and "it will be stopped in 1h" in text
    assert f"https://roost.example.org/jobs/alice/notebook/alerts/{Alert.objects.get().pk}/" in text
    assert (world.state(job), [tag.name for tag in job.tags.all()]) == ("RUNNING", ["idle-gpus"])

    watcher.run(2)
    assert world.state(job) == "STOPPING"
    assert (
        "under the rule No GPU use. For 1h it has not used" in job.events.get(reason="StopRequested").message
    )
    watcher.run(2)
    assert mail.subjects("alice")[1:] == ["Job notebook was stopped: No GPU use"]
    assert firing() == {}


def test_admins_are_warned_in_place_of_an_owner_who_has_left(world, watcher, notebook):
    accounts.update_user(world.alice, is_active=False)
    watcher.run(10)
    assert [each.user for each in Notification.objects.all()] == [world.admin]


def test_real_activity_clears_the_warning(world, watcher, notebook):
    watcher.run(18)
    assert Alert.objects.get().acts_at
    del watcher.by_job["notebook"]
    watcher.run(20)
    assert (world.state(notebook), firing()) == ("RUNNING", {})


def test_a_rule_only_observes_until_it_is_armed_and_then_still_warns_first(world, watcher, notebook):
    watcher.rule("No GPU use", is_armed=False)
    watcher.run(30)
    assert len(firing()) == 1
    assert (Notification.objects.count(), notebook.tags.count(), world.state(notebook)) == (0, 0, "RUNNING")

    watcher.rule("No GPU use")
    watcher.run(10)
    assert (world.alice.notifications.count(), world.state(notebook)) == (1, "RUNNING")
    watcher.run(2)
    assert world.state(notebook) == "STOPPING"


def test_a_job_that_its_owner_keeps_is_warned_anew_before_it_is_stopped(world, watcher, notebook):
    watcher.run(18)
    alert = Alert.objects.get()
    for user, seconds in [(world.bob, None), (world.alice, 10**6)]:
        with pytest.raises(Forbidden):
            alerts.snooze(user, alert, seconds)
    alerts.snooze(world.alice, alert)
    watcher.run(28)
    assert (world.alice.notifications.count(), world.state(notebook)) == (2, "RUNNING")
    watcher.run(2)
    assert world.state(notebook) == "STOPPING"
    with pytest.raises(Refused, match="already acted"):
        alerts.snooze(world.admin, alert, 60)


def test_a_rule_can_wait_for_someone_who_needs_the_gpus(world, watcher, notebook):
    watcher.rule("No GPU use", only_when_waiting=True)
    watcher.run(30)
    assert not Notification.objects.exists()
    world.run("large", gpus=8, instances=2, user=world.bob)
    watcher.run(12)
    assert world.state(notebook) == "STOPPING"


def test_a_rule_covers_only_its_vcs(world, watcher, notebook):
    alert_rules.save_rule(AlertRule.objects.get(), VirtualCluster.objects.filter(name="vision"))
    watcher.run(12)
    assert firing() == {}


def test_missing_readings_neither_stop_a_warned_job_nor_resolve_its_alert(world, watcher, notebook):
    watcher.run(18)
    watcher.by_job["notebook"] = {}
    watcher.run(30)
    assert (world.state(notebook), Alert.objects.firing().get().is_unknown) == ("RUNNING", True)


def test_roosts_own_downtime_is_not_idleness(world, watcher, wait, notebook):
    wait(86400)
    watcher.run(6)
    assert firing() == {}


def test_a_job_is_not_stopped_while_its_warning_cannot_be_sent(world, watcher, mail, notebook):
    with mail.outage():
        watcher.run(30)
    watcher.run(10)
    assert (len(mail.to("alice")), world.state(notebook)) == (1, "RUNNING")
    watcher.run(20)
    assert world.state(notebook) == "STOPPING"


def test_the_shipped_rules_leave_honest_jobs_alone(world, watcher, mail):
    alert_rules.ship_rules()
    AlertRule.objects.update(is_armed=True)
    for name, gpus in [("one-of-eight", 8), ("loading", 1), ("serving", 1), ("blind", 1), ("trickle", 1)]:
        world.run(name, gpus=gpus)
    world.submit("waits", gpus=8)
    watcher.by_job = {
        "one-of-eight": lambda position: {"utilisation": 0 if position else 95},
        "loading": IDLE,
        "blind": {"memory_mib": 100},
        "trickle": {"utilisation": 4},
    }
    for minutes in range(0, 132, 22):
        watcher.by_job["serving"] = IDLE
        watcher.run(20)
        watcher.by_job.pop("loading", None)
        del watcher.by_job["serving"]
        watcher.run(2)
        if minutes == 88:
            readings.downsample()

    found = firing()
    assert found.keys() == {
        ("No readings", "blind"),
        ("Some GPUs idle", "one-of-eight"),
        ("Low GPU use", "trickle"),
    }
    assert "7 of its 8 GPUs have been idle" in found["Some GPUs idle", "one-of-eight"].message
    assert mail.subjects("admin") == ["No readings: job alice~blind"]
    assert len(mail.to("alice")) == 2


@pytest.mark.parametrize("least_failed", [1, -1])
def test_only_a_silent_job_at_full_use_and_idle_power_is_possibly_hung(world, watcher, least_failed):
    watcher.rule("Possibly hung", duration_seconds=600)
    stuck = {"utilisation": 100, "power_watts": 70, "power_limit_watts": 400}
    watcher.by_job = {"stuck": stuck, "chatty": stuck, "working": {**stuck, "power_watts": 380}}
    role = {"completion": {"minFailedInstances": least_failed}}
    jobs = {name: world.run(name, gpus=2, instances=2, role=role) for name in watcher.by_job}
    task = jobs["chatty"].task_attempts.first()
    world.write_log(task, "step 1\n")
    os.utime(log_store().path(task.uid, "all"), (0, timezone.now().timestamp() + 3600))
    watcher.run(12)
    assert list(firing()) == [("Possibly hung", "stuck")]
    assert world.state(jobs["stuck"]) == "RUNNING"

    watcher.rule("Possibly hung", job_action=JobAction.RESTART, warning_seconds=60)
    watcher.run(4)
    world.end(jobs["stuck"], 143)
    watcher.run(2)
    job = jobs["stuck"]
    assert (job.attempts.first().exit_code, world.state(job), job.accountable_retries) == (
        exits.RESTARTED,
        "RUNNING",
        0,
    )


def test_a_long_job_is_reported_once_by_webhook_and_again_when_it_ends(world, watcher, wait, hook):
    watcher.rule("Long running", webhook_id=hook.webhook.pk)
    job = world.run("marathon", gpus=0)
    wait(5 * 86400)
    watcher.run(6)
    world.end(job)
    watcher.run(2)
    assert [(each["event"], each["job"]["name"]) for each in hook.payloads] == [
        ("alert", "alice~marathon"),
        ("resolved", "alice~marathon"),
    ]


def test_on_a_large_cluster_each_rule_about_jobs_has_one_turn_in_a_lap(world, monkeypatch):
    world.run("large", instances=2)
    alert_rules.ship_rules()
    judged = []
    monkeypatch.setattr(alerts, "TASKS_FOR_EACH_TURN", 1)
    monkeypatch.setattr(alerts, "evaluate", judged.append)
    for _ in range(3):
        alerts.evaluate_rules()
    for rule in AlertRule.objects.all():
        assert judged.count(rule.pk) == (1 if rule.kind.is_about_jobs else 3)


def test_a_round_makes_as_many_queries_for_five_alerts_as_for_one(world, watcher, notebook):
    def queries_of_a_round():
        watcher.run(12)
        with CaptureQueriesContext(connection) as queries:
            alerts.evaluate(rule.pk)
        return len(queries)

    rule = watcher.rule("No GPU use", only_when_waiting=True)
    for_one = queries_of_a_round()
    for name in "abcd":
        watcher.by_job[world.run(name).name] = IDLE
    assert (queries_of_a_round(), len(firing())) == (for_one, 5)


def test_warnings_beyond_a_rounds_limit_follow_in_the_next(world, watcher, notebook, monkeypatch):
    monkeypatch.setattr(alert_actions, "MOST_WARNINGS_AT_ONCE", 1)
    watcher.by_job[world.run("second").name] = IDLE
    watcher.run(10)
    assert (len(firing()), Notification.objects.count()) == (2, 1)
    watcher.run(2)
    assert Notification.objects.count() == 2


def test_an_alert_opens_only_while_the_last_sweep_agrees_and_then_goes_by_its_window(
    world, watcher, notebook
):
    AlertRule.objects.all().delete()
    alert_rules.save_rule(AlertRule(name="Low", condition="low_use", threshold=10, duration_seconds=1200))
    watcher.run(18)
    for percent, is_firing in ((20, False), (0, True), (20, True)):
        watcher.by_job["notebook"] = {"utilisation": percent}
        watcher.run(2)
        assert bool(firing()) is is_firing


def test_jobs_are_unmeasured_when_the_sweeps_themselves_stop(world, watcher, wait):
    rule = watcher.rule("No readings")
    world.run("train")
    watcher.run(2)
    wait(rule.duration_seconds)
    alerts.evaluate(rule.pk)
    assert list(firing()) == [("No readings", "train")]

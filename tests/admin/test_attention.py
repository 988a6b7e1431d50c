import pytest

from scheduler.core.holds import HoldKind
from scheduler.models import Alert, AuditEntry, Monitor
from scheduler.services import accounts, alert_rules, delivery, holds, webhooks

PAGE = "/admin/attention/"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def idle(world, watcher):
    """Lets a job sit idle under a rule with these settings, and returns its alert."""

    def idle(**settings):
        watcher.rule("No GPU use", duration_seconds=240, **settings)
        world.run("notebook")
        watcher.by_job["notebook"] = {"utilisation": 0}
        watcher.run(6)
        return Alert.objects.firing().get()

    return idle


def status(client):
    (row,) = client.get(PAGE).context["alerts"]
    return row.status


def test_a_healthy_cluster_is_calm_but_one_without_readings_is_not(world, as_admin, watcher, wait):
    assert "Nothing reads the GPUs" in as_admin.get(PAGE).text
    world.run("busy")
    holds.place(world.admin, holds.HoldRequest(HoldKind.CORDON, ["t1"], "planned"))
    watcher.run(2)
    reply = as_admin.get(PAGE)
    assert (reply.context["hardware"].count, reply.context["count"]) == (0, len(reply.context["health"].gaps))
    holds.release(world.admin, holds.NodeHold.objects.all())
    assert "Nothing needs you" in as_admin.get(PAGE).text
    watcher.by_job["busy"] = {}
    watcher.run(8)
    assert "The use of 1 allocated GPU is unknown" in as_admin.get(PAGE).text
    wait(600)
    Monitor.objects.update(problem=MARKUP)
    page = as_admin.get(PAGE).text
    assert "no reading since" in page and "&lt;img" in page and MARKUP not in page


def test_an_alert_shows_its_evidence_and_each_of_its_states(as_admin, watcher, idle):
    alert = idle(is_armed=False)
    page = as_admin.get(PAGE).text
    assert "it has not used its 1 GPU" in page and "Mean: from 0% to 0%" in page
    assert "would warn alice, tag the job idle-gpus and stop the job 1h later" in status(as_admin).note
    alert_rules.set_armed(alert.rule, True)
    watcher.run(2)
    assert status(as_admin)[::3] == ("Stops", Alert.objects.get().acts_at)
    as_admin.post(f"{PAGE}alerts/{alert.pk}/snooze/", {"duration": "2 Hours"})
    assert (status(as_admin).label, Alert.objects.get().acts_at) == ("Snoozed, wakes", None)
    as_admin.post(f"{PAGE}alerts/{alert.pk}/wake/")
    assert [entry.action for entry in AuditEntry.objects.all()] == ["alert-wake", "alert-snooze"]
    watcher.by_job["notebook"] = {}
    watcher.run(2)
    assert status(as_admin).label == "Unknown"
    del watcher.by_job["notebook"]
    watcher.run(2)
    reply = as_admin.get(PAGE)
    assert (reply.context["alerts"], reply.context["resolved"].rows) == ([], [alert])
    assert "This alert is over" in as_admin.post(f"{PAGE}alerts/{alert.pk}/snooze/", {"duration": "1h"}).text


def test_a_rule_says_why_it_holds_back(as_admin, idle):
    idle(only_when_waiting=True)
    assert status(as_admin).note == "The rule holds back, as nobody is waiting."


def test_the_owner_receives_a_nudge_and_the_reason_for_a_stop(world, as_admin, idle, mail):
    alert = idle(is_armed=False)
    url = f"{PAGE}alerts/{alert.pk}"
    too_long = as_admin.post(f"{url}/stop/", {"reason": "x" * 501})
    assert "at most 500" in too_long.text and "x" * 501 in too_long.text
    as_admin.post(f"{url}/nudge/", {"text": "Still needed?"})
    assert world.state(alert.job) == "RUNNING"
    as_admin.post(f"{url}/stop/", {"reason": "Others are waiting."})
    assert world.state(alert.job) == "STOPPING"
    assert "already ended" in as_admin.post(f"{url}/stop/", {"reason": "Again."}).text
    delivery.send_due()
    assert [each.get_content().splitlines()[0] for each in mail.to("alice")] == [
        "Still needed?",
        "Others are waiting.",
    ]
    assert [entry.action for entry in AuditEntry.objects.all()] == ["job-stop", "alert-nudge"]


def test_the_other_concerns_are_listed_bounded_and_as_text(world, as_admin, watcher, wait, hook):
    world.run("left-behind", gpus=8, instances=2, user=world.bob, roost={"lease": "1h"})
    for number in range(8):
        world.submit(f"waiting-{number}")
    world.tick()
    assert as_admin.get(PAGE).context["waits"].count == 0
    accounts.update_user(world.bob, is_active=False)
    holds.lose_nodes(["t1"], MARKUP)
    hook.status = 404
    webhooks.send_test(hook.webhook)
    wait(46 * 60)
    watcher.run(2)
    reply = as_admin.get(PAGE)
    counts = {
        name: reply.context[name].count for name in ("hardware", "leavers", "waits", "leases", "deliveries")
    }
    assert counts == {"hardware": 1, "leavers": 1, "waits": 8, "leases": 1, "deliveries": 1}
    for text in ("waiting-5", "And 2 more", "on 16 GPUs", "status 404", "Not every guarantee", "&lt;img"):
        assert text in reply.text
    assert "waiting-6" not in reply.text and MARKUP not in reply.text
    hook.status = 200
    webhooks.send_test(hook.webhook)
    delivery.send_due()
    assert as_admin.get(PAGE).context["deliveries"].count == 0


def test_mail_is_stuck_while_its_server_is_down(as_admin, idle, mail, watcher):
    with mail.outage():
        idle()
        assert "alice@example.org" in as_admin.get(PAGE).text
        assert status(as_admin).label == "Warning the owner"
    watcher.run(4)
    assert (as_admin.get(PAGE).context["deliveries"].count, status(as_admin).label) == (0, "Stops")

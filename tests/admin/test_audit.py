from click.testing import CliRunner
from django.test import Client

from portal.cli.password import password
from scheduler.models import AuditEntry
from scheduler.services import leases
from scheduler.services.audit import log_action
from scheduler.services.tokens import issue_token
from tests.admin.reviews import consent


def entries():
    return list(AuditEntry.objects.order_by("pk").values_list("actor", "action", "summary", "values"))


def test_only_the_confirmed_change_is_recorded_and_its_message_still_shows_once(as_admin):
    url = "/admin/nodes/holds/new/?kind=cordon&nodes=v1&nodes=v2&nodes=v3"
    as_admin.post(url, {"reason": ""})
    given = {"reason": "fan", "nodes": ["v1", "v2"]}
    preview = as_admin.post(url, given)
    assert entries() == []
    reply = as_admin.post(url, {**given, "csrfmiddlewaretoken": "x", **consent(preview)}, follow=True)
    ((actor, action, summary, values),) = entries()
    assert (actor, action) == ("admin", "hold-new")
    assert values == {"kind": "cordon", "nodes": "v1, v2", "reason": "fan"}
    assert summary in reply.text and summary not in as_admin.get("/admin/users/").text


def test_a_refusal_after_an_unread_success_records_nothing(world, as_admin):
    as_admin.post(f"/admin/users/{world.bob.pk}/password/", {"password": "hush hush"})
    as_admin.post(f"/admin/users/{world.admin.pk}/deactivate/")
    assert entries() == [("admin", "user-password", "bob has a new password.", {})]


def test_the_hardware_pages_are_recorded_too(as_admin):
    as_admin.post("/admin/hardware/receiver/", {"vc": "vision"})
    assert [entry[1::2] for entry in entries()] == [("hardware-receiver", {"vc": "vision"})]


def test_the_api_records_changes_but_no_dry_run_refusal_or_secret(world):
    api = Client(headers={"Authorization": f"Bearer {issue_token(world.admin)}"})
    hold = {"kind": "cordon", "nodes": ["t1"], "reason": "fan"}
    for body in ({**hold, "dryRun": True}, {**hold, "nodes": ["none"]}):
        api.post("/api/v2/holds", body, "application/json")
    form = "kind=cordon&nodes=t1&reason=fan&dryRun=True"
    assert api.post("/api/v2/holds", form, "application/x-www-form-urlencoded").status_code == 200
    assert entries() == []
    (placed,) = api.post("/api/v2/holds", hold, "application/json").json()["holds"]
    api.delete(f"/api/v2/holds/{placed['id']}")
    api.put("/api/v2/nodes/t1", {"maxTasks": 50}, "application/json")
    user = {"username": "dora", "password": "hush hush", "extension": {"ssh": "hush"}}
    api.post("/api/v2/users", user, "application/json")
    assert [entry[2:] for entry in entries()] == [
        ("Cordoned t1: fan", {}),
        ("Lifted “fan” from t1.", {"despiteFailures": "False"}),
        ("PUT /api/v2/nodes/t1", {"maxTasks": "50"}),
        ("User dora is created.", {"username": "dora", "admin": "False"}),
    ]


def test_renewing_for_another_and_the_password_command_are_recorded(world, tmp_path, monkeypatch):
    job = world.run("job")
    for user in (world.alice, world.admin):
        leases.renew(user, job, 3600)
    monkeypatch.setattr("portal.cli.context.set_up_django", lambda folder: None)
    assert CliRunner().invoke(password, ["bob", "--data", str(tmp_path)]).exit_code == 0
    assert entries() == [
        ("admin", "job-renew", "Renewed job alice~job for 1h.", {}),
        ("command line", "user-password", "bob has a new password.", {}),
    ]


def test_the_page_searches_filters_and_pages(as_admin):
    for number in range(55):
        log_action("ann", "node", f"Node n{number} is saved.")
    log_action("ben", "vc", "<b>VC\0 saved", {"items": "<i>Büro", "nested": {"token": "hush", "a": 1}})

    def found(query):
        return [entry.actor for entry, _ in as_admin.get(f"/admin/audit/?{query}").context["rows"]]

    assert (len(found("")), len(found("page=2")), len(found("actor=ann&page=2"))) == (50, 6, 5)
    assert found("q=Büro") == found("q=vc+SAVED") == found("actor=ben") == ["ben"]
    assert found("q=%25") == found("q=Büro&actor=ann") == found("q=hush") == []
    page = as_admin.get("/admin/audit/").text
    assert "&lt;b&gt;VC saved" in page and "&lt;i&gt;Büro" in page

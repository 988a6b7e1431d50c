import pytest
from playwright.sync_api import expect

from scheduler.core.hardware import Quota, find_shortfalls
from scheduler.formats.cluster import parse_cluster
from scheduler.models import Cluster, Group, VirtualCluster
from scheduler.services import accounts
from scheduler.services.errors import Forbidden
from scheduler.services.spare import spare_cells
from tests.admin.reviews import consent, outcomes
from tests.support.server import CLUSTER_FILE

MIXED = CLUSTER_FILE.with_name("mixed_cluster.yaml").read_text()


def save(client, name, cells, **fields):
    vc = VirtualCluster.objects.filter(name=name).first()
    data = {
        "name": name,
        "max_grace_seconds": "10m",
        **{f"cells.{path}": n for path, n in cells.items()},
    }
    return client.post(f"/admin/vcs/{vc.pk if vc else 'new'}/", {**data, **fields})


def test_a_raised_quota_starts_a_waiting_job_with_no_restart(world, as_admin):
    world.run("full", gpus=8, instances=2)
    waiting = world.run("next", gpus=8)
    assert waiting.state == "WAITING"
    assert save(as_admin, "vision", {"T4-NODE": 1}).status_code == 302
    preview = save(as_admin, "default", {"V100-NODE": 3}, members=["alice"])
    assert outcomes(preview) == {"next": "starts"}
    assert (
        save(as_admin, "default", {"V100-NODE": 3}, members=["alice"], **consent(preview)).status_code == 302
    )
    world.tick()
    assert world.state(waiting) == "RUNNING"


def test_a_quota_beyond_the_hardware_is_refused_with_the_reason_and_the_input(as_admin):
    reply = save(as_admin, "default", {"V100-NODE": 3}, description="<b>kept</b>", members=["carol"])
    assert "would own 4 cells of type V100-NODE" in reply.text and "the hardware has 3 left" in reply.text
    assert 'name="cells.V100-NODE" value="3"' in reply.text
    assert "&lt;b&gt;kept" in reply.text and 'name="members" value="carol" checked' in reply.text
    stored = VirtualCluster.objects.get(name="default")
    assert (stored.cells, stored.description) == ({"V100-NODE": 2}, "")


def test_a_new_vc_takes_pins_and_members_and_shrinks_what_is_unassigned(world, as_admin):
    world.install(MIXED)
    assert save(as_admin, "new", {"NODE.PAIR": 1}, pins=["lab"], members=["bob"]).status_code == 302
    assert world.bob.usable_vcs().get(name="new").quota == Quota({"NODE.PAIR": 1}, ("lab",))
    stocks = as_admin.get("/admin/vcs/").context["stocks"]
    assert {sku.name: unassigned for sku, unassigned, _ in stocks} == {"A100": 1, "CPU": 0}
    assert "already belongs to VC new" in save(as_admin, "vision", {}, pins=["lab"]).text


@pytest.mark.parametrize("pins", [(), ("lab",)])
def test_the_room_shown_is_exactly_what_would_be_accepted(pins):
    file = parse_cluster(MIXED)
    quotas = {**file.quotas, "pinned": Quota(pins=pins)}
    for path, room in spare_cells(file.hardware, quotas).items():
        assert not find_shortfalls(file.hardware, {**quotas, "new": Quota({path: room})})
        assert find_shortfalls(file.hardware, {**quotas, "new": Quota({path: room + 1})})


def test_bad_values_are_errors_at_their_fields(as_admin):
    for field, value in [
        ("name", "two words"),
        ("name", "admingroup"),
        ("name", "Vision"),
        ("name", "vision"),
        ("name", "a\0"),
        ("cells.T4-NODE", -1),
        ("cells.T4-NODE", 10**30),
        ("max_grace_seconds", "1s"),
        ("max_grace_seconds", "600"),
        ("pins", ["none"]),
        ("members", ["nobody"]),
    ]:
        reply = as_admin.post("/admin/vcs/new/", {"name": "fine", "max_grace_seconds": "1m", field: value})
        assert list(reply.context["form"].errors) == [field]
    assert VirtualCluster.objects.count() == 2


def test_prod_can_be_limited_to_chosen_members(world, as_admin):
    chosen = {"members": ["alice", "bob"], "prod_users": ["bob"], "limits_prod": "on"}
    save(as_admin, "default", {"V100-NODE": 2}, **chosen)
    assert world.run("allowed", priority="prod", user=world.bob).state == "RUNNING"
    with pytest.raises(Forbidden):
        world.submit("refused", priority="prod")


def members_of(name):
    return sorted(Group.objects.get(name=name).members.values_list("username", flat=True))


def test_a_save_changes_only_the_members_whose_ticks_were_changed(world, as_admin):
    default = VirtualCluster.objects.get(name="default")
    accounts.set_members(default, [world.alice, world.bob], [])
    page = as_admin.get(f"/admin/vcs/{default.pk}/")
    assert 'name="shown_members" value="alice bob"' in page.text
    accounts.set_members(default, [world.alice, world.carol], [])
    save(as_admin, "default", {"V100-NODE": 2}, members=["admin", "bob"], shown_members="alice bob")
    assert members_of("default") == ["admin", "carol"]


def test_a_new_vc_keeps_the_members_of_a_group_with_its_name(world, as_admin):
    Group.objects.create(name="lab").members.add(world.alice)
    assert save(as_admin, "lab", {}, members=["bob"]).status_code == 302
    assert members_of("lab") == ["alice", "bob"]


def test_the_group_of_new_users_outlasts_its_vc(world, as_admin):
    before = members_of("default")
    as_admin.post(f"/admin/vcs/{VirtualCluster.objects.get(name='default').pk}/delete/")
    assert not VirtualCluster.objects.filter(name="default")
    assert members_of("default") == before != []


def test_only_a_vc_without_jobs_can_be_deleted(world, as_admin):
    world.submit("history")
    replies = [
        as_admin.post(f"/admin/vcs/{vc.pk}/delete/", follow=True) for vc in VirtualCluster.objects.all()
    ]
    assert "VC default has jobs" in replies[0].text
    assert [vc.name for vc in VirtualCluster.objects.all()] == ["default"]


def test_the_clusters_settings_are_checked_and_saved(as_admin):
    given = {"reclaim_grace_seconds": "45s", "reason_backoff_seconds": "0"}
    errors = as_admin.post("/admin/vcs/", given).context["form"].errors
    assert errors == {"reason_backoff_seconds": ["Give a duration from 1s to 1d."]}
    reply = as_admin.post("/admin/vcs/", {**given, "reason_backoff_seconds": "1m30s"}, follow=True)
    cluster = Cluster.objects.current()
    assert (cluster.reclaim_grace_seconds, cluster.reason_backoff_seconds) == (45, 90)
    assert 'value="45s"' in reply.text


def test_a_quota_cut_is_previewed_and_a_confirmation_covers_only_those_values(world, as_admin):
    world.run("first", gpus=8)
    second = world.run("second", gpus=8)
    world.run("wide", gpus=8, instances=2)
    members = {"members": ["alice"], "description": "smaller"}
    preview = save(as_admin, "default", {"V100-NODE": 1}, **members)
    assert outcomes(preview) == {"wide": "cannotRun", "second": "borrows"}
    assert 'name="cells.V100-NODE" value="1"' in preview.text and 'value="smaller"' in preview.text

    other = save(as_admin, "default", {"V100-NODE": 0}, **members, **consent(preview))
    assert outcomes(other)["first"] == "borrows" and "The form changed after the last preview" in other.text
    assert VirtualCluster.objects.get(name="default").cells == {"V100-NODE": 2}

    assert save(as_admin, "default", {"V100-NODE": 1}, **members, **consent(preview)).status_code == 302
    world.tick()
    assert world.state(second) == "RUNNING" and second.task_attempts.get().is_borrowed


def test_a_preview_says_when_a_running_job_could_not_start_again(world, as_admin):
    world.run("wide", gpus=8, instances=2)
    reply = save(as_admin, "default", {"V100-NODE": 1})
    assert outcomes(reply) == {"wide": "borrows"} and "could not start again" in reply.text


def test_a_long_preview_is_cut_with_a_count(world, as_admin, monkeypatch):
    monkeypatch.setattr("portal.admin.review.LISTED_JOBS", 2)
    for number in range(5):
        world.submit(f"job{number}")
    world.tick()
    text = save(as_admin, "default", {}).text
    assert text.count('class="affected"') == 2 and "Borrows: 5" in text and "And 3 more jobs" in text


def test_an_admin_creates_and_deletes_a_vc_in_the_browser(demo, page):
    demo.add_user("speech-lead")
    demo.sign_in(page)
    page.get_by_role("link", name="Admin", exact=True).click()
    page.get_by_role("link", name="VCs").click()
    page.get_by_role("link", name="New VC").click()
    page.get_by_label("Name").fill("speech")
    page.get_by_label("T4-NODE").fill("5")
    page.get_by_label("Find a user").fill("speech")
    expect(page.locator("[data-username]:visible")).to_have_count(1)
    page.get_by_label("speech-lead", exact=True).check()
    page.get_by_role("button", name="Create VC").click()
    expect(page.get_by_role("alert")).to_contain_text("cells of type T4-NODE")
    page.get_by_label("T4-NODE").fill("0")
    page.get_by_role("button", name="Create VC").click()
    expect(page.get_by_text("VC speech is saved")).to_be_visible()
    assert "speech" in demo.api().get("/users/speech-lead").json()["virtualCluster"]
    page.get_by_role("link", name="Edit speech").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    page.get_by_role("button", name="Delete VC").click()
    expect(page.get_by_text("VC speech is deleted")).to_be_visible()

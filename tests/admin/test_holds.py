from datetime import timedelta
from urllib.parse import urlencode

from django.utils import timezone
from playwright.sync_api import expect

from scheduler.core.hardware import Quota
from scheduler.models import Node, NodeHold, VirtualCluster
from scheduler.services import accounts, holds, setup
from tests.admin.reviews import confirmed, consent, outcomes
from tests.support.job_files import job_file
from tests.support.server import PASSWORD

TWO_BY_TWO = """
physicalCluster:
  skuTypes: {GPU: {gpu: 1, cpu: 4, memory: 16Gi}}
  cellTypes: {NODE: {childCellType: GPU, childCellNumber: 2, isNodeLevel: true}}
  physicalCells: [{cellType: NODE, cellAddress: n1}, {cellType: NODE, cellAddress: n2}]
virtualClusters:
  default: {virtualCells: [{cellType: NODE, cellNumber: 2}]}
"""


def form(kind, *nodes, **fields):
    url = f"/admin/nodes/holds/new/?{urlencode({'kind': kind, 'nodes': nodes}, doseq=True)}"
    return url, {"nodes": nodes, "reason": "why", **fields}


def in_hours(hours):
    return f"{timezone.now() + timedelta(hours=hours):%Y-%m-%dT%H:%M}"


def nodes_in(client, state):
    return [row.node.name for row in client.get(f"/admin/nodes/?state={state}").context["rows"]]


def on_t1(world, name, **options):
    return world.run(name, user=world.carol, vc="vision", sku="T4", **options)


def node_page(client, name):
    return client.get(f"/admin/nodes/{Node.objects.get(name=name).pk}/").text


def test_a_gang_avoids_bad_gpus_and_the_admin_is_told_of_the_guarantee(world, as_admin):
    world.install(TWO_BY_TWO)
    assert "Not every guarantee could be kept" in as_admin.post(*form("fault", "n1", gpus=[0])).text
    confirmed(as_admin, *form("fault", "n1", gpus=[0]))
    confirmed(as_admin, *form("fault", "n2", gpus=[1]))
    job = world.run("pair", instances=2)
    assert {(task.node, task.gpus) for task in job.task_attempts.all()} == {("n1", (1,)), ("n2", (0,))}
    for url in ("/admin/nodes/", "/admin/nodes/holds/", "/admin/vcs/"):
        reply = as_admin.get(url)
        assert [(each.usable, each.owned) for each in reply.context["health"].capacities] == [(2, 4)]
        assert "own 2 cells of type NODE (default 2), but none can be had" in reply.text
    assert nodes_in(as_admin, "faulty") == nodes_in(as_admin, "in-service") == ["n1", "n2"]


def test_ending_maintenance_leaves_a_faulty_node_out_and_says_so(world, as_admin):
    confirmed(as_admin, *form("maintenance", "v1", "v2", "v3", "t1", reason="upgrade"))
    as_admin.force_login(accounts.create_user("dana", PASSWORD, is_admin=True))
    confirmed(as_admin, *form("fault", "v3", reason="<b>ECC"))
    page = node_page(as_admin, "v3")
    assert "By admin · began" in page and "By dana · began" in page and "<b>ECC" not in page

    url = f"/admin/nodes/holds/batches/{NodeHold.objects.first().batch}/lift/"
    question = as_admin.get(url)
    assert question.context["returning"] == ["t1", "v1", "v2"] and "End the maintenance?" in question.text
    assert "v3 stays out. Faulty: &lt;b&gt;ECC (by dana)" in as_admin.post(url, follow=True).text
    assert "already ended" in as_admin.post(url, follow=True).text
    assert nodes_in(as_admin, "in-service") == ["t1", "v1", "v2"]
    assert "lifted by dana" in node_page(as_admin, "v1")
    states = [world.run(name, gpus=8, priority="oppo").state for name in "abc"]
    assert states == ["RUNNING", "RUNNING", "WAITING"]


def test_one_hold_of_a_batch_is_lifted_by_itself(as_admin):
    confirmed(as_admin, *form("cordon", "v1", "v2"))
    as_admin.post(f"/admin/nodes/holds/{NodeHold.objects.get(node='v1').pk}/lift/")
    assert nodes_in(as_admin, "cordoned") == ["v2"]
    assert [row.node.name for row in as_admin.get("/admin/nodes/?q=WHY").context["rows"]] == ["v2"]


def test_roosts_own_holds_cannot_be_lifted_by_hand(as_admin):
    holds.sync_system_holds("probe", {"v1": "silent"})
    hold = NodeHold.objects.get()
    for url in (f"{hold.pk}", f"batches/{hold.batch}"):
        reply = as_admin.post(f"/admin/nodes/holds/{url}/lift/", follow=True)
        assert holds.LIFTED_BY_ROOST in reply.text and "/lift/" not in reply.text
    assert NodeHold.objects.standing().exists()


def test_a_drain_lets_work_finish_and_says_when_the_node_will_be_empty(world, as_admin):
    limited, endless = on_t1(world, "limited", roost={"maxRuntime": "1h"}), on_t1(world, "endless")
    on_t1(world, "waits", gpus=4)
    expected = {"limited": "keepsRunning", "endless": "keepsRunning", "waits": "waits"}
    assert outcomes(as_admin.post(*form("drain", "t1"))) == expected
    assert not NodeHold.objects.exists()
    text = confirmed(as_admin, *form("drain", "t1")).text
    assert "2 tasks left. When it will be empty is unknown: 1 has no maxRuntime" in text
    assert 'href="/jobs/carol/endless/"' in node_page(as_admin, "t1")
    world.end(endless)
    gone_by = limited.task_attempts.get().placed_at + timedelta(hours=1, seconds=30)
    assert f"It will be empty by {gone_by:%Y-%m-%d %H:%M} UTC" in as_admin.get("/admin/nodes/").text
    assert (nodes_in(as_admin, "draining"), nodes_in(as_admin, "drained")) == (["t1"], [])
    world.end(limited)
    assert (limited.state, nodes_in(as_admin, "drained")) == ("SUCCEEDED", ["t1"])


def test_a_booked_window_preempts_what_is_left_and_ends_by_itself(world, as_admin, later):
    job = on_t1(world, "long")
    booking = form("maintenance", "t1", starts_at=in_hours(2), ends_at=in_hours(4))
    preview = as_admin.post(*booking)
    assert outcomes(preview) == {"long": "preempted"} and "if it still runs" in preview.text
    (gap,) = preview.context["form"].review.impact.gaps
    assert "T4-NODE (vision 1)" in gap.message
    confirmed(as_admin, *booking)
    assert job.events.filter(reason="NodeNeeded").exists()
    assert on_t1(world, "short", roost={"maxRuntime": "10m"}).state == "RUNNING"
    assert nodes_in(as_admin, "booked") == ["t1"] and not job.preemptions.exists()
    later(hours=2)
    world.tick()
    assert nodes_in(as_admin, "maintenance") == ["t1"] and job.preemptions.get().rule == "hold"
    later(hours=2)
    assert "t1" in nodes_in(as_admin, "in-service")


def test_a_preview_counts_maintenance_that_is_already_booked(world, as_admin):
    setup.save_vc(VirtualCluster.objects.get(name="vision"), Quota())  # which leaves one V100 node spare
    start = in_hours(2)
    confirmed(as_admin, *form("maintenance", "v1", starts_at=start, ends_at=in_hours(4)))

    def gaps(*booking):
        return [gap.message for gap in as_admin.post(*booking).context["form"].review.impact.gaps]

    (message,) = gaps(*form("cordon", "v2"))
    assert message.startswith(f"From {start.replace('T', ' ')} UTC: The VCs own 2 cells of type V100-NODE")
    assert gaps(*form("maintenance", "v2", ends_at=in_hours(1))) == []


def test_a_stalled_queue_is_shown_to_the_admin(world, as_admin, later):
    vc = VirtualCluster.objects.get(name="default")
    vc.queue_policy, vc.scaleback = "scaleback", 0
    setup.save_policy(vc)
    for name, gpus, instances in [("holder", 4, 1), ("large", 8, 2), ("passer", 1, 1)]:
        world.run(name, gpus=gpus, instances=instances)
    assert "stalled" not in as_admin.get("/admin/nodes/").text
    later(minutes=11)
    world.tick()
    assert "only the first job in VC default" in as_admin.get("/admin/nodes/").text


def test_an_unconfirmed_exit_is_shown_to_those_whose_hardware_it_blocks(world, as_admin, later):
    on_t1(world, "stuck")
    confirmed(as_admin, *form("fault", "t1", preempts_now="on"))
    world.tick()
    later(minutes=30)
    assert "1 task left. It was to be empty by" in as_admin.get("/admin/nodes/").text
    for user, is_told in ((world.carol, True), (world.bob, False)):
        as_admin.force_login(user)
        assert ("1 task on t1 is unconfirmed" in as_admin.get("/cluster/warnings/").text) == is_told


def test_a_fault_preempts_only_if_asked_and_only_on_its_gpu(world, as_admin):
    jobs = [on_t1(world, name) for name in ("hit", "beside")]
    gpus = jobs[0].task_attempts.get().gpus
    assert outcomes(as_admin.post(*form("fault", "t1", gpus=gpus))) == {"hit": "keepsRunning"}
    urgent = form("fault", "t1", gpus=gpus, preempts_now="on")
    assert outcomes(as_admin.post(*urgent)) == {"hit": "preempted"}
    confirmed(as_admin, *urgent)
    world.tick()
    assert [job.preemptions.count() for job in jobs] == [1, 0]


def test_a_confirmation_is_for_the_previewed_nodes_and_counts_once(as_admin):
    url, data = form("cordon", "v1", "v2")
    agreed = consent(as_admin.post(url, {**data, "nodes": ["v1"]}))
    assert as_admin.post(url, {**data, **agreed}).context["form"].review.is_repeated
    for _ in range(2):
        assert as_admin.post(url, {**data, "nodes": ["v1"], **agreed}).status_code == 302
    assert [hold.node for hold in NodeHold.objects.all()] == ["v1"]


def test_bad_holds_are_errors_at_their_fields(as_admin):
    for kind, fields, field, cause in [
        ("cordon", {"reason": " "}, "reason", "Say why"),
        ("cordon", {"reason": "a\tb"}, "reason", "one line"),
        ("cordon", {"reason": "x" * 201}, "reason", "at most 200"),
        ("cordon", {"nodes": []}, "nodes", "at least one node"),
        ("fault", {"gpus": [4]}, "gpus", "valid choice"),
        ("drain", {"empty_by": in_hours(-1)}, "empty_by", "has passed"),
        ("drain", {"empty_by": "soon"}, "empty_by", "a date and a time"),
        ("drain", {"empty_by": "9999-12-31T23:59"}, "empty_by", "ten years"),
        ("maintenance", {"starts_at": in_hours(3), "ends_at": in_hours(2)}, "ends_at", "after the start"),
    ]:
        url, data = form(kind, "t1")
        errors = as_admin.post(url, data | fields).context["form"].errors
        assert list(errors) == [field] and cause in errors[field][0]
    for url, _ in (form("drain"), form("drain", "none\0"), form("melt", "t1")):
        assert "Tick the nodes first" in as_admin.get(url, follow=True).text


def test_an_admin_drains_nodes_and_brings_them_back_in_the_browser(demo, page):
    demo.submit(job_file("in-the-way", "sleep 600", vc="vision", sku="T4"))
    try:
        demo.wait_for_state("in-the-way", "RUNNING")
        demo.sign_in(page)
        page.get_by_role("link", name="Admin", exact=True).click()
        page.get_by_role("link", name="Nodes").click()
        expect(page.get_by_role("button", name="Drain")).to_be_disabled()
        page.get_by_label("All nodes on this page").check()
        for name in ("v1", "v2"):
            page.get_by_label(f"Select {name}").uncheck()
        page.get_by_role("button", name="Drain").click()
        page.get_by_label("Reason").fill("New driver")
        page.get_by_role("button", name="Preview").click()
        expect(page.locator(".affected", has_text="in-the-way")).to_contain_text("Keeps running")
        page.get_by_role("button", name="Drain").click()
        expect(page.locator(".batch li", has_text="t1")).to_contain_text("Draining")
        page.get_by_role("link", name="Cluster", exact=True).click()
        page.locator(".cells .marked").first.hover()
        expect(page.locator("#map-tip")).to_contain_text("Draining: New driver\nBy admin")
        page.go_back()
        page.get_by_role("link", name="End the drain").click()
        page.get_by_role("button", name="End the drain").click()
        expect(page.locator(".messages[role=status]")).to_contain_text("In service: t1, v3")
    finally:
        demo.api().put("/jobs/admin~in-the-way/executionType", json={"value": "STOP"})
        for hold in demo.api().get("/holds").json():
            demo.api().delete(f"/holds/{hold['id']}")
        demo.wait_for_state("in-the-way", "STOPPED")

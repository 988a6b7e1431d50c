from collections import Counter
from datetime import timedelta

import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from portal.cluster_map import views
from scheduler.core.amounts import Amounts
from scheduler.core.holds import HoldKind
from scheduler.models import Node
from scheduler.services import holds, setup
from tests.support.job_files import job_file
from tests.support.made_readings import store_readings
from tests.support.server import CLUSTER_FILE


@pytest.fixture
def look(world, client):
    def look(user=world.alice, query=""):
        client.force_login(user)
        return client.get(f"/cluster/{query}")

    return look


def states(reply):
    return +Counter(dict(reply.context["legend"]))


def change_node(name, **values):
    node = Node.objects.get(name=name)
    vars(node).update(values)
    setup.save_node(node)


def hold(world, kind, *nodes, **options):
    holds.place(world.admin, holds.HoldRequest(kind, nodes, "why", **options))


def large_cluster(nodes):
    document = yaml.safe_load(CLUSTER_FILE.read_text())
    more = [{"cellType": "V100-NODE", "cellAddress": f"more{number}"} for number in range(nodes - 4)]
    document["physicalCluster"]["physicalCells"] += more
    return yaml.safe_dump(document)


def test_only_signed_in_users_see_it(db, client):
    assert {client.get(path).status_code for path in ("/cluster/", "/cluster/map/")} == {302}


def test_each_gpu_shows_its_state(world, look):
    holds.sync_system_holds("test", {"t1": '"><b>fan'})
    world.run("own", gpus=3)
    world.run("lent", gpus=2, priority="oppo")
    reply = look()
    assert states(reply) == {"allocated": 3, "borrowed": 2, "cordoned": 4, "free": 19}
    assert "Cordoned: &quot;&gt;&lt;b&gt;fan" in reply.text and "utili" not in reply.text
    (share,) = dict(reply.context["vcs"])[world.alice.usable_vcs().get()]
    assert (share.owned, share.allocated, share.borrowed) == (16, 3, 2)


def test_holds_show_on_each_gpu_with_their_reason_and_author(world, look):
    busy = world.run("busy", gpus=3).task_attempts.get().node
    first, second = sorted({"v1", "v2", "v3"} - {busy})
    tomorrow = timezone.now() + timedelta(days=1)
    hold(world, HoldKind.DRAIN, busy)
    hold(world, HoldKind.MAINTENANCE, first)
    hold(world, HoldKind.MAINTENANCE, second, starts_at=tomorrow)
    hold(world, HoldKind.DRAIN, "t1")
    hold(world, HoldKind.FAULT, "t1", gpus=[2])
    reply = look(world.carol)
    expected = {"allocated": 3, "draining": 5, "maintenance": 8, "booked": 8, "drained": 3, "faulty": 1}
    assert states(reply) == expected and reply.context["marked"] == 3
    assert "t1, GPU 2\nGPU 2 faulty: why\nBy admin, since" in reply.text
    assert f"It must end before maintenance, booked from {tomorrow:%Y-%m-%d %H:%M} UTC" in reply.text


def test_bad_gpus_and_those_that_others_use_are_not_free(world, look):
    hold(world, HoldKind.CORDON, "v2", "v3", "t1")
    hold(world, HoldKind.FAULT, "v1", gpus=[0, 7])
    assert look().context["roomiest"].free.gpus == 6
    change_node("v1", used_by_others={"gpus": 2, "cpu_milli": 1500})
    reply = look()
    assert reply.context["roomiest"].free == Amounts(4, 30_500, 128 * 1024)
    assert states(reply) == {"free": 4, "outside": 2, "faulty": 2, "cordoned": 20}
    assert world.run("fits", gpus=4, priority="oppo").state == "RUNNING"
    assert world.run("does-not", priority="oppo").state == "WAITING"


def test_idle_gpus_kept_for_a_waiting_job_are_held_not_free(world, look):
    world.run("ends-soon", gpus=5, roost={"maxRuntime": "1h"})
    world.run("moonshot", gpus=8, instances=2)
    world.run("too-long", roost={"maxRuntime": "4h", "backfill": False})
    reply = look()
    assert states(reply) == {"allocated": 5, "held": 11, "free": 12}
    assert "Held for alice in VC default\nJob moonshot" in reply.text
    outsider = look(world.carol).text
    assert "Held for alice in VC default" in outsider and "moonshot" not in outsider


def test_a_gap_in_a_guarantee_shows_to_that_vcs_members_and_admins(world, look):
    assert "guarantee can be kept" not in look(world.admin).text
    change_node("t1", used_by_others={"gpus": 1})
    for path in ("", "map/", "warnings/"):
        warned = [
            "T4-NODE (vision 1)" in look(user, path).text for user in (world.admin, world.carol, world.bob)
        ]
        assert warned == [True, True, False]


def test_a_preemption_shows_who_leaves_and_for_whom_the_rest_is_held(world, look):
    world.run("stays", gpus=8, priority="prod")
    world.run("victim", gpus=2)
    world.run("winner", gpus=8, priority="prod", user=world.bob)
    reply = look()
    assert states(reply) == {"allocated": 8, "stopping": 2, "held": 6, "free": 12}
    assert "Held for bob in VC default" in reply.text


def test_only_those_who_may_see_a_job_get_its_name_and_link(world, look):
    world.run("moonshot", gpus=2)
    for user in (world.alice, world.bob, world.admin):
        text = look(user).text
        assert text.count('href="/jobs/alice/moonshot/"') == 2 and "Lease ends" in text
    for path in ("", "map/"):
        text = look(world.carol, path).text
        assert "moonshot" not in text and "Allocated to alice in VC default\n2 GPUs" in text
        assert "Lease ends" not in text


def test_the_headline_is_the_most_that_one_node_has_free(world, look):
    world.run("spread", gpus=5, instances=2)
    world.run("also", gpus=6, user=world.carol, vc="vision")
    assert "4 × T4" in look().text  # noqa: RUF001
    holds.sync_system_holds("test", {"t1": "fan"})
    assert look().context["roomiest"].free == Amounts(3, 31_000, 128 * 1024 - 512)
    for name in ("v1", "v2", "v3"):
        change_node(name, max_tasks=1)
    assert "No node has room" in look().text


def test_gpus_without_a_free_cpu_are_no_room(world, look):
    greedy = {"resourcePerInstance": {"gpu": 1, "cpu": 32, "memoryMB": 512}}
    world.run("greedy", instances=3, priority="oppo", role=greedy)
    assert look().context["roomiest"].node.name == "t1"


def test_tasks_without_gpus_fill_cpu_leaves_by_their_size(world, look):
    world.install(CLUSTER_FILE.with_name("mixed_cluster.yaml").read_text())
    world.run("small", gpus=0, instances=5, sku="CPU")
    (tile,) = look().context["groups"][-1].tiles
    assert [len(cell.occupants) for cell in tile.cells] == [2, 2, 1, 0]


def test_a_large_cluster_is_paged_and_costs_no_more_queries(world, look):
    def count_queries():
        look()
        with CaptureQueriesContext(connection) as queries:
            look()
        return len(queries)

    few = count_queries()
    world.install(large_cluster(210))
    world.run("wide", instances=30, priority="oppo")
    world.run("other", user=world.carol, vc="vision")
    assert count_queries() == few
    assert states(look(query="?page=2")).total() == 10 * 8


def test_the_map_follows_a_job_without_a_reload_and_says_when_it_cannot(demo, page):
    demo.sign_in(page)
    page.get_by_role("link", name="Cluster", exact=True).click()
    expect(page.locator(".cells .cell")).to_have_count(28)
    demo.submit(job_file("on-the-map", "sleep 600", gpus=2))
    cells = page.locator('.cell[href$="/on-the-map/"]')
    try:
        expect(cells).to_have_count(2)
        cells.first.focus()
        expect(page.locator("#map-tip")).to_contain_text("Allocated to admin in VC default")
    finally:
        demo.api().put("/jobs/admin~on-the-map/executionType", json={"value": "STOP"})
    expect(cells).to_have_count(0)
    page.context.set_offline(True)
    expect(page.locator("#map-stale")).to_be_visible()


def test_each_page_tells_all_about_its_own_nodes_and_the_room_on_any(world, look, monkeypatch):
    job = world.run("wide", gpus=8, instances=2)
    store_readings(job, [70])
    roomiest, nodes = look().context["roomiest"], {task.node for task in job.task_attempts.all()}
    monkeypatch.setattr(views, "NODES_PER_PAGE", 1)
    seen = {}
    for number in range(1, Node.objects.count() + 1):
        context = look(query=f"?page={number}").context
        assert (context["roomiest"].node, context["roomiest"].free) == (roomiest.node, roomiest.free)
        (tile,) = context["groups"][0].tiles
        if tile.occupants:
            seen[tile.node.name] = {(cell.linked.job_name, cell.use) for cell in tile.cells}
    assert seen == {node: {("wide", 70)} for node in nodes}

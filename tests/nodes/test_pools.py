import pytest

from scheduler.core.holds import HoldKind
from scheduler.core.states import State
from scheduler.models import ElasticPool
from scheduler.services import hardware, holds, setup
from scheduler.services.demand import current_demand
from scheduler.services.waiting import wait_reasons

POOL = {"name": "burst", "sku": "H100", "node_label": "pool=burst", "gpus": 8, "cpus": 60, "memory_gib": 480}
MEMBER = {"pool": "burst", "roost/gpus": "8"}
TYPE = "burst-POOL-NODE"


@pytest.fixture
def pool(fleet, as_admin):
    form = {**POOL, "minimum": 0, "maximum": 4, "vc": "default"}
    assert as_admin.post("/admin/hardware/pools/new/", form).status_code == 302
    return ElasticPool.objects.get()


def wanted():
    return sum(current_demand().empty_nodes.values())


def resize(client, pool, minimum, maximum):
    return client.post(
        f"/admin/hardware/pools/{pool.pk}/", {"minimum": minimum, "maximum": maximum, "vc": "default"}
    )


def test_small_jobs_share_the_nodes_that_they_ask_for(world, fleet, pool):
    jobs = [world.run(f"job{number}", gpus=2) for number in range(5)]
    assert wanted() == 2
    fleet.report("n1", MEMBER, ready="False")
    assert wanted() == 2
    fleet.report("n1", MEMBER)
    assert ([world.state(job) for job in jobs].count(State.RUNNING), wanted()) == (4, 1)


def test_a_pool_at_rest_is_no_outage(world, fleet, pool, as_admin):
    job = world.run("job")
    codes = [reason["code"] for reason in wait_reasons([job])[job.pk]]
    assert ("NodesNotStarted" in codes, "OutOfService" in codes) == (True, False)
    page = as_admin.get("/cluster/").text
    assert ("Standby" in page, "Not every guarantee" in page) == (True, False)


def test_a_pool_that_no_vc_owns_offers_none_to_grow_for(fleet, as_admin):
    as_admin.post("/admin/hardware/pools/new/", {**POOL, "minimum": 0, "maximum": 4, "vc": ""})
    page = as_admin.get(f"/admin/hardware/pools/{ElasticPool.objects.get().pk}/")
    assert page.context["form"]["vc"].value() == ""


def test_waiting_for_quota_or_to_borrow_asks_for_nothing(world, fleet, pool):
    hardware.hand_over(TYPE, 3, giver="default", taker="vision")
    fleet.report("n1", MEMBER)
    world.run("holder", gpus=8)
    world.run("over-quota", gpus=8)
    world.run("borrower", gpus=8, roost={"borrow": True})
    world.run("opportunist", gpus=8, priority="oppo")
    assert wanted() == 0
    world.run("entitled", gpus=8, instances=3, vc="vision", user=world.carol)
    assert wanted() == 3


def test_the_minimum_counts_busy_nodes_and_a_held_node_is_no_use(world, fleet, pool, as_admin):
    resize(as_admin, pool, 2, 4)
    assert wanted() == 2
    fleet.report("n1", MEMBER)
    fleet.report("n2", MEMBER)
    holds.place(world.admin, holds.HoldRequest(HoldKind.FAULT, ["n2"], "It smokes"))
    world.run("job")
    assert (wanted(), current_demand().held) == (1, {"n2"})


def test_nodes_take_and_leave_slots_without_changing_a_quota(world, fleet, pool):
    for number in range(5):
        fleet.report(f"n{number}", MEMBER)
    assert sorted(setup.current_setup().hardware.node_names) == ["n0", "n1", "n2", "n3"]
    world.run("job", gpus=8, instances=4)
    for name in ("n0", "n1"):
        fleet.remove(name)
    assert sorted(setup.current_setup().hardware.node_names) == ["burst:slot-1", "n2", "n3", "n4"]
    fleet.wait(10)
    assert (fleet.cells(), fleet.holds()) == ({TYPE: 4}, [("burst:slot-1", "standby")])


def test_a_node_found_before_its_pool_moves_into_it(fleet, request):
    fleet.report("early", MEMBER)
    request.getfixturevalue("pool")
    fleet.wait(0)
    assert fleet.cells() == {TYPE: 4}
    assert "early" in setup.current_setup().hardware.node_names


def test_a_pool_shrinks_only_as_far_as_nodes_and_quotas_allow(world, fleet, pool, as_admin):
    hardware.hand_over(TYPE, 3, giver="default", taker="vision")
    fleet.report("n1", MEMBER)
    fleet.report("n2", MEMBER)
    for limits, words in {
        (0, 1): "has 2 nodes now",
        (0, 2): "Lower their quotas",
        (4, 3): "above the maximum",
    }.items():
        assert words in resize(as_admin, pool, *limits).text
    assert (ElasticPool.objects.get().maximum, fleet.cells()) == (4, {TYPE: 1})
    resize(as_admin, pool, 0, 3)
    assert (fleet.cells(), fleet.cells("vision")) == ({}, {TYPE: 3})

    job = world.run("job", vc="vision", user=world.carol)
    assert "Tasks are running" in as_admin.post(f"/admin/hardware/pools/{pool.pk}/delete/", follow=True).text
    world.end(job)
    as_admin.post(f"/admin/hardware/pools/{pool.pk}/delete/")
    fleet.wait(0)
    assert (fleet.cells(), fleet.cells("vision"), fleet.holds()) == ({"GPU-NODE-8": 2}, {}, [])


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"name": "Big Pool"}, "name"),
        ({"node_label": "no value"}, "node_label"),
        ({"node_label": "pool=burst"}, "node_label"),
        ({"sku": "H100", "cpus": 8}, "sku"),
        ({"maximum": 10**9}, "maximum"),
    ],
)
def test_a_bad_pool_is_refused_at_its_field(pool, as_admin, change, field):
    form = {**POOL, "name": "other", "node_label": "pool=other", "minimum": 0, "maximum": 1, **change}
    assert list(as_admin.post("/admin/hardware/pools/new/", form).context["form"].errors) == [field]
    assert ElasticPool.objects.count() == 1

"""Shared GPUs and request groups in the one planner."""

from dataclasses import replace

import pytest

from scheduler.core.admission import find_objections
from scheduler.core.cycle import plan_cycle
from scheduler.core.devices import Device, Inventory, NodeDevices
from scheduler.core.groups import DeviceRequest, Grant, RequestGroup
from scheduler.core.policy import Bounds
from scheduler.core.setup import NodeSetup
from scheduler.core.spec import JobSpec, RoleSpec
from scheduler.core.states import Phase
from scheduler.core.work import Need
from tests.core.bench import Bench, need, owns

NIC = "CUSTOM_NIC"


def share(thousandths, **options):
    return need(**options).with_share(thousandths)


def role(**options):
    return RoleSpec("main", "", "", **{"gpus": 1, "cpus": 1, "memory_mib": 100, **options})


def nics(*amounts, **options):
    groups = (RequestGroup(str(number), ((NIC, amount),)) for number, amount in enumerate(amounts, start=1))
    return DeviceRequest(tuple(groups), **options)


def nic(name="nic", total=1, **options):
    return Device(name, ((NIC, Inventory(total)),), **options)


def equipped(bench, **devices):
    bench.restart(nodes={node: NodeSetup(node, devices=each) for node, each in devices.items()})
    return bench


def seat(bench, name):
    return bench.stored[name].seats[0]


def test_shares_fill_one_gpu_and_count_as_their_sum():
    bench = Bench(1, a=owns(gpus=1))
    for name, size in {"x": 100, "y": 200, "z": 700, "late": 100}.items():
        bench.run(name, share(size))
    assert bench.in_phase(Phase.STARTING) == ["x", "y", "z"]
    assert len({seat(bench, name).gpus for name in "xyz"}) == 1
    assert bench.cluster.usage.guaranteed_gpus["a"] == 1
    assert "0.1 of a GPU" in bench.reasons("late")["SharedGpusInUse"]


def test_a_share_is_never_split_over_two_gpus():
    bench = Bench(1, a=owns(pairs=1))
    for name in ("x", "y", "z"):
        bench.run(name, share(600))
    assert "at most 0.4 of one GPU is free, and 0.8 in all" in bench.reasons("z")["SharedGpusInUse"]


def test_unlike_shares_of_a_gang_are_packed_where_taking_the_largest_first_fails():
    bench = Bench(1, a=owns(pairs=1))
    bench.run("gang", *map(share, [500, 400, 300, 300, 300, 200]))
    assert bench.phase("gang") is Phase.STARTING


def test_a_borrower_of_another_vc_never_shares_the_owners_gpu():
    bench = Bench(1, a=owns(nodes=1), b=owns())
    bench.run("seven", need(7))
    bench.run("own", share(200))
    bench.run("guest", share(200), vc="b", priority_class="oppo")
    bench.run("teammate", share(200), priority_class="oppo")
    assert (bench.phase("guest"), bench.phase("teammate")) == (Phase.QUEUED, Phase.STARTING)


def test_a_share_evicts_only_as_much_as_it_needs_and_waits_for_the_exit():
    bench = Bench(1, a=owns(gpus=1))
    bench.run("large", share(600))
    bench.run("small", share(300))
    bench.run("urgent", share(400), priority_class="prod")
    assert (bench.in_phase(Phase.STOPPING), bench.phase("urgent")) == (["small"], Phase.HELD)
    bench.end("small")
    bench.cycle()
    assert bench.phase("urgent") is Phase.STARTING


def test_a_cap_counts_shares():
    bench = Bench(1, a=owns(nodes=1))
    bench.set_policy(caps={"": {"": Bounds(gpus=1)}})
    for name in "wxyz":
        bench.run(name, share(300))
    assert "hold 0.9, and this one needs 0.3" in bench.reasons("z")["UserCap"]


def with_video_memory(bench):
    hardware = bench.setup.hardware
    bench.restart(
        hardware=replace(hardware, skus={"GPU": replace(hardware.skus["GPU"], gpu_memory_mib=24_000)})
    )
    return bench


def test_video_memory_becomes_a_share_of_the_gpu_that_it_gets():
    bench = with_video_memory(Bench(1, a=owns(gpus=1)))
    bench.run("x", Need.of(role(gpu_memory_mib=8000)))
    assert seat(bench, "x").share == 334
    [(field, message)] = find_objections(JobSpec("y", (role(gpu_memory_mib=30_000),)), "a", "", bench.setup)
    assert field.endswith("gpuMemory") and "GPU has 24,000 MiB" in message


def test_a_refusal_gives_video_memory_as_its_share():
    bench = with_video_memory(Bench(1, a=owns(gpus=1)))
    job = JobSpec("y", (role(gpu_memory_mib=12_000, instances=3),), borrow=False)
    [(_, message)] = find_objections(job, "a", "", bench.setup)
    assert message.startswith("3 tasks with 0.5 GPUs")


def test_two_equal_jobs_that_ask_for_video_memory_never_take_turns():
    bench = with_video_memory(Bench(1, a=owns(nodes=1)))
    bench.set_policy(rebalances=True, min_run_seconds=5)
    for user in ("alice", "bob"):
        bench.run(user, *[Need.of(role(gpu_memory_mib=24_000))] * 8, user=user)
    assert not any(move.is_eviction for _ in range(20) for move in bench.cycle().moves)


def test_waiting_jobs_that_ask_for_video_memory_count_in_their_owners_place_in_line():
    bench = with_video_memory(Bench(1, a=owns(nodes=1)))
    for user, wanted in (("alice", Need.of(role(gpu_memory_mib=24_000))), ("bob", need(1))):
        for number in range(8):
            bench.submit(f"{user}{number}", wanted, user=user)
    bench.cycle()
    assert sum(name.startswith("bob") for name in bench.in_phase(Phase.STARTING)) == 4


def test_an_unused_cell_is_bound_to_the_node_that_has_the_device():
    bench = equipped(Bench(3, a=owns(nodes=1)), n2=NodeDevices(devices=(nic(),)))
    bench.run("x", need(devices=nics(1)))
    assert (seat(bench, "x").node, seat(bench, "x").grants) == ("n2", (Grant("1", "nic", NIC, 1),))


def test_a_gpu_and_a_nic_come_from_under_one_switch():
    groups = (
        RequestGroup("_G", (("PGPU", 2),)),
        RequestGroup("_N", ((NIC, 1),)),
        RequestGroup("_S", required=(("CUSTOM_PAIR",),)),
    )
    bench = equipped(Bench(1, a=owns(nodes=1)), n0=NodeDevices(devices=(nic(near=(4, 5)),)))
    bench.submit("x", need(2, devices=DeviceRequest(groups, same_subtree=(("_G", "_N", "_S"),))))
    [move] = plan_cycle(bench.cluster, 1).moves
    assert move.after.seats[0].gpus == (4, 5)
    assert [(grant.suffix, grant.provider) for grant in move.after.seats[0].grants] == [
        *[("_G", "gpu:4"), ("_G", "gpu:5")],
        *[("_N", "nic"), ("_S", "cell:PAIR:4")],
    ]


def test_gpus_and_a_nic_lie_close_even_when_nothing_asks_for_it():
    devices = NodeDevices(devices=(nic("left", near=(0, 3)), nic("right", near=(4, 7))))
    bench = equipped(Bench(1, a=owns(nodes=1)), n0=devices)
    bench.run("first", need(2))
    bench.run("x", need(3, devices=nics(1)))
    assert (seat(bench, "x").gpus, seat(bench, "x").grants[0].provider) == ((4, 5, 6), "right")


def test_an_owner_takes_its_device_back_from_the_borrower_that_has_it():
    bench = equipped(Bench(1, a=owns(nodes=1), b=owns()), n0=NodeDevices(devices=(nic(),)))
    bench.run("plain", need(), vc="b", priority_class="oppo")
    bench.run("holder", need(devices=nics(1)), vc="b", priority_class="oppo")
    bench.run("owner", need(devices=nics(1)))
    assert (bench.in_phase(Phase.STOPPING), bench.phase("owner")) == (["holder"], Phase.HELD)
    bench.run("second", need(devices=nics(1)))
    assert "1 CUSTOM_NIC for request group 1" in bench.reasons("second")["DevicesInUse"]


def test_a_device_in_another_vcs_cell_is_out_of_reach():
    bench = Bench(1, a=owns(sockets=1), b=owns(sockets=1))
    equipped(bench, n0=NodeDevices(devices=(nic(near=(0,)),)))
    bench.run("first", need(), vc="b")
    bench.run("x", need(devices=nics(1)))
    assert (seat(bench, "first").gpus, bench.phase("x")) == ((0,), Phase.QUEUED)


@pytest.mark.parametrize(
    ("devices", "reason"),
    [
        (nics(3), "Request group 1 asks for 3 CUSTOM_NIC, but in VC a one device gives a task at most 2"),
        (nics(1, 1, isolate=True), "each on a provider of its own: request group 1, request group 2"),
        (DeviceRequest((RequestGroup("7", (("FPGA", 1),), profile_group=0),), profile="p"), "profile p asks"),
        (
            DeviceRequest((RequestGroup("1", ((NIC, 1),), (("CUSTOM_X",),)),)),
            "nothing has the trait CUSTOM_X",
        ),
        (DeviceRequest(root=RequestGroup("", required=(("CUSTOM_IB",),))), "no node with CUSTOM_IB"),
    ],
)
def test_a_request_that_no_hardware_meets_is_refused_with_the_group_and_the_reason(devices, reason):
    bench = equipped(Bench(1, a=owns(nodes=1)), n0=NodeDevices(devices=(nic(total=2),)))
    [(_, message)] = find_objections(JobSpec("x", (role(devices=devices),)), "a", "", bench.setup)
    assert reason in message

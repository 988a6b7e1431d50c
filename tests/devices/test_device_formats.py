import json
from dataclasses import replace

import pytest
import yaml

from scheduler.core.accelerators import with_profile
from scheduler.core.devices import Inventory
from scheduler.core.groups import RequestGroup
from scheduler.formats.cluster import parse_cluster, write_cluster
from scheduler.formats.device_profiles import dump_groups, parse_profile
from scheduler.formats.job import parse_job
from scheduler.formats.stored import dump_spec, load_spec
from scheduler.formats.stored_devices import dump_devices, load_devices
from scheduler.formats.stored_hardware import dump_hardware, load_hardware
from tests.devices.conftest import CLUSTER, VIDEO, asking
from tests.support.job_files import job_file


def role_with(gpus=1, **keys):
    spec = parse_job(job_file("job", gpus=gpus, **asking(**keys))).spec
    assert load_spec(through_jsonb(dump_spec(spec))) == spec
    return spec.roles[0]


def through_jsonb(document):
    return json.loads(json.dumps(document, sort_keys=True))


def test_the_keys_of_nova_placement_and_cyborg_mean_the_same():
    spellings = [
        {
            "resources1:VGPU": 2,
            "trait1:CUSTOM_A": "required",
            "trait1:CUSTOM_B": "forbidden",
            "accel1:x": "y",
        },
        {"resources1": "VGPU:2", "required1": "CUSTOM_A, !CUSTOM_B", "accel1:x": "y"},
        [
            {
                "resources: VGPU ": "2",
                "trait:CUSTOM_A": "required",
                "trait:CUSTOM_B": "forbidden",
                "accel:x": "y",
            }
        ],
    ]
    expected = RequestGroup("1", (("VGPU", 2),), (("CUSTOM_A",),), ("CUSTOM_B",), (("x", "y"),))
    assert [role_with(requestGroups=each).devices.groups for each in spellings] == [(expected,)] * 3


def test_a_profiles_groups_come_after_the_roles_highest_and_raise_its_gpus():
    own = {"resources1": "VGPU:1", "resources5": "PGPU:1", "resources_X": "VGPU:1", "same_subtree": "1,5"}
    role = role_with(0, requestGroups=own, groupPolicy="isolate", deviceProfile="video")
    assert (role.gpus, role.devices.isolate, role.devices.same_subtree) == (1, True, (("1", "5"),))
    role = with_profile(role, parse_profile(VIDEO).groups)
    assert [(each.suffix, each.profile_group) for each in role.devices.groups[3:]] == [("6", 0), ("7", 1)]
    assert role.gpus == 3


def test_a_share_is_one_gpu():
    roles = role_with(0, gpuFraction=0.001), role_with(gpuFraction=1), role_with(gpuMemory="10Gi")
    assert [(r.gpus, r.gpu_share, r.gpu_memory_mib) for r in roles] == [
        (1, 1, None),
        (1, None, None),
        (1, None, 10240),
    ]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"gpuFraction": 0}, "from 0.001 to 1"),
        ({"gpuFraction": "1/4"}, "such as 0.25"),
        ({"gpuFraction": 0.3333}, "three decimals"),
        ({"gpuFraction": 0.5, "gpuMemory": "1Gi"}, "either"),
        ({"gpuFraction": 0.5, "requestGroups": {"resources1": "PGPU:2"}}, "asks for 2"),
        ({"gpuMemory": 4096}, "means bytes"),
        ({"groupPolicy": "apart"}, "none or isolate"),
        ({"requestGroups": {"resources1": "VGPU:0"}}, "from 1 to"),
        ({"requestGroups": {"resources1:vgpu": 1}}, "Did you mean VGPU"),
        ({"requestGroups": {"resources1:GPU": 1}}, "Use PGPU"),
        ({"requestGroups": {"resources:VCPU": 1}}, "resourcePerInstance"),
        ({"requestGroups": {"resources2": "PGPU:1,FPGA:1"}}, "group 2 cannot be met"),
        (
            {"requestGroups": {"resources2": "VGPU:1", "required2": "CUSTOM_A,!CUSTOM_A"}},
            "forbidden in group 2",
        ),
        ({"requestGroups": {"required": "in:CUSTOM_A,!CUSTOM_B"}}, "cannot be forbidden"),
        ({"requestGroups": {"required3": "CUSTOM_A"}}, "Group 3 needs resources"),
        ({"requestGroups": {"resources1": "VGPU:1", "same_subtree": "1,2"}}, "suffix '2'"),
        ({"requestGroups": {"resource1": "VGPU:1"}}, "Did you mean resources1"),
        ({"requestGroups": {"resources1": "CUSTOM_CACHE:1024"}}, "1,024 accelerators"),
        ({"requestGroups": [{"resources:VGPU": n} for n in [1] * 33]}, "at most 32"),
    ],
)
def test_a_malformed_request_is_refused_with_its_place_and_cause(problems_of, keys, cause):
    (problem,) = problems_of(parse_job, job_file("job", **asking(**keys)))
    assert cause in problem.message
    assert problem.line and problem.field.startswith("extras.roost.taskRoles.main.")


def test_a_profile_reads_alike_however_it_was_saved():
    profile, (document,) = parse_profile(VIDEO), json.loads(VIDEO)
    assert dump_groups(profile.groups) == document["groups"]
    saved = [
        yaml.safe_dump(document, sort_keys=False).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps({"device_profiles": [{**document, "links": [], "updated_at": None}]}, indent="\t"),
        VIDEO.encode("utf-16"),
    ]
    assert list(map(parse_profile, saved)) == [profile] * 3


@pytest.mark.parametrize(
    ("group", "cause"),
    [
        ({"resources:FPGA": "-1"}, "from 1 to"),
        ({"trait:CUSTOM_A": "required"}, "Group 1 asks for nothing"),
        ({"resources:CUSTOM_nic": "1"}, "Did you mean CUSTOM_NIC"),
        ({"resources:FPGA": "1", "trait:HW_NIC_SRIOV": "required"}, "must begin with CUSTOM_"),
        ({"resources:FPGA": "1", "trait:CUSTOM_A": "preferred"}, "required or forbidden"),
        ({"resources:FPGA": "1", "resources2:VGPU": "1"}, "numbered by Roost"),
        ({"resources:FPGA": "1", "bitstream": "x"}, "Unknown key"),
    ],
)
def test_a_malformed_profile_is_refused_with_the_group(problems_of, group, cause):
    (problem,) = problems_of(
        parse_profile, json.dumps({"name": "p", "groups": [{"resources:VGPU": 1}, group]})
    )
    assert cause in problem.message and problem.field.startswith("groups.1")


def test_a_cluster_files_devices_survive_storing_and_exporting():
    file = parse_cluster(CLUSTER)
    assert dict(file.devices["t1"].devices[1].resources)["CUSTOM_VRAM_MB"] == Inventory(
        8192, 0, 1.5, 1, None, 1024
    )
    assert file.devices["v1"].gpu_traits == ((3, ("CUSTOM_FOO",)),)
    assert parse_cluster(write_cluster(file)) == file
    assert parse_cluster(write_cluster(replace(file, devices=None))).devices is None
    assert load_hardware(through_jsonb(dump_hardware(file.hardware))) == file.hardware
    assert all(load_devices(through_jsonb(dump_devices(each))) == each for each in file.devices.values())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  t1:", "  t11:", "Did you mean t1?"),
        ("near: [2, 3]", "near: [4]", "Choose from: 0, 1, 2, 3"),
        ("parent: card", "parent: cart", "Did you mean card?"),
        ("name: nic0", "name: fpga0", "has this name"),
        ("{FPGA: 1}", "{PGPU: 1}", "leaves of the cells"),
        ("/dev/infiniband/uverbs0", "/dev/../etc/passwd", "path under /dev"),
        ("total: 8192", "total: 8192, reserved: 9000", "more than the total"),
    ],
)
def test_a_wrong_device_is_refused_on_its_line(problems_of, old, new, cause):
    (problem,) = problems_of(parse_cluster, CLUSTER.replace(old, new))
    assert cause in problem.message and problem.line == CLUSTER[: CLUSTER.index(old)].count("\n") + 1


def test_an_oversized_profile_is_refused_with_the_limit(problems_of):
    (problem,) = problems_of(parse_profile, "#" * 70_000)
    assert "limit of 64 KiB" in problem.message

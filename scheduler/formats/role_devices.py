"""A role's shared GPU, request groups and device profile, under `extras.roost.taskRoles`."""

import re
from dataclasses import replace
from decimal import Decimal

from scheduler.core.accelerators import with_request
from scheduler.core.claims import WHOLE
from scheduler.core.groups import DeviceRequest
from scheduler.core.spec import RoleSpec
from scheduler.formats.fields import MAX_INT, Field
from scheduler.formats.pasted import plain
from scheduler.formats.quantities import parse_memory_mib, parse_size_mib
from scheduler.formats.request_groups import read_request

DEVICE_KEYS = ("gpuFraction", "gpuMemory", "deviceProfile", "requestGroups", "groupPolicy")


def with_devices(role: RoleSpec, roost: Field) -> RoleSpec:
    """A device profile is only named here. Its groups are copied in at submission."""
    profile, fraction, memory = roost["deviceProfile"], roost["gpuFraction"], roost["gpuMemory"]
    request = read_request(roost["requestGroups"], roost["groupPolicy"])._replace(profile=profile.name())
    if request._replace(isolate=False) != DeviceRequest():
        role = with_request(role, request)
    if not (fraction.is_given or memory.is_given):
        return role
    if fraction.is_given and memory.is_given:
        memory.report("Give either gpuFraction or gpuMemory.")
    share = fraction.parsed(parse_share)
    if role.gpus > 1 and share != WHOLE:
        (fraction if fraction.is_given else memory).report(sharing_refusal(role))
    return replace(
        role,
        gpus=max(role.gpus, 1),
        gpu_share=None if share == WHOLE else share,
        gpu_memory_mib=memory.parsed(parse_gpu_memory),
    )


def sharing_refusal(role: RoleSpec) -> str:
    return f"A task that shares a GPU has exactly one, but this role asks for {role.gpus}."


def parse_gpu_memory(text: str) -> int:
    try:
        mib = parse_memory_mib(text)
    except ValueError:
        mib = parse_size_mib(text)
    if not 1 <= mib <= MAX_INT:
        raise ValueError("Must be from 1Mi to 2000Ti. A number without a unit means bytes.")
    return mib


def parse_share(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,20}(?:[.,][0-9]{0,20})?|\.[0-9]{1,20}) ?(%?)", plain(text))
    share = Decimal(found[1].replace(",", ".")) * WHOLE / (100 if found[2] else 1) if found else Decimal(0)
    if not 1 <= share <= WHOLE:
        raise ValueError("Must be a number from 0.001 to 1, such as 0.25.")
    if share % 1:
        raise ValueError("A GPU is shared in thousandths. Give at most three decimals.")
    return int(share)

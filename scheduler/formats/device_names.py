"""The names of resource classes and traits, by OpenStack Placement's rules."""

import re
from collections.abc import Iterable

from scheduler.core.claims import CPU, GPU, MEMORY
from scheduler.formats.errors import ProblemLog
from scheduler.formats.fields import MAX_NAME_LENGTH, Field
from scheduler.formats.spelling import near_miss
from scheduler.formats.yaml_nodes import List, Scalar

MAX_TRAITS = 64

STANDARD_CLASSES = (
    GPU,
    "VGPU",
    "FPGA",
    "PCI_DEVICE",
    "SRIOV_NET_VF",
    "VGPU_DISPLAY_HEAD",
    "NET_BW_EGR_KILOBIT_PER_SEC",
    "NET_BW_IGR_KILOBIT_PER_SEC",
    "NUMA_SOCKET",
    "NUMA_CORE",
    "NUMA_THREAD",
    "NUMA_MEMORY_MB",
    "DISK_GB",
    "PCPU",
    CPU,
    MEMORY,
)
_CUSTOM = "CUSTOM_"
_STANDARD_TRAIT_PREFIXES = ("HW_", "COMPUTE_", "STORAGE_", "MISC_", "OWNER_")


def class_name(written: str, field: Field) -> str:
    name = written.strip()
    if (
        _is_well_spelt(name, "resource class", field)
        and not _is_custom(name)
        and name not in STANDARD_CLASSES
    ):
        if name == "GPU":
            field.report("There is no class GPU. Use PGPU for a whole GPU, or VGPU for a slice of one.")
        else:
            match = near_miss(name, STANDARD_CLASSES) or f"{_CUSTOM}{name}"
            field.report(f"{name} is no standard resource class. Did you mean {match}?")
    return name


def trait_name(written: str, field: Field, *, only_custom: bool = False) -> str:
    name = written.strip()
    is_standard = not only_custom and name.startswith(_STANDARD_TRAIT_PREFIXES)
    if _is_well_spelt(name, "trait", field) and not (_is_custom(name) or is_standard):
        field.report(f"This trait's name must begin with {_CUSTOM}. Did you mean {_CUSTOM}{name}?")
    return name


def read_traits(field: Field) -> tuple[str, ...]:
    return tuple(dict.fromkeys(trait_name(item.text(), item) for item in field.items(MAX_TRAITS)))


def parse_traits(names: Iterable[str]) -> tuple[str, ...]:
    """From a form. Raises FormatError."""
    field = Field(List([Scalar(name, is_string=True) for name in names]), ProblemLog())
    traits = read_traits(field)
    field.log.raise_if_any()
    return traits


def _is_custom(name: str) -> bool:
    return name.startswith(_CUSTOM) and name != _CUSTOM


def _is_well_spelt(name: str, kind: str, field: Field) -> bool:
    if re.fullmatch(f"[A-Z0-9_]{{1,{MAX_NAME_LENGTH}}}", name):
        return True
    is_lower_case = re.fullmatch(f"[A-Za-z0-9_]{{1,{MAX_NAME_LENGTH}}}", name)
    advice = f" Did you mean {name.upper()}?" if is_lower_case else ""
    field.report(f"The name of a {kind} has 1 to {MAX_NAME_LENGTH} capitals, digits and _.{advice}")
    return False

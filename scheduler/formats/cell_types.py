"""The `skuTypes` and `cellTypes` of a cluster file."""

from collections.abc import Mapping

from scheduler.core.hardware import CellType, Sku
from scheduler.formats.device_names import read_traits
from scheduler.formats.fields import MAX_INT, Field, NameRule
from scheduler.formats.quantities import parse_cpu_milli, parse_memory_mib
from scheduler.formats.role_devices import parse_gpu_memory
from scheduler.formats.spelling import near_miss

MAX_TYPES = 1_000
MAX_LEVELS = 12
MAX_CELLS = 500_000
MAX_LEAVES_PER_NODE = 1_024

TYPE_NAME = NameRule(r"[^\s.](?:[^.\n]*[^\s.])?", "one line of text without dots")


def default_sku(name: str) -> Sku:
    """For files written for HiveD alone, which has no use for `skuTypes`."""
    return Sku(name, gpus=1, cpu_milli=4000, memory_mib=8192)


def ladder(type_name: str, cell_types: Mapping[str, CellType]) -> list[CellType]:
    """A type and those below it, without the SKU. It is cut off past the limit, as a cycle would be."""
    types: list[CellType] = []
    while type_name in cell_types and len(types) <= MAX_LEVELS:
        types.append(cell_types[type_name])
        type_name = types[-1].child
    return types


def read_types(physical: Field) -> tuple[dict[str, Sku], dict[str, CellType]]:
    sku_fields = _limited(physical.renamed("skuTypes", "gpuTypes"))
    type_fields = _limited(physical["cellTypes"])
    skus = {name: _read_sku(name, sku) for name, sku in sku_fields.items()}
    cell_types = {name: _read_cell_type(name, each) for name, each in type_fields.items()}
    physical.log.raise_if_any()

    unused = {*skus, *cell_types} - {each.child for each in cell_types.values()}
    # Only a type below the node level needs a parent.
    unused_names = sorted(name for name in unused if not any(t.is_node for t in ladder(name, cell_types)))
    for name, cell_type in cell_types.items():
        field = type_fields[name]
        if name in skus:
            field.report("A SKU has this name too. A SKU is a leaf, so it cannot have children.")
        if cell_type.child not in cell_types and cell_type.child not in skus:
            match = near_miss(cell_type.child, unused_names)
            if match and cell_type not in ladder(match, cell_types):
                field["childCellType"].report(f"Unknown type. Did you mean {match}?")
            skus[cell_type.child] = default_sku(cell_type.child)
    for name, field in type_fields.items():
        _check_ladder(field, ladder(name, cell_types), skus)
    return skus, cell_types


def _limited(section: Field) -> dict[str, Field]:
    entries = section.entries(TYPE_NAME)
    if len(entries) > MAX_TYPES:
        section.report(f"At most {MAX_TYPES:,} types are allowed.")
        return {}
    return entries


def _read_sku(name: str, sku: Field) -> Sku:
    sku.required().closed("gpu", "cpu", "memory", "gpuMemory", "traits")
    gpus = sku["gpu"].integer(0)
    if gpus > 1:
        sku["gpu"].report("A SKU has 0 or 1 GPU. Group GPUs with a cell type and its childCellNumber.")
    cpu_milli = sku["cpu"].required().parsed(parse_cpu_milli)
    memory_mib = sku["memory"].required().parsed(parse_memory_mib)
    if cpu_milli == 0:
        sku["cpu"].report("Must be more than 0.")
    if memory_mib == 0:
        sku["memory"].report("Must be at least 1Mi. A number without a unit means bytes.")
    for key in ("gpuMemory", "traits"):
        if sku[key].is_given and not gpus:
            sku[key].report("This describes a GPU, and the SKU has none.")
    gpu_memory_mib = sku["gpuMemory"].parsed(parse_gpu_memory)
    return Sku(name, gpus, cpu_milli or 0, memory_mib or 0, gpu_memory_mib, read_traits(sku["traits"]))


def _read_cell_type(name: str, field: Field) -> CellType:
    field.required().closed("childCellType", "childCellNumber", "isNodeLevel")
    return CellType(
        name=name,
        child=field["childCellType"].required().name(TYPE_NAME),
        child_count=field["childCellNumber"].required().integer(1, minimum=1, maximum=MAX_CELLS),
        is_node=field["isNodeLevel"].flag(False),
    )


def _check_ladder(field: Field, types: list[CellType], skus: Mapping[str, Sku]) -> None:
    if types[0] in types[1:]:
        field["childCellType"].report("This type contains itself.")
    elif len(types) > MAX_LEVELS:
        if len(set(types)) == len(types):
            field.report(f"A type can have at most {MAX_LEVELS} levels below it.")
    elif types[0].is_node:
        leaves, sku = 1, skus[types[-1].child]
        for cell_type in types:
            leaves *= cell_type.child_count
        if inner := [each.name for each in types[1:] if each.is_node]:
            field["isNodeLevel"].report(f"{inner[0]}, below this type, is the node level already.")
        elif leaves > MAX_LEAVES_PER_NODE:
            field.report(f"A node can have at most {MAX_LEAVES_PER_NODE:,} leaf cells.")
        elif leaves * max(sku.cpu_milli, sku.memory_mib) > MAX_INT:
            field.report(f"A node of this type has too much CPU or memory. Check the units of {sku.name}.")

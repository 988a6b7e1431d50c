"""Hardware <-> a compact `physicalCluster` document, which leaves out whatever can be generated."""

from collections.abc import Mapping
from typing import Any

from scheduler.core.hardware import CellNumbering, CellType, Hardware, PhysicalCell, Sku
from scheduler.formats.quantities import parse_cpu_milli, parse_memory_mib


def dump_hardware(hardware: Hardware) -> dict[str, Any]:
    numbering = CellNumbering(hardware.cell_types)

    def dump_cell(cell: PhysicalCell, number: int) -> dict[str, Any]:
        document: dict[str, Any] = {}
        cell_type = hardware.cell_types.get(cell.type)
        if cell.address != str(number) or (cell_type and cell_type.is_node):
            document["cellAddress"] = cell.address
        if cell.pin:
            document["pinnedCellId"] = cell.pin
        is_above_nodes = cell.type in above_nodes
        if is_above_nodes or cell.children != numbering.children(cell.type, number):
            numbered = enumerate(cell.children, numbering.first_child(cell.type, number))
            document["cellChildren"] = [dump_cell(child, each) for each, child in numbered]
        return document

    above_nodes = {name for chain in hardware.chains.values() for name in chain.types[chain.node_level + 1 :]}
    return {
        "skuTypes": {name: _dump_sku(sku) for name, sku in hardware.skus.items()},
        "cellTypes": {
            name: {
                "childCellType": each.child,
                "childCellNumber": each.child_count,
                "isNodeLevel": each.is_node,
            }
            for name, each in hardware.cell_types.items()
        },
        "physicalCells": [
            {"cellType": root.type, **dump_cell(root, number)} for number, root in enumerate(hardware.roots)
        ],
    }


def load_hardware(document: Mapping[str, Any]) -> Hardware:
    """Read what `dump_hardware` wrote. Nothing is checked."""
    skus = {name: _load_sku(name, sku) for name, sku in document.get("skuTypes", {}).items()}
    cell_types = {
        name: CellType(name, each["childCellType"], each["childCellNumber"], each["isNodeLevel"])
        for name, each in document.get("cellTypes", {}).items()
    }
    numbering = CellNumbering(cell_types)

    def load_cell(cell: Mapping[str, Any], type_name: str, number: int) -> PhysicalCell:
        if "cellChildren" in cell:
            numbered = enumerate(cell["cellChildren"], numbering.first_child(type_name, number))
            children = tuple(load_cell(child, cell_types[type_name].child, each) for each, child in numbered)
        else:
            children = numbering.children(type_name, number)
        address = cell.get("cellAddress", str(number))
        return PhysicalCell(type_name, address, children, cell.get("pinnedCellId"))

    roots = enumerate(document.get("physicalCells", ()))
    return Hardware(skus, cell_types, tuple(load_cell(root, root["cellType"], each) for each, root in roots))


def _dump_sku(sku: Sku) -> dict[str, Any]:
    document = {"gpu": sku.gpus, "cpu": f"{sku.cpu_milli}m", "memory": f"{sku.memory_mib}Mi"}
    if sku.gpu_memory_mib:
        document["gpuMemory"] = f"{sku.gpu_memory_mib}Mi"
    if sku.traits:
        document["traits"] = list(sku.traits)
    return document


def _load_sku(name: str, sku: Mapping[str, Any]) -> Sku:
    amounts = sku["gpu"], parse_cpu_milli(sku["cpu"]), parse_memory_mib(sku["memory"])
    gpu_memory_mib = parse_memory_mib(sku["gpuMemory"]) if "gpuMemory" in sku else None
    return Sku(name, *amounts, gpu_memory_mib, tuple(sku.get("traits", ())))

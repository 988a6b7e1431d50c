"""The `physicalCells` of a cluster file: trees of cells, with omitted children generated."""

from collections.abc import Mapping

from scheduler.core.hardware import CellNumbering, CellType, Hardware, PhysicalCell, Sku
from scheduler.formats.cell_types import MAX_CELLS, ladder, read_types
from scheduler.formats.errors import refusal
from scheduler.formats.fields import ONE_LINE, Field, NameRule
from scheduler.formats.spelling import suggestion

_NODE_NAME = NameRule("[A-Za-z0-9][A-Za-z0-9_.:-]*", "a host name or IP address")
_LEAF_INDEX = NameRule("0|[1-9][0-9]{0,5}", "the device's index, a whole number such as 0")
_CELL_KEYS = ("cellType", "cellAddress", "pinnedCellId", "reservationId", "cellChildren")


def read_hardware(physical: Field) -> Hardware:
    physical.required().closed("skuTypes", "gpuTypes", "cellTypes", "physicalCells")
    skus, cell_types = read_types(physical)
    physical.log.raise_if_any()
    roots = _CellReader(skus, cell_types).read_roots(physical["physicalCells"].required())
    physical.log.raise_if_any()
    return Hardware(skus, cell_types, roots)


class _CellReader:
    def __init__(self, skus: Mapping[str, Sku], cell_types: Mapping[str, CellType]) -> None:
        self.skus, self.cell_types = skus, cell_types
        self.numbering = CellNumbering(cell_types)
        self.above_nodes = {
            name for name in cell_types if any(each.is_node for each in ladder(name, cell_types)[1:])
        }
        self.chain = ""
        self.pin_lines: dict[str, int | None] = {}
        self.node_lines: dict[tuple[str, str], int | None] = {}  # by chain and node
        self.gpus_by_node: dict[str, set[str]] = {}

    def read_roots(self, section: Field) -> tuple[PhysicalCell, ...]:
        roots, cell_count = [], 0
        for number, root in enumerate(section.items()):
            root.required().closed(*_CELL_KEYS)
            self.chain = root["cellType"].required().text()
            types = ladder(self.chain, self.cell_types)
            if any(cell_type.is_node for cell_type in types):
                cell_count += _cells_in(types)
                if cell_count > MAX_CELLS:
                    raise refusal(f"A cluster can have at most {MAX_CELLS:,} cells.", root.line, root.path)
                roots.append(self.read_cell(root, self.chain, number, outer_pin=None))
            elif types or self.chain in self.skus:
                root["cellType"].report(
                    "Must be a node or larger, but no type here or below has isNodeLevel."
                )
            elif root["cellType"].is_given:
                root["cellType"].report(f"Unknown type.{suggestion(self.chain, self.cell_types)}")
        return tuple(roots)

    def read_cell(self, cell: Field, type_name: str, number: int, outer_pin: str | None) -> PhysicalCell:
        keys = cell.closed(*_CELL_KEYS).entries()
        if "cellType" in keys and keys["cellType"].text(type_name) != type_name:
            keys["cellType"].report(f"The parent's children are of type {type_name}.")
        pin = self.read_pin(cell, outer_pin) if keys.keys() & {"pinnedCellId", "reservationId"} else None
        children = self.read_children(cell, type_name, number, pin or outer_pin)
        address, cell_type = cell["cellAddress"], self.cell_types.get(type_name)
        if cell_type is None or not cell_type.is_node:
            rule = ONE_LINE if cell_type else _LEAF_INDEX
            return PhysicalCell(type_name, address.name(rule, str(number)), children, pin)
        node = PhysicalCell(type_name, address.name(_NODE_NAME), children, pin)
        if node.address:
            self.check_node(node, address)
        elif not address.is_given:
            address.report("A node needs its name here.")
        return node

    def read_children(
        self, cell: Field, type_name: str, number: int, outer_pin: str | None
    ) -> tuple[PhysicalCell, ...]:
        listed, cell_type = cell["cellChildren"].items(), self.cell_types.get(type_name)
        if not listed and type_name not in self.above_nodes:
            return self.numbering.children(type_name, number)
        if cell_type is None:
            cell["cellChildren"].report(f"{type_name} is a leaf, so it cannot have children.")
            return ()
        if len(listed) != cell_type.child_count:
            cell["cellChildren"].report(
                f"The childCellNumber of {type_name} is {cell_type.child_count}, "
                f"but this cell lists {len(listed)}."
            )
        numbered = enumerate(listed[: cell_type.child_count], self.numbering.first_child(type_name, number))
        return tuple(self.read_cell(child, cell_type.child, each, outer_pin) for each, child in numbered)

    def read_pin(self, cell: Field, outer_pin: str | None) -> str | None:
        field = cell.renamed("pinnedCellId", "reservationId")
        if not field.text():
            return None
        pin = field.name(ONE_LINE)
        if outer_pin:
            field.report(f"This cell is inside pinned cell {outer_pin}. Pins cannot be nested.")
        if pin in self.pin_lines:
            field.report(f"The cell on line {self.pin_lines[pin]} has this id already.")
        self.pin_lines.setdefault(pin, field.line)
        return pin

    def check_node(self, node: PhysicalCell, address: Field) -> None:
        if (self.chain, node.address) in self.node_lines:
            address.report(f"Line {self.node_lines[self.chain, node.address]} has this node already.")
            return
        self.node_lines[self.chain, node.address] = address.line
        leaves = [node]
        while leaves[0].children:
            leaves = [child for cell in leaves for child in cell.children]
        has_gpus = self.skus[leaves[0].type].gpus > 0
        # GPU indices belong to the machine, so they must differ across its chains too.
        taken = self.gpus_by_node.setdefault(node.address, set()) if has_gpus else set()
        for leaf in leaves:
            if leaf.address in taken:
                address.report(
                    f"Node {node.address} has {'GPU' if has_gpus else 'leaf'} {leaf.address} twice."
                )
                return
            taken.add(leaf.address)


def _cells_in(types: list[CellType]) -> int:
    count = 1
    for cell_type in reversed(types):
        count = 1 + cell_type.child_count * count
    return count

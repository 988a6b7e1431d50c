"""What the cluster is made of and who owns how much of it, as declared."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from scheduler.core.amounts import Amounts


@dataclass(frozen=True, slots=True)
class Sku:
    """A leaf cell: one GPU or none, with its share of the node's CPU and memory."""

    name: str
    gpus: int
    cpu_milli: int
    memory_mib: int
    gpu_memory_mib: int | None = None
    traits: tuple[str, ...] = ()  # of each of its GPUs

    def times(self, leaves: int) -> Amounts:
        return Amounts(self.gpus * leaves, self.cpu_milli * leaves, self.memory_mib * leaves)

    def fits(self, need: Amounts, leaves: int) -> bool:
        return self.times(leaves).covers(need._replace(tasks=0, ports=0))


@dataclass(frozen=True, slots=True)
class CellType:
    name: str
    child: str
    child_count: int
    is_node: bool = False


@dataclass(frozen=True, slots=True)
class PhysicalCell:
    """A cell with all its descendants. The address is a name at node level and an index at leaf level."""

    type: str
    address: str
    children: tuple["PhysicalCell", ...] = ()
    pin: str | None = None

    def walk(self) -> Iterator["PhysicalCell"]:
        yield self
        for child in self.children:
            yield from child.walk()


class CellNumbering:
    """HiveD's default addresses: a cell's number among those of its level, from 0 again in each node."""

    def __init__(self, cell_types: Mapping[str, CellType]) -> None:
        self._cell_types = cell_types
        self._generated: dict[tuple[str, int], tuple[PhysicalCell, ...]] = {}

    def first_child(self, type_name: str, number: int) -> int:
        cell_type = self._cell_types[type_name]
        return 0 if cell_type.is_node else number * cell_type.child_count

    def children(self, type_name: str, number: int) -> tuple[PhysicalCell, ...]:
        """The children of a cell that lists none. Nodes of one type share them, which makes loading fast."""
        if type_name not in self._cell_types:
            return ()
        cell_type, first = self._cell_types[type_name], self.first_child(type_name, number)
        if (type_name, first) not in self._generated:
            self._generated[type_name, first] = tuple(
                PhysicalCell(cell_type.child, str(each), self.children(cell_type.child, each))
                for each in range(first, first + cell_type.child_count)
            )
        return self._generated[type_name, first]


@dataclass(frozen=True, slots=True)
class Chain:
    """The ladder of cell types under one root type. Level 0 is the SKU."""

    types: tuple[str, ...]
    leaves: tuple[int, ...]  # in one cell of each level
    node_level: int
    sku: Sku

    @property
    def name(self) -> str:
        return self.types[-1]

    def path(self, level: int) -> str:
        """The dotted path by which a quota names cells of this level."""
        return ".".join(reversed(self.types[level:]))


@dataclass(frozen=True)
class Hardware:
    skus: Mapping[str, Sku] = field(default_factory=dict)
    cell_types: Mapping[str, CellType] = field(default_factory=dict)
    roots: tuple[PhysicalCell, ...] = ()

    @cached_property
    def chains(self) -> Mapping[str, Chain]:
        return {name: self._chain(name) for name in dict.fromkeys(root.type for root in self.roots)}

    @cached_property
    def paths(self) -> Mapping[str, tuple[Chain, int]]:
        """Every dotted path that a quota may name, with its chain and level, largest cells first."""
        return {
            chain.path(level): (chain, level)
            for chain in self.chains.values()
            for level in reversed(range(len(chain.types)))
        }

    @cached_property
    def pins(self) -> Mapping[str, tuple[Chain, int]]:
        chains = self.chains
        return {
            cell.pin: (chains[root.type], chains[root.type].types.index(cell.type))
            for root in self.roots
            for cell in root.walk()
            if cell.pin
        }

    @cached_property
    def node_names(self) -> tuple[str, ...]:
        node_types = {name for name, cell_type in self.cell_types.items() if cell_type.is_node}
        cells = (cell for root in self.roots for cell in root.walk())
        return tuple(dict.fromkeys(cell.address for cell in cells if cell.type in node_types))

    def _chain(self, name: str) -> Chain:
        ladder: list[CellType] = []
        while name in self.cell_types:
            ladder.insert(0, self.cell_types[name])
            name = ladder[0].child
        leaves = [1]
        for cell_type in ladder:
            leaves.append(leaves[-1] * cell_type.child_count)
        node_level = 1 + [cell_type.is_node for cell_type in ladder].index(True)
        return Chain((name, *(each.name for each in ladder)), tuple(leaves), node_level, self.skus[name])


@dataclass(frozen=True, slots=True)
class Quota:
    """A VC's cells: counts by dotted path, and the ids of its pinned cells."""

    cells: Mapping[str, int] = field(default_factory=dict)
    pins: tuple[str, ...] = ()

    def leaves_by_sku(self, hardware: Hardware) -> Counter[str]:
        owned = [(hardware.paths[path], count) for path, count in sorted(self.cells.items())]
        owned += [(hardware.pins[pin], 1) for pin in self.pins]
        leaves: Counter[str] = Counter()
        for (chain, level), count in owned:
            leaves[chain.sku.name] += count * chain.leaves[level]
        return +leaves

    def gpus(self, hardware: Hardware) -> int:
        return sum(hardware.skus[sku].gpus * leaves for sku, leaves in self.leaves_by_sku(hardware).items())


@dataclass(frozen=True, slots=True)
class Shortfall:
    """The VCs together own more cells of one type than the hardware has left."""

    path: str
    available: int
    owners: Mapping[str, int]

    def __str__(self) -> str:
        shares = ", ".join(f"{vc} {count}" for vc, count in self.owners.items())
        return (
            f"The VCs would own {sum(self.owners.values())} cells of type {self.path} ({shares}), "
            f"but the hardware has {self.available} left after pinned and larger cells."
        )


def find_shortfalls(hardware: Hardware, quotas: Mapping[str, Quota]) -> list[Shortfall]:
    """Check level by level that all quotas fit at once. Their paths and pins must exist."""
    taken_pins = {pin for quota in quotas.values() for pin in quota.pins}
    shortfalls = []
    for chain in hardware.chains.values():
        unpinned: Counter[str] = Counter()
        for root in hardware.roots:
            if root.type == chain.name:
                _count_unpinned(root, taken_pins, unpinned)
        owned_leaves = 0
        for level in reversed(range(len(chain.types))):
            path = chain.path(level)
            owners = {vc: quota.cells[path] for vc, quota in quotas.items() if quota.cells.get(path)}
            available = unpinned[chain.types[level]] - owned_leaves // chain.leaves[level]
            if sum(owners.values()) > available:
                shortfalls.append(Shortfall(path, available, owners))
                break
            owned_leaves += sum(owners.values()) * chain.leaves[level]
    return shortfalls


def _count_unpinned(cell: PhysicalCell, taken_pins: set[str], counts: Counter[str]) -> bool:
    """Count by type the cells that no taken pin overlaps, and say whether this is one."""
    if cell.pin in taken_pins:
        return False
    whole_children = sum(_count_unpinned(child, taken_pins, counts) for child in cell.children)
    is_whole = whole_children == len(cell.children)
    counts[cell.type] += is_whole
    return is_whole

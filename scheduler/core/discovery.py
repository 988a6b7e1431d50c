"""From the machines that an engine reports to SKUs, cells and quotas."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.devices import NO_DEVICES, NodeDevices
from scheduler.core.hardware import (
    CellNumbering,
    CellType,
    Hardware,
    PhysicalCell,
    Quota,
    Sku,
    find_shortfalls,
)

CPU_SKU = "CPU"
_MEMORY_STEP_MIB = 64
# Like machines differ by some MiB, and small pods of others come and go. Neither should cost a whole cell.
_MEMORY_SHARE = 0.97
_LIKENESS = 0.8  # a machine takes a known SKU that uses at least this much of its CPU and memory


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    allocatable: Amounts
    model: str = CPU_SKU
    gpus: int = 0  # more than are allocatable, if some are broken
    group_size: int = 0  # how many GPUs are close to each other
    address: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    daemons: Amounts = NOTHING  # what runs on every node
    others: Amounts = NOTHING  # all that is not Roost's, daemons too
    has_own_pods: bool = False
    silence: str = ""  # why it is not ready
    is_cordoned: bool = False
    has_device_plugin: bool = False
    taints: tuple[str, ...] = ()  # those that Roost does not tolerate
    gpu_memory_mib: int = 0  # of each GPU, if it is known
    devices: NodeDevices = NO_DEVICES

    @property
    def is_usable(self) -> bool:
        return not self.silence and not self.taints

    def taken_from(self, declared: Amounts) -> Amounts:
        """How much of what its cells promise is not there, or is in use by others."""
        free = self.allocatable.minus(self.others)
        gpus = free.gpus if self.gpus else declared.gpus  # no count is not a count of zero
        return Amounts._make(
            min(promised, max(0, promised - there))
            for promised, there in zip(declared, free._replace(gpus=gpus), strict=True)
        )._replace(ports=0)


@dataclass(frozen=True, slots=True)
class PoolShape:
    """An elastic pool has `maximum` slots among the cells. A slot bears a node's name while it exists."""

    name: str
    label: str
    value: str
    minimum: int
    maximum: int

    @property
    def node_type(self) -> str:
        return f"{self.name}-POOL-NODE"

    def admits(self, machine: Machine) -> bool:
        return machine.labels.get(self.label) == self.value

    def is_slot(self, node: str) -> bool:
        return node.startswith(f"{self.name}:slot-")  # no Kubernetes node has a colon in its name

    def nodes(self, hardware: Hardware) -> list[str]:
        return [root.address for root in hardware.roots if root.type == self.node_type]


class Draft:
    """Hardware and quotas, being edited."""

    def __init__(self, hardware: Hardware, quotas: Mapping[str, Quota]) -> None:
        self.replace(hardware, quotas)

    def replace(self, hardware: Hardware, quotas: Mapping[str, Quota]) -> None:
        self.skus, self.cell_types = dict(hardware.skus), dict(hardware.cell_types)
        self.roots, self.quotas = list(hardware.roots), dict(quotas)

    @property
    def hardware(self) -> Hardware:
        return Hardware(dict(self.skus), dict(self.cell_types), tuple(self.roots))

    def take_in(
        self, machines: Iterable[Machine], pools: Collection[PoolShape], busy: Collection[str], receiver: str
    ) -> None:
        """Pools follow their nodes. Other new machines go to the VC `receiver`, if there is one."""
        present = {machine.name: machine for machine in machines}
        for pool in pools:
            for node in pool.nodes(self.hardware):
                if not (pool.is_slot(node) or node in present or node in busy):
                    self._rename(node, self._free_slot_name(pool))
        known, types = set(self.hardware.node_names), {root.address: root.type for root in self.roots}
        for machine in sorted(present.values(), key=lambda each: each.name):
            own_pool = next((pool for pool in pools if pool.admits(machine)), None)
            if machine.name in known:
                may_move = receiver and machine.is_usable and machine.name not in busy
                if not (may_move and self._is_misfiled(machine, types.get(machine.name), own_pool, pools)):
                    continue
                if not self.remove(machine.name, receiver):
                    continue
            if own_pool:
                if slot := next(filter(own_pool.is_slot, own_pool.nodes(self.hardware)), None):
                    self._rename(slot, machine.name)
            elif receiver and machine.is_usable and (node_type := self._type_for(machine)):
                self.add(machine.name, node_type, receiver)
        self._learn_gpu_memory(present)

    def add(self, node: str, node_type: str, vc: str) -> None:
        self.roots.append(
            PhysicalCell(node_type, node, CellNumbering(self.cell_types).children(node_type, 0))
        )
        self.grant(vc, node_type, 1)

    def remove(self, node: str, vc: str) -> bool:
        """From what nobody owns, or else from `vc`. False if other quotas or a larger cell need it."""
        root = next((each for each in self.roots if each.address == node), None)
        if root is None or not self.cell_types[root.type].is_node:
            return False
        if any(cell.pin for cell in root.walk()):
            return False
        roots, quotas = self.roots, dict(self.quotas)
        self.roots = [each for each in roots if each is not root]
        if not self._quotas_fit() and self.quotas.get(vc, Quota()).cells.get(root.type):
            self.grant(vc, root.type, -1)
        if self._quotas_fit():
            return True
        self.roots, self.quotas = roots, quotas
        return False

    def grant(self, vc: str, path: str, number: int) -> None:
        if vc in self.quotas:
            cells = Counter(self.quotas[vc].cells)
            cells[path] += number
            self.quotas[vc] = replace(self.quotas[vc], cells=dict(+cells))

    def add_slot(self, pool: PoolShape, vc: str) -> None:
        self.add(self._free_slot_name(pool), pool.node_type, vc)

    def drop_type(self, root_type: str) -> None:
        """Remove its cells, and all that anyone owns of them."""
        self.roots = [root for root in self.roots if root.type != root_type]
        self.cell_types.pop(root_type, None)
        hardware = self.hardware
        self.quotas = {
            vc: Quota(
                {path: number for path, number in quota.cells.items() if path in hardware.paths},
                tuple(pin for pin in quota.pins if pin in hardware.pins),
            )
            for vc, quota in self.quotas.items()
        }

    def _learn_gpu_memory(self, present: Mapping[str, Machine]) -> None:
        """For SKUs that have none yet, the least that any of their nodes reports."""
        chains, reported = self.hardware.chains, dict[str, list[int]]()
        for root in self.roots:
            sku, machine = chains[root.type].sku, present.get(root.address)
            if machine and machine.gpu_memory_mib and sku.gpus and not sku.gpu_memory_mib:
                reported.setdefault(sku.name, []).append(machine.gpu_memory_mib)
        for name, amounts in reported.items():
            self.skus[name] = replace(self.skus[name], gpu_memory_mib=min(amounts))

    def _quotas_fit(self) -> bool:
        hardware = self.hardware
        paths = {path for quota in self.quotas.values() for path in quota.cells}
        return paths <= hardware.paths.keys() and not find_shortfalls(hardware, self.quotas)

    def _is_misfiled(
        self, machine: Machine, node_type: str | None, own_pool: PoolShape | None, pools: Iterable[PoolShape]
    ) -> bool:
        """A node often joins before its GPUs show, and a pool may be defined after its nodes were found."""
        if node_type is None or any(node_type == pool.node_type for pool in pools):
            return False
        if own_pool:
            return any(map(own_pool.is_slot, own_pool.nodes(self.hardware)))
        return machine.gpus > 0 and node_type.startswith(f"{CPU_SKU}-")

    def _type_for(self, machine: Machine) -> str | None:
        room = machine.allocatable.minus(machine.daemons)
        leaves = machine.gpus or room.cpu_milli // 1000
        if leaves <= 0 or room.cpu_milli < leaves or room.memory_mib < 2 * leaves * _MEMORY_STEP_MIB:
            return None
        sku = self._sku_for(machine, room.cpu_milli // leaves, room.memory_mib // leaves)
        size = machine.group_size
        if not (1 < size < leaves and leaves % size == 0):
            return self._declare(CellType(f"{sku.name}-NODE-{leaves}", sku.name, leaves, is_node=True))
        group = self._declare(CellType(f"{sku.name}-GROUP-{size}", sku.name, size))
        node = CellType(f"{sku.name}-NODE-{leaves // size}x{size}", group, leaves // size, is_node=True)
        return self._declare(node)

    def _sku_for(self, machine: Machine, cpu_milli: int, memory_mib: int) -> Sku:
        own = Sku(
            machine.model,
            gpus=min(machine.gpus, 1),
            cpu_milli=cpu_milli // 1000 * 1000 or cpu_milli,
            memory_mib=int(memory_mib * _MEMORY_SHARE) // _MEMORY_STEP_MIB * _MEMORY_STEP_MIB,
        )
        for name in (f"{own.name}-{number}" if number > 1 else own.name for number in count(1)):
            if name in self.cell_types:
                continue
            sku = self.skus.setdefault(name, replace(own, name=name))
            has_like_cpu = _LIKENESS * own.cpu_milli <= sku.cpu_milli <= cpu_milli
            has_like_memory = _LIKENESS * own.memory_mib <= sku.memory_mib <= memory_mib
            if sku.gpus == own.gpus and has_like_cpu and has_like_memory:
                break
        return sku

    def _declare(self, wanted: CellType) -> str:
        """An imported file may use the name for something else."""
        while wanted.name in self.skus or self.cell_types.setdefault(wanted.name, wanted) != wanted:
            wanted = replace(wanted, name=f"{wanted.name}_")
        return wanted.name

    def _rename(self, old: str, new: str) -> None:
        self.roots = [replace(root, address=new) if root.address == old else root for root in self.roots]

    def _free_slot_name(self, pool: PoolShape) -> str:
        taken = {root.address for root in self.roots}
        return next(name for number in count(1) if (name := f"{pool.name}:slot-{number}") not in taken)


def declared_amounts(hardware: Hardware) -> dict[str, Amounts]:
    """What each node's cells add up to."""
    totals: dict[str, Amounts] = {}
    for root in hardware.roots:
        chain = hardware.chains[root.type]
        cells = [root]
        for _ in chain.types[chain.node_level + 1 :]:
            cells = [child for cell in cells for child in cell.children]
        for cell in cells:
            totals[cell.address] = totals.get(cell.address, NOTHING).plus(
                chain.sku.times(chain.leaves[chain.node_level])
            )
    return totals

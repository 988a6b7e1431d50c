"""The hardware as a tree of cells, and the ledgers of what sits on it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from math import ceil

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.claims import WHOLE
from scheduler.core.devices import NodeDevices
from scheduler.core.hardware import Chain, PhysicalCell
from scheduler.core.holds import Availability
from scheduler.core.setup import Setup
from scheduler.core.states import Phase
from scheduler.core.work import Gang, Task

_IN_ONE_VIEW = (Phase.HELD, Phase.STOPPING)


@dataclass(eq=False, slots=True, repr=False)
class Cell:
    chain: Chain
    level: int
    order: int
    parent: "Cell | None"
    id: str = ""  # stays the same when the cluster file is reordered
    children: tuple["Cell", ...] = ()
    hosts: tuple["Host", ...] = ()  # those that it overlaps
    gpus: tuple[int, ...] = ()  # up to node level
    closed_leaves: int = 0  # out of service
    borrowed_load: int = 0

    @property
    def leaves(self) -> int:
        return self.chain.leaves[self.level]

    def upwards(self) -> Iterator["Cell"]:
        cell: Cell | None = self
        while cell:
            yield cell
            cell = cell.parent

    def overlapping(self, level: int) -> Iterator["Cell"]:
        """The cells of that level in it, or the one that it is in."""
        return (
            cell
            for cell in (self.upwards() if level > self.level else self.downwards())
            if cell.level == level
        )

    def downwards(self) -> Iterator["Cell"]:
        yield self
        for child in self.children:
            yield from child.downwards()


@dataclass(eq=False, slots=True, repr=False)
class Ledger:
    """Two views of one capacity: now, and once the stopping have left and the held have come."""

    capacity: Amounts
    outside: Amounts = NOTHING  # taken by work that is not Roost's, and part of both views
    present: Amounts = NOTHING
    planned: Amounts = NOTHING
    tenants: dict[int, tuple[Gang, Task]] = field(default_factory=dict)

    @property
    def free(self) -> Amounts:
        """What can be taken now without being in the way later."""
        if self.present == self.planned:
            return self.capacity.minus(self.present)
        return self.capacity.minus(self.present).capped_at(self.capacity.minus(self.planned))

    def equals(self, other: "Ledger") -> bool:
        """In amounts. `==` is identity, as ledgers are keys."""
        return (
            self.present == other.present
            and self.planned == other.planned
            and self.capacity == other.capacity
        )

    def enter(self, gang: Gang, task: Task, sign: int) -> None:
        if task.phase not in _IN_ONE_VIEW:
            are_alike, self.present = self.present == self.planned, self.present.plus(task.need.amounts, sign)
            self.planned = self.present if are_alike else self.planned.plus(task.need.amounts, sign)
        elif task.phase is Phase.HELD:
            self.planned = self.planned.plus(task.need.amounts, sign)
        else:
            self.present = self.present.plus(task.need.amounts, sign)
        if sign > 0:
            self.tenants[task.id] = gang, task
        else:
            del self.tenants[task.id]


@dataclass(eq=False, slots=True, repr=False)
class Host:
    """One node's hardware in one chain. Most nodes are a single host."""

    node: str
    address: str
    cell: Cell
    ledger: Ledger
    labels: dict[str, str]
    devices: NodeDevices
    is_first_of_node: bool = False
    availability: Availability = field(default_factory=Availability)
    taken_gpus: Counter[int] = field(default_factory=Counter)  # present or planned
    # Thousandths of the shared GPUs, in a ledger's two views.
    present_shares: Counter[int] = field(default_factory=Counter)
    planned_shares: Counter[int] = field(default_factory=Counter)
    yielding_tasks: int = 0  # borrowed or stopping

    @property
    def is_open(self) -> bool:
        return self.availability.is_open

    def remainders(self, cell: Cell) -> dict[int, int]:
        """The thousandths left of each sound GPU in the cell that is partly taken."""
        if not (self.present_shares or self.planned_shares):
            return {}
        shares, bad = self.present_shares | self.planned_shares, self.availability.bad_gpus
        return {gpu: WHOLE - shares[gpu] for gpu in cell.gpus if 0 < shares[gpu] < WHOLE and gpu not in bad}

    def spare_gpus(self, cell: Cell, taken: Iterable[int]) -> int:
        """How many sound GPUs of a cell on this host are not among those taken."""
        bad = self.availability.bad_gpus
        spare = len(set(cell.gpus).difference(taken, bad))
        if not self.ledger.outside.gpus:
            return spare
        on_host = len(set(self.cell.gpus).difference(taken, bad))
        return max(0, min(spare, on_host - int(self.ledger.outside.gpus)))


@dataclass(slots=True)
class Tree:
    roots: list[Cell] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)
    hosts: dict[tuple[str, str], Host] = field(default_factory=dict)  # by node and chain
    pins: dict[str, Cell] = field(default_factory=dict)
    hosts_by_sku: dict[str, list[Host]] = field(default_factory=dict)


def build_tree(setup: Setup) -> Tree:
    tree, orders = Tree(), count()
    racks: dict[Cell, str] = {}

    def build(spec: PhysicalCell, chain: Chain, level: int, parent: Cell | None, host: Host | None) -> Cell:
        cell = Cell(chain, level, next(orders), parent)
        if level == chain.node_level:
            # A rack is named after its first node: cells above nodes seldom have names of their own.
            rack = racks.setdefault(parent, spec.address) if parent else spec.address
            node = setup.node(spec.address)
            labels = {
                "rack": rack,
                **node.labels,
                "node": spec.address,
                "sku": chain.sku.name,
            }
            host = Host(spec.address, node.address, cell, Ledger(NOTHING), labels, node.devices)
            tree.hosts[spec.address, chain.name] = host
            tree.hosts_by_sku.setdefault(chain.sku.name, []).append(host)
        cell.children = tuple(build(child, chain, level - 1, cell, host) for child in spec.children)
        cell.hosts = (host,) if host else tuple(each for child in cell.children for each in child.hosts)
        if host and level == 0:
            cell.id = f"{host.node}/{chain.name}/{spec.address}"
            cell.gpus = (int(spec.address),) if chain.sku.gpus else ()
        else:
            cell.id = f"{cell.children[0].id}^"
            cell.gpus = tuple(gpu for child in cell.children for gpu in child.gpus) if host else ()
        tree.cells[cell.id] = cell
        if spec.pin:
            tree.pins[spec.pin] = cell
        return cell

    for root in setup.hardware.roots:
        chain = setup.hardware.chains[root.type]
        tree.roots.append(build(root, chain, len(chain.types) - 1, None, None))
    _set_capacities(tree, setup)
    return tree


def _set_capacities(tree: Tree, setup: Setup) -> None:
    """The hosts of one node split its task limit, its ports and what others use of it by their size."""
    by_node: dict[str, list[Host]] = {}
    for host in tree.hosts.values():
        by_node.setdefault(host.node, []).append(host)
    for node, hosts in by_node.items():
        min(hosts, key=lambda host: host.cell.chain.name).is_first_of_node = True
        node_leaves = sum(host.cell.leaves for host in hosts)
        node_gpus = max(1, sum(len(host.cell.gpus) for host in hosts))
        spare_tasks = max(0, setup.node(node).max_tasks - len(hosts))
        for host in hosts:
            leaves = host.cell.leaves
            host.ledger.capacity = host.cell.chain.sku.times(leaves)._replace(
                tasks=1 + spare_tasks * leaves // node_leaves, ports=len(setup.ports) * leaves // node_leaves
            )
            used = setup.node(node).used_by_others
            outside = Amounts._make(ceil(amount * leaves / node_leaves) for amount in used)
            outside = outside._replace(gpus=ceil(used.gpus * len(host.cell.gpus) / node_gpus))
            host.ledger.outside = host.ledger.present = host.ledger.planned = outside


def share_of(host: Host, leaves: int) -> Amounts:
    """What a cell of so many leaves has on the host. Task slots and ports are shared out like CPUs."""
    if leaves >= host.cell.leaves:
        return host.ledger.capacity
    share = Amounts._make(amount * leaves // host.cell.leaves for amount in host.ledger.capacity)
    return share._replace(tasks=max(1, share.tasks))


def closest_gpus(cell: Cell, wanted: int, available: set[int]) -> tuple[int, ...]:
    """Available GPUs under the lowest common ancestor, breaking up as little as possible."""
    if not wanted or not cell.children:
        return cell.gpus[:wanted]
    if cell.level == 1:
        return tuple([gpu for gpu in cell.gpus if gpu in available][:wanted])
    counts = [(len(available.intersection(child.gpus)), child) for child in cell.children]
    if options := [
        (closest_gpus(child, wanted, available), child, free) for free, child in counts if free >= wanted
    ]:
        return min(options, key=lambda option: (_span(option[1], option[0]), option[2]))[0]
    chosen: tuple[int, ...] = ()
    for free, child in sorted(counts, key=lambda pair: -pair[0]):
        chosen += closest_gpus(child, min(free, wanted - len(chosen)), available)
    return chosen


def _span(cell: Cell, gpus: tuple[int, ...]) -> int:
    inner = next((child for child in cell.children if set(gpus).issubset(child.gpus)), None)
    return _span(inner, gpus) if inner else cell.level

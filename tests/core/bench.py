"""The core alone on a fake clock. Every step is judged by the simulator's checker."""

from dataclasses import replace
from itertools import count

from scheduler.core.amounts import Amounts
from scheduler.core.charging import load, unload
from scheduler.core.cluster import Cluster
from scheduler.core.cycle import plan_cycle
from scheduler.core.hardware import CellType, Hardware, PhysicalCell, Quota, Sku
from scheduler.core.holds import Hold
from scheduler.core.policy import VcPolicy
from scheduler.core.setup import Setup
from scheduler.core.spec import PriorityClass
from scheduler.core.states import Phase
from scheduler.core.work import Gang, Need, Task, shape_of
from scheduler.simulation.promises.allocations import check_cells, check_hardware
from scheduler.simulation.promises.checker import judge_plan
from scheduler.simulation.promises.layout import Layout

PATHS = {
    "racks": "RACK",
    "nodes": "RACK.NODE",
    "sockets": "RACK.NODE.SOCKET",
    "pairs": "RACK.NODE.SOCKET.PAIR",
    "gpus": "RACK.NODE.SOCKET.PAIR.GPU",
}


def hardware(nodes, rack_size=1, pinned_node=None):
    """Nodes n0, n1, ... of 8 GPUs, each GPU with 4 CPUs and 1,000 MiB."""

    def cell(type, first, *children):
        return PhysicalCell(type, str(first), children)

    def node(name):
        pairs = [cell("PAIR", i, cell("GPU", 2 * i), cell("GPU", 2 * i + 1)) for i in range(4)]
        sockets = cell("SOCKET", 0, *pairs[:2]), cell("SOCKET", 1, *pairs[2:])
        return PhysicalCell("NODE", name, sockets, "PIN" if name == pinned_node else None)

    types = [
        CellType("PAIR", "GPU", 2),
        CellType("SOCKET", "PAIR", 2),
        CellType("NODE", "SOCKET", 2, is_node=True),
        CellType("RACK", "NODE", rack_size),
    ]
    racks = tuple(
        cell("RACK", first, *(node(f"n{first + i}") for i in range(rack_size)))
        for first in range(0, nodes, rack_size)
    )
    return Hardware({"GPU": Sku("GPU", 1, 4000, 1000)}, {each.name: each for each in types}, racks)


def owns(pins=(), **cells):
    return Quota({PATHS[size]: number for size, number in cells.items()}, pins)


def need(gpus=1, cpus=1, memory=100, ports=1, **options):
    return Need(Amounts(gpus, cpus * 1000, memory, 1, ports), **options)


class Bench:
    def __init__(self, nodes, rack_size=1, pinned_node=None, **quotas):
        self.setup = Setup(hardware(nodes, rack_size, pinned_node), quotas)
        self.stored = {}  # by job name: what the database would hold
        self.queues = {}
        self.ended = []  # arguments of PastUse.add
        self.now = 0.0
        self._ids = count(1)
        self.restart()

    def restart(self, **changes):
        self.setup = replace(self.setup, **changes)
        self.cluster = self.rebuilt()

    def rebuilt(self, **options):
        cluster = Cluster(self.setup, **options)
        cluster.queues = self.queues
        for each in self.ended:
            cluster.past_use.add(*each)
        load(cluster, self.stored.values())
        return cluster

    def set_policy(self, vc="a", **settings):
        self.restart(policies={**self.setup.policies, vc: VcPolicy(**settings)})

    def cordon(self, *nodes):
        self.restart(holds=tuple(map(Hold, nodes)))

    def submit(self, name, *needs, vc="a", priority_class="test", user="alice", **options):
        tasks = tuple(Task(next(self._ids), each) for each in needs)
        priority_class = PriorityClass(priority_class)
        shape = shape_of(
            needs, priority_class, options.get("may_borrow", False), options.get("backfill", True)
        )
        gang = Gang(
            tasks[0].id, tasks[0].id, vc, user, tasks, priority_class, shape=shape, label=name, **options
        )
        self._store([gang])

    def run(self, name, *needs, **options):
        self.submit(name, *needs, **options)
        return self.cycle()

    def cycle(self):
        self.now += 1
        self.plan = plan_cycle(self.cluster, self.now)
        layout, is_current = Layout(self.setup), not self.cluster.misfits
        judge_plan(
            self.setup, layout, self.now, list(self.stored.values()), self.plan, are_cells_current=is_current
        )
        overdue = [gang.in_phase(Phase.STOPPING) for gang in self.plan.overdue]
        self._store([*(move.after for move in self.plan.moves), *overdue])
        self.queues.update(self.plan.queues)
        for check in (check_hardware, check_cells):
            check(self.setup, layout, list(self.stored.values()))
        return self.plan

    def end(self, name):
        self._note_use(self.stored[name])
        unload(self.cluster, [self.stored.pop(name).job_id])

    def exit_and_requeue(self, *names):
        for name in names:
            gang = self.stored[name]
            self._note_use(gang)
            tasks = tuple(Task(next(self._ids), task.need) for task in gang.tasks)
            fresh = replace(gang.in_phase(Phase.QUEUED), id=tasks[0].id, tasks=tasks, first_since=None)
            self._store([fresh])

    def phase(self, name):
        return self.stored[name].tasks[0].phase

    def in_phase(self, phase):
        return [name for name in self.stored if self.phase(name) is phase]

    def nodes(self, name):
        return [task.seat.node for task in self.stored[name].tasks]

    def reasons(self, name):
        return dict(self.plan.reasons_of(self.stored[name]))

    def _note_use(self, gang):
        if gang.placed_at is not None and not gang.is_borrowed:
            self.ended.append((gang.vc, gang.user, gang.amounts, gang.placed_at, self.now))
            self.cluster.past_use.add(*self.ended[-1])

    def _store(self, gangs):
        unload(self.cluster, [gang.job_id for gang in gangs])
        self.stored |= {gang.label: gang for gang in gangs}
        load(self.cluster, gangs)

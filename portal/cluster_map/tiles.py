"""A node as a row of cells."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from portal.cluster_map.occupants import Activity, CellState, Occupant
from scheduler.core.amounts import NOTHING, Amounts, exact_gpus, plural
from scheduler.models import Node
from scheduler.services.layout import NodePart, leaves_filled
from scheduler.services.outages import HoldState, Outage

_MOST_LISTED = 4


@dataclass(frozen=True, slots=True)
class Cell:
    name: str
    occupants: Sequence[Occupant]
    outages: Sequence[Outage]  # gravest first
    is_used_outside: bool = False
    gpu: int | None = None

    @property
    def state(self) -> CellState | HoldState:
        if self.occupants:
            return self.occupants[0].state
        if self.is_used_outside:
            return CellState.OUTSIDE
        return self.outages[0].state if self.outages else CellState.FREE

    @property
    def mark(self) -> HoldState | None:
        """A hold on a cell that is in use."""
        return self.outages[0].state if self.outages and isinstance(self.state, CellState) else None

    @property
    def use(self) -> float | None:
        return self.occupants[0].use.get(self.gpu) if self.occupants and self.gpu is not None else None

    @property
    def activity(self) -> Activity | None:
        is_in_use = self.gpu is not None and self.state in (CellState.ALLOCATED, CellState.BORROWED)
        return Activity.at(self.use) if is_in_use else None

    @property
    def shared_part(self) -> float | None:
        """How much of a shared GPU is given out."""
        present = [each for each in self.occupants if each.state is not CellState.HELD] or self.occupants
        is_shared = self.gpu is not None and any(each.share < 1 for each in present)
        return min(1, exact_gpus(sum(each.share for each in present))) if is_shared else None

    @property
    def tenths(self) -> int:
        """Never looks empty, and looks full only if it is."""
        part = self.shared_part or 1
        return 10 if part == 1 else min(9, max(1, round(part * 10)))

    @property
    def linked(self) -> Occupant | None:
        return next((each for each in self.occupants if each.job_name), None)

    @property
    def description(self) -> str:
        is_explained = self.occupants or isinstance(self.state, HoldState)
        heading = self.name if is_explained else f"{self.name}: {self.state.label}"
        if part := self.shared_part:
            heading += f": shared, {exact_gpus(1 - part)} free"
        details = "\n\n".join(_listed(each) for each in (self.occupants, self.outages) if each)
        return f"{heading}\n{details}".rstrip()


@dataclass(frozen=True)
class Tile:
    part: NodePart
    node: Node
    occupants: Sequence[Occupant]
    has_task_slot: bool
    outages: Sequence[Outage] = ()  # of the whole node, gravest first
    outside: Amounts = NOTHING  # this part's share of what work outside Roost uses

    @cached_property
    def cells(self) -> list[Cell]:
        has_gpus = self.part.chain.sku.gpus
        by_leaf = self._by_gpu() if has_gpus else self._by_amount()
        # Which leaves the outside work has is not known, so it is drawn in the last empty ones.
        outside = self.outside.gpus if has_gpus else int(leaves_filled(self.outside, self.part.chain.sku))
        cells = []
        for address, found in reversed(list(zip(self.part.leaves, by_leaf, strict=True))):
            # Whoever is there now comes before whoever the cell is held for.
            found.sort(key=lambda each: each.state is CellState.HELD)
            gpus = (int(address),) if has_gpus else ()
            outages = [each for each in self.outages if each.hold.gpu in (None, *gpus)]
            is_outside = outside > 0 and not found and self._bad_gpus.isdisjoint(gpus)
            outside -= is_outside
            name = f"{self.node.name}, {'GPU' if has_gpus else 'unit'} {address}"
            cells.append(Cell(name, found, outages, is_outside, *gpus))
        return cells[::-1]

    @property
    def outage(self) -> Outage | None:
        """The gravest hold on the whole node."""
        return next((each for each in self.outages if each.hold.gpu is None), None)

    @cached_property
    def free(self) -> Amounts:
        """What one more task could have here without anyone leaving."""
        if not self.has_task_slot or any(each.closes_node for each in self.outages):
            return NOTHING
        if not (self.occupants or self.outages or any(self.outside)):
            return self.part.amounts
        # A hold waits for what the stopping tasks have, so the two overlap.
        changing = map(max, _sum(self._in(CellState.HELD)), _sum(self._in(CellState.STOPPING)))
        left = self.part.amounts.minus(Amounts.total([_sum(self._staying()), self.outside]))
        left = left.minus(Amounts._make(changing))
        taken = self._bad_gpus.union(gpu for each in self.occupants for gpu in each.gpus)
        gpus = max(0, self.part.amounts.gpus - len(taken) - self.outside.gpus)
        has_room = min(left.cpu_milli, left.memory_mib) > 0
        return Amounts(gpus, left.cpu_milli, left.memory_mib) if has_room else NOTHING

    @property
    def description(self) -> str:
        taken = _sum(self._staying() + self._in(CellState.STOPPING))
        lines = [self.node.name, f"Has {self.part.amounts}"]
        lines.append(
            f"Allocated to {plural(taken.tasks, 'task')}: {taken}" if taken.tasks else "Runs no task"
        )
        if any(self.outside):
            lines.append(f"Used outside Roost: {self.outside}")
        if not self.has_task_slot:
            lines.append(f"At its limit of {plural(self.node.max_tasks, 'task')}")
        if self.outages:
            lines.append(f"\n{_listed(self.outages)}")
        if self.outage and self.outage.progress:
            lines.append(f"\n{self.outage.progress}")
        if self.part.amounts.gpus and (without_gpus := [each for each in self.occupants if not each.gpus]):
            lines.append(f"\n{_listed(without_gpus)}")
        return "\n".join(lines)

    @cached_property
    def _bad_gpus(self) -> frozenset[int]:
        faulty = {each.hold.gpu for each in self.outages}
        return frozenset(gpu for gpu in self.part.gpus if gpu in faulty)

    def _by_gpu(self) -> list[list[Occupant]]:
        return [[each for each in self.occupants if int(leaf) in each.gpus] for leaf in self.part.leaves]

    def _by_amount(self) -> list[list[Occupant]]:
        """A task without GPUs has no leaf of its own, so tasks are drawn filling the leaves in order."""
        leaves: list[list[Occupant]] = [[] for _ in self.part.leaves]
        staying = self._staying()
        for tasks, filled in (
            (staying + self._in(CellState.STOPPING), NOTHING),
            (self._in(CellState.HELD), _sum(staying)),
        ):
            for task in tasks:
                first = min(int(leaves_filled(filled, self.part.chain.sku)), len(leaves) - 1)
                filled = filled.plus(task.amounts)
                for leaf in leaves[
                    first : max(first + 1, math.ceil(leaves_filled(filled, self.part.chain.sku)))
                ]:
                    leaf.append(task)
        return leaves

    def _staying(self) -> list[Occupant]:
        return self._in(CellState.ALLOCATED, CellState.BORROWED)

    def _in(self, *states: CellState) -> list[Occupant]:
        return [each for each in self.occupants if each.state in states]


def _sum(occupants: Iterable[Occupant]) -> Amounts:
    return Amounts.total(each.amounts for each in occupants)


def _listed(items: Sequence[Occupant | Outage]) -> str:
    texts = [str(each) for each in items[:_MOST_LISTED]]
    if more := len(items) - len(texts):
        texts.append(f"and {more} more")
    return "\n\n".join(texts)

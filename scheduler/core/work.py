"""The work that the scheduler sees: gangs of tasks, what each needs, and where each sits."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from scheduler.core.amounts import Amounts
from scheduler.core.claims import WHOLE
from scheduler.core.groups import DeviceRequest, Grant
from scheduler.core.hardware import Sku
from scheduler.core.holds import ASSUMED_RUNTIME_SECONDS
from scheduler.core.setup import Setup
from scheduler.core.spec import DEFAULT_GRACE_SECONDS, Constraint, JobSpec, PriorityClass, RoleSpec, Spread
from scheduler.core.states import Phase

# Whose use a gang counts towards: a VC, a user, and whether it is `oppo` use, which is ranked apart.
Payer = tuple[str, str, bool]
# Jobs and tasks that are only tried out are numbered from here, after all that is real.
TRIAL_ID = 1 << 60
_LEAST_SHARE = 1
# Looking up an enum's member takes several times as long as a name.
_QUEUED, _HELD, _STOPPING, _OPPO = Phase.QUEUED, Phase.HELD, Phase.STOPPING, PriorityClass.OPPO


def port_labels(role: RoleSpec) -> dict[str, int]:
    """How many ports each label gets, in the order in which they are given out."""
    return dict(sorted({"master": 1, **role.ports}.items()))


class Need(NamedTuple):
    """What one task of a role asks for."""

    amounts: Amounts
    sku: str | None = None
    pin: str | None = None
    constraints: tuple[Constraint, ...] = ()
    spread: Spread | None = None
    role: str = ""  # only where it matters, which is for spreading
    share: int = 0  # thousandths of one GPU. `amounts` has only whole ones, so then none
    gpu_memory_mib: int = 0  # which sets the share once the SKU is known
    devices: DeviceRequest | None = None

    @classmethod
    def of(cls, role: RoleSpec) -> "Need":
        amounts = Amounts(role.gpus, role.cpus * 1000, role.memory_mib, 1, sum(port_labels(role).values()))
        where = role.sku, role.pin, role.constraints, role.spread, role.name if role.spread else ""
        need = cls(amounts, *where, gpu_memory_mib=role.gpu_memory_mib or 0, devices=role.devices)
        return need.with_share(_LEAST_SHARE if role.gpu_memory_mib else role.gpu_share or 0)

    @property
    def charge(self) -> Amounts:
        """What it counts as in shares, caps and usage."""
        return self.amounts.with_gpus(self.share / WHOLE) if self.share else self.amounts

    @property
    def is_plain(self) -> bool:
        """Whether amounts alone say where it fits."""
        return not (self.share or self.devices or self.gpu_memory_mib)

    def accepts(self, sku: Sku) -> bool:
        has_gpu = sku.gpus or not (self.amounts.gpus or self.share)
        return (
            self.sku in (None, sku.name)
            and bool(has_gpu)
            and self.gpu_memory_mib <= (sku.gpu_memory_mib or 0)
        )

    def could_run_on(self, sku: Sku) -> bool:
        rules = (each for each in self.constraints if each.label == "sku" and not each.soft)
        return self.accepts(sku) and all(each.allows({"sku": sku.name}) for each in rules)

    def with_share(self, share: int) -> "Need":
        if not share:
            return self
        return self._replace(amounts=self.amounts._replace(gpus=share // WHOLE), share=share % WHOLE)

    def on(self, sku: Sku) -> "Need":
        if not (self.gpu_memory_mib and sku.gpu_memory_mib):
            return self
        return self.with_share(min(WHOLE, -(-self.gpu_memory_mib * WHOLE // sku.gpu_memory_mib)))

    def waiting_charge(self, setup: Setup, vc: str) -> Amounts:
        """Until it is placed, video memory counts as the largest share of a GPU that it could be."""
        if not self.gpu_memory_mib:
            return self.charge
        skus = [sku for sku in setup.hardware.skus.values() if self.accepts(sku)]
        owned = setup.quotas[vc].leaves_by_sku(setup.hardware) if vc in setup.quotas else ()
        likely = [sku for sku in skus if sku.name in owned] or skus
        return max((self.on(sku).charge for sku in likely), default=self.with_share(WHOLE).charge)

    def at(self, seat: "Seat | None") -> "Need":
        return self.with_share(seat.share if seat else _LEAST_SHARE) if self.gpu_memory_mib else self


class Seat(NamedTuple):
    """Where one task sits. A seat without a cell is borrowed."""

    node: str
    chain: str
    cell: str = ""
    gpus: tuple[int, ...] = ()
    ports: tuple[int, ...] = ()
    share: int = WHOLE  # thousandths of each of its GPUs
    grants: tuple[Grant, ...] = ()

    def with_ports(self, ports: tuple[int, ...]) -> "Seat":
        return Seat(self.node, self.chain, self.cell, self.gpus, ports, self.share, self.grants)


class Task(NamedTuple):
    id: int
    need: Need
    phase: Phase = Phase.QUEUED
    seat: Seat | None = None


@dataclass(slots=True)
class Gang:
    """Tasks that start together and are evicted together. Never changed in place; freezing is too slow."""

    id: int
    job_id: int  # rises in submission order
    vc: str
    user: str
    tasks: tuple[Task, ...]
    priority_class: PriorityClass = PriorityClass.TEST
    priority: int = 50
    may_borrow: bool = False
    backfill: bool = True  # may be evicted for the gangs that it passed
    is_lazy: bool = False
    max_runtime: int | None = None
    grace: int = DEFAULT_GRACE_SECONDS
    not_before: float = 0
    placed_at: float | None = None
    kill_at: float | None = None  # of a stopping gang, where it is known
    failed_on: frozenset[str] = frozenset()
    passed: frozenset[int] = frozenset()  # the waiting gangs that it started ahead of
    first_since: float | None = None  # since when it has been its owner's first waiting gang
    shape: str = ""
    label: str = ""  # the job, as users know it

    # These follow from the above.
    is_queued: bool = field(init=False, compare=False)
    is_held: bool = field(init=False, compare=False)
    is_leaving: bool = field(init=False, compare=False)
    is_borrowed: bool = field(init=False, compare=False)
    rank: int = field(init=False, compare=False)
    amounts: Amounts = field(init=False, compare=False)
    gpus: float = field(init=False, compare=False)
    payer: Payer = field(init=False, compare=False)

    def __post_init__(self) -> None:
        _, need, phase, seat = self.tasks[0]
        self.is_queued, self.is_held, self.is_leaving = phase is _QUEUED, phase is _HELD, phase is _STOPPING
        self.is_borrowed = seat is not None and not seat.cell
        self.rank = self.priority_class.rank
        is_single = len(self.tasks) == 1
        self.amounts = need.charge if is_single else Amounts.total(task.need.charge for task in self.tasks)
        self.gpus = self.amounts.gpus
        self.payer = self.vc, self.user, self.priority_class is _OPPO

    @classmethod
    def of(
        cls, spec: JobSpec, job_id: int, vc: str, user: str, tasks: Iterable[Task], **state: Any
    ) -> "Gang":
        """Some tasks of a job. `state` may have another id than the first task's, and a label."""
        tasks = tuple(tasks)
        return cls(
            state.pop("id", tasks[0].id),
            job_id,
            vc,
            user,
            tasks,
            spec.effective_class,
            spec.priority,
            may_borrow=spec.borrow,
            backfill=spec.backfill,
            is_lazy=spec.lazy_preemption,
            max_runtime=spec.max_runtime_seconds,
            grace=spec.grace_seconds,
            label=state.pop("label", None) or f"{user}~{spec.name}",
            **state,
        )

    @property
    def build(self) -> tuple[str, int]:
        """Equal for gangs that ask for the same. A task that is retried alone keeps its group's shape."""
        return self.shape, len(self.tasks)

    @property
    def ways(self) -> tuple[bool, ...]:
        """For each way in which it may start, whether that is by borrowing."""
        if self.priority_class is PriorityClass.OPPO:
            return (True,)
        return (False, True) if self.may_borrow else (False,)

    @property
    def asks_for_video_memory(self) -> bool:
        """Then its share of a GPU depends on the hardware."""
        return any(map(_video_memory_of, self.tasks))

    @property
    def seats(self) -> tuple[Seat, ...]:
        return tuple([task.seat for task in self.tasks if task.seat])

    def deadline(self, now: float) -> float:
        """When its time limit ends it, supposing that it starts now if it has not yet."""
        return (now if self.placed_at is None else self.placed_at) + (self.max_runtime or inf)

    def gone_by(self, now: float) -> float:
        """When its hardware can be counted on again if it starts now."""
        return now + (self.max_runtime or ASSUMED_RUNTIME_SECONDS) + self.grace

    def grace_in(self, setup: Setup) -> int:
        return min(self.grace, setup.reclaim_grace_seconds) if self.is_borrowed else self.grace

    def exits_by(self, now: float, setup: Setup) -> float:
        """Supposing that it is told to stop now if it has not been yet."""
        return max(now, self.kill_at or now + self.grace_in(setup))

    def changed(self, **changes: Any) -> "Gang":
        """As `dataclasses.replace`, in a third of the time."""
        values = list(_given_values(self))
        for name, value in changes.items():
            values[_POSITIONS[name]] = value
        return Gang(*values)

    def reshaped(self) -> "Gang":
        needs = (task.need for task in self.tasks)
        return self.changed(shape=shape_of(needs, self.priority_class, self.may_borrow, self.backfill))

    def in_phase(self, phase: Phase) -> "Gang":
        """The same gang in another phase. A queued gang has no seats."""
        if phase is not Phase.QUEUED:
            return self.seated(self.seats, phase)
        tasks = tuple(Task(task.id, task.need.at(None)) for task in self.tasks)
        return self.changed(tasks=tasks, passed=frozenset(), placed_at=None, kill_at=None)

    def seated(self, seats: Iterable[Seat], phase: Phase | None = None, **changes: Any) -> "Gang":
        pairs = zip(self.tasks, seats, strict=True)
        tasks = tuple([Task(task.id, task.need.at(seat), phase or task.phase, seat) for task, seat in pairs])
        return self.changed(tasks=tasks, **changes)

    def as_borrower(self) -> "Gang":
        return self.seated((seat._replace(cell="") for seat in self.seats), passed=frozenset())

    def without_quota(self) -> "Gang":
        """A hold cannot be borrowed, so it is let go."""
        return self.in_phase(Phase.QUEUED) if self.is_held else self.as_borrower()


_POSITIONS = {name: position for position, name in enumerate(Gang.__match_args__)}
_video_memory_of = attrgetter("need.gpu_memory_mib")
_given_values = attrgetter(*_POSITIONS)


def gang_name(spec: JobSpec, role: RoleSpec, index: int) -> str:
    """Tasks of a job attempt with the same name form a gang."""
    if spec.is_gang:
        return ""
    return f"group {role.affinity_group}" if role.affinity_group else f"task {role.name} {index}"


def gangs_of(spec: JobSpec) -> dict[str, list[tuple[RoleSpec, int]]]:
    gangs: dict[str, list[tuple[RoleSpec, int]]] = {}
    for role in spec.roles:
        for index in range(role.instances):
            gangs.setdefault(gang_name(spec, role, index), []).append((role, index))
    return gangs


def queued_gangs(spec: JobSpec, job_id: int, vc: str, user: str, task_ids: Iterator[int]) -> list[Gang]:
    """A job's gangs as a fresh attempt has them."""
    needs = {role.name: Need.of(role) for role in spec.roles}
    return [
        Gang.of(
            spec, job_id, vc, user, [Task(next(task_ids), needs[role.name]) for role, _ in members]
        ).reshaped()
        for members in gangs_of(spec).values()
    ]


def shape_of(
    needs: Iterable[Need], priority_class: PriorityClass, may_borrow: bool, backfill: bool = True
) -> str:
    """A key under which gangs of one VC fit or fail to fit alike."""
    parts = sorted(f"{count} {need}" for need, count in Counter(needs).items())
    return hashlib.blake2b(
        f"{priority_class} {may_borrow} {backfill} {parts}".encode(), digest_size=16
    ).hexdigest()

"""Hard limits on what one user holds in a VC at once, in every class, borrowed or not."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from math import inf
from typing import Any, NamedTuple, TypeVar

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.choices import Choice, pool_choices
from scheduler.core.cluster import Cluster
from scheduler.core.policy import ANY_SKU, Bounds
from scheduler.core.usage import Holding, add_to
from scheduler.core.work import Gang

JOBS = Bounds._fields.index("jobs")
Answer = TypeVar("Answer")


class Excess(NamedTuple):
    sku: str
    resource: int  # a position in Bounds
    cap: int
    held: float
    wanted: float


@dataclass(frozen=True)
class Allowance:
    """A user's caps, and what counts against them."""

    caps: Mapping[str, Bounds]
    holding: Holding = field(default_factory=dict)
    jobs: Mapping[str, Collection[int]] = field(default_factory=dict)  # by SKU or ANY_SKU
    _answers: dict[Hashable, tuple[object, Any]] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, cluster: Cluster, vc: str, user: str) -> "Allowance | None":
        policy = cluster.setup.policy(vc)
        if not policy.caps:
            return None
        known = cluster.usage.allowances
        if (vc, user) not in known:
            caps = policy.caps_of(user)
            jobs = {sku: cluster.usage.jobs[vc, user, sku] for sku in caps}
            known[vc, user] = cls(caps, cluster.usage.held_by(vc, user), jobs) if caps else None
        allowance: Allowance | None = known[vc, user]
        return allowance

    def answer(self, question: Hashable, work_out: Callable[[], Answer], about: object = None) -> Answer:
        """Worked out once, or again for another subject. An allowance often lasts for many cycles."""
        known: tuple[object, Answer] | None = self._answers.get(question)
        if known is None or known[0] != about:
            known = self._answers[question] = about, work_out()
        return known[1]

    def is_ample_for(self, gang: Gang) -> bool:
        """Whether it would keep within every cap on any hardware. Quick, and False if in doubt."""
        return self.has_room_for(gang.amounts) and not gang.asks_for_video_memory

    def has_room_for(self, size: Amounts) -> bool:
        """For one more job of this size, on any SKU."""
        gpus, cpu_milli, memory_mib, jobs = self._least_room
        return size[0] <= gpus and size[1] <= cpu_milli and size[2] <= memory_mib and jobs > 0

    @cached_property
    def _least_room(self) -> list[float]:
        room = [inf] * len(Bounds._fields)
        for _, resource, cap, held in self._limits:
            room[resource] = min(room[resource], cap - held)
        return room

    @cached_property
    def _limits(self) -> list[tuple[str, int, int, float]]:
        """Each cap that is set, with its SKU and resource before it, and what counts against it after."""
        limits = []
        for sku, caps in self.caps.items():
            held = *_on(sku, self.holding)[:JOBS], len(self.jobs.get(sku, ()))
            limits += [(sku, at, cap, held[at]) for at, cap in enumerate(caps) if cap is not None]
        return limits

    def likeness_of(self, gang: Gang) -> Hashable:
        """Equal for gangs that it treats alike. A job that partly runs counts under a cap on jobs already."""
        return gang.build, *[gang.job_id in ids for ids in self.jobs.values()]

    def keeping_room_for(self, gang: Gang, choice: Choice) -> "Allowance":
        about = gang.job_id, gang.build, *choice.values()
        return self.answer("keeping", lambda: self._with(gang, choice), about)

    def _with(self, gang: Gang, choice: Choice) -> "Allowance":
        holding, skus = dict(self.holding), {ANY_SKU, *(pool.sku.name for pool in choice.values())}
        for sku, amounts in _demand(gang, choice).items():
            add_to(holding, sku, amounts)
        jobs = {sku: {*ids, gang.job_id} if sku in skus else ids for sku, ids in self.jobs.items()}
        return replace(self, holding=holding, jobs=jobs)

    def excesses(self, gang: Gang, choice: Choice) -> Iterator[Excess]:
        demand = _demand(gang, choice)
        for sku, resource, cap, held in self._limits:
            if sku == ANY_SKU or sku in demand:
                is_new_job = gang.job_id not in self.jobs.get(sku, ())
                wanted = int(is_new_job) if resource == JOBS else _on(sku, demand)[resource]
                if wanted and round(held + wanted, 3) > cap:
                    yield Excess(sku, resource, cap, held, wanted)

    def allows(self, gang: Gang, choice: Choice) -> bool:
        return next(self.excesses(gang, choice), None) is None

    def rules_out(self, cluster: Cluster, gang: Gang, borrowing: bool = False) -> bool:
        """Whether the gang has hardware to choose from, and every choice breaks a cap."""

        def breaks_all() -> bool:
            return {self.allows(gang, choice) for choice in pool_choices(cluster, gang, borrowing)} == {False}

        return not self.is_ample_for(gang) and self.answer(
            ("rules out", self.likeness_of(gang), borrowing), breaks_all
        )


def _demand(gang: Gang, choice: Choice) -> Holding:
    if len(gang.tasks) == 1:
        sku = choice[need := gang.tasks[0].need].sku
        return {sku.name: need.on(sku).charge}
    demand: Holding = {}
    for task in gang.tasks:
        sku = choice[task.need].sku
        add_to(demand, sku.name, task.need.on(sku).charge)
    return demand


def _on(sku: str, holding: Holding) -> Amounts:
    return reduce(Amounts.plus, holding.values()) if holding and sku == ANY_SKU else holding.get(sku, NOTHING)

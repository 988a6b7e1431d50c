"""Changes to a job that would let it start now, each tried with the real cycle."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from scheduler.core.amounts import plural
from scheduler.core.cluster import Cluster
from scheduler.core.cycle import Cycle
from scheduler.core.evictions import Rule
from scheduler.core.hardware import Sku
from scheduler.core.spec import JobSpec, PriorityClass, RoleSpec
from scheduler.core.work import TRIAL_ID, queued_gangs

MAX_TASKS = 1000
_SPARE_SECONDS = 300  # for submitting it again


class Alternative(NamedTuple):
    code: str
    message: str
    sku: str = ""  # the one to take instead


class Alternatives:
    """The job itself must not be in the cluster: each variant is tried as a new submission."""

    def __init__(self, cluster: Cluster, spec: JobSpec, vc: str, user: str) -> None:
        self._cluster, self._spec, self._vc, self._user = cluster, spec, vc, user
        self._role = max(spec.roles, key=lambda role: role.gpus * role.instances)
        self._of_role = f" in role {self._role.name}" if len(spec.roles) > 1 else ""

    def find(self) -> list[Alternative]:
        if self._spec.task_count > MAX_TASKS:
            return []
        others = (
            Alternative(code, f"{text} would start now.")
            for code, text, spec in self._variants()
            if self._starts(spec)
        )
        return [*self._smaller(), *self._other_skus(), *others]

    def _smaller(self) -> Iterator[Alternative]:
        role = self._role

        def with_gpus(gpus: int) -> RoleSpec:
            cpus, memory = role.cpus * gpus // role.gpus, role.memory_mib * gpus // role.gpus
            return replace(role, gpus=gpus, cpus=max(1, cpus), memory_mib=max(1, memory))

        if gpus := self._largest_below(role.gpus, with_gpus):
            size = plural(gpus, "GPU") + (" per task" if self._spec.task_count > 1 else "")
            message = f"{size}{self._of_role}, with CPUs and memory in proportion, would start now."
            yield Alternative("FewerGpus", message)
        if tasks := self._largest_below(role.instances, lambda number: replace(role, instances=number)):
            message = f"{plural(tasks, 'task')}{self._of_role} instead of {role.instances} would start now."
            yield Alternative("FewerTasks", message)

    def _other_skus(self) -> Iterator[Alternative]:
        role, cluster = self._role, self._cluster
        may_borrow = self._spec.borrow or self._spec.priority_class is PriorityClass.OPPO
        for name, pool in sorted(cluster.idle_pools.items()) if role.sku else ():
            if name == role.sku or (role.gpus and not pool.sku.gpus):
                continue
            moved, text = self._on(pool.sku)
            if (may_borrow or name in cluster.sku_pools[self._vc]) and self._starts(moved):
                yield Alternative("OtherSku", f"{text} would start now.", name)
            elif not may_borrow and self._starts(replace(moved, borrow=True)):
                yield Alternative("BorrowOtherSku", f"{text} would start now, on borrowed hardware.", name)

    def _variants(self) -> Iterator[tuple[str, str, JobSpec]]:
        spec, role, cluster = self._spec, self._role, self._cluster
        is_oppo = spec.priority_class is PriorityClass.OPPO
        leaner = replace(role, cpus=max(1, role.cpus // 2), memory_mib=max(1, role.memory_mib // 2))
        size = f"{plural(leaner.cpus, 'CPU')} and {leaner.memory_mib:,} MiB per task{self._of_role}"
        yield "LessCpuAndMemory", size, self._with(leaner)
        if any(each.constraints or each.spread for each in spec.roles):
            roles = tuple(replace(each, constraints=(), spread=None) for each in spec.roles)
            yield "NoConstraints", "Without its constraints and spreading it", replace(spec, roles=roles)
        if not spec.backfill:
            yield (
                "Backfill",
                "With backfill: true, and so open to preemption, it",
                replace(spec, backfill=True),
            )
        if not (is_oppo or spec.borrow):
            yield (
                "Borrow",
                "If it may borrow idle hardware, which can be taken back, it",
                replace(spec, borrow=True),
            )
        windows = (host.availability.window for host in cluster.holds)
        if deadlines := [window.empty_by for window in windows if window]:
            minutes = int(min(deadlines) - cluster.now - spec.grace_seconds - _SPARE_SECONDS) // 60
            seconds, text = (
                (minutes // 60 * 3600, f"{minutes // 60}h")
                if minutes >= 120
                else (minutes * 60, f"{minutes}m")
            )
            if 0 < seconds < (spec.max_runtime_seconds or seconds + 1):
                yield (
                    "ShorterRuntime",
                    f"With a time limit of {text} it",
                    replace(spec, max_runtime_seconds=seconds),
                )

    def _on(self, sku: Sku) -> tuple[JobSpec, str]:
        """With no more CPUs and memory than come with that SKU's GPUs."""

        def moved(role: RoleSpec) -> RoleSpec:
            if not (role.gpus and sku.gpus):
                return replace(role, sku=sku.name)
            share = sku.times(-(-role.gpus // sku.gpus))
            cpus, memory = min(role.cpus, share.cpu_milli // 1000), min(role.memory_mib, share.memory_mib)
            return replace(role, sku=sku.name, cpus=cpus, memory_mib=memory)

        old, new = self._role, moved(self._role)
        text = f"SKU {sku.name} instead of {old.sku}"
        if (new.cpus, new.memory_mib) != (old.cpus, old.memory_mib):
            text += ", with its share of CPUs and memory,"
        roles = tuple(moved(each) if each.sku == old.sku else each for each in self._spec.roles)
        return replace(self._spec, roles=roles), text

    def _largest_below(self, limit: int, role_with: Callable[[int], RoleSpec]) -> int:
        """0 if none would start."""
        if limit < 2 or not self._starts(self._with(role_with(1))):
            return 0
        return bisect_left(
            range(1, limit), True, lo=1, key=lambda n: not self._starts(self._with(role_with(n)))
        )

    def _with(self, role: RoleSpec) -> JobSpec:
        return replace(self._spec, roles=tuple(role if r.name == role.name else r for r in self._spec.roles))

    def _starts(self, spec: JobSpec) -> bool:
        """As a whole, and at the cost of nobody but borrowers."""
        cluster = self._cluster
        gangs = queued_gangs(spec, TRIAL_ID, self._vc, self._user, count(TRIAL_ID))
        with cluster.trial():
            for gang in gangs:
                cluster.put(gang)
            cycle = Cycle(cluster, cluster.now, cluster.queues)
            cycle.run(self._vc)
            causes = (c for c in cycle.actions.causes.values() if c.winner and c.winner.job_id == TRIAL_ID)
            is_gentle = all(cause.rule is Rule.RECLAIM for cause in causes)
            return is_gentle and not any(cluster.gangs[gang.id].is_queued for gang in gangs)

"""Why a gang waits: every blocker, with numbers."""

from collections import Counter
from collections.abc import Hashable, Iterator

from scheduler.core import shortages
from scheduler.core.amounts import NOTHING, exact_gpus, plural
from scheduler.core.choices import gpus_on, pool_choices, pools_for
from scheduler.core.cluster import Cluster
from scheduler.core.device_shortages import device_shortages
from scheduler.core.holds import clock_time
from scheduler.core.pools import Pool
from scheduler.core.shortages import Reason as Reason
from scheduler.core.spec import PriorityClass
from scheduler.core.survey import Survey, survey_of
from scheduler.core.waits import Wait
from scheduler.core.work import Gang, Need


class Explainer:
    """Valid while the cluster does not change: each pool is surveyed once."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._surveys: dict[Pool, Survey] = {}
        self._known: dict[Hashable, list[Reason]] = {}
        self._told: dict[Hashable, tuple[Reason, ...]] = {}

    def explain(self, wait: Wait) -> tuple[Reason, ...]:
        """The gangs of all owners that wait alike are told the same. For caps, see cap_reasons.py."""
        gang = wait.gang
        ahead = [each and each.id for each in (wait.would_delay, wait.outranked_by, wait.scaled_back_for)]
        alike = gang.vc, gang.build, gang.max_runtime, gang.grace
        question = *alike, wait.rebalancer_waits, *ahead
        if (reasons := self._told.get(question)) is None:
            reasons = self._told[question] = self._explained(wait)
        return reasons

    def _explained(self, wait: Wait) -> tuple[Reason, ...]:
        gang, reasons = wait.gang, list[Reason]()
        for borrowing in gang.ways:
            found = list(self._borrowing_limit(gang) if borrowing else _order(wait))
            if borrowing or not wait.would_delay:  # which is noted only for a gang that fits
                for need, count in Counter(task.need for task in gang.tasks).items():
                    found += self._known_hardware(gang, need, count, borrowing)
            reasons += found or [_no_combination(self._cluster, gang, borrowing)]
        return tuple(dict.fromkeys([*reasons, *_rebalancing(wait), *_no_promise(wait)]))

    def _borrowing_limit(self, gang: Gang) -> Iterator[Reason]:
        limit = self._cluster.setup.policy(gang.vc).max_borrowed_gpus
        borrowed = self._cluster.usage.borrowed_gpus[gang.vc]
        gpus = gang.gpus
        if gang.asks_for_video_memory:
            choices = pool_choices(self._cluster, gang, borrowing=True)
            gpus = max((gpus_on(gang, choice) for choice in choices), default=gpus)
        if limit is not None and gpus and exact_gpus(borrowed + gpus) > limit:
            yield Reason(
                "BorrowingLimit",
                f"VC {gang.vc} may borrow {plural(limit, 'GPU')}. It has {borrowed}, "
                f"and this job needs {gpus}.",
            )

    def _known_hardware(self, gang: Gang, need: Need, count: int, borrowing: bool) -> list[Reason]:
        """Idle hardware looks the same to the plain tasks of every VC."""
        cluster, whose = self._cluster, None if borrowing and need.is_plain else (gang.vc, gang.rank)
        question = need, count, borrowing, whose, cluster.has_windows and (gang.max_runtime, gang.grace)
        if question not in self._known:
            self._known[question] = list(self._hardware(gang, need, count, borrowing))
        return self._known[question]

    def _hardware(self, gang: Gang, need: Need, count: int, borrowing: bool) -> Iterator[Reason]:
        pools = pools_for(self._cluster, gang.vc, need, borrowing)
        if not pools and not (borrowing and need.pin):
            owner = "The cluster has" if borrowing else f"VC {gang.vc} owns"
            yield Reason("NoQuota", f"{owner} no {need.pin or need.sku or 'suitable'} cells at present.")
        surveys = [self._survey(pool) for pool in pools]
        asked = NOTHING.plus(need.amounts, count)
        # A SKU that is too small in all is no blocker for a job that accepts a larger one.
        large_enough = [pair for pair in zip(pools, surveys, strict=True) if pair[1].total.covers(asked)]
        for pool, survey in large_enough or zip(pools, surveys, strict=True):
            sku = pool.sku.name
            place = f"the cluster's {sku} nodes" if borrowing else _cells_of(gang.vc, pool)
            short = list(shortages.shortages(survey, need.on(pool.sku).amounts, count, place, borrowing))
            yield from short
            if not need.is_plain:
                yield from device_shortages(
                    self._cluster, pool, survey, need.on(pool.sku), count, gang.vc, place
                )
            may_preempt = gang.priority_class is PriorityClass.PROD and not borrowing
            if short and may_preempt and survey.freeable != survey.free:
                yield from shortages.futile_preemption(survey, need.amounts, count)
            yield from shortages.unavailable(survey, sku)
            if self._cluster.has_windows:
                gone_by = gang.gone_by(self._cluster.now)
                yield from shortages.windows_in_the_way(survey, sku, gone_by, gang.max_runtime is not None)
        yield from shortages.node_rules(surveys, need)

    def _survey(self, pool: Pool) -> Survey:
        if pool not in self._surveys:
            self._surveys[pool] = survey_of(self._cluster, pool)
        return self._surveys[pool]


def _order(wait: Wait) -> Iterator[Reason]:
    if wait.would_delay:
        yield Reason(
            "WouldDelayAnother",
            f"It would fit, but it has backfill: false and could delay {wait.would_delay.label}, which is "
            "ahead of it. Allow backfill, or give a maxRuntime that ends before that job can start.",
        )
    if wait.scaled_back_for:
        yield Reason(
            "Scaleback",
            f"Only the first {plural(wait.considered, 'job')} in line may start, so that room gathers for "
            f"{wait.scaled_back_for.label}.",
        )


def _rebalancing(wait: Wait) -> Iterator[Reason]:
    if not wait.rebalancer_waits:
        return
    until, young = clock_time(wait.rebalancer_waits.until), wait.rebalancer_waits.young_jobs
    if young:
        yield Reason(
            "MinimumRunTime",
            f"The minimum run time still protects {plural(young, 'job')} of users far above their share. "
            f"The first may be preempted from {until}, if that lets this job start.",
        )
    else:
        yield Reason("RebalancerBusy", f"The rebalancer has served as many jobs as it may until {until}.")


def _no_promise(wait: Wait) -> Iterator[Reason]:
    if wait.gang.priority_class is PriorityClass.OPPO:
        yield Reason("Opportunistic", "An oppo job only uses idle hardware, so it may wait for ever.")
    elif first := wait.outranked_by:
        yield Reason(
            "HigherClassWaits",
            f"The {first.priority_class} job {first.label} waits for the same hardware. A higher class "
            "always goes first, so this job may wait for ever.",
        )


def _no_combination(cluster: Cluster, gang: Gang, borrowing: bool) -> Reason:
    total = cluster.asked_by(gang)
    place = "the idle hardware" if borrowing else f"the free part of VC {gang.vc}"
    return Reason(
        "GangDoesNotFit",
        f"It needs {total} and {plural(total.ports, 'port')} for {plural(total.tasks, 'task')} at once, "
        f"which do not fit together in {place}.",
    )


def _cells_of(vc: str, pool: Pool) -> str:
    return f"the pinned cell {pool.pin}" if pool.pin else f"the {pool.sku.name} cells of VC {vc}"

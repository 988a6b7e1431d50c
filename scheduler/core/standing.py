"""Where each user stands in a VC."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scheduler.core.amounts import Amounts
from scheduler.core.cluster import Cluster
from scheduler.core.policy import ANY_SKU, Bounds
from scheduler.core.queue import Line
from scheduler.core.shares import Shares
from scheduler.core.spec import PriorityClass


@dataclass(frozen=True, slots=True)
class Standing:
    user: str
    held: Amounts  # by prod and test jobs, which is what the DRU measures
    held_by_sku: Mapping[str, Amounts]  # in all classes, which is what the caps measure
    share: tuple[float, ...]  # GPUs, thousandths of a CPU, MiB
    sku_shares: Mapping[str, tuple[float, ...]]
    has_default_share: bool
    dru: float
    past_dru: float
    caps: Mapping[str, Bounds]
    running_jobs: int
    waiting_jobs: int
    next_place: int | None  # in the VC's line, of their first prod or test job


def standings(cluster: Cluster, vc: str, also: Iterable[str] = ()) -> list[Standing]:
    """Of those with jobs or past use there, and the users named. Whoever has had least comes first."""
    shares, policy = Shares(cluster, vc), cluster.setup.policy(vc)
    past = shares.past_drus()
    jobs: dict[tuple[str, bool], set[int]] = defaultdict(set)
    for gang in cluster.gangs.values():
        if gang.vc == vc:
            jobs[gang.user, gang.is_queued or gang.is_held].add(gang.job_id)
    line = (g for g in Line(cluster, vc) if g.is_queued and g.priority_class is not PriorityClass.OPPO)
    places: dict[str, int] = {}
    for position, user in enumerate({gang.job_id: gang.user for gang in line}.values(), 1):
        places.setdefault(user, position)
    rows = []
    for user in {*(user for user, _ in jobs), *past, *also}:
        holding = cluster.usage.holdings.get((vc, user, False), {})
        rows.append(
            Standing(
                user,
                Amounts.total(holding.values()),
                {sku: held for sku, held in cluster.usage.held_by(vc, user).items() if held.tasks},
                shares.whole(user),
                {sku: tuple(map(float, p.amounts)) for sku, p in shares.of(user).items() if sku != ANY_SKU},
                not policy.shares_of(user),
                shares.dru(user, shares.sorted_in(user, holding)),
                past.get(user, 0),
                policy.caps_of(user),
                len(jobs[user, False]),
                len(jobs[user, True] - jobs[user, False]),
                places.get(user),
            )
        )
    return sorted(rows, key=lambda row: (row.dru + row.past_dru, row.user))

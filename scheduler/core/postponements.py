"""What the rebalancer adds to a VC's waits. Only owners with unusual prospects get waits of their own."""

from collections import Counter
from collections.abc import Mapping

from scheduler.core.cluster import Cluster
from scheduler.core.rebalancer import Rebalancer
from scheduler.core.waits import Postponed, ReasonKey, Wait, common_key, own_key
from scheduler.core.work import Gang


def with_postponements(
    cluster: Cluster, vc: str, rebalancer: Rebalancer, noted: Mapping[ReasonKey, Wait]
) -> dict[ReasonKey, Wait]:
    """Call once the cycle has made all its moves."""
    demands = list(cluster.lines[vc].demands())
    uniform: dict[tuple[str, int], Postponed | None] = {}  # by user and rank, where all such gangs have one
    for demand in demands:
        for rank in demand.ranks:
            at_best, at_worst = rebalancer.postponements(demand, rank)
            if at_best == at_worst:
                uniform[demand.user, rank] = at_best
    votes = Counter((rank, postponed) for (_, rank), postponed in uniform.items())
    usual = dict(pair for pair, _ in reversed(votes.most_common()))  # by rank

    def postponement(gang: Gang) -> Postponed | None:
        whose = gang.user, gang.rank
        return uniform[whose] if whose in uniform else rebalancer.postponement(gang)

    waits = dict(noted)
    for key, wait in noted.items():
        gang = wait.gang
        postponed = usual.get(gang.rank) if gang.backfill else postponement(gang)
        if postponed and not wait.would_delay:  # which is noted only for a gang that fits
            waits[key] = wait._replace(rebalancer_waits=postponed)
    for demand in demands:
        user = demand.user
        if all((user, rank) in uniform and uniform[user, rank] == usual[rank] for rank in demand.ranks):
            continue
        for gang in (entry.gang for entry in demand.samples if entry.gang.backfill):
            common = waits.get(common_key(cluster, gang))
            if common and (postponed := postponement(gang)) != common.rebalancer_waits:
                waits.setdefault(own_key(gang), common._replace(gang=gang, rebalancer_waits=postponed))
    return waits

"""The one planner: given a gang and what it may evict, a seat for every task and the victims, or nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf

from scheduler.core.amounts import Amounts
from scheduler.core.backtracking import MAX_TASKS, Backtracking
from scheduler.core.caps import Allowance
from scheduler.core.cells import Cell, Host
from scheduler.core.choices import Choice, gpus_on, pool_choices, pools_for, sized_options
from scheduler.core.cluster import Cluster
from scheduler.core.node_rules import NodeRules
from scheduler.core.packing import Packing, pack
from scheduler.core.policy import Fitness, VcPolicy
from scheduler.core.pools import Bin, Pool
from scheduler.core.prices import listed_victims
from scheduler.core.rooms import Rooms
from scheduler.core.seating import seats_of
from scheduler.core.shortcut import is_full, is_simple, thriftiest_seat
from scheduler.core.victims import Reach, fewest_victims, harm
from scheduler.core.work import Gang, Need, Seat

MAX_VICTIMS_TO_RECONSIDER = 16


@dataclass(frozen=True, slots=True)
class Terms:
    """Where a gang may look."""

    borrowing: bool = False
    allowance: Allowance | None = None
    barred: frozenset[Pool] = frozenset()
    within: Cell | None = None
    most_gpus: float = inf
    may_open: float = inf  # leaves, in cells of its VC that are unused so far


OWN_CELLS = Terms()


def terms_when_empty(policy: VcPolicy, borrowing: bool, allowance: Allowance | None = None) -> Terms:
    """Those of a VC that has borrowed nothing so far."""
    limit = policy.max_borrowed_gpus if borrowing else None
    return Terms(borrowing, allowance, most_gpus=inf if limit is None else limit)


@dataclass(slots=True)
class Placement:
    seats: tuple[Seat, ...]  # in the order of the gang's tasks
    victims: tuple[Gang, ...] = ()
    reach: Reach | None = None  # None if nothing is in its way, not even a task that is stopping
    opened_leaves: int = 0  # in cells of its VC that are unused so far
    meets_wishes: bool = False
    demoted: tuple[Gang, ...] = ()  # they must give up their cells first, and borrow


def place_now(cluster: Cluster, gang: Gang, terms: Terms = OWN_CELLS) -> Placement | None:
    """On hardware that is free. Soft constraints and nodes where the job has failed count where they can."""
    if is_simple(cluster, gang) and _packs_own_cells(cluster, gang, terms) and not terms.within:
        return _place_simple(cluster, gang, terms)
    has_wishes = gang.failed_on or any(c.soft for task in gang.tasks for c in task.need.constraints)
    for with_wishes in (True, False) if has_wishes else (False,):
        for pools in _thriftiest_choices(cluster, gang, terms):
            if placement := _search_free(cluster, gang, pools, terms, with_wishes):
                return placement
    return None


def _place_simple(cluster: Cluster, gang: Gang, terms: Terms) -> Placement | None:
    """By the shortcut where that can tell."""
    need = gang.tasks[0].need
    options = pools_for(cluster, gang.vc, need, False)
    if len(options) > 1 or terms is not OWN_CELLS:
        options = [choice[need] for choice in _thriftiest_choices(cluster, gang, terms)]
    for pool in options:
        if (found := thriftiest_seat(cluster, gang, pool)) and found[1] <= terms.may_open:
            return Placement(found[:1], opened_leaves=found[1])
        if is_full(cluster, gang, pool):
            continue
        if placement := _search_free(cluster, gang, {need: pool}, terms):
            return placement
    return None


def _search_free(
    cluster: Cluster, gang: Gang, pools: Choice, terms: Terms, with_wishes: bool = False
) -> Placement | None:
    packing = _pack(cluster, gang, pools, None, terms, with_wishes)
    if packing and (seats := seats_of(cluster, gang, pools, packing)):
        return Placement(seats, (), None, _opened(packing), with_wishes)
    return None


def place_by_evicting(
    cluster: Cluster, gang: Gang, reach: Reach, terms: Terms = OWN_CELLS
) -> Placement | None:
    """On the VC's own cells, once the victims and the tasks already stopping have left."""
    best = _least_harmful(cluster, gang, reach, terms)
    return best and with_victims_spared(cluster, gang, best, terms)


def with_victims_spared(cluster: Cluster, gang: Gang, best: Placement, terms: Terms) -> Placement:
    """One victim may free enough for tasks that were sent elsewhere, or for another binding of a cell."""
    reach, has_choice = best.reach, len(gang.tasks) > 1 or best.opened_leaves
    if not (reach and has_choice) or len(best.victims) > MAX_VICTIMS_TO_RECONSIDER:
        return best
    if reach.rank is None:  # a borrower is not worth an unused cell
        terms = replace(terms, may_open=best.opened_leaves)
    for victim in best.victims:
        others = frozenset(each.id for each in best.victims) - {victim.id}
        if len(others) < len(best.victims):
            gentler = _least_harmful(cluster, gang, reach._replace(only=others), terms)
            best = replace(gentler, reach=reach) if gentler else best
    return best


def _least_harmful(cluster: Cluster, gang: Gang, reach: Reach, terms: Terms) -> Placement | None:
    placements = []
    for pools in _choices(cluster, gang, terms):
        if packing := _pack(cluster, gang, pools, reach, terms, with_wishes=False):
            victims = tuple(sorted(_victims_of(packing, reach), key=lambda victim: victim.id))
            if seats := seats_of(cluster, gang, pools, packing, reach, victims):
                placements.append(Placement(seats, victims, reach, _opened(packing)))
    return min(placements, key=lambda placement: harm(placement.victims), default=None)


def _victims_of(packing: Packing, reach: Reach) -> list[Gang]:
    (need, room, count), *others = packing
    if count == 1 and not others and (listed := listed_victims(room.bin, need, reach)) is not None:
        return listed
    demand: dict[Bin, list[Need]] = {}
    for need, room, count in packing:
        demand.setdefault(room.bin, []).extend([need] * count)
    return fewest_victims(demand, reach)


def _choices(cluster: Cluster, gang: Gang, terms: Terms) -> Iterator[Choice]:
    return _allowed(gang, terms, pool_choices(cluster, gang, terms.borrowing))


def _allowed(gang: Gang, terms: Terms, choices: Iterable[Choice]) -> Iterator[Choice]:
    for choice in choices:
        if terms.barred and not terms.barred.isdisjoint(choice.values()):
            continue
        if terms.most_gpus < inf and gpus_on(gang, choice) > terms.most_gpus:
            continue
        if not terms.allowance or terms.allowance.allows(gang, choice):
            yield choice


def _thriftiest_choices(cluster: Cluster, gang: Gang, terms: Terms) -> Iterable[Choice]:
    """Of the SKUs that a guaranteed task accepts, those where it adds the least waste come first."""
    if (
        len(gang.tasks) > 1
        or len(cluster.sku_pools[gang.vc]) < 2
        or not _packs_own_cells(cluster, gang, terms)
    ):
        return _choices(cluster, gang, terms)
    cluster.refresh_indexes(for_borrowers=False)
    need, costs = gang.tasks[0].need, []
    for pool, size in sized_options(cluster, gang.vc, need):
        scores = cluster.mixes.waste(gang.vc, pool.sku).scores(size)
        added = min(scores.least(pool.states), scores.of_opening(pool.unused_states()))
        if added < inf:
            costs.append((pool.sku.gpus, added, pool.sku.name, pool))
    return _allowed(gang, terms, ({need: pool} for *_, pool in sorted(costs)))


def _packs_own_cells(cluster: Cluster, gang: Gang, terms: Terms) -> bool:
    return not terms.borrowing and cluster.setup.policy(gang.vc).fitness is Fitness.PACK


def _pack(
    cluster: Cluster, gang: Gang, pools: Choice, reach: Reach | None, terms: Terms, with_wishes: bool
) -> Packing | None:
    cluster.refresh_indexes(for_borrowers=terms.borrowing)
    rules = NodeRules(gang, cluster.now, reach, terms.within, with_wishes=with_wishes)
    if any(need.spread for need in pools):
        for sibling in cluster.by_job.get(gang.job_id, {}).values():
            for task in sibling.tasks:
                if task.seat and sibling.id != gang.id and (host := cluster.host_of(task.seat)):
                    rules.note_sibling(task.need, host)
    demands: dict[Pool, dict[Need, int]] = {pool: {} for pool in pools.values()}
    for task in gang.tasks:
        pool = pools[task.need]
        demand, need = demands[pool], task.need.on(pool.sku)
        demand[need] = demand.get(need, 0) + 1
    # Borrowers always pack, which leaves the owners most room.
    spreads = cluster.setup.policy(gang.vc).fitness is Fitness.SPREAD and not (terms.borrowing or reach)
    weighs_waste = _packs_own_cells(cluster, gang, terms) and not reach
    left_on_host: dict[Host, Amounts] = {}
    offers = {
        pool: Rooms(
            cluster,
            pool,
            list(needs),
            rules,
            reach,
            terms.within,
            left_on_host,
            emptiest_first=spreads,
            waste=cluster.mixes.waste(gang.vc, pool.sku) if weighs_waste else None,
            may_open_early=len(gang.tasks) == 1 and terms.may_open == inf,
        )
        for pool, needs in demands.items()
    }
    packing: Packing = []
    try:
        for pool, demand in demands.items():
            if (part := pack(demand, offers[pool], rules)) is None:
                break
            packing += part
        else:
            if terms.may_open == inf or _opened(packing) <= terms.may_open:
                return packing
    finally:
        for rooms in reversed(offers.values()):
            rooms.close()
    # With whole nodes that are all in use and no spreading, the quick packing has missed nothing.
    may_have_missed = left_on_host or any(need.spread or +pool.unbound for need, pool in pools.items())
    if not (may_have_missed and 1 < len(gang.tasks) <= MAX_TASKS) or with_wishes or terms.within:
        return None
    for need, room, count in packing:
        rules.enter(need, room.bin, -count)
    return Backtracking(cluster, rules, terms.may_open).pack(demands, offers)


def _opened(packing: Packing) -> int:
    bins = (room.bin for _, room, _ in packing)
    return sum(cell.leaves for cell in {b.owned for b in bins if b.owned and b.owned not in b.pool.bound})

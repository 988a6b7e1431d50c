"""Which pools a gang's roles could use."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, product
from typing import TypeVar

from scheduler.core.amounts import Amounts, exact_gpus
from scheduler.core.cluster import Cluster
from scheduler.core.pools import Pool
from scheduler.core.work import Gang, Need

MAX_SKU_COMBINATIONS = 64
_MOST_REMEMBERED = 10_000

Choice = Mapping[Need, Pool]
Key = TypeVar("Key")
Value = TypeVar("Value")


def pools_for(cluster: Cluster, vc: str, need: Need, borrowing: bool) -> Sequence[Pool]:
    """SKUs without GPUs come first, so that a CPU task leaves GPU nodes alone if it can."""
    key = vc, need, borrowing
    if (pools := cluster.known_pools.get(key)) is None:
        pools = remember(cluster.known_pools, key, _accepting(cluster, *key))
    return pools


def sized_options(cluster: Cluster, vc: str, need: Need) -> list[tuple[Pool, Amounts]]:
    """The VC's pools that its constraints do not rule out as a whole, and its size on each."""
    if (options := cluster.sized_options.get((vc, need))) is None:
        pools = (pool for pool in pools_for(cluster, vc, need, False) if need.could_run_on(pool.sku))
        options = remember(cluster.sized_options, (vc, need), [(p, need.on(p.sku).charge) for p in pools])
    return options


def own_pools(cluster: Cluster, gang: Gang) -> list[Pool]:
    """Every pool of its VC that one of its tasks could use."""
    needs = dict.fromkeys(task.need for task in gang.tasks)
    return list(dict.fromkeys(pool for need in needs for pool in pools_for(cluster, gang.vc, need, False)))


def pool_choices(cluster: Cluster, gang: Gang, borrowing: bool) -> Iterator[Choice]:
    """The tasks of a role share a SKU. Choices that give all roles the same one come first."""
    needs = [gang.tasks[0].need] if len(gang.tasks) == 1 else list({task.need for task in gang.tasks})
    if len(needs) == 1:
        for pool in pools_for(cluster, gang.vc, needs[0], borrowing):
            yield {needs[0]: pool}
        return
    needs.sort(key=str)
    options = [pools_for(cluster, gang.vc, need, borrowing) for need in needs]
    uniform = [(pool,) * len(needs) for pool in options[0] if all(pool in others for others in options)]
    mixed = (choice for choice in product(*options) if len(set(choice)) > 1)
    for choice in chain(uniform, islice(mixed, MAX_SKU_COMBINATIONS)):
        yield dict(zip(needs, choice, strict=True))


def gpus_on(gang: Gang, choice: Choice) -> float:
    """A share of video memory is a different share of a GPU on each SKU."""
    return exact_gpus(sum(task.need.on(choice[task.need].sku).charge.gpus for task in gang.tasks))


def _accepting(cluster: Cluster, vc: str, need: Need, borrowing: bool) -> list[Pool]:
    if need.pin:
        pool = None if borrowing else cluster.pin_pools[vc].get(need.pin)
        return [pool] if pool and need.accepts(pool.sku) else []
    pools = (cluster.idle_pools if borrowing else cluster.sku_pools[vc]).values()
    return sorted(
        (pool for pool in pools if need.accepts(pool.sku)), key=lambda pool: (pool.sku.gpus, pool.sku.name)
    )


def remember(known: dict[Key, Value], key: Key, value: Value) -> Value:
    if len(known) > _MOST_REMEMBERED:
        known.clear()
    known[key] = value
    return value

"""Refuses a job that could not run even on an empty cluster, and says what could."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from scheduler.core.amounts import NOTHING, Amounts, plural
from scheduler.core.caps import Allowance
from scheduler.core.cells import share_of
from scheduler.core.choices import gpus_on, pool_choices, pools_for
from scheduler.core.cluster import Cluster
from scheduler.core.mismatch import sites_of, why_never
from scheduler.core.phrases import cap_text, quantity
from scheduler.core.placement import Terms, place_now, terms_when_empty
from scheduler.core.policy import VcPolicy
from scheduler.core.pools import Pool
from scheduler.core.setup import Setup
from scheduler.core.spec import JobSpec, PriorityClass, RoleSpec
from scheduler.core.work import Gang, Need, Task, gangs_of

Objection = tuple[str, str]  # a field of the job file, and a message

_searching = threading.Lock()  # a search binds cells on trial, in a cluster that all requests share


def find_objections(spec: JobSpec, vc: str, user: str, setup: Setup) -> list[Objection]:
    is_oppo = spec.priority_class is PriorityClass.OPPO
    ways = [True] if is_oppo else [False, True] if spec.borrow else [False]
    with _searching:
        cluster = _empty_cluster(setup)
        objections = [each for role in spec.roles for each in _unavailable(cluster, vc, role, ways)]
        if objections:
            return objections
        for roles in dict.fromkeys(tuple(role.name for role, _ in gang) for gang in gangs_of(spec).values()):
            members = [spec.role(name) for name in roles]
            if not _fits(cluster, vc, members, ways):
                return [_too_large(cluster, vc, members, ways)]
            if objection := _over_limits(cluster, _gang(vc, members), ways, setup.policy(vc), user):
                return [objection]
    return []


@lru_cache(maxsize=1)
def _empty_cluster(setup: Setup) -> Cluster:
    """With no holds or others' work either: a job may wait for a node to come back."""
    nodes = {name: replace(node, used_by_others=NOTHING) for name, node in setup.nodes.items()}
    cluster = Cluster(replace(setup, nodes=nodes, holds=(), policies={}))
    cluster.refresh_indexes()
    return cluster


def _gang(vc: str, members: list[RoleSpec]) -> Gang:
    return Gang(0, 0, vc, "", tuple(Task(number, Need.of(role)) for number, role in enumerate(members)))


def _fits(cluster: Cluster, vc: str, members: list[RoleSpec], ways: list[bool]) -> bool:
    return any(place_now(cluster, _gang(vc, members), Terms(borrowing)) for borrowing in ways)


def _over_limits(
    cluster: Cluster, gang: Gang, ways: list[bool], policy: VcPolicy, user: str
) -> Objection | None:
    """For a gang that the hardware could take."""
    limit, allowance = policy.max_borrowed_gpus, Allowance(policy.caps_of(user))
    if limit is not None and ways[-1]:
        ways = [way for way in ways if place_now(cluster, gang, terms_when_empty(policy, way))]
        if not ways:
            gpus = plural(max(gpus_on(gang, each) for each in pool_choices(cluster, gang, True)), "GPU")
            return "taskRoles", f"It needs {gpus}, but VC {gang.vc} may borrow at most {limit}."
    terms = (terms_when_empty(policy, way, allowance) for way in ways)
    if not allowance.caps or any(place_now(cluster, gang, each) for each in terms):
        return None
    choices = (choice for way in ways for choice in pool_choices(cluster, gang, way))
    excess = next(each for choice in choices for each in allowance.excesses(gang, choice))
    wanted = quantity(excess.resource, excess.wanted, in_jobs=True)
    return "taskRoles", f"It needs {wanted} at once, but your cap in VC {gang.vc} is {cap_text(excess)}."


def _pools(cluster: Cluster, vc: str, role: RoleSpec, ways: list[bool]) -> Sequence[Pool]:
    need = Need.of(role)
    return pools_for(cluster, vc, need, ways[-1]) or pools_for(cluster, vc, need, ways[0])


def _unavailable(cluster: Cluster, vc: str, role: RoleSpec, ways: list[bool]) -> Iterator[Objection]:
    if _pools(cluster, vc, role, ways):
        return
    if role.gpu_memory_mib and (pools := _pools(cluster, vc, replace(role, gpu_memory_mib=None), ways)):
        sizes = (
            f"{p.sku.name} has {f'{size:,} MiB' if (size := p.sku.gpu_memory_mib) else 'none stated'}"
            for p in pools
        )
        message = (
            f"No GPU that it could use has {role.gpu_memory_mib:,} MiB of video memory: {', '.join(sizes)}."
        )
        yield f"extras.roost.taskRoles.{role.name}.gpuMemory", message
        return
    hived = f"extras.hivedScheduler.taskRoles.{role.name}"
    owner, skus = ("The cluster", cluster.idle_pools) if ways[-1] else (f"VC {vc}", cluster.sku_pools[vc])
    if role.pin and ways == [True]:
        yield f"{hived}.pinnedCellId", "An oppo job cannot name a pinned cell."
    elif role.pin and role.pin not in cluster.pin_pools[vc]:
        pins = ", ".join(cluster.pin_pools[vc]) or "none"
        yield f"{hived}.pinnedCellId", f"VC {vc} has no pinned cell {role.pin}. It has: {pins}."
    elif role.sku and role.sku not in skus:
        yield f"{hived}.skuType", f"{owner} has no SKU {role.sku}. It has: {', '.join(skus) or 'none'}."
    elif skus or role.pin:
        holder = f"Pinned cell {role.pin}" if role.pin else f"SKU {role.sku}" if role.sku else owner
        yield f"taskRoles.{role.name}.resourcePerInstance.gpu", f"{holder} has no GPUs. Ask for 0."
    else:
        yield "defaults.virtualCluster", f"{owner} has no cells of its own. Ask an admin, or submit as oppo."


def _too_large(cluster: Cluster, vc: str, members: list[RoleSpec], ways: list[bool]) -> Objection:
    place = "the cluster" if ways[-1] else f"VC {vc}"
    roles = {role.name: role for role in members}
    for name, count in Counter(role.name for role in members).items():
        role = roles[name]
        pools = _pools(cluster, vc, role, ways)
        need = min(Need.of(role).on(pool.sku).charge for pool in pools)
        sites = [site for pool in pools for site in sites_of(cluster, pool)] if role.devices else []
        if role.devices and (reason := why_never(Need.of(role), sites, place)):
            key = "deviceProfile" if role.devices.profile else "requestGroups"
            return f"extras.roost.taskRoles.{name}.{key}", reason
        largest = {pool.sku.name: _largest_task(cluster, pool) for pool in pools}
        if not any(amounts.covers(need) for amounts in largest.values()):
            shapes = "; ".join(f"{amounts} on {sku}" for sku, amounts in largest.items())
            message = f"A task with {need} can never run in {place}. The largest that could has {shapes}."
            return f"taskRoles.{name}.resourcePerInstance", message
        if (most := _most_instances(cluster, vc, role, count, ways)) == 0:
            if role.devices:
                message = f"No node in {place} has these devices, meets the constraints and fits {need}."
                return f"extras.roost.taskRoles.{name}", message
            return f"extras.roost.taskRoles.{name}.constraints", f"No node in {place} meets the constraints."
        if most < count:
            each = f"{need}, and these devices," if role.devices else need
            message = f"{count} tasks with {each} can never start together in {place}. At most {most} could."
            return f"taskRoles.{name}.instances", message
    gpus = plural(
        Amounts.total(Need.of(role).waiting_charge(cluster.setup, vc) for role in members).gpus, "GPU"
    )
    return "taskRoles", f"Each role would fit alone, but not all {len(members)} tasks ({gpus}) in {place}."


def _most_instances(cluster: Cluster, vc: str, role: RoleSpec, wanted: int, ways: list[bool]) -> int:
    low, high = 0, wanted
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if _fits(cluster, vc, [role] * middle, ways) else (low, middle - 1)
    return low


def _largest_task(cluster: Cluster, pool: Pool) -> Amounts:
    sizes = [bin.ledger.capacity for index in (pool.rooms, pool.rooms_beside_owners) for bin in index]
    hosts = {host.cell.chain.name: host for host in cluster.tree.hosts.values()}
    sizes += [share_of(hosts[chain], hosts[chain].cell.chain.leaves[level]) for chain, level in +pool.unbound]
    return max(sizes)

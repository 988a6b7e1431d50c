"""A cluster of equal nodes, and a varied queue for it."""

from collections.abc import Iterator
from random import Random

from scheduler.core.hardware import CellType, Hardware, PhysicalCell, Quota, Sku
from scheduler.core.setup import NodeSetup, Setup
from scheduler.core.spec import JobSpec, PriorityClass, RoleSpec

USERS_PER_VC = 10


def make_setup(nodes: int, vcs: int) -> Setup:
    gpus = tuple(PhysicalCell("GPU", str(index)) for index in range(8))
    pool = PhysicalCell("POOL", "0", tuple(PhysicalCell("NODE", f"n{i}", gpus) for i in range(nodes)))
    types = {"NODE": CellType("NODE", "GPU", 8, is_node=True), "POOL": CellType("POOL", "NODE", nodes)}
    hardware = Hardware({"GPU": Sku("GPU", 1, 8000, 65536)}, types, (pool,))
    quotas = {f"vc{i}": Quota({"POOL.NODE": nodes // vcs}) for i in range(vcs)}
    return Setup(hardware, quotas, {name: NodeSetup(name) for name in hardware.node_names})


def one_gpu_jobs(
    number: int, vcs: int = 1, priority: PriorityClass = PriorityClass.TEST
) -> Iterator[tuple[str, JobSpec]]:
    role = RoleSpec("main", "", "", gpus=1, cpus=4, memory_mib=16384)
    for each in range(number):
        yield "user", JobSpec(f"{priority}{each}", (role,), f"vc{each % vcs}", priority_class=priority)


def filling_jobs(nodes: int, vcs: int, feature: str) -> Iterator[tuple[str, JobSpec]]:
    """One for each GPU. For `reached-caps`, the users whose jobs wait hold equal parts."""
    for number, (user, spec) in enumerate(one_gpu_jobs(8 * nodes, vcs)):
        yield f"user{number // vcs % USERS_PER_VC}" if feature == "reached-caps" else user, spec


def tight_cap(nodes: int, vcs: int) -> int:
    """Two GPUs more than an equal part."""
    return -(-8 * nodes // (vcs * USERS_PER_VC)) + 2


def random_job(rng: Random, vcs: int, number: int) -> tuple[str, JobSpec]:
    """Its owner and itself. There are ten sizes; a tenth of the jobs only borrow, and a tenth may."""
    gpus, tasks = rng.choices([(1, 1), (2, 1), (4, 1), (8, 1), (8, 2)], [70, 12, 8, 8, 2])[0]
    role = RoleSpec("main", "", "", gpus, gpus * rng.choice([4, 8]), gpus * 16384, tasks)
    priority, borrow = rng.choices(
        [(PriorityClass.TEST, False), (PriorityClass.TEST, True), (PriorityClass.OPPO, False)], [8, 1, 1]
    )[0]
    spec = JobSpec(
        f"wait{number}", (role,), f"vc{rng.randrange(vcs)}", priority_class=priority, borrow=borrow
    )
    return f"user{rng.randrange(USERS_PER_VC)}", spec

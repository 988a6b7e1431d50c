"""CPU time of the scheduling core, with no database.

Run from the repository's root: .venv/bin/python -m benchmarks.core_cycle [--only NAME] [--nodes N]
"""

import argparse
import gc
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count
from random import Random
from statistics import median

from benchmarks.large_cluster import filling_jobs, make_setup, one_gpu_jobs, random_job, tight_cap
from scheduler.core.amounts import Amounts
from scheduler.core.charging import load, unload
from scheduler.core.cluster import Cluster
from scheduler.core.cycle import Plan, plan_cycle
from scheduler.core.holds import Hold, HoldKind
from scheduler.core.policy import ANY_SKU, EVERYONE, Bounds, QueuePolicy, VcPolicy
from scheduler.core.setup import Setup
from scheduler.core.spec import JobSpec, PriorityClass
from scheduler.core.work import Gang, queued_gangs

POLICIES = {
    "none": VcPolicy(),
    "caps": VcPolicy(caps={EVERYONE: {ANY_SKU: Bounds(gpus=10_000)}}),
    "rebalancer": VcPolicy(rebalances=True),
    "scaleback": VcPolicy(queue_policy=QueuePolicy.SCALEBACK),
}

_job_ids, _task_ids = count(1), count(1)


def gangs(jobs: Iterable[tuple[str, JobSpec]]) -> list[Gang]:
    return [g for user, spec in jobs for g in queued_gangs(spec, next(_job_ids), spec.vc, user, _task_ids)]


def timed_cycle(cluster: Cluster) -> tuple[Plan, float]:
    """As the worker's: the moves stay in the cluster."""
    gc.disable()  # as in the worker's cycle
    began = time.process_time()
    plan = plan_cycle(cluster, cluster.now + 1, undoes=False)
    seconds = time.process_time() - began
    gc.enable()
    cluster.queues.update(plan.queues)
    return plan, seconds


def settle(cluster: Cluster) -> None:
    while timed_cycle(cluster)[0].moves:
        pass


def placing(nodes: int) -> None:
    times = []
    for _ in range(3):
        cluster = Cluster(make_setup(nodes, vcs=1))
        load(cluster, gangs(one_gpu_jobs(3 * nodes)))
        seconds = 0.0
        while cluster.waiting["vc0"]:
            seconds += timed_cycle(cluster)[1]
        times.append(seconds / (3 * nodes))
    print(f"{median(times) * 1000:8.3f} ms for each of {3 * nodes:,} one-GPU jobs on {nodes:,} x 8 GPUs")


def preempting(nodes: int) -> None:
    full = Cluster(make_setup(nodes, vcs=1))
    load(full, gangs(one_gpu_jobs(8 * nodes)))
    settle(full)
    for uses_caches, number in ((True, 200), (False, 10)):
        cluster = Cluster(full.setup, uses_caches=uses_caches)
        load(cluster, full.gangs.values())
        cluster.refresh_indexes()
        cluster.advance_to(full.now)
        load(cluster, gangs(one_gpu_jobs(number, priority=PriorityClass.PROD)))
        plan, seconds = timed_cycle(cluster)
        assert sum(move.is_eviction for move in plan.moves) == number
        how = "with" if uses_caches else "without"
        print(f"{seconds / number * 1000:8.3f} ms for each of {number} preemptions, {how} index and cache")


def varied(setup: Setup, feature: str) -> Setup:
    """With a feature in every VC that tells more of the waiting jobs apart."""
    if feature == "maintenance":
        return replace(setup, holds=(Hold("n0", HoldKind.MAINTENANCE, starts_at=10**7, empty_by=10**7),))
    cap = Bounds(gpus=tight_cap(len(setup.nodes), len(setup.quotas)))
    reached = VcPolicy(caps={EVERYONE: {ANY_SKU: cap}}, max_wait_seconds=1)  # so that room is kept, too
    return replace(setup, policies=dict.fromkeys(setup.quotas, POLICIES.get(feature, reached)))


def crowded(nodes: int, feature: str = "none", vcs: int = 50) -> None:
    rng, cluster = Random(1), Cluster(varied(make_setup(nodes, vcs), feature))
    load(cluster, gangs(filling_jobs(nodes, vcs, feature)))
    settle(cluster)
    assert Amounts.total(gang.amounts for gang in cluster.gangs.values()).gpus == 8 * nodes
    running = list(cluster.by_job)
    load(cluster, gangs(random_job(rng, vcs, number) for number in range(20 * nodes)))
    settle(cluster)
    rng.shuffle(running)
    times = []
    for _ in range(5):
        unload(cluster, [running.pop() for _ in range(50)])
        load(cluster, gangs(random_job(rng, vcs, number) for number in range(50)))
        times.append(timed_cycle(cluster)[1])
    print(f"{median(times):8.3f} s  for a cycle after 100 changes with {20 * nodes:,} waiting")


def rebalancing(nodes: int, vcs: int = 5) -> None:
    """One user holds everything, and the minimum run time is over."""
    rng, cluster = Random(1), Cluster(varied(make_setup(nodes, vcs), "rebalancer"))
    for jobs in (one_gpu_jobs(8 * nodes, vcs), (random_job(rng, vcs, n) for n in range(20 * nodes))):
        load(cluster, gangs(jobs))
        settle(cluster)
    cluster.advance_to(cluster.now + POLICIES["rebalancer"].min_run_seconds)
    plan, seconds = timed_cycle(cluster)
    served = sum(move.after.is_held for move in plan.moves)
    print(f"{seconds / served * 1000:8.3f} ms for each of {served} jobs that the rebalancer makes room for")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["placing", "preempting", "rebalancing", "crowded"])
    parser.add_argument("--nodes", type=int, help="a multiple of 50")
    features = [*POLICIES, "reached-caps", "maintenance"]
    parser.add_argument("--feature", choices=features, default="none", help="for crowded")
    options = parser.parse_args()
    parts = {
        "placing": (placing, 1000),
        "preempting": (preempting, 1000),
        "rebalancing": (rebalancing, 500),
        "crowded": (partial(crowded, feature=options.feature), 5000),
    }
    for name, (measure, nodes) in parts.items():
        if options.only in (None, name):
            measure(options.nodes or nodes)


if __name__ == "__main__":
    main()

"""Whole scheduling cycles on PostgreSQL and Redis: reading, planning and committing, by the clock.

Run from the repository's root: .venv/bin/python -m benchmarks.stored_cycle [--only NAME] [--nodes N]
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from multiprocessing import get_context
from random import Random
from statistics import median

from django.db import connection, connections, transaction
from django.db.models import F
from django.utils import timezone

from benchmarks.large_cluster import filling_jobs, make_setup, one_gpu_jobs, random_job, tight_cap
from benchmarks.stack import django_on_real_parts
from scheduler.core.spec import JobSpec
from scheduler.core.states import Phase
from scheduler.formats.stored import dump_spec

VCS = 50
SETTINGS: dict[str, dict[str, object]] = {
    "caps": {},
    "reached-caps": {"max_wait_seconds": 1},  # so that room under the caps is kept, too
    "rebalancer": {"rebalances": True},
    "scaleback": {"queue_policy": "scaleback"},
}


def install(nodes: int, vcs: int) -> None:
    from scheduler.models import Node
    from scheduler.services.setup import changing, install_cluster

    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE scheduler_job, scheduler_virtualcluster, scheduler_group CASCADE")
    setup = make_setup(nodes, vcs)
    install_cluster(setup.hardware, setup.quotas, is_simulated=True)
    with changing():
        Node.objects.update(address=F("name"))  # or they would all share one machine's ports


def submit(jobs: Iterable[tuple[str, JobSpec]]) -> None:
    """The rows that a submission stores, without parsing a file for each."""
    from scheduler.models import Job, User, VirtualCluster
    from scheduler.services import changes, lifecycle

    vcs, jobs, now = {vc.name: vc for vc in VirtualCluster.objects.all()}, iter(jobs), timezone.now()
    while batch := list(islice(jobs, 2000)):
        users = {name: User.objects.get_or_create(username=name)[0] for name in {user for user, _ in batch}}
        rows = [
            Job(
                owner=users[user],
                name=spec.name,
                vc=vcs[spec.vc],
                task_count=spec.task_count,
                role_count=1,
                gpu_count=spec.gpu_count,
                spec_document=dump_spec(spec),
            )
            for user, spec in batch
        ]
        with transaction.atomic():
            lifecycle.begin(Job.objects.bulk_create(rows), now)
            changes.mark_new([job.pk for job in rows])


def analyse() -> None:
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def timed(action: Callable[[], None]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def placing(nodes: int) -> None:
    from scheduler.models import TaskAttempt
    from scheduler.services.cycle import Scheduler

    rates = []
    for _ in range(3):
        install(nodes, 1)
        scheduler = Scheduler()
        scheduler.run_cycle()
        submit(one_gpu_jobs(3 * nodes))
        analyse()
        seconds = 0.0
        while TaskAttempt.objects.filter(phase=Phase.QUEUED).exists():
            seconds += timed(scheduler.run_cycle)
        rates.append(3 * nodes / seconds)
    print(f"{median(rates):8,.0f} jobs a second placed and committed: {3 * nodes:,} on {nodes:,} x 8 GPUs")


def turn_on(feature: str, nodes: int) -> None:
    from scheduler.models import UserLimit, VirtualCluster
    from scheduler.services.setup import changing

    cap = {"caps": 10_000, "reached-caps": tight_cap(nodes, VCS)}.get(feature)
    with changing():
        VirtualCluster.objects.update(**SETTINGS.get(feature, {}))
        for vc in VirtualCluster.objects.all() if cap else ():
            UserLimit.objects.create(vc=vc, cap_gpus=cap)


def fill(nodes: int, feature: str) -> None:
    from scheduler.models import JobChange
    from scheduler.services.cycle import Scheduler

    install(nodes, VCS)
    turn_on(feature, nodes)
    rng, scheduler = Random(1), Scheduler()
    for jobs in (filling_jobs(nodes, VCS, feature), (random_job(rng, VCS, n) for n in range(20 * nodes))):
        submit(jobs)
        analyse()
        while JobChange.objects.exists():
            scheduler.run_cycle()


def crowded(nodes: int, feature: str) -> None:
    """The cluster is filled by another process, so that this one's memory is a new worker's."""
    from scheduler.executors.interface import Exit, Report
    from scheduler.models import TaskAttempt
    from scheduler.services.cycle import Scheduler
    from scheduler.services.observations import record_reports

    connections.close_all()
    filler = get_context("spawn").Process(target=fill_elsewhere, args=[nodes, feature])
    filler.start()
    filler.join()
    live = list(TaskAttempt.objects.filter(phase=Phase.STARTING).values_list("uid", flat=True))
    assert len(live) == 8 * nodes
    rng, scheduler, times = Random(2), Scheduler(), []
    rng.shuffle(live)
    print(
        f"{timed(scheduler.run_cycle):8.2f} s  cold start with {len(live):,} placed, {20 * nodes:,} waiting"
    )
    for turn in range(7):
        now = time.time()
        record_reports([Report(live.pop(), now, Exit(now, 0)) for _ in range(50)])
        jobs = (random_job(rng, VCS, number) for number in range(50))
        submit((user, replace(spec, name=f"{spec.name}-{turn}")) for user, spec in jobs)
        times.append(timed(scheduler.run_cycle))
        scheduler.run_cycle()
    print(f"{median(times):8.2f} s  a cycle after 100 changes; the slowest took {max(times):.2f}")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:8.2f} GB at most in memory")


def fill_elsewhere(nodes: int, feature: str) -> None:
    import django

    django.setup()
    fill(nodes, feature)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["placing", "crowded"])
    parser.add_argument("--nodes", type=int, help="a multiple of 50")
    parser.add_argument("--feature", choices=SETTINGS, default="", help="in every crowded VC")
    options = parser.parse_args()
    parts = {"placing": (placing, 1000), "crowded": (partial(crowded, feature=options.feature), 5000)}
    with django_on_real_parts():
        for name, (measure, nodes) in parts.items():
            if options.only in (None, name):
                measure(options.nodes or nodes)


if __name__ == "__main__":
    main()

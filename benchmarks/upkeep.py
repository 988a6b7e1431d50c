"""What a full cluster costs while nothing changes, on PostgreSQL: readings, chores and the pages about all.

Run from the repository's root: .venv/bin/python -m benchmarks.upkeep [--nodes N] [--only WORD]
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, cast
from unittest import mock

import psutil
from django.db import connection
from django.test import Client
from django.utils import timezone

from benchmarks.large_cluster import USERS_PER_VC, one_gpu_jobs
from benchmarks.stack import django_on_real_parts
from benchmarks.stored_cycle import VCS, analyse, install, submit
from scheduler.core.states import Phase, State
from scheduler.executors.interface import Executor, Report
from scheduler.monitoring.readings import GpuReading, Sweep, TaskReading, Watched

_SWEEP_SECONDS, _MERGED_SECONDS, _HOUR = 15, 300, 3600
_HISTORY_SECONDS = 4 * _HOUR  # the longest window of the shipped rules about GPU use


class Work(NamedTuple):
    what: str
    action: Callable[[], object]
    warm_ups: int = 1
    times: int = 1


class Machines:
    """Stands in for an executor and a reader, whose own work is not measured. Each tenth node idles."""

    source = "benchmark"

    def __init__(self, reports: Sequence[Report] = ()) -> None:
        self._reports = list(reports)

    def observe(self) -> list[Report]:
        return self._reports

    def read(self, tasks: Sequence[Watched]) -> Sweep:
        busy = GpuReading("", 0, None, 90, 9000, 16384, 250, 300, 60, 0, 0)
        idle = replace(busy, utilisation=0, power_watts=50)
        gpus = [
            replace(idle if task.node.endswith("0") else busy, node=task.node, gpu=gpu, uid=task.uid)
            for task in tasks
            for gpu in task.gpus
        ]
        return Sweep(gpus, {task.uid: TaskReading(100, 4096) for task in tasks})


def submit_jobs(nodes: int) -> None:
    """One for each GPU, of 500 users."""
    from scheduler.models import Group, User
    from scheduler.services import accounts

    install(nodes, VCS)
    users = VCS * USERS_PER_VC
    submit((f"user{n % users}", spec) for n, (_, spec) in enumerate(one_gpu_jobs(8 * nodes, VCS)))
    accounts.create_user("admin", None, is_admin=True)
    Group.objects.get(name="vc0").members.add(User.objects.get(username="user0"))
    analyse()


def start_jobs() -> None:
    """As if a day ago."""
    from scheduler.models import Job, JobAttempt, JobChange, TaskAttempt
    from scheduler.services.cycle import Scheduler

    scheduler, began = Scheduler(), timezone.now() - timedelta(days=1)
    while JobChange.objects.exists():
        scheduler.run_cycle()
    placed = TaskAttempt.objects.filter(phase=Phase.STARTING)
    running = placed.update(phase=Phase.RUNNING, placed_at=began, started_at=began)
    JobAttempt.objects.update(started_at=began)
    assert Job.objects.update(state=State.RUNNING, started_at=began) == running


def write_history() -> None:
    """One sweep, and copies of its GPUs' rows back in time, with one five-minute step due to be merged."""
    from scheduler.models import Monitor, Reading
    from scheduler.services import readings, use_sums

    readings.sweep(Machines())
    last = cast(int, Monitor.objects.current().swept_at)
    merged_until = (last - _HOUR) // _MERGED_SECONDS * _MERGED_SECONDS - _MERGED_SECONDS
    merged = range(merged_until - _HISTORY_SECONDS + _HOUR, merged_until, _MERGED_SECONDS)
    single = range(last - _SWEEP_SECONDS, merged_until - 1, -_SWEEP_SECONDS)[::-1]
    new = {"id", "at", "step", "seconds", "measured_seconds"}
    kept = ", ".join(field.column for field in Reading._meta.concrete_fields if field.name not in new)
    with connection.schema_editor() as editor:
        editor.execute("SET LOCAL session_replication_role = replica")  # checks no foreign key
        editor.execute(
            "CREATE TEMPORARY TABLE sweep AS SELECT * FROM scheduler_reading WHERE cpu_percent IS NULL"
        )
        for index in Reading._meta.indexes:
            editor.remove_index(Reading, index)
        for moments, step in ((merged, _MERGED_SECONDS), (single, 0)):
            for at in moments:
                editor.execute(
                    f"INSERT INTO scheduler_reading (at, step, seconds, measured_seconds, {kept}) "
                    f"SELECT %s, %s, %s, sign(measured_seconds) * %s, {kept} FROM sweep",
                    [at, step, step or _SWEEP_SECONDS, step or _SWEEP_SECONDS],
                )
        for index in Reading._meta.indexes:
            editor.add_index(Reading, index)
    analyse()
    use_sums.add(Reading.objects.filter(at__lt=last))
    analyse()


def chores(clock: mock.Mock) -> Iterator[Work]:
    from scheduler import tasks
    from scheduler.models import AlertRule, TaskAttempt
    from scheduler.services import alerts, hardware, leases, readings, watch
    from scheduler.services.execution import Dispatcher

    running = TaskAttempt.objects.values_list("uid", "started_at")
    machines = Machines([Report(uid, began and began.timestamp()) for uid, began in running])

    def sweep() -> None:
        clock.return_value += timedelta(seconds=_SWEEP_SECONDS)
        readings.sweep(machines)

    def watch_armed() -> None:
        AlertRule.objects.update(is_armed=True)
        watch.watch()

    yield Work("a step of the dispatcher, every second", Dispatcher(cast(Executor, machines)).step)
    yield Work("finding the busy nodes, every second on Kubernetes", hardware.busy_nodes)
    yield Work("merging old readings, every 5 minutes", readings.downsample, warm_ups=0)
    yield Work("finding that no reading is due to be merged", readings.downsample, warm_ups=0)
    yield Work("a sweep of readings, every 15 seconds", sweep, warm_ups=0)
    lap = len(running) // alerts.TASKS_FOR_EACH_TURN + 1  # the rules take turns
    yield Work("a round of rules, leases and expiry, while the alerts open", watch.watch, 0, lap)
    yield Work("a round of rules, leases and expiry, every 15 seconds", watch.watch, 0, lap)
    yield Work("a round with every rule armed, while owners are warned", watch_armed, 0, lap)
    yield Work("the leases alone", leases.enforce_leases, warm_ups=0)
    yield Work("tidying, every hour", tasks.tidy, warm_ups=0)


def pages() -> Iterator[Work]:
    from scheduler.models import User
    from scheduler.services.tokens import issue_token

    for username, path in (
        ("user0", "/"),
        ("admin", "/"),
        ("user0", "/cluster/"),
        ("admin", "/admin/attention/"),
        ("admin", "/jobs/"),
        ("admin", "/admin/nodes/"),
        ("admin", "/metrics"),
        ("admin", "/api/v2/virtual-clusters"),
        ("user0", "/api/v2/cluster/activity"),
        ("user0", "/api/v2/cluster/activity?vc=vc0"),
        ("admin", "/api/v2/cluster/activity"),
        ("user0", "/usage/"),
        ("admin", "/usage/"),
    ):
        user = User.objects.get(username=username)
        client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {issue_token(user)}"})
        client.force_login(user)
        client.get("/cluster/warnings/")  # loads the templates and the hardware

        def get(client: Client = client, path: str = path) -> None:
            assert client.get(path).status_code == 200

        yield Work(f"GET {path} as {username}", get, warm_ups=0)


def measure_all(only: str = "") -> None:
    """On a clock that stands at the last sweep."""
    from scheduler.models import Monitor, Reading

    with connection.cursor() as cursor:
        cursor.execute("SET max_parallel_workers_per_gather = 0")  # so that one process has all the time
        cursor.execute("SELECT pg_backend_pid()")
        database = psutil.Process(cursor.fetchone()[0])
    swept_at = datetime.fromtimestamp(cast(int, Monitor.objects.current().swept_at), UTC)
    print(f"With about {Reading.objects.latest('pk').pk:,} readings. Of several rounds, the costliest:")
    print("  Python  PostgreSQL      wall  queries")
    with mock.patch.object(timezone, "now", mock.Mock(return_value=swept_at)) as clock:
        for work in (*chores(clock), *pages()):
            if any(word in work.what for word in only.split(",")):
                _measure(work, database)


def _measure(work: Work, database: psutil.Process) -> None:
    for _ in range(work.warm_ups):
        work.action()
    costs = [_cost_of(work.action, database) for _ in range(work.times)]
    own, theirs, wall, queries = max(costs, key=lambda cost: cost[0] + cost[1])
    print(f"{own:6.2f} s  {theirs:8.2f} s  {wall:6.2f} s  {queries:7,}  {work.what}", flush=True)


def _cost_of(action: Callable[[], object], database: psutil.Process) -> tuple[float, float, float, int]:
    """CPU seconds here and in the database, seconds by the clock, and queries."""
    counter = mock.Mock(side_effect=lambda execute, *arguments: execute(*arguments))
    own, theirs, began = time.process_time(), sum(database.cpu_times()[:2]), time.perf_counter()
    with connection.execute_wrapper(counter):
        action()
    own, theirs = time.process_time() - own, sum(database.cpu_times()[:2]) - theirs
    return own, theirs, time.perf_counter() - began, counter.call_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="a multiple of 50")
    parser.add_argument("--only", default="", help="the lines with one of these texts, separated by commas")
    parser.add_argument("--cache-mb", type=int, help="PostgreSQL's shared_buffers; 32 for each 1,000 GPUs")
    options = parser.parse_args()
    with django_on_real_parts(cache_mb=options.cache_mb or max(128, 8 * options.nodes * 32 // 1000)):
        submit_jobs(options.nodes)
        start_jobs()
        write_history()
        measure_all(options.only)


if __name__ == "__main__":
    main()

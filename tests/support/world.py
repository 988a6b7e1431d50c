"""The real database, services and scheduler in this process, with tasks that end when a test says so."""

import time
from collections import Counter

from scheduler.core.states import OCCUPYING_PHASES
from scheduler.executors.interface import Exit, Report
from scheduler.formats.cluster import parse_cluster
from scheduler.models import Cluster, TaskAttempt, User
from scheduler.models.attempts import new_uid
from scheduler.services import accounts, health, jobs, node_devices, setup
from scheduler.services.cycle import Scheduler
from scheduler.services.execution import Dispatcher
from scheduler.services.stores import log_store
from tests.support.job_files import job_file
from tests.support.rows import restore_rows, save_rows
from tests.support.server import CLUSTER_FILE, PASSWORD


class ScriptedExecutor:
    def __init__(self):
        self.launches = {}
        self.kill_times = {}
        self.reports = {}

    def start(self, launch):
        if launch.uid not in self.launches and launch.uid not in self.kill_times:
            self.launches[launch.uid] = launch
            self.reports[launch.uid] = Report(launch.uid, time.time())

    def stop(self, uid, kill_at):
        self.kill_times[uid] = kill_at

    def observe(self):
        return list(self.reports.values())

    def forget(self, uid):
        self.reports.pop(uid, None)

    def end(self, uid, status, fault=None):
        started_at = self.reports[uid].started_at if uid in self.reports else None
        ending = Exit(time.time(), status, fault, was_signalled=uid in self.kill_times)
        self.reports[uid] = Report(uid, started_at, ending)


class World:
    """On tests/support/cluster.yaml. Alice and Bob are in `default`; Carol is in `vision` alone."""

    _first_rows = None

    def __init__(self):
        if World._first_rows:
            restore_rows(World._first_rows)
            Cluster.objects.update(setup_version=new_uid())  # or caches would carry over between tests
        else:
            self._populate()
            World._first_rows = save_rows()
        self.admin, self.alice, self.bob, self.carol = User.objects.order_by("username")
        self.executor = ScriptedExecutor()
        self.restart()
        health.beat("scheduler_seen_at")
        health.beat("executor_seen_at")

    def _populate(self):
        self.install(CLUSTER_FILE.read_text())
        for name in ("admin", "alice", "bob"):
            accounts.create_user(name, PASSWORD, is_admin=name == "admin")
        accounts.update_user(accounts.create_user("carol", PASSWORD), vcs=["vision"])

    def install(self, cluster_text):
        file = parse_cluster(cluster_text)
        setup.install_cluster(file.hardware, file.quotas, is_simulated=True)
        node_devices.declare_all(file.devices)

    def restart(self):
        """Lose everything that the scheduler and the dispatcher keep in memory."""
        self.scheduler = Scheduler()
        self.dispatcher = Dispatcher(self.executor)

    def submit(self, name, *commands, user=None, **options):
        """Takes the options of `job_file`. The job waits until `tick`."""
        return jobs.submit(user or self.alice, job_file(name, *commands, **options))

    def run(self, name, *commands, **options):
        job = self.submit(name, *commands, **options)
        self.tick()
        job.refresh_from_db()
        return job

    def tick(self):
        """Take in reports, run a cycle, launch what it placed and hear that it started."""
        self.dispatcher.step()
        self.scheduler.run_cycle()
        self.dispatcher.step()
        self.dispatcher.step()
        self.check_invariants()

    def end(self, job, status=0, *, index=None, output="", fault=None):
        """End the job's live tasks, or the one with this index, then tick."""
        tasks = job.task_attempts.filter(phase__in=OCCUPYING_PHASES)
        for task in tasks if index is None else tasks.filter(index=index):
            self.write_log(task, output)
            self.executor.end(task.uid, None if fault else status, fault)
        self.tick()
        job.refresh_from_db()

    def write_log(self, task, text):
        for stream in ("stdout", "all"):
            path = log_store().path(task.uid, stream)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as log:
                log.write(text.encode())

    def state(self, job):
        job.refresh_from_db()
        return job.state

    def check_invariants(self):
        live = TaskAttempt.objects.filter(phase__in=OCCUPYING_PHASES).select_related("job")
        given = Counter()
        for task in live:
            given.update(
                {(task.node, name, kind): n for name, kind, n in task.claims if kind in ("PGPU", "PORT")}
            )
        assert [key for key, thousandths in given.items() if thousandths > 1000] == []
        assert [task for task in live if task.job.is_finished] == []

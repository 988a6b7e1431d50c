"""A cluster with 200 users in 10 VCs, and a long history of jobs written straight into PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import ProgrammingError, connection, models

from benchmarks.large_cluster import make_setup
from scheduler.core.states import Phase
from scheduler.executors.interface import Exit, Report
from scheduler.models import Job, JobArray, JobAttempt, JobTag, TaskAttempt, User, VirtualCluster
from scheduler.services import accounts, jobs
from scheduler.services.cycle import Scheduler
from scheduler.services.observations import record_reports
from scheduler.services.setup import install_cluster
from tests.support.job_files import job_file

USERS, VCS, ARRAY_SIZE, WAITING = 200, 10, 100, 1000
_STEMS = "'{resnet,bert,llama,whisper,vit,sweep,eval,finetune,diffusion,notebook,ablation}'::text[]"


def set_up(nodes: int) -> list[User]:
    """User N is in VC N modulo 10. `heavy`, the last, is in vc0."""
    setup = make_setup(nodes, VCS)
    install_cluster(setup.hardware, setup.quotas, is_simulated=True)
    accounts.create_user("admin", None, is_admin=True)
    names = [*(f"user{number}" for number in range(USERS)), "heavy"]
    return [accounts.create_user(name, None, vcs=[f"vc{at % VCS}"]) for at, name in enumerate(names)]


def run(user: User, name: str, vc: str, tasks: int = 1) -> Job:
    """A job that really is submitted and placed, and whose tasks are reported as started."""
    job = jobs.submit(user, job_file(name, vc=vc, instances=tasks))
    Scheduler().run_cycle()
    placed = job.task_attempts.filter(phase=Phase.STARTING).values_list("uid", flat=True)
    assert len(placed) == tasks
    record_reports([Report(uid, time.time()) for uid in placed])
    return job


def fill(count: int) -> None:
    """Replaces all jobs with copies of one, 30 s apart, every fourth with its attempt and its task.

    A tenth are `heavy`'s, a fifth are in arrays, and the oldest tenth are archived. One in 13 failed,
    and the newest 1,000 wait. Sizes, priorities and retries vary.
    """
    _execute("TRUNCATE scheduler_job, scheduler_jobarray RESTART IDENTITY CASCADE")
    _stop_logging()
    first_user = User.objects.get(username="user0")
    model = run(first_user, "model", "vc0")
    record_reports([Report(model.task_attempts.get().uid, time.time(), Exit(time.time(), 0))])
    vcs = [VirtualCluster.objects.get(name=f"vc{number}").pk for number in range(VCS)]
    block = f"(n / {ARRAY_SIZE})"
    in_array, waits = f"{block} % 5 = 1", f"n > {count - WAITING}"
    alone = f"CASE WHEN n % 8 = 0 THEN {USERS} ELSE n / 8 % {USERS} END"
    user = f"CASE WHEN {in_array} THEN {block} / 5 % {USERS} ELSE {alone} END"
    moment = f"now() - ({count} - n) * interval '30 s'"
    end = f"CASE WHEN NOT {waits} THEN {moment} END"
    job = {
        "name": f"({_STEMS})[1 + n % 11] || '-' || n",
        "owner_id": f"{first_user.pk} + {user}",
        "vc_id": f"(ARRAY{vcs})[1 + {user} % {VCS}]",
        "array_id": f"CASE WHEN {in_array} THEN {block} END",
        "array_index": f"CASE WHEN {in_array} THEN n % {ARRAY_SIZE} ELSE 0 END",
        "state": f"CASE WHEN {waits} THEN 'WAITING' WHEN n % 13 = 0 THEN 'FAILED' ELSE 'SUCCEEDED' END",
        "priority_class": "CASE WHEN n % 53 = 0 THEN 'prod' WHEN n % 17 = 0 THEN 'oppo' END",
        "gpu_count": "(ARRAY[1, 1, 1, 1, 2, 4, 8])[1 + n % 7] * CASE WHEN n % 101 = 0 THEN 8 ELSE 1 END",
        "task_count": "CASE WHEN n % 101 = 0 THEN 8 ELSE 1 END",
        "retries": "CASE WHEN n % 29 = 0 THEN 1 + n % 3 ELSE 0 END",
        "submitted_at": moment,
        "started_at": end,
        "ended_at": end,
        "archived_at": f"CASE WHEN n < {count // 10} THEN now() END",
    }
    attempt = {"job_id": "n", "uid": "lpad(to_hex(n), 32, '0')", "ended_at": end}
    with _quickly(Job, JobAttempt, TaskAttempt):
        _copy(Job, count, job)
        _copy(JobAttempt, count, attempt, step=4)
        _copy(TaskAttempt, count, attempt | {"job_attempt_id": "n"}, step=4)
        _execute(
            f"INSERT INTO {JobArray._meta.db_table} (id, owner_id, name, count, ended_at) "
            f"SELECT array_id, owner_id, name, {ARRAY_SIZE}, ended_at FROM scheduler_job "
            "WHERE array_id IS NOT NULL AND array_index = 0"
        )
        for tag, every in (("common", 7), ("rare", 10_007)):
            numbers = f"generate_series({every}, {count}, {every}) n"
            _execute(f"INSERT INTO {JobTag._meta.db_table} (job_id, name) SELECT n, '{tag}' FROM {numbers}")
    _execute("VACUUM ANALYZE")


def _copy(model: type[models.Model], count: int, values: dict[str, str], step: int = 1) -> None:
    table, columns = model._meta.db_table, [str(field.column) for field in model._meta.concrete_fields]
    given = ", ".join((values | {"id": "n"}).get(column, f'"{column}"') for column in columns)
    names = ", ".join(f'"{column}"' for column in columns)
    numbers = f"generate_series(2, {count}, {step}) n"
    _execute(f"INSERT INTO {table} ({names}) SELECT {given} FROM {table}, {numbers}")
    _execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), {count})")


def _stop_logging() -> None:
    """Tables read the same without a write-ahead log. Those that refer to one must give it up first."""
    waiting = connection.introspection.table_names()
    for _ in range(10):
        for table in list(waiting):
            with suppress(ProgrammingError):
                _execute(f"ALTER TABLE {table} SET UNLOGGED")
                waiting.remove(table)


@contextmanager
def _quickly(*filled: type[models.Model]) -> Iterator[None]:
    """With no checks of foreign keys, and with the indexes built afterwards."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = ANY(%s) "
            "AND indexname NOT IN (SELECT conname FROM pg_constraint)",
            [[model._meta.db_table for model in filled]],
        )
        indexes = dict(cursor.fetchall())
    _execute("SET session_replication_role = replica", "SET maintenance_work_mem = '512MB'")
    _execute(*(f"DROP INDEX {name}" for name in indexes))
    yield
    _execute(*indexes.values(), "RESET session_replication_role")


def _execute(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)

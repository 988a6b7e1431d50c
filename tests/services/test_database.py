"""Prepared queries, statements on many rows, and embedded mode's connections."""

import sys
from collections.abc import Collection
from datetime import datetime, timedelta
from inspect import isfunction, signature
from unittest import mock

import pytest
from django.db import OperationalError, connection
from django.db.models import F, Max, Model
from django.db.models.sql.compiler import SQLCompiler
from django.db.utils import ConnectionHandler
from django.urls import get_resolver
from django.utils import timezone

import portal.live.signs  # noqa: F401
from scheduler.models import Job, TaskAttempt
from scheduler.models.prepared import prepared
from scheduler.services.many_rows import create_rows, update_rows


def others_before(owner, names, ids, before):
    jobs = Job.objects.filter(owner__username=owner, name__in=names, submitted_at__lt=before)
    return jobs.exclude(pk__in=ids).select_related("vc").order_by("pk")


def test_a_prepared_query_answers_as_the_orm_does_whatever_it_was_asked_before(world):
    a, b, _ = (world.submit(name) for name in "abc")
    world.submit("a", user=world.bob)
    later, ask = timezone.now() + timedelta(hours=1), prepared(others_before)
    cases = [
        (("alice", ["a", "b", "c"], {b.pk}, later), ["a", "c"]),
        (("bob", {"a"}, [2**40], later), ["a"]),
        (("alice", ["a", "b", "c"], [], b.submitted_at), ["a"]),
        (("alice", ["a", "b"], [0], b.submitted_at), ["a"]),
        (("alice", [], [a.pk], later), []),
        (("alice' OR 1=1 --", ['"]', "%s", "{a,b}"], [0], later), []),
    ]
    for arguments, names in cases:
        found, expected = ask(*arguments), others_before(*arguments)
        assert [job.name for job in found] == names
        assert [(job, job.spec, job.submitted_at, job.vc.name) for job in found] == [
            (job, job.spec, job.submitted_at, job.vc.name) for job in expected
        ]


@pytest.mark.parametrize(
    "shaped",
    [
        lambda jobs: jobs.values_list("spec_document", flat=True),
        lambda jobs: jobs.values_list("submitted_at", "is_deferred", "vc__name"),
        lambda jobs: jobs.values("owner").annotate(last=Max("submitted_at")).order_by(),
        lambda jobs: jobs.only("name")[1:],
        lambda jobs: jobs.select_related("owner", "array").defer("config"),
        lambda jobs: jobs.values_list("state").distinct().order_by("name"),
    ],
    ids=["flat", "tuples", "grouped", "sliced", "joined", "distinct"],
)
def test_django_still_lets_a_query_be_compiled_once_and_reads_its_rows_as_ever(world, shaped):
    """`prepared` leans on Django's compiler, which is not public. This fails if a release changes that."""

    def build(ids):
        return shaped(Job.objects.filter(pk__in=ids).order_by("pk"))

    ids, ask = [world.submit(name).pk for name in "abc"], prepared(build)
    expected = list(build(ids))
    ask(ids[:2])
    with mock.patch.object(SQLCompiler, "as_sql", autospec=True, side_effect=SQLCompiler.as_sql) as compiling:
        assert spelled_out(ask(ids)) == spelled_out(expected) != []
    assert Job not in [call.args[0].query.model for call in compiling.call_args_list]


@pytest.mark.parametrize(
    "shaped",
    [
        lambda jobs: jobs.values_list("name", named=True),
        lambda jobs: jobs.prefetch_related("attempts"),
        lambda jobs: jobs.annotate(marked=F("name")),
    ],
    ids=["named", "prefetched", "annotated"],
)
def test_a_query_whose_rows_would_be_incomplete_cannot_be_prepared(world, shaped):
    with pytest.raises(TypeError, match="query of Job cannot be prepared"):
        prepared(lambda: shaped(Job.objects.all()))()


def spelled_out(found):
    """Models are equal as soon as their ids are."""
    if isinstance(found, list):
        return [spelled_out(each) for each in found]
    if not isinstance(found, Model):
        return found
    state = found._state
    related = {name: spelled_out(other) for name, other in state.fields_cache.items()}
    return type(found), vars(found) | {"_state": (state.adding, state.db, related)}


def every_prepared_query():
    assert get_resolver().url_patterns  # which imports the pages and the API
    code = prepared(others_before).__code__
    modules = [module for name, module in sys.modules.items() if name.startswith(("portal.", "scheduler."))]
    values = (value for module in modules for value in vars(module).values())
    return {value for value in values if isfunction(value) and value.__code__ is code}


@pytest.mark.parametrize("values", [1, 2])
def test_every_prepared_query_answers_as_the_orm_does(world, values):
    """PostgreSQL gets their values apart from the SQL, and is then stricter about types."""
    job = world.run("job")
    task = job.task_attempts.get()
    examples = {int: job.pk, str: job.name, datetime: timezone.now()}
    examples |= {Collection[int]: [job.pk, 0][:values], Collection[str]: [task.uid, job.name][:values]}
    queries = every_prepared_query()
    assert len(queries) > 30
    for ask in queries:
        arguments = [examples[each.annotation] for each in signature(ask).parameters.values()]
        assert spelled_out(ask(*arguments)) == spelled_out(list(ask.__wrapped__(*arguments))), ask


def test_postgresql_keeps_the_plans_of_prepared_queries_for_few_values_alone(world):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite keeps no plans: run with --postgres")

    def kept_plans():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_prepared_statements WHERE statement ~ 'AS \"marked\"'")
            return cursor.fetchone()[0]

    def build(ids):
        return Job.objects.filter(pk__in=ids).annotate(marked=F("name")).values_list("marked", flat=True)

    job, ask = world.submit("job"), prepared(build)
    for _ in range(10):
        assert ask([job.pk, *range(-100, 0)]) == list(build([job.pk])) == ["job"]
    assert kept_plans() == 0
    for _ in range(10):
        assert ask([job.pk]) == ["job"]
    assert kept_plans() == 1


@pytest.mark.parametrize("names", [("same", "same", "same"), ("same", "same", "other"), ("", "a", '"}]')])
def test_rows_stored_at_once_keep_their_own_values_and_those_in_common(world, names):
    for number in range(4):
        world.submit(f"job{number}")
    *tasks, untouched = TaskAttempt.objects.order_by("pk")
    now = timezone.now()
    for task, name in zip(tasks, names, strict=True):
        task.node, task.placed_at, task.claims = name, now if name else None, [[name, "PGPU", 1000]]
    update_rows(tasks, ["node", "placed_at", "claims"])
    stored = TaskAttempt.objects.order_by("pk").values_list("node", "placed_at", "claims")
    assert list(stored) == [(task.node, task.placed_at, task.claims) for task in (*tasks, untouched)]


def test_created_rows_learn_their_own_ids_and_are_stored_as_the_orm_would(world):
    first, made, expected = world.submit("first"), [], []
    for number, text in enumerate(["", "100%s", '"}]\\', "\u00e9\U0001f600\n"]):
        for rows, name in (made, f"made{number}"), (expected, f"expected{number}"):
            rows.append(job := Job.objects.get(pk=first.pk))
            job.pk, job.name, job.config, job.gpu_count = None, name, text, number / 4
            job.spec_document |= {"description": text}
    create_rows(made)
    Job.objects.bulk_create(expected)
    stored = {row.pop("id"): row for row in Job.objects.values()}
    for job, twin in zip(made, expected, strict=True):
        assert stored[job.pk] == stored[twin.pk] | {"name": job.name}


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    options = {"timeout": 0.05, "transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=WAL"}
    settings = {"ENGINE": "portal.sqlite", "NAME": tmp_path / "db", "OPTIONS": options}
    with django_db_blocker.unblock():
        yield lambda: ConnectionHandler({"default": settings})["default"]


def begin(writer):
    writer.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)


def test_the_next_user_of_a_connection_is_not_left_in_an_old_snapshot(connect):
    reader, writer = connect(), connect()
    writer.cursor().execute("CREATE TABLE t AS VALUES (1), (2), (3)")
    half_read = reader.cursor().execute("SELECT * FROM t")
    half_read.fetchone()
    raw = reader.connection
    reader.close()
    writer.cursor().execute("DELETE FROM t")

    following = connect()
    assert following.cursor().execute("SELECT count(*) FROM t").fetchone() == (0,)
    assert following.connection is raw


@pytest.mark.parametrize("ending", ["commit", "rollback", "close"])
def test_writers_take_turns_however_a_turn_ends(connect, ending):
    first, second = connect(), connect()
    first.cursor().execute("CREATE TABLE t (n)")
    begin(first)
    first.cursor().execute("INSERT INTO t VALUES (1)")
    with pytest.raises(OperationalError, match="locked"):
        begin(second)

    getattr(first, ending)()
    begin(second)
    assert second.cursor().execute("SELECT count(*) FROM t").fetchone() == (ending == "commit",)
    second.rollback()

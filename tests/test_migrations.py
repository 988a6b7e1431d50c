"""An installation's jobs come through an upgrade."""

import pytest
from django.core.management import call_command
from django.db import connection

from scheduler.models import Event, Job, JobAttempt, TaskAttempt, UseSum
from tests.support.made_readings import store_readings

_SUM_COLUMNS = ("at", "step", "vc", "owner", "sku", "held", "measured", "busy")


def stored_rows():
    return [list(model.objects.order_by("pk").values()) for model in (Job, JobAttempt, TaskAttempt, Event)]


def job_indexes():
    with connection.cursor() as cursor:
        return set(connection.introspection.get_constraints(cursor, Job._meta.db_table))


@pytest.mark.django_db(transaction=True)
def test_ended_running_and_waiting_jobs_come_through_the_later_migrations(world):
    world.end(world.run("ended"))
    running = world.run("running")
    world.submit("waiting")
    stored = stored_rows()
    call_command("migrate", "scheduler", "0002", verbosity=0)
    assert "job_in_order_of_name" not in job_indexes()
    call_command("migrate", verbosity=0)
    assert job_indexes() >= {index.name for index in Job._meta.indexes if "order" in index.name}
    assert stored_rows() == stored
    world.restart()
    world.end(running)
    assert list(Job.objects.order_by("pk").values_list("state", flat=True)) == [*["SUCCEEDED"] * 2, "RUNNING"]


@pytest.mark.django_db(transaction=True)
def test_readings_that_were_stored_before_the_sums_are_summed(world):
    store_readings(world.run("mine", gpus=4), [100, 50, 0, None], ages=(0, 600))
    store_readings(world.run("shared", user=world.bob), [None], share=0.25)
    sums = UseSum.objects.order_by("owner", "at").values_list(*_SUM_COLUMNS)
    stored = list(sums)
    assert [row[-3:] for row in stored] == [(60, 45, 22.5), (60, 45, 22.5), (3.75, 0, 0)]
    call_command("migrate", "scheduler", "0005", verbosity=0)
    call_command("migrate", verbosity=0)
    assert list(sums.all()) == stored


def test_no_change_of_a_model_lacks_its_migration(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)

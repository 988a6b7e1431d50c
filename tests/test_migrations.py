"""An installation's jobs come through an upgrade."""

import pytest
from django.core.management import call_command
from django.db import connection

from scheduler.models import Job


def job_indexes():
    with connection.cursor() as cursor:
        return set(connection.introspection.get_constraints(cursor, Job._meta.db_table))


@pytest.mark.django_db(transaction=True)
def test_the_orders_of_the_list_get_their_indexes_with_jobs_stored(world):
    world.end(world.run("ended"))
    world.submit("waiting")
    stored = list(Job.objects.order_by("pk").values())
    call_command("migrate", "scheduler", "0002", verbosity=0)
    assert "job_in_order_of_name" not in job_indexes()
    call_command("migrate", verbosity=0)
    assert job_indexes() >= {index.name for index in Job._meta.indexes if "order" in index.name}
    assert list(Job.objects.order_by("pk").values()) == stored
    world.tick()
    assert set(Job.objects.values_list("state", flat=True)) == {"SUCCEEDED", "RUNNING"}


def test_no_change_of_a_model_lacks_its_migration(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)

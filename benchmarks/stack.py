"""This process as a part of Roost, on a PostgreSQL and a Redis of its own."""

import gc
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import django
from django.core.management import call_command
from django.db import connections

from portal.cli.context import OBJECTS_BETWEEN_COLLECTIONS
from tests.support.backends import RedisServer, postgres_server


@contextmanager
def django_on_real_parts(database_url: str | None = None, *, cache_mb: int = 128) -> Iterator[dict[str, str]]:
    """Yields the environment with which other processes join in. Commits wait for the disk."""
    with (
        nullcontext(database_url)
        if database_url
        else postgres_server(is_durable=True, cache_mb=cache_mb) as database,
        RedisServer() as redis,
        tempfile.TemporaryDirectory() as data,
    ):
        environment = {"DATABASE_URL": database, "REDIS_URL": redis.url, "ROOST_DATA": data}
        os.environ.update(environment, DJANGO_SETTINGS_MODULE="portal.settings")
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # as in every part
        django.setup()
        call_command("migrate", verbosity=0)
        try:
            yield environment
        finally:
            logging.disable()  # hints that are still on their way will find Redis gone
            connections.close_all()

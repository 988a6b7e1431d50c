"""Locks in the data folder, which the kernel drops however their holder ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

import click
from django.conf import settings


@contextmanager
def exclusive(name: str, holder: str) -> Iterator[None]:
    with (settings.DATA_DIR / f"{name}.lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise click.ClickException(f"Another {holder} is using {settings.DATA_DIR}.") from None
        yield

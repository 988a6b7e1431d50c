"""Empty databases with all tables. Migrating takes half of a server's start, so it is done once."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import django

from tests.support.backends import postgres_programs, postgres_server, restartable_postgres

_ROOT = Path(__file__).parents[2]
_CACHE = _ROOT / ".tables_cache"


def copy_migrated_database(target):
    shutil.copy(_template("sqlite", _make_sqlite), target)


def migrated_postgres():
    """As `postgres_server`."""
    return postgres_server(copy_of=_template(f"postgres in {postgres_programs()}", _make_postgres))


def _template(kind, make):
    sources = [path.read_bytes() for path in sorted(_ROOT.glob("*/migrations/*.py"))]
    digest = hashlib.sha256(b"".join([f"{kind} {django.__version__}".encode(), *sources])).hexdigest()
    template = _CACHE / digest[:16]
    _CACHE.mkdir(exist_ok=True)
    with template.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
                make(Path(folder)).rename(template)
    return template


def _make_sqlite(folder):
    _migrate(folder)
    assert not (folder / "roost.sqlite3-wal").exists(), "the tables are not all in the one file"
    return folder / "roost.sqlite3"


def _make_postgres(folder):
    with restartable_postgres() as server:
        _migrate(folder, DATABASE_URL=server.url, REDIS_URL="redis://127.0.0.1:1")  # which it never calls
        server.copy_to(folder / "postgres")
    return folder / "postgres"


def _migrate(folder, **settings):
    command = [sys.executable, _ROOT / "manage.py", "migrate", "--skip-checks", "--verbosity=0"]
    subprocess.run(command, env={"ROOST_DATA": folder, **settings}, check=True)

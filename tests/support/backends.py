"""PostgreSQL and Redis servers of the tests' own, on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import redis

from tests.support.parts import Restartable, free_port, require, wait_for


@contextmanager
def postgres_server(**options):
    """Yields its URL. Its role owns the cluster and needs no password."""
    with restartable_postgres(**options) as server:
        yield server.url


def postgres_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    require(initdb, "PostgreSQL's initdb is not installed")
    return Path(initdb).resolve().parent


@contextmanager
def restartable_postgres(*, standby_of=None, copy_of=None, is_durable=False, cache_mb=128):
    programs = postgres_programs()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="roost-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if copy_of:
            subprocess.run(["cp", "-a", copy_of, "data"], cwd=folder, check=True)
        else:
            create = [programs / "initdb", "-U", "roost", "-A", "trust", "-EUTF8"]
            if standby_of:
                create = [programs / "pg_basebackup", "-d", standby_of, "-R", "-cfast"]
            subprocess.run([*create, "-D", "data", "-N"], check=True, **options)
        command = [programs / "postgres", "-D", "data", "-k", folder, "-B", f"{cache_mb}MB"]
        with PostgresServer(command if is_durable else [*command, "-F"], options) as server:
            yield server


class PostgresServer(Restartable):
    def __init__(self, command, options):
        port = free_port()
        self._command, self._options = [*command, "-h", "127.0.0.1", "-p", str(port)], options
        self.url = f"postgresql://roost@127.0.0.1:{port}/postgres"

    def __enter__(self):
        self._process = subprocess.Popen(self._command, **self._options)
        try:
            wait_for(lambda: _answers(lambda: psycopg.connect(self.url).close()), "PostgreSQL")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGINT)  # SIGTERM would wait for its clients
        self._process.wait()

    def copy_to(self, target):
        with self.outage():
            subprocess.run(["cp", "-a", "data", target], cwd=self._options["cwd"], check=True)

    def crash(self):
        """With no checkpoint, so that its next start recovers from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()


class RedisServer(Restartable):
    def __init__(self):
        program = shutil.which("redis-server")
        require(program, "redis-server is not installed")
        port, password = free_port(), secrets.token_hex(8)
        self._command = [program, "--bind", "127.0.0.1", "--port", str(port), "--requirepass", password]
        self.url = f"redis://:{password}@127.0.0.1:{port}/0"

    def __enter__(self):
        self._process = subprocess.Popen([*self._command, "--save", ""], stdout=subprocess.DEVNULL)
        wait_for(lambda: _answers(redis.Redis.from_url(self.url).ping), "Redis")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


def _answers(probe):
    with suppress(psycopg.OperationalError, redis.ConnectionError):
        probe()
        return True
    return False

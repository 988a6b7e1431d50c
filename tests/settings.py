"""Settings for tests that run in this process. With `--postgres` they use a PostgreSQL of their own."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

gc.set_threshold(20_000)  # as the `roost` command does

for name in list(os.environ):
    if name.startswith(("DATABASE_URL", "REDIS_URL", "ROOST_")) and not name.startswith("ROOST_TEST_"):
        del os.environ[name]
os.environ["ROOST_DATA"] = tempfile.mkdtemp(prefix="roost-tests-")
atexit.register(shutil.rmtree, os.environ["ROOST_DATA"], ignore_errors=True)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATA_DIR, DATABASES  # noqa: E402

if "--postgres" in sys.argv:  # settings load before pytest has parsed its options
    DATABASES["default"] = {"ENGINE": "portal.postgres", "NAME": "postgres", "TEST": {"NAME": "postgres"}}
else:
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

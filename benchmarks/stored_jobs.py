"""Lists, the home page and a 700-task job's detail, with up to 1,000,000 jobs stored in PostgreSQL.

Run from the repository's root: .venv/bin/python -m benchmarks.stored_jobs [--jobs N] [--database URL]
A figure is the median of five requests through Django's whole handler, by the clock, with no network. One
request before them counts the queries, and warms the caches. `--cross` times a single one after that.
"""

import argparse
import gc
import time
from importlib import import_module
from statistics import median

from django.conf import settings
from django.db import connection, reset_queries
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.stack import django_on_real_parts

TASKS, AIM_MS = 700, 200
LISTS = [
    ("user7", ""),
    ("heavy", ""),
    ("user7", "archived=1"),
    *(("user7", f"user=*&{each}") for each in ("", "state=FAILED", "tag=common", "q=resnet", "q=absent")),
    *((who, "user=*&state=WAITING,RUNNING,STOPPING") for who in ("user7", "admin")),
    *(
        ("admin", f"user=*&{each}")
        for each in (
            *("", "archived=1", "page=1000", "state=FAILED", "state=STOPPING", "priority=prod"),
            *("vc=vc3", "vc=vc3&state=FAILED", "tag=rare", "tag=common"),
            *("q=resnet", "q=54321", "q=user17", "q=absent", "q=zz", "q=x"),
            *("q=whisper", "q=resnet-1"),  # the last names of all, and those of old jobs only
        )
    ),
]
SORTS = [
    direction + order
    for order in (
        *("jobName", "state", "username", "vc", "jobPriority", "totalGpuNumber", "totalTaskNumber"),
        *("retries", "submissionTime", "completionTime"),
    )
    for direction in ("", "-")
]
_API = "/api/v2/jobs?limit=25"
VIEWS = [
    ("user7", "/"),
    ("heavy", "/"),
    *((who, f"/jobs/?{query}") for who, query in LISTS),
    *(("admin", f"/jobs/?user=*&sort={sort}") for sort in SORTS),
    ("user7", f"{_API}&username=user7&withTotalCount=true"),
    ("user7", _API),
    *(
        ("admin", f"{_API}&{each}")
        for each in (
            *("state=FAILED", "vc=vc3", "tagsContain=rare", "tagsContain=common", "keyword=54321"),
            *("offset=25000", "order=username,ASC", "withTotalCount=true"),
        )
    ),
    ("user7", "/jobs/user7/wide/"),
    ("user7", "/api/v2/jobs/user7~wide"),
]


def measure(username: str, path: str, tries: int = 5) -> tuple[float, int]:
    """Milliseconds, and the number of queries."""
    from scheduler.models import User
    from scheduler.services import tokens

    user, client, times = User.objects.get(username=username), Client(headers={"Host": "localhost"}), []
    client.force_login(user)
    headers = {"Authorization": f"Bearer {tokens.issue_token(user)}"} if path.startswith("/api") else {}
    reset_queries()
    with CaptureQueriesContext(connection) as queries:
        client.get(path, headers=headers)
    count = len(queries)
    for _ in range(tries):
        began = time.perf_counter()
        assert client.get(path, headers=headers).status_code == 200
        times.append(1000 * (time.perf_counter() - began))
    return median(times), count


def cross() -> None:
    """Every filter in every order."""
    views = [(who, f"/jobs/?{query}&sort={sort}") for who, query in LISTS for sort in SORTS]
    figures = sorted((measure(*view, tries=1)[0], *view) for view in views)
    misses = [each for each in figures if each[0] >= AIM_MS]
    middle = median(ms for ms, *_ in figures)
    print(f"{len(views)} filters and orders: median {middle:.0f} ms; {len(misses)} take {AIM_MS} ms or more")
    for ms, username, path in misses:
        print(f"{ms:6.0f} ms  {username}: {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument(
        "--database", help="the URL of an empty PostgreSQL database, or of one that it filled"
    )
    parser.add_argument("--cross", action="store_true", help="also try every filter in every order")
    options = parser.parse_args()
    with django_on_real_parts(options.database):
        from benchmarks import job_history
        from scheduler.models import Job

        if not Job.objects.exists():
            users = job_history.set_up(nodes=1000)
            job_history.fill(options.jobs)
            job_history.run(users[7], "wide", "vc7", TASKS)
        import_module(settings.ROOT_URLCONF)
        gc.freeze()  # as the web server does
        print(f"{Job.objects.count():,} jobs")
        for username, path in VIEWS:
            ms, queries = measure(username, path)
            print(f"{ms:6.0f} ms {queries:2} queries  {username}: {path}", flush=True)
        if options.cross:
            cross()


if __name__ == "__main__":
    main()

"""From a change being stored to its job's page holding it, with 1,000 pages of running jobs open.

Run from the repository's root: .venv/bin/python -m benchmarks.open_pages [--pages N] [--browsers N]
PostgreSQL, Redis and the web processes are real. Each page has its own session, its job's socket and its
log's, and polls as a tab in the foreground does. The clock starts before the change's transaction does, and
stops when the page has received the HTML that shows it. In Chromium it stops when that is in the DOM.
A change is an event alone, or the end of the job as the executor reports it, which changes most of the page.
"""

import argparse
import asyncio
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from math import ceil, inf
from multiprocessing import get_context
from random import Random
from typing import TYPE_CHECKING

import django
import psutil
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.stack import django_on_real_parts
from benchmarks.stand_in_page import ENDED, NOTE, StandInPage
from benchmarks.web_processes import cpu_seconds, session_cookie, web_process
from tests.support.parts import PATIENCE

if TYPE_CHECKING:
    from scheduler.models import TaskAttempt

SETTLE_SECONDS = 7  # each socket's first roll call checks it in full, once
GRACE_SECONDS = 3  # what is not shown by then counts as never shown
_WATCH_NOTES = f"""new MutationObserver(() => {{
  for (const [note] of document.getElementById("events").textContent.matchAll(/{NOTE.pattern}/g))
    window.shownAt[note] ??= Date.now() / 1000;
}}).observe(document.getElementById("events"), {{ childList: true, subtree: true }}); window.shownAt = {{}}"""


@dataclass(frozen=True, slots=True)
class Change:
    page: int
    job_id: int
    task_uid: str
    what: str  # a note's text, or ENDED
    gap: float  # seconds since the one before


@dataclass(frozen=True, slots=True)
class Round:
    changes: list[Change]
    began: list[float]
    load: str


def start_jobs(count: int) -> list["TaskAttempt"]:
    """Each has run for an hour, and has readings of the last ten minutes and a log."""
    from benchmarks import job_history
    from benchmarks.large_cluster import one_gpu_jobs
    from benchmarks.stored_cycle import analyse, submit
    from scheduler.executors.interface import Report
    from scheduler.models import JobChange, TaskAttempt
    from scheduler.services.cycle import Scheduler
    from scheduler.services.observations import record_reports
    from scheduler.services.stores import log_store

    job_history.set_up(nodes=10 * (count // 80 + 1))
    specs = (spec for _, spec in one_gpu_jobs(count, job_history.VCS))
    submit((f"user{number % job_history.USERS}", spec) for number, spec in enumerate(specs))
    scheduler = Scheduler()
    while JobChange.objects.exists():
        scheduler.run_cycle()
    tasks = list(TaskAttempt.objects.select_related("job__owner"))
    record_reports([Report(task.uid, time.time() - 3600) for task in tasks])
    for task in tasks:
        path = log_store().path(task.uid, "all")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"step {step}: loss {1 / step:.4f}\n" for step in range(1, 200)))
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO scheduler_reading (at, step, seconds, node, gpu, task_id, share, measured_seconds, "
            "utilisation, peak, memory_mib, cpu_percent) "
            "SELECT %s - 15 * n, 0, 15, node, gpu, id, 1, 15, 100 * random(), 100, 8000, 300 "
            "FROM generate_series(0, 39) n, scheduler_taskattempt, unnest(ARRAY[0, NULL]) gpu",
            [int(time.time())],
        )
    analyse()
    return tasks


def plan(tasks: Sequence["TaskAttempt"], options: argparse.Namespace) -> list[list[Change]]:
    """A round for each share of endings. Only stand-ins' jobs end, and each of them once."""
    rng, rounds = Random(1), []
    running = rng.sample(range(options.pages), options.pages)
    # A real tab gets an event a second, or it would see too few to judge by.
    weights = [options.rate / options.pages] * options.pages + [1] * options.browsers
    for share in options.endings:
        changes: list[Change] = []
        for page in rng.choices(range(len(tasks)), weights, k=options.rate * options.seconds):
            what = f"Benchmark event {len(rounds) * 10**6 + len(changes)}."
            if rng.random() < share and running:
                page, what = running.pop(), ENDED
            changes.append(
                Change(page, tasks[page].job_id, tasks[page].uid, what, rng.expovariate(options.rate))
            )
        rounds.append(changes)
    return rounds


def store(planned: Sequence[Change]) -> list[float]:
    """Runs in a process of its own, as the executor would. Returns when each transaction began."""
    django.setup()
    from scheduler.executors.interface import Exit, Report
    from scheduler.services import changes
    from scheduler.services.observations import record_reports

    began, due = [], time.time()
    for change in planned:
        due += change.gap
        time.sleep(max(0, due - time.time()))
        began.append(time.time())
        if change.what == ENDED:
            record_reports([Report(change.task_uid, time.time() - 3600, Exit(time.time(), 0))])
            continue
        with transaction.atomic():
            job = changes.lock_jobs([change.job_id])[change.job_id]
            changes.note(job, "Noted", change.what, timezone.now())
    return began


@asynccontextmanager
async def in_chromium(pages: Sequence[StandInPage]) -> AsyncIterator[None]:
    """Real tabs in the place of these pages. What they saw is filled in afterwards."""
    from playwright.async_api import Page, async_playwright

    async def open_tab(page: StandInPage) -> Page:
        url, (name, _, value) = f"http://127.0.0.1:{page.port}", page.cookie.partition("=")
        tab = await browser.new_page(viewport={"width": 1360, "height": 900})
        tab.set_default_timeout(1000 * PATIENCE)
        await tab.context.add_cookies([{"name": name, "value": value, "url": url}])
        await tab.goto(url + page.path)
        await tab.wait_for_selector("[data-connection=live]")
        await tab.evaluate(_WATCH_NOTES)
        return tab

    async with async_playwright() as playwright:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = await playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-component-update"]
        )
        tabs = [await open_tab(page) for page in pages]
        yield
        for page, tab in zip(pages, tabs, strict=True):
            page.shown_at.update(await tab.evaluate("window.shownAt"))
        await browser.close()


def cpu_by_part(webs: Sequence[psutil.Process]) -> dict[str, float]:
    spent = {"web": 0.0, "PostgreSQL": 0.0, "writer, Redis, Chromium": 0.0, "pages": time.process_time()}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            other = "PostgreSQL" if child.name() == "postgres" else "writer, Redis, Chromium"
            spent["web" if child in webs else other] += cpu_seconds(child)
    machine = psutil.cpu_times()
    return spent | {"idle": machine.idle + machine.iowait}


async def play(
    planned: list[list[Change]],
    stand_ins: list[StandInPage],
    tabs: list[StandInPage],
    webs: list[psutil.Process],
) -> list[Round]:
    rounds = []
    async with asyncio.TaskGroup() as group, AsyncExitStack() as stack:
        writer = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        writer.submit(store, [])
        if tabs:
            await stack.enter_async_context(in_chromium(tabs))
        staying = []
        for at, page in enumerate(stand_ins):
            staying.append(group.create_task(page.stay_open()))
            await stand_ins[max(0, at - 8)].is_loaded.wait()
        await asyncio.sleep(SETTLE_SECONDS)
        for changes in planned:
            for page in stand_ins:
                page.traffic.clear()
            started, before = time.time(), cpu_by_part(webs)
            began = await asyncio.wrap_future(writer.submit(store, changes))
            seconds, after = time.time() - started, cpu_by_part(webs)
            cores = ", ".join(f"{part} {(after[part] - before[part]) / seconds:.2f}" for part in after)
            megabytes = max(web.memory_info().rss for web in webs) / 2**20
            load = (
                f"{len(changes) / seconds:.0f} changes a second; {megabytes:.0f} MB in a web process.\n"
                f"Cores: {cores}\n"
                f"{dict(sum((page.traffic for page in stand_ins), Counter[str]()))}"
            )
            rounds.append(Round(changes, began, load))
            await asyncio.sleep(GRACE_SECONDS)
        for task in staying:
            task.cancel()
    return rounds


def report(played: Round, pages: Sequence[StandInPage], first_tab: int) -> None:
    delays: dict[str, list[float]] = {"all": [], "events alone": [], "endings": [], "in Chromium": []}
    for change, began in zip(played.changes, played.began, strict=True):
        kind = "endings" if change.what == ENDED else "events alone"
        for label in ("all", "in Chromium" if change.page >= first_tab else kind):
            delays[label].append(1000 * (pages[change.page].shown_at.get(change.what, inf) - began))
    print(f"\n{played.load}")
    for label, each in delays.items():
        if each:
            cuts = (f"p{cut} {sorted(each)[ceil(len(each) * cut / 100) - 1]:4.0f} ms" for cut in (50, 95, 99))
            print(*cuts, f"{label} ({len(each)}, {each.count(inf)} never shown)", sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--rate", type=int, default=50, help="changes a second, at random moments")
    parser.add_argument("--seconds", type=int, default=20, help="of each round")
    parser.add_argument(
        "--endings",
        type=float,
        nargs="+",
        default=[0, 0.25],
        help="each round's share of changes that end a job",
    )
    parser.add_argument("--webs", type=int, default=2)
    parser.add_argument(
        "--charts", type=float, default=0.05, help="the share of pages that are scrolled down to their charts"
    )
    parser.add_argument("--browsers", type=int, default=0, help="so many more pages are tabs of Chromium")
    options = parser.parse_args()
    with django_on_real_parts(), ExitStack() as stack:
        tasks = start_jobs(options.pages + options.browsers)
        ports, webs = zip(*(stack.enter_context(web_process()) for _ in range(options.webs)), strict=True)
        pages, rng = [], Random(2)
        for at, task in enumerate(tasks):
            port, cookie = ports[at % len(ports)], session_cookie(task.job.owner)
            path = f"/jobs/{task.job.owner.username}/{task.job.name}/"
            log_path, sees_charts = f"{path}logs/{task.uid}/all/", rng.random() < options.charts
            pages.append(StandInPage(port, cookie, path, log_path, sees_charts, rng.random()))
        stand_ins, tabs = pages[: options.pages], pages[options.pages :]
        rounds = asyncio.run(play(plan(tasks, options), stand_ins, tabs, list(webs)))
    print(f"{len(pages):,} pages on {len(webs)} web processes, from stored to shown")
    for played in rounds:
        report(played, pages, options.pages)


if __name__ == "__main__":
    main()

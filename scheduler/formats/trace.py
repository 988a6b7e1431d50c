"""A trace, in Roost's columns or in those of Alibaba's pod list -> timed jobs for one cluster."""

from dataclasses import replace
from datetime import datetime

from scheduler.core.spec import JobSpec, PriorityClass
from scheduler.formats import alibaba
from scheduler.formats.cluster import ClusterFile
from scheduler.formats.dates import SPREADSHEET_DAY
from scheduler.formats.durations import MAX_SECONDS
from scheduler.formats.errors import Problem, refusal
from scheduler.formats.roles import MAX_TASKS as MAX_TASKS_IN_JOB
from scheduler.formats.table import Row, Table
from scheduler.formats.table_cells import flag, moment, one_of, seconds, whole_number
from scheduler.formats.trace_jobs import MAX_JOBS, Trace, TraceJob, only_role

MAX_TRACE_BYTES = 32 * 2**20
MAX_TASKS = 1_000_000
MAX_NAME_LENGTH = 255

_REQUIRED = ("submit", "vc", "gpus", "duration")
_OPTIONAL = (
    *("name", "user", "tasks", "cpus", "memory_mib", "sku"),
    *("class", "priority", "borrow", "backfill", "max_runtime"),
)


def parse_trace(data: bytes | str, cluster: ClusterFile) -> Trace:
    """Jobs come in the order of submission, the first at second 0. Raises a FormatError."""
    table = Table(data, (*_REQUIRED, *_OPTIONAL, *alibaba.COLUMNS), MAX_TRACE_BYTES, MAX_JOBS)
    trace = alibaba.read_pods(table, cluster) if "num_gpu" in table.columns else _read_jobs(table, cluster)
    table.log.raise_if_any()
    if not trace.jobs:
        raise refusal("The trace has no jobs.", table.header_line)
    jobs = sorted(trace.jobs, key=lambda job: job.submit_seconds)
    start = jobs[0].submit_seconds
    if jobs[-1].submit_seconds - start > MAX_SECONDS:
        raise refusal(
            f"The trace spans more than the limit of {MAX_SECONDS // 86400:,} days.", field="submit"
        )
    return Trace(tuple(replace(job, submit_seconds=job.submit_seconds - start) for job in jobs), trace.notes)


def _read_jobs(table: Table, cluster: ClusterFile) -> Trace:
    ignored = table.require(_REQUIRED, _OPTIONAL)
    jobs, tasks, has_dates = list[TraceJob](), 0, None
    moments = []
    for row in table:
        moments.append(row.cells["submit"])
        submitted: int | datetime | None = row.get("submit", moment, None, required=True)
        if submitted is not None:
            has_dates = isinstance(submitted, datetime) if has_dates is None else has_dates
            if has_dates != isinstance(submitted, datetime):
                row.report("submit", "Give either dates or seconds in this column, not both.")
        at = round(submitted.timestamp()) if isinstance(submitted, datetime) else submitted or 0
        spec = _spec(row, cluster, f"job-{len(jobs) + 1}")
        jobs.append(
            TraceJob(spec, row.get("user", _name, "user"), at, row.get("duration", seconds, 0, required=True))
        )
        if (tasks := tasks + spec.task_count) > MAX_TASKS:
            raise refusal(f"The trace has more than the limit of {MAX_TASKS:,} tasks.", row.line, "tasks")
    if all(map(SPREADSHEET_DAY.fullmatch, moments)) and not all(map(str.isdigit, moments)):
        message = "These could be a spreadsheet's day numbers. Write dates, or whole seconds."
        table.log.add(Problem(table.header_line, "submit", message))
    return Trace(tuple(jobs), (f"These columns are not read: {', '.join(ignored)}.",) if ignored else ())


def _spec(row: Row, cluster: ClusterFile, default_name: str) -> JobSpec:
    role = only_role(
        row.get("gpus", whole_number(0, 1024), 0, required=True),
        row.get("cpus", whole_number(1, 100_000), 1),
        row.get("memory_mib", whole_number(1, 10**9), 1024),
        row.get("tasks", whole_number(1, MAX_TASKS_IN_JOB), 1),
        row.get("sku", one_of("SKU", cluster.hardware.skus), None),
    )
    return JobSpec(
        row.get("name", _name, default_name),
        (role,),
        row.get("vc", one_of("VC", cluster.quotas), "", required=True),
        priority_class=PriorityClass(row.get("class", one_of("class", list(PriorityClass)), "test")),
        borrow=row.get("borrow", flag, False),
        backfill=row.get("backfill", flag, True),
        priority=row.get("priority", whole_number(0, 100), 50),
        max_runtime_seconds=row.get("max_runtime", _limit, None),
    )


def _name(text: str) -> str:
    if len(text) > MAX_NAME_LENGTH:
        raise ValueError(f"A name can have at most {MAX_NAME_LENGTH} characters.")
    return " ".join(text.split())


def _limit(text: str) -> int:
    if not (limit := seconds(text)):
        raise ValueError("Write at least 1s, or leave the cell empty for no limit.")
    return limit

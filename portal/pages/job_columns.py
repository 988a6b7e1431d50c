"""The columns of a table of jobs. A cookie holds each browser's choice of them."""

from dataclasses import dataclass

from django.http import HttpRequest

from scheduler.services.job_search import JobSearch

COOKIE = "job_columns"  # js/job-list.js sets it to the keys, joined by dots


@dataclass(frozen=True, slots=True)
class Column:
    key: str  # pages/job_table.html has a cell for each
    title: str
    order: str = ""
    is_number: bool = False


@dataclass(frozen=True, slots=True)
class Heading:
    column: Column
    direction: str  # empty unless the list is sorted by it
    next_sort: str  # empty if it cannot be


ALWAYS = (Column("name", "Name", "jobName"), Column("state", "State", "state"))
OPTIONAL = (
    Column("user", "User", "username"),
    Column("vc", "VC", "vc"),
    Column("priority", "Priority", "jobPriority"),
    Column("gpus", "GPUs", "totalGpuNumber", is_number=True),
    Column("tasks", "Tasks", "totalTaskNumber", is_number=True),
    Column("retries", "Retries", "retries", is_number=True),
    Column("submitted", "Submitted", "submissionTime"),
    Column("ended", "Ended", "completionTime"),
    Column("run", "Run time", is_number=True),
    Column("total", "Total time", is_number=True),
    Column("lease", "Lease left", is_number=True),
    Column("use", "GPU use", is_number=True),
)
_OFF_AT_FIRST = ("ended",)


def column_context(request: HttpRequest, search: JobSearch) -> dict[str, object]:
    keys = [column.key for column in OPTIONAL if column.key not in _OFF_AT_FIRST]
    if COOKIE in request.COOKIES:
        keys = request.COOKIES[COOKIE].split(".")
    columns = [*ALWAYS, *(column for column in OPTIONAL if column.key in keys)]
    return {
        "headings": [_heading(search, column) for column in columns],
        "shows": {column.key: True for column in columns},
        "column_choices": [(column, column in columns) for column in OPTIONAL],
    }


def _heading(search: JobSearch, column: Column) -> Heading:
    # By name, an array's job 10 would come before its job 2.
    order = "arrayIndex" if search.array and column.order == "jobName" else column.order
    if order == search.order and search.descending:
        return Heading(column, "descending", order)
    if order == search.order:
        return Heading(column, "ascending", f"-{order}")
    is_largest_first = order and (column.is_number or order.endswith("Time"))
    return Heading(column, "", f"-{order}" if is_largest_first else order)

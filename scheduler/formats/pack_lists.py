"""The node and task lists of `roost simulate pack`, in the columns of Alibaba's 2023 GPU trace."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scheduler.core.claims import WHOLE
from scheduler.formats.errors import refusal
from scheduler.formats.table import Row, Table
from scheduler.formats.table_cells import whole_number

MAX_BYTES = 32 * 2**20
MAX_NODES = 20_000
MAX_TASKS = 500_000
MAX_GPUS_PER_NODE = 64

_AMOUNT = whole_number(0, 10**9)


class ListedNode(NamedTuple):
    name: str
    cpu_milli: int
    memory_mib: int
    gpus: int
    model: str = ""


class ListedTask(NamedTuple):
    name: str
    cpu_milli: int
    memory_mib: int
    gpus: int
    gpu_milli: int = WHOLE  # of each
    models: tuple[str, ...] = ()  # any, if empty


def parse_nodes(data: bytes) -> list[ListedNode]:
    required = ("sn", "cpu_milli", "memory_mib", "gpu")
    table = Table(data, (*required, "model"), MAX_BYTES, MAX_NODES)
    nodes = [
        ListedNode(
            name,
            *_cpus_and_memory(row),
            row.get("gpu", whole_number(0, MAX_GPUS_PER_NODE), 0, required=True),
            row.get("model", str.casefold, ""),
        )
        for name, row in _named_rows(table, required, ["model"])
    ]
    table.log.raise_if_any()
    if not nodes:
        raise refusal("The list has no nodes.", table.header_line)
    return nodes


def parse_tasks(data: bytes) -> list[ListedTask]:
    required, optional = ("name", "cpu_milli", "memory_mib", "num_gpu"), ("gpu_milli", "gpu_spec")
    table = Table(data, (*required, *optional), MAX_BYTES, MAX_TASKS)
    tasks = [_task(name, row) for name, row in _named_rows(table, required, optional)]
    table.log.raise_if_any()
    return tasks


def _named_rows(table: Table, required: Sequence[str], optional: Sequence[str]) -> Iterator[tuple[str, Row]]:
    """The first column that is required has the name. Placements could not tell equal names apart."""
    table.require(required, optional)
    lines: dict[str, int] = {}
    for row in table:
        name = row.get(required[0], str, "", required=True)
        if name and lines.setdefault(name, row.line) != row.line:
            row.report(required[0], f"Line {lines[name]} has this name too.")
        yield name, row


def gpu_models(row: Row) -> tuple[str, ...]:
    """Those that a task accepts, in lower case."""
    models = {model.strip() for model in row.get("gpu_spec", str.casefold, "").split("|")} - {"", "nan"}
    return tuple(sorted(models))


def _cpus_and_memory(row: Row) -> tuple[int, int]:
    return row.get("cpu_milli", _AMOUNT, 0, required=True), row.get("memory_mib", _AMOUNT, 0, required=True)


def _task(name: str, row: Row) -> ListedTask:
    gpus = row.get("num_gpu", _AMOUNT, 0, required=True)
    milli = row.get("gpu_milli", whole_number(min(1, gpus), WHOLE), WHOLE)
    if gpus > 1 and milli < WHOLE:
        row.report("gpu_milli", f"Only a task with one GPU can share it. Write {WHOLE}, or make num_gpu 1.")
    return ListedTask(name, *_cpus_and_memory(row), gpus, milli if gpus else WHOLE, gpu_models(row))

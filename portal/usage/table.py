"""A report's rows, for the page, the API and CSV."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from scheduler.formats.table_cells import inert
from scheduler.services.reports import Report, Totals


def rows_by(report: Report, grouping: str) -> list[tuple[object, Totals]]:
    """The newest day first, or whoever held the most. Users own nothing, so quotas are left out for them."""
    rows = [(key, totals) for key, totals in report.by(attrgetter(grouping)).items() if key]
    return rows[::-1] if grouping == "day" else sorted(rows, key=lambda row: -row[1].held)


def shortages(report: Report) -> list[tuple[str, Totals, float]]:
    """The SKUs that jobs waited a GPU-hour or more for, each with how many GPUs were wanted on average."""
    hours = (report.until - report.since).total_seconds() / 3600
    found = [
        (sku, each, each.unmet / hours)
        for sku, each in report.by(attrgetter("sku")).items()
        if each.unmet >= 1
    ]
    return sorted(found, key=lambda row: -row[1].unmet)


def figures_of(totals: Totals, *, is_user: bool = False) -> dict[str, float | None]:
    """None is unknown, or does not apply."""
    return {
        "owned_gpu_hours": None if is_user else totals.owned,
        "allocated_gpu_hours": totals.allocated,
        "borrowed_gpu_hours": totals.borrowed,
        "measured_gpu_hours": totals.measured,
        "used_gpu_hours": totals.used,
        "idle_gpu_hours": totals.idle,
        "lost_gpu_hours": totals.lost,
        "unmet_gpu_hours": totals.unmet,
        "starts": len(totals.waits),
        "median_wait_seconds": totals.median_wait,
        "longest_wait_seconds": totals.longest_wait,
    }


def records(
    report: Report, columns: Sequence[str]
) -> Iterator[tuple[dict[str, str], dict[str, float | None]]]:
    """Each row's names and figures."""
    groups = report.by(lambda part: tuple(str(getattr(part, column)) for column in columns))
    for key, totals in sorted(groups.items()):
        if any(key):
            names = dict(zip(columns, key, strict=True))
            yield names, figures_of(totals, is_user=bool(names.get("user")))


def csv_rows(report: Report, columns: Sequence[str], *, is_simulated: bool) -> Iterator[list[object]]:
    yield [*columns, *figures_of(Totals()), "readings"]
    for names, figures in records(report, columns):
        yield [
            *map(inert, names.values()),
            *(_number(value, 3 if name.endswith("hours") else 0) for name, value in figures.items()),
            "" if not figures["measured_gpu_hours"] else "simulated" if is_simulated else "real",
        ]


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"

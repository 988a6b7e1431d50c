"""A report's charts: a bar for each day, or for each week of a long range."""

from math import ceil

from portal.charts import Chart, Series, Unit, day_chart
from scheduler.services.reports import Report, Totals

_MOST_DAILY_BARS = 92


def charts_of(report: Report, *, is_simulated: bool) -> list[Chart]:
    step, first = 1 if len(report.days) <= _MOST_DAILY_BARS else 7, report.days[0]
    found = report.by(lambda part: (part.day - first).days // step)
    bars = [found.get(index, Totals()) for index in range(ceil(len(report.days) / step))]
    holding = [
        Series("Allocated", [bar.allocated for bar in bars], "accent"),
        Series("Borrowed", [bar.borrowed for bar in bars], "borrowed"),
    ]
    quota = [
        holding[0],
        Series("Not allocated", [max(0, bar.owned - bar.allocated) for bar in bars], "faint"),
    ]
    use = [
        Series("Really used", [bar.used for bar in bars], "ok"),
        Series("Idle", [bar.idle for bar in bars], "idle"),
        Series("Not measured", [max(0, bar.held - bar.measured) for bar in bars], "faint"),
    ]
    waits = [Series("Median", [None if b.median_wait is None else b.median_wait / 60 for b in bars], "info")]
    hours = Unit("GPU-hours")
    parts = (
        ("Held by jobs", holding, hours),
        (f"{'Simulated use' if is_simulated else 'Use'} of what was held", use, hours),
        ("Owned by VCs", quota, hours),
        ("Median wait", waits, Unit("minutes")),
    )
    per = "" if step == 1 else ", by week"
    return [
        day_chart(title + per, series, first_day=first, unit=unit, days=step) for title, series, unit in parts
    ]

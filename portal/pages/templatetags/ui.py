"""Formatting shared by all pages. static/js/shell.js keeps the times current in the browser."""

from datetime import UTC, datetime, timedelta

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.html import format_html

from scheduler.core import amounts
from scheduler.core.spec import PriorityClass
from scheduler.core.states import State
from scheduler.formats.durations import roughly

register = template.Library()

MISSING = "—"
_STATE_ICONS: dict[str, str] = {
    State.WAITING: "clock",
    State.RUNNING: "circle-play",
    State.STOPPING: "circle-dashed",
    State.SUCCEEDED: "circle-check",
    State.FAILED: "circle-x",
    State.STOPPED: "circle-stop",
}
_PRIORITY_NAMES = {"prod": "Production", "test": "Test", "oppo": "Opportunistic"}


@register.filter
def duration(length: timedelta | float | None, parts: int = 2) -> str:
    if length is None:
        return MISSING
    return roughly(length.total_seconds() if isinstance(length, timedelta) else length, parts)


@register.filter
def relative_time(moment: datetime | None) -> str:
    """Shows "5m ago", and the exact time on hover."""
    if not moment:
        return MISSING
    seconds = (timezone.now() - moment).total_seconds()
    if abs(seconds) < 60:
        text = "just now" if seconds > -5 else "in under a minute"
    else:
        text = f"{duration(seconds, 1)} ago" if seconds > 0 else f"in {duration(-seconds, 1)}"
    exact = f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return format_html(
        '<time class="nowrap" data-relative datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        exact,
        text,
    )


@register.filter
def time_until(moment: datetime) -> str:
    minutes = round((moment - timezone.now()).total_seconds() / 60)
    return f"In about {duration(minutes * 60)}" if minutes > 0 else "Within a minute"


@register.simple_tag
def elapsed(start: datetime | None, end: datetime | None) -> str:
    """The time from start to end. Without an end it keeps counting."""
    if not start:
        return MISSING
    if end:
        return duration(end - start)
    return format_html('<span data-since="{}">{}</span>', start.isoformat(), duration(timezone.now() - start))


@register.filter
def plural(count: float, noun: str) -> str:
    return amounts.plural(count, noun)


@register.filter
def memory(mib: int) -> str:
    for unit, size in (("TiB", 2**20), ("GiB", 2**10)):
        if mib >= size:
            return f"{round(mib / size, 1):g} {unit}"
    return f"{mib} MiB"


@register.filter
def rounded_to(value: float, step: int) -> int:
    return round(value / step) * step


@register.filter
def cpus(milli: int) -> str:
    return f"{milli / 1000:,.10g}"


@register.filter
def cpu_count(milli: int) -> str:
    return amounts.plural(milli / 1000, "CPU")


@register.filter
def priority_name(priority_class: str | None) -> str:
    return _PRIORITY_NAMES[priority_class or PriorityClass.TEST]


@register.filter
def state_icon(state: str) -> str:
    return _STATE_ICONS.get(state, "circle")


@register.simple_tag
def meter(used: float, total: float, borrowed: float = 0) -> str:
    """A bar of `used` out of `total`, followed by what is borrowed."""
    scale = 100 / (max(total, used + borrowed) or 1)
    return format_html(
        '<svg class="meter" role="img" aria-label="{label}"><rect class="meter-used" width="{used}%"/>'
        '<rect class="meter-borrowed" x="{used}%" width="{borrowed}%"/></svg>',
        label=f"{used:g} of {total:g}" + (f", and {borrowed:g} borrowed" if borrowed else ""),
        used=f"{used * scale:.1f}",
        borrowed=f"{borrowed * scale:.1f}",
    )


@register.inclusion_tag("partials/nav_link.html", takes_context=True)
def nav_link(context: template.Context, url_name: str, label: str, icon: str) -> dict[str, object]:
    try:
        url = reverse(url_name)
    except NoReverseMatch:
        return {}
    path = context["request"].path
    is_current = path == url or (url != "/" and path.startswith(url))
    return {"url": url, "label": label, "icon": icon, "is_current": is_current}

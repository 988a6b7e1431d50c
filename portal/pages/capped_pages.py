"""Pages of a job list that may be too long to count."""

from dataclasses import dataclass

from django.core.paginator import Page, Paginator

from scheduler.models.jobs import JobQuerySet
from scheduler.services.job_search import ids_between

COUNTED_AHEAD = 250
_LAST_PAGE = 1_000_000


@dataclass(frozen=True, slots=True)
class CappedPage:
    page: "Page[int]"
    job_ids: list[int]
    has_more: bool  # than the page's paginator counts


def capped_page(found: JobQuerySet, per_page: int, wanted: int) -> CappedPage:
    """Counts only so far past its own start. A page beyond the end is the last one."""
    number = min(wanted, _LAST_PAGE)
    start = (number - 1) * per_page
    ahead = list(ids_between(found, start, start + COUNTED_AHEAD + 1))
    if start and not ahead:
        last = Paginator(range(found.count()), per_page).num_pages
        return capped_page(found, per_page, min(last, number - 1))
    counted = Paginator(range(start + min(len(ahead), COUNTED_AHEAD)), per_page)
    return CappedPage(counted.page(number), ahead[:per_page], len(ahead) > COUNTED_AHEAD)

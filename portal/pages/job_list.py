"""The job list. Its filters, order and page are all in the URL."""

from dataclasses import dataclass, replace

from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from portal.pages.access import viewer
from portal.pages.capped_pages import capped_page
from portal.pages.job_columns import column_context
from portal.pages.job_export import export_jobs
from portal.pages.job_hardware import placed_tasks
from portal.pages.job_rows import job_rows
from portal.pages.job_use import use_trends
from portal.pages.parameters import whole_number, whole_numbers
from portal.pages.templatetags.ui import priority_name
from scheduler.core.spec import PriorityClass
from scheduler.core.states import State
from scheduler.models import Job, User
from scheduler.services.job_search import (
    ORDERS,
    UNSET,
    JobSearch,
    owners_in_sight,
    search_jobs,
    tags_in_sight,
    vcs_in_sight,
)
from scheduler.services.jobs import MAX_STOP_REASON

PAGE_SIZE = 25
MOST_TAGS_OFFERED = 100
EVERYONE = "*"
DEFAULT_SORT = "-submissionTime"


@dataclass(frozen=True, slots=True)
class Filter:
    name: str
    label: str
    options: dict[str, str]
    chosen: str


@require_safe
@never_cache
def job_list(request: HttpRequest) -> HttpResponse:
    user = viewer(request)
    search = _read_search(request.GET, user)
    if request.GET.get("format") == "csv":
        return export_jobs(request, search)
    context = {
        **listing(request, search),
        "is_filtered": bool(
            search.vcs
            or search.states
            or search.priorities
            or search.tags
            or search.keyword
            or search.archived
        ),
        "has_archived": lambda: search_jobs(user, replace(search, archived=True)).exists(),
        "filters": lambda: _filters(search, user),  # a refresh never draws them
    }
    return render(request, "pages/job_list.html", context)


def listing(request: HttpRequest, search: JobSearch) -> dict[str, object]:
    """What pages/job_table.html needs."""
    user, number = viewer(request), whole_number(request.GET.get("page")) or 1
    found = capped_page(search_jobs(user, search), PAGE_SIZE, number)
    # An open page names the rows that it shows, and gets those back in the same order.
    shown = whole_numbers(request.headers.get("X-Shown-Jobs", "").split(","))[:PAGE_SIZE]
    job_ids = shown or found.job_ids
    by_id = Job.objects.visible_to(user).for_listing().in_bulk(job_ids)
    jobs = [by_id[job_id] for job_id in job_ids if job_id in by_id]
    prefetch_related_objects(jobs, "tags")
    placed, trends = placed_tasks(jobs), use_trends(jobs)
    rows = job_rows(jobs, user, folds_arrays=search.folds_arrays)
    return {
        "page": found.page,
        "has_more": found.has_more,
        "rows": [replace(row, placed=placed[row.job.pk], trend=trends.get(row.job.pk, "")) for row in rows],
        "is_outdated": job_ids != found.job_ids,
        "search": search,
        **column_context(request, search),
        "max_stop_reason": MAX_STOP_REASON,
    }


def read_sort(query: QueryDict, default: str) -> tuple[str, bool]:
    """The order, and whether it descends."""
    sort = query.get("sort", "")
    if sort.removeprefix("-") not in ORDERS:
        sort = default
    return sort.removeprefix("-"), sort.startswith("-")


def _read_search(query: QueryDict, user: User) -> JobSearch:
    def values(name: str) -> list[str]:
        return [value for value in query.get(name, "").replace("\0", "").split(",") if value]

    order, descending = read_sort(query, DEFAULT_SORT)
    usernames, priorities = values("user") or [user.username], values("priority")
    return JobSearch(
        usernames=[] if EVERYONE in usernames else usernames,
        vcs=values("vc"),
        states=[state.upper() for state in values("state")],
        priorities=[*priorities, UNSET] if PriorityClass.TEST in priorities else priorities,
        tags=values("tag"),
        keyword=query.get("q", "").replace("\0", "").strip()[:255],
        archived=query.get("archived") == "1",
        folds_arrays=True,
        order=order,
        descending=descending,
    )


def _filters(search: JobSearch, user: User) -> list[Filter]:
    owners, vcs = owners_in_sight(user), vcs_in_sight(user)
    users = {user.username: "My jobs", EVERYONE: "Everyone"} | {name: name for name in owners}
    states = {"": "Any state", "WAITING,RUNNING,STOPPING": "Unfinished"} | {s: s.title() for s in State}
    priority = ",".join(search.priorities).removesuffix(f",{UNSET}")
    priorities = {"": "Any priority"} | {name: priority_name(name) for name in PriorityClass}
    filters = [
        Filter("user", "User", users, ",".join(search.usernames) or EVERYONE),
        Filter("vc", "VC", {"": "Any VC"} | {vc.name: vc.name for vc in vcs}, ",".join(search.vcs)),
        Filter("state", "State", states, ",".join(search.states)),
        Filter("priority", "Priority", priorities, priority),
    ]
    tags = {name: name for name in tags_in_sight(user)[:MOST_TAGS_OFFERED]}
    if tags or search.tags:
        filters.append(Filter("tag", "Tag", {"": "Any tag"} | tags, ",".join(search.tags)))
    shelves = {"": "Current", "1": "Archived"}
    filters.append(Filter("archived", "Current or archived", shelves, "1" if search.archived else ""))
    for each in filters:
        each.options.setdefault(each.chosen, each.chosen)  # a URL may ask for more than the menu offers
    return filters

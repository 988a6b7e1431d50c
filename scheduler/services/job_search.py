"""The job list's filters and orders, for pages and API alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.lookups import IsNull

from scheduler.core.states import FINAL_STATES
from scheduler.models import Job, JobTag, User, VirtualCluster
from scheduler.models.accounts import vcs_of_member
from scheduler.models.jobs import JobArray, JobQuerySet
from scheduler.models.prepared import prepared
from scheduler.models.substring_index import holding
from scheduler.services.keywords import look_up, planned_whole
from scheduler.services.name_order import ids_by_name

ORDERS = {
    "jobName": "name",
    "submissionTime": "submitted_at",
    "username": "owner__username",
    "vc": "vc__name",
    "retries": "retries",
    "totalTaskNumber": "task_count",
    "totalGpuNumber": "gpu_count",
    "state": "state",
    "completionTime": "ended_at",
    "jobPriority": "priority_class",
    "arrayIndex": "array_index",
}
UNSET = "default"  # the priority of a job that names no class, and so is in `test`
_NULLABLE = ("completionTime", "jobPriority")  # placing nulls keeps some databases from using an index
_THEN_BY_TIME = ("username", "vc", "state")  # as in the indexes that these filters have too
_NAMED_BY: dict[str, Any] = {"owner": User, "vc": VirtualCluster}
_FEW_TO_SORT = 1_000
_COMMON_TAG = 5_000
_NEWEST_FOR_TAGS = 500
_PLAN_WHOLE, _WORD_IN_NAMES = "plan_whole", "word_in_names"  # these mark a search for `ids_between`


@dataclass(frozen=True, slots=True)
class JobSearch:
    """Each filter means any of its values; an empty one lets everything through."""

    usernames: Sequence[str] = ()
    vcs: Sequence[str] = ()
    states: Sequence[str] = ()
    priorities: Sequence[str] = ()
    tags: Sequence[str] = ()
    without_tags: Sequence[str] = ()
    keyword: str = ""
    archived: bool | None = False  # None is both
    array: JobArray | None = None
    folds_arrays: bool = False  # an array is then found once, as its first job that matches
    order: str = "submissionTime"
    descending: bool = True


def search_jobs(user: User, search: JobSearch) -> JobQuerySet:
    has_keyword, is_old, is_common = look_up(search.keyword)
    tagged = JobTag.objects.filter(name__in=search.tags)
    has_rare_tag = bool(search.tags) and tagged.order_by()[:_COMMON_TAG].count() < _COMMON_TAG
    is_narrow = has_rare_tag or search.usernames or search.array or _are_all_unfinished(search.states)
    jobs = Job.objects.visible_to(user).for_listing()
    if is_old:
        jobs = jobs.alias(**{_PLAN_WHOLE: Value(True)})
    elif is_common and search.order == "jobName" and not is_narrow:
        jobs = jobs.alias(**{_WORD_IN_NAMES: Value(search.keyword)})
        has_keyword = holding("name", search.keyword)  # or its index might be searched once for each family
    jobs = _narrowed(jobs, search).filter(has_keyword)
    if has_rare_tag:  # quicker to start from than to test for
        jobs = jobs.filter(pk__in=tagged.values("job"))
    if search.archived is not None:
        jobs = jobs.filter(archived_at__isnull=not search.archived)
    if search.array:
        jobs = jobs.filter(array=search.array)
    # By id, so that the indexes of owner and VC give the order too.
    if search.usernames:
        owners = User.objects.filter(username__in=search.usernames)
        jobs = jobs.filter(owner__in=list(owners.values_list("pk", flat=True)))
    elif not (user.is_admin or search.array or _are_all_unfinished(search.states)):
        # It leaves out nothing visible, but one index can answer it, unlike the rule's "or".
        jobs = jobs.filter(vc__in=[vc.pk for vc in vcs_in_sight(user)])
    if search.vcs:
        vcs = VirtualCluster.objects.filter(name__in=search.vcs)
        jobs = jobs.filter(vc__in=list(vcs.values_list("pk", flat=True)))
    if search.priorities:
        unset = Q(priority_class=None) if UNSET in search.priorities else Q()
        jobs = jobs.filter(Q(priority_class__in=search.priorities) | unset)
    if search.folds_arrays and (search.states or search.tags or search.without_tags or search.keyword):
        earlier = Job.objects.filter(array=OuterRef("array"), array_index__lt=OuterRef("array_index"))
        # An array has few jobs to test, whereas the index would be searched all over again.
        earlier = earlier.filter(holding("name", search.keyword) if is_old else has_keyword)
        jobs = jobs.filter(~Exists(_narrowed(earlier, search)))
    elif search.folds_arrays:
        jobs = jobs.filter(array_index=0)
    column, nulls = F(ORDERS[search.order]), search.order in _NULLABLE or None
    ties = ("submitted_at", "pk") if search.order in _THEN_BY_TIME else ("pk",)
    if search.descending:
        return jobs.order_by(column.desc(nulls_first=nulls), *(f"-{tie}" for tie in ties))
    return jobs.order_by(column.asc(nulls_last=nulls), *ties)


def stretch(found: JobQuerySet, start: int, stop: int) -> JobQuerySet:
    """As a slice, but the rows that it skips or sorts are not joined to their owners and VCs."""
    ids = ids_between(found, start, stop)
    return Job.objects.for_listing().filter(pk__in=ids).order_by(*found.query.order_by)


class _EachRow(Subquery):
    template = "unnest(ARRAY(%(subquery)s))"


def ids_between(found: JobQuerySet, start: int, stop: int) -> Iterable[int]:
    """A slice of what `search_jobs` found."""
    word: Any = found.query.annotations.get(_WORD_IN_NAMES)
    if word and (ids := ids_by_name(found, word.value, start, stop)) is not None:
        return ids
    if _PLAN_WHOLE in found.query.annotations:
        return planned_whole(found, start, stop)
    first: Any = found.query.order_by[0]
    relation, _, name = first.expression.name.rpartition("__")
    if not relation or connection.vendor != "postgresql" or _are_few(found):
        return found.values_list("pk", flat=True)[start:stop]
    # No index has jobs by their owners' or VCs' names. So go through those, and take each one's first jobs.
    own = found.filter(**{relation: OuterRef("pk")}).order_by(*found.query.order_by[1:]).values("pk")[:stop]
    named: QuerySet[Any] = _NAMED_BY[relation].objects.order_by(f"-{name}" if first.descending else name)
    return named.values_list(_EachRow(own), flat=True)[start:stop]


def _are_all_unfinished(states: Sequence[str]) -> bool:
    """Then the index of states has few jobs to offer."""
    return bool(states) and set(states).isdisjoint(FINAL_STATES)


def _are_few(found: JobQuerySet) -> bool:
    return found.order_by("-submitted_at", "-pk").values("pk")[:_FEW_TO_SORT].count() < _FEW_TO_SORT


def owners_in_sight(user: User) -> list[str]:
    """The others who have a job in one of the user's VCs."""
    vcs = list(user.usable_vcs().values_list("pk", flat=True))
    shared = Job.objects.filter(owner=OuterRef("pk"), vc__in=vcs, deleted_at=None)
    others = User.objects.filter(_has_one(shared)).exclude(pk=user.pk)
    return list(others.values_list("username", flat=True))


def vcs_in_sight(user: User) -> list[VirtualCluster]:
    """Those in which the user may see any job."""
    return list(user.usable_vcs()) if user.is_admin else _in_sight_of_member(user.pk)


@prepared
def _in_sight_of_member(user_id: int) -> QuerySet[VirtualCluster]:
    usable = vcs_of_member(user_id).values("pk")
    has_own = _has_one(Job.objects.filter(owner=user_id, vc=OuterRef("pk")))
    return VirtualCluster.objects.filter(Q(pk__in=usable) | has_own)


def tags_in_sight(user: User) -> list[str]:
    """Of the newest jobs, and those given last. Finding them all would take reading every job."""
    newest = search_jobs(user, JobSearch(folds_arrays=True)).values("pk")[:_NEWEST_FOR_TAGS]
    latest = JobTag.objects.order_by("-pk").values("pk")[:_NEWEST_FOR_TAGS]
    is_visible = Exists(Job.objects.visible_to(user).filter(pk=OuterRef("job")))
    sources = JobTag.objects.filter(job__in=newest), JobTag.objects.filter(is_visible, pk__in=latest)
    return sorted(
        {name for each in sources for name in each.order_by().values_list("name", flat=True).distinct()}
    )


def _has_one(jobs: JobQuerySet) -> IsNull:
    """One step into the index of owner and VC. PostgreSQL may answer `Exists` by reading every job."""
    return IsNull(Subquery(jobs.order_by("owner_id", "vc_id", "archived_at").values("vc")[:1]), False)


def _narrowed(jobs: JobQuerySet, search: JobSearch) -> JobQuerySet:
    """By what may differ among the jobs of one array."""
    if search.states:
        jobs = jobs.filter(state__in=search.states)
    if search.tags:
        jobs = jobs.filter(Exists(JobTag.objects.filter(job=OuterRef("pk"), name__in=search.tags)))
    if search.without_tags:
        jobs = jobs.exclude(Exists(JobTag.objects.filter(job=OuterRef("pk"), name__in=search.without_tags)))
    return jobs

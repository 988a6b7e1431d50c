"""The jobs that have a keyword in their own, their owner's or their VC's name.

PostgreSQL supposes that the matches are spread evenly, and goes through the jobs in order until a page is
full. For a word that few jobs have, or only old ones, that would read nearly all.
"""

from typing import Any, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Count, Q, QuerySet

from scheduler.models import Job, User, VirtualCluster
from scheduler.models.substring_index import containing

_NEWEST = 2_000
_COMMON_AMONG_NEWEST = 10
_MOST_IDS = 1_000


class Keyword(NamedTuple):
    matches: Q
    is_old: bool = False  # many jobs have it, but hardly a new one: find them all, and then sort them
    is_common: bool = False  # in the names of new jobs, and in no owner's or VC's


def look_up(word: str) -> Keyword:
    if not word:
        return Keyword(Q())
    # By id: an "or" with a subquery can use no index.
    owners = list(User.objects.filter(username__icontains=word).values_list("pk", flat=True))
    vcs = list(VirtualCluster.objects.filter(name__icontains=word).values_list("pk", flat=True))
    by_id = Q(owner__in=owners) | Q(vc__in=vcs)
    if not word.isascii():  # as no job's name is
        return Keyword(by_id)
    in_name = containing("name", word)
    if connection.vendor != "postgresql":
        return Keyword(in_name | by_id)
    if _is_common_now(in_name):
        return Keyword(in_name | by_id, is_common=not (owners or vcs))
    ids = planned_whole(Job.objects.filter(in_name), 0, _MOST_IDS)
    if len(ids) < _MOST_IDS:
        return Keyword(Q(pk__in=ids) | by_id)
    return Keyword(in_name | by_id, is_old=not (owners or vcs))


def planned_whole(rows: QuerySet[Any], start: int, stop: int) -> list[int]:
    """The ids of a slice, found in the way that would be quickest for all rows."""
    try:
        sql, parameters = rows.values("pk").query.sql_with_params()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        whole = f"WITH whole AS MATERIALIZED ({sql}) SELECT * FROM whole OFFSET %s LIMIT %s"
        cursor.execute(whole, [*parameters, start, stop - start])
        return [key for (key,) in cursor]


def _is_common_now(in_name: Q) -> bool:
    newest = Job.objects.order_by("-pk").annotate(has_it=in_name).values("has_it")[:_NEWEST]
    hits: int = newest.aggregate(hits=Count("has_it", filter=Q(has_it=True)))["hits"]
    return hits >= _COMMON_AMONG_NEWEST

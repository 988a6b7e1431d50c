"""The first jobs by name among those that have a keyword, on PostgreSQL.

The matches often stand together, behind any number of names that lack the word. Those are passed over a
whole family at a time.
"""

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models.expressions import RawSQL

from scheduler.models import Job
from scheduler.models.jobs import JobQuerySet
from scheduler.models.name_families import FAMILY_SQL, Family, family_of

_TRIED_FIRST = 10_000  # names
_MOST_FAMILIES = 10_000
_MOST_MERGED = 500  # families
_FURTHEST = 2_000  # each family is read so far

_FAMILY, _JOBS = FAMILY_SQL % "name", Job._meta.db_table
# One step into the index for each family.
_FAMILIES = f"""
WITH RECURSIVE families AS (
    (SELECT {_FAMILY} AS family FROM {_JOBS} ORDER BY 1 LIMIT 1)
    UNION ALL
    SELECT (SELECT {_FAMILY} FROM {_JOBS} WHERE {_FAMILY} > family ORDER BY 1 LIMIT 1)
    FROM families WHERE family IS NOT NULL
)
SELECT COUNT(family), COALESCE(ARRAY_AGG(family) FILTER (WHERE STRPOS(family, %s) > 0), '{{}}')
FROM (SELECT family FROM families LIMIT %s) AS first_families
"""


def ids_by_name(found: JobQuerySet, word: str, start: int, stop: int) -> list[int] | None:
    """A slice of jobs that are sorted by name, and all have the word in it. None if families are no help."""
    if stop > _FURTHEST or not family_of(word):
        return None
    last_tried = Job.objects.order_by(*found.query.order_by).values_list("name", flat=True)[_TRIED_FIRST:]
    if (bound := last_tried.first()) is None:
        return None
    is_descending = found.query.order_by[-1] == "-pk"
    early = found.filter(name__gte=bound) if is_descending else found.filter(name__lte=bound)
    if len(ids := list(early.values_list("pk", flat=True)[:stop])) == stop:
        return ids[start:]
    with connection.cursor() as cursor:
        cursor.execute(_FAMILIES, [family_of(word), _MOST_FAMILIES])
        count, families = cursor.fetchone()
    if count == _MOST_FAMILIES or len(families) > _MOST_MERGED:
        return None
    return _merged(found, families, "DESC" if is_descending else "ASC", start, stop)


def _merged(found: JobQuerySet, families: list[str], direction: str, start: int, stop: int) -> list[int]:
    of_one = found.alias(family=Family("name")).filter(family=RawSQL("each_family", ()))
    try:
        sql, parameters = of_one.values("name", "id")[:stop].query.sql_with_params()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT id FROM UNNEST(%s::text[]) AS each_family, LATERAL ({sql}) AS firsts "
            f"ORDER BY name {direction}, id {direction} OFFSET %s LIMIT %s",
            [families, *parameters, start, stop - start],
        )
        return [key for (key,) in cursor]

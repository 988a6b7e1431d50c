"""Finds, in three queries for all sockets, those whose right to stay open may have changed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from channels.db import database_sync_to_async
from django.contrib.sessions.models import Session
from django.utils import timezone

from portal.live.shared import Shared, one_per_loop
from portal.live.signs import Signs, signs_of
from scheduler.models import User
from scheduler.services.many_rows import among

logger = logging.getLogger(__name__)

RECHECK_SECONDS = 5.0
# All of the user that signing in and `JobQuerySet.visible_to` depend on.
_OF_USER = ("password", "is_active", "groups__is_admin", "groups__vcs")


@dataclass(eq=False, slots=True)
class Member:
    session_key: str
    user_id: int
    job_id: int | None
    saw_signs: Callable[[Signs], None]
    in_doubt: asyncio.Event = field(default_factory=asyncio.Event)  # the socket then checks in full
    grounds: object = None


class RollCall(Shared[Member]):
    async def run(self) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            await self.call()

    async def call(self) -> None:
        members = list(self.members)
        try:
            grounds, signs = await database_sync_to_async(read_grounds)(members)
        except Exception as error:
            logger.warning("Could not look up the rights of open sockets: %s", error)
            grounds, signs = [object() for _ in members], {}
        for member, now in zip(members, grounds, strict=True):
            if member.grounds != now:
                member.grounds = now
                member.in_doubt.set()
            if member.job_id in signs:
                member.saw_signs(signs[member.job_id])


def read_grounds(members: Collection[Member]) -> tuple[list[object], dict[int, Signs]]:
    keys = {each.session_key for each in members}
    current = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    sessions = dict(current.values_list("pk", "session_data"))
    users = defaultdict(set)
    signed_in = User.objects.filter(pk__in=among({each.user_id for each in members})).order_by()
    for row in signed_in.values_list("pk", *_OF_USER):
        users[row[0]].add(row)
    signs = signs_of({each.job_id for each in members if each.job_id})
    jobs: dict[int | None, object] = {job_id: each.access for job_id, each in signs.items()}
    return [(sessions.get(m.session_key), users[m.user_id], jobs.get(m.job_id)) for m in members], signs


roll_call = one_per_loop(RollCall)

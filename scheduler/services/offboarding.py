"""Transferring or stopping the jobs that a user leaves behind."""

from django.db.models import QuerySet

from scheduler.models import Job, User
from scheduler.services import jobs, ownership
from scheduler.services.errors import Refused

MOST_AT_ONCE = 500  # changes in one request; refusals do not count


def jobs_left(account: User) -> QuerySet[Job]:
    return Job.objects.unfinished().for_listing().filter(owner=account, stop_requested_at=None).order_by("pk")


def hand_over(
    admin: User, chosen: QuerySet[Job], fate: str, heir: User | None, reason: str
) -> tuple[int, dict[Job, str]]:
    """How many were done, and the refusals. Each job stands alone, so a refused one holds back no other."""
    done, refusals = 0, {}
    for job in chosen:
        if done == MOST_AT_ONCE:
            break
        try:
            if fate == "transfer" and heir:
                ownership.transfer(admin, job, heir)
            else:
                jobs.stop(admin, job, reason)
            done += 1
        except Refused as error:
            refusals[job] = str(error)
    return done, refusals

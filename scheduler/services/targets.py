"""What a user's command names: one job, or a whole array. The two share their owner's names."""

from collections import Counter
from collections.abc import Collection

from django.db.models import QuerySet

from scheduler.models import Job, User
from scheduler.models.jobs import JobArray, JobQuerySet
from scheduler.models.prepared import prepared
from scheduler.services.audit import log_action
from scheduler.services.changes import lock_jobs
from scheduler.services.errors import Forbidden

Target = Job | JobArray


def find_target(user: User, key: str) -> Target | None:
    """By USER~NAME, or by the name of one of the user's own. What they may not see is not found."""
    owner, name = key.split("~", 1) if "~" in key else (user.username, key)
    visible = Job.objects.visible_to(user).for_listing()
    if job := visible.filter(owner__username=owner, name=name).first():
        return job
    array = JobArray.objects.select_related("owner").filter(owner__username=owner, name=name).first()
    return array if array and visible.filter(array=array, array_index=0).exists() else None


def claim_names(owner: User, names: Collection[str]) -> str | None:
    """One that is taken, if any. Until the transaction ends, nobody else can claim names of this owner."""
    _lock_user(owner.pk)
    return min(_taken(owner.pk, names), default=None)


def whole(job: Job) -> Target:
    return job.array or job


def noun(target: Target) -> str:
    return "array" if isinstance(target, JobArray) else "job"


def jobs_of(target: Target) -> JobQuerySet:
    jobs = Job.objects.filter(deleted_at=None)
    return jobs.filter(array=target) if isinstance(target, JobArray) else jobs.filter(pk=target.pk)


def lock(target: Target) -> list[Job]:
    """Its jobs, in order; none if it has been deleted meanwhile. An array's lock comes before its jobs'."""
    if isinstance(target, JobArray):
        JobArray.objects.select_for_update(no_key=True).get(pk=target.pk)
    locked = lock_jobs(jobs_of(target).values_list("pk", flat=True))
    return [job for job in locked.values() if not job.deleted_at]


def tally(target: Target) -> Counter[str]:
    """How many of its jobs are in each state, also after it was deleted."""
    return Counter(
        target.jobs.values_list("state", flat=True) if isinstance(target, JobArray) else [target.state]
    )


def check_may(user: User, target: Target, deed: str) -> None:
    if not target.may_be_stopped_by(user):
        raise Forbidden(f"Only the {noun(target)}'s owner or an admin can {deed}.")


def audit(user: User, target: Target, action: str, summary: str) -> None:
    """What owners do to their own jobs is no admin's action."""
    if target.owner_id != user.pk:
        log_action(user.username, action, summary)


@prepared
def _lock_user(user_id: int) -> QuerySet[User, int]:
    return User.objects.select_for_update(no_key=True).filter(pk=user_id).values_list("pk", flat=True)


@prepared
def _taken(owner_id: int, names: Collection[str]) -> QuerySet[Job, str]:
    jobs = Job.objects.filter(owner=owner_id, name__in=names).values_list("name", flat=True)
    return jobs.union(JobArray.objects.filter(owner=owner_id, name__in=names).values_list("name"), all=True)

"""A job runs only as long as someone renews its lease, so that none is left running by mistake."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import DurationField, ExpressionWrapper, F, IntegerField
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from scheduler.core.holds import clock_time
from scheduler.core.leases import LONGEST_NOTICE
from scheduler.core.states import State
from scheduler.formats.durations import roughly
from scheduler.models import Delivery, Job, User
from scheduler.services import jobs
from scheduler.services.audit import log_action
from scheduler.services.changes import lock_jobs, note
from scheduler.services.errors import Forbidden, Refused
from scheduler.services.notifications import Message, job_path, stop_key, tell, warn_owner


@dataclass(frozen=True, slots=True)
class Renewal:
    ends_at: datetime
    granted_seconds: int
    message: str


def renew(user: User, job: Job, seconds: int | None = None) -> Renewal:
    """Add that time, by default the job's own lease, as far as the VC's longest lease from now allows."""
    if not job.may_be_stopped_by(user):
        raise Forbidden("Only the job's owner or an admin can renew its lease.")
    if seconds is not None and seconds < 1:
        raise Refused("Ask for at least 1s.", "duration")
    with transaction.atomic():
        job, now = lock_jobs([job.pk])[job.pk], timezone.now()
        if job.is_finished or job.stop_requested_at:
            raise Refused("The job has ended or is stopping. Clone it to run it again.")
        if job.lease is None:
            raise Refused("Its lease begins only when it starts.")
        asked, longest = seconds or job.lease_seconds, job.vc.max_lease_seconds
        granted, job.lease_ends_at = job.lease.renewal(asked, longest, now)
        message = f"The lease now ends at {clock_time(job.lease_ends_at.timestamp())}."
        if granted < asked:
            message += (
                f" That is {roughly(granted)} more, not {roughly(asked)}: in VC {job.vc} a lease reaches "
                f"at most {roughly(longest)} ahead. You can renew it again later."
            )
        if granted:
            job.lease_warned_at = None
            job.save(update_fields=["lease_ends_at", "lease_warned_at"])
            if job.owner_id != user.pk:
                log_action(user.username, "job-renew", f"Renewed job {job.key} for {roughly(granted)}.")
            note(
                job,
                "LeaseRenewed",
                f"{user} renewed the lease until {clock_time(job.lease_ends_at.timestamp())}.",
                now,
            )
    return Renewal(job.lease_ends_at, granted, message)


def enforce_leases() -> None:
    now = timezone.now()
    started = Job.objects.filter(state__in=[State.WAITING, State.RUNNING], started_at__isnull=False)
    length = ExpressionWrapper(Cast("lease_seconds", IntegerField()) * timedelta(seconds=1), DurationField())
    end = Coalesce("lease_ends_at", F("started_at") + length)
    near_end = started.alias(end=end).filter(end__lte=now + LONGEST_NOTICE)
    for job in near_end.only("started_at", "lease_seconds", "lease_ends_at", "lease_warned_at"):
        if job.lease and job.lease.is_due(now):
            with transaction.atomic():
                job = lock_jobs([job.pk])[job.pk]
                if job.lease and job.lease.is_due(now) and not (job.is_finished or job.stop_requested_at):
                    (_end if job.lease_warned_at else _warn)(job, now)


def _warning_key(job: Job) -> str:
    assert job.lease_warned_at
    return f"lease {job.pk} {job.lease_warned_at.timestamp()}"


def _warn(job: Job, now: datetime) -> None:
    """If Roost was down when the warning was due, the lease is lengthened so that there is time to answer."""
    assert job.lease
    job.lease_ends_at, job.lease_warned_at = job.lease.end_if_warned(now), now
    job.save(update_fields=["lease_ends_at", "lease_warned_at"])
    end = clock_time(job.lease_ends_at.timestamp())
    note(
        job, "LeaseEnding", f"Its lease ends at {end}. Renew it, or the job is stopped.", now, is_warning=True
    )
    body = (
        f"The lease of job {job.key} ends at {end}, and the job is then stopped.\n\n"
        "If it is still needed, open the link and press the button there."
    )
    subject = f"The lease of job {job.name} ends in {roughly((job.lease_ends_at - now).total_seconds())}"
    message = Message(_warning_key(job), "lease", subject, body, f"{job_path(job)}lease/", job)
    warn_owner(job, message)


def _end(job: Job, now: datetime) -> None:
    assert job.lease
    mails = Delivery.objects.filter(key=_warning_key(job))
    if mails.pending().exists() or mails.filter(sent_at__gt=now - job.lease.least_notice).exists():
        return  # the mail server was down
    reason = f"its lease ended at {clock_time(job.lease.ends_at.timestamp())} and nobody renewed it"
    jobs.request_stop(job, f"Roost stopped the job as an orphan: {reason}.", now)
    body = f"It was stopped because {reason}. Clone it to run it again."
    tell(
        [job.owner],
        Message(stop_key(job), "lease", f"Job {job.name} was stopped", body, job_path(job), job),
    )

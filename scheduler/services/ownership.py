"""Handing a job to another user, and nudging its owner."""

from django.db import transaction
from django.utils import timezone

from scheduler.models import Alert, Job, JobArray, Monitor, User
from scheduler.models.events import Happening
from scheduler.services import targets, use_sums
from scheduler.services.audit import log_action
from scheduler.services.changes import lock_jobs, mark_changed, note, record
from scheduler.services.errors import Conflict, Forbidden, Refused
from scheduler.services.notifications import Message, job_path, tell

MAX_NUDGE = 2000


def transfer(admin: User, job: Job, heir: User) -> Job:
    """It keeps running, and keeps its secrets for its own retries. Nobody's clone gets them.

    An array's job takes the whole array along.
    """
    if not admin.is_admin:
        raise Forbidden("Only an admin can transfer a job.")
    if not (heir.is_active and heir.usable_vcs().contains(job.vc)):
        raise Refused(f"{heir} is not an active member of VC {job.vc}.", "heir")
    if job.array_id and job.owner_id != heir.pk and heir.arrays.filter(pk=job.array_id).exists():
        return Job.objects.get(pk=job.pk)  # it went with another job of its array
    with transaction.atomic():
        Monitor.objects.lock()  # first, since whoever holds it may wait for the heir's row
        moved, now = targets.lock(targets.whole(job)), timezone.now()
        if not moved or moved[0].owner_id == heir.pk:
            raise Refused(f"It already belongs to {heir}." if moved else "It has been deleted.", "heir")
        whole, ids = targets.whole(moved[0]), [each.pk for each in moved]
        if taken := targets.claim_names(heir, [whole.name, *(each.name for each in moved)]):
            raise Conflict(f"{heir} already has a job named {taken}.", "heir")
        noun, former = targets.noun(whole), whole.owner
        text = f"{admin} transferred the {noun} from {former} to {heir}."
        log_action(admin.username, "job-transfer", f"Transferred {noun} {whole.key} to {heir}.")
        # The new owner gets a warning of their own before a lease or an alert ends it.
        with use_sums.following(ids):
            Job.objects.filter(pk__in=ids).update(owner=heir, is_transferred=True, lease_warned_at=None)
        JobArray.objects.filter(pk=job.array_id or 0).update(owner=heir)
        link = Job.former_owners.through
        link.objects.bulk_create((link(job_id=pk, user=former) for pk in ids), ignore_conflicts=True)
        record((Happening(each, "Transferred", text) for each in moved), now)
        mark_changed(ids)
        job, whole.owner = Job.objects.get(pk=job.pk), heir
        key, subject = f"heir {job.pk} {now.timestamp()}", f"{noun.title()} {whole.name} is now yours"
        tell([heir], Message(key, "transfer", subject, text, job_path(whole), job))
    Alert.objects.open().filter(job__in=ids, acted_at=None).update(warned_at=None, acts_at=None)
    return job


def heir_of(viewer: User, username: str, name: str) -> str | None:
    """Who now owns the job or array that was at this address, unless the viewer sees another there."""
    if targets.find_target(viewer, f"{username}~{name}"):
        return None
    moved = Job.objects.visible_to(viewer).filter(former_owners__username=username)
    heirs = moved.exclude(owner__username=username).values_list("owner__username", flat=True)
    return heirs.filter(name=name).last() or heirs.filter(array__name=name).last()


def nudge(admin: User, job: Job, text: str) -> None:
    """A note from an admin, which the owner gets by mail and finds among the job's events."""
    text = text.strip()
    if not admin.is_admin:
        raise Forbidden("Only an admin can nudge a job's owner.")
    if not text or len(text) > MAX_NUDGE or "\0" in text:
        raise Refused(f"Write a note of at most {MAX_NUDGE:,} characters.", "text")
    if not job.owner.is_active:
        raise Refused(f"{job.owner} is deactivated, and would not get it. Transfer or stop the job.")
    with transaction.atomic():
        job, now = lock_jobs([job.pk])[job.pk], timezone.now()
        note(job, "Nudged", f"{admin} wrote: {text}", now, is_warning=True)
        subject = f"{admin} asks about your job {job.name}"
        tell(
            [job.owner],
            Message(f"nudge {job.pk} {now.timestamp()}", "nudge", subject, text, job_path(job), job),
        )

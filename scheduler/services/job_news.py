"""Turns a job's events into the notifications that it or its owner asked for."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import cast

from django.db.models import QuerySet

from scheduler.core.sequencing import overall_state, tally_text
from scheduler.core.spec import JobNews
from scheduler.models import Job, JobArray, Subscription
from scheduler.models.events import Happening
from scheduler.models.prepared import prepared
from scheduler.services.job_report import report_on
from scheduler.services.notifications import Message, call, job_path, subscription_of, tell

_NEWS = {
    "Started": (JobNews.RUNNING, "has started"),
    "Succeeded": (JobNews.SUCCEEDED, "succeeded"),
    "Failed": (JobNews.FAILED, "failed"),
    "Stopped": (JobNews.STOPPED, "was stopped"),
    "Retrying": (JobNews.RETRIED, "is retried"),
    "Preempted": (JobNews.PREEMPTED, "was preempted"),
}
_ENDINGS = (JobNews.SUCCEEDED, JobNews.FAILED, JobNews.STOPPED)
_ONLY_ONCE = " You are not told when this happens to other jobs of its array."


def pass_on(events: Iterable[Happening]) -> None:
    """Once for each change and job attempt, however many tasks it has. An array tells only of its first."""
    news = {(event.job.pk, event.reason): event for event in events if event.reason in _NEWS}
    if not news:
        return
    jobs = {job_id: cast(Job, event.job) for (job_id, _), event in news.items()}
    subscriptions = {row.pk: row for row in _subscriptions({job.owner_id for job in jobs.values()})}
    for (job_id, reason), event in news.items():
        job, (change, verb) = jobs[job_id], _NEWS[reason]
        subscription = subscriptions.get(job.owner_id) or Subscription()
        is_left_to_array = job.array_id and change in (JobNews.SUCCEEDED, JobNews.STOPPED)
        if is_left_to_array or not _is_wanted(job, change, subscription):
            continue
        # The retry that follows a preemption is no news to someone who has heard of that.
        topic = "again" if change in (JobNews.RETRIED, JobNews.PREEMPTED) else change
        key = f"array {job.array_id} first {topic}" if job.array_id else f"job {job.pk} {topic} {job.retries}"
        body = _body(job, change, event)
        if job.array_id:
            body += _ONLY_ONCE
        elif change in _ENDINGS and job.started_at:
            body += f"\n\n{report_on(job)}"
        _send(job, Message(key, change, f"Job {job.name} {verb}", body, job_path(job), job), subscription)


def array_ended(array: JobArray) -> None:
    first = array.jobs.filter(array_index=0, deleted_at=None).first()
    tally = Counter(array.jobs.values_list("state", flat=True))
    change, verb = _NEWS[overall_state(tally).title()]
    subscription = subscription_of(array.owner)
    # Whoever wants to hear of successes expects a word at the end, even if one job of many was stopped.
    if first and any(_is_wanted(first, _NEWS[state.title()][0], subscription) for state in tally):
        subject, body = f"Array {array.name} {verb}", f"Its jobs: {tally_text(tally)}."
        if first.started_at:
            body += f"\n\n{report_on(first, of_array=True)}"
        _send(
            first,
            Message(f"array {array.pk} {change}", change, subject, body, job_path(array), first),
            subscription,
        )


def _is_wanted(job: Job, change: JobNews, subscription: Subscription) -> bool:
    return change in (subscription.changes if job.spec.notify is None else job.spec.notify)


def _send(job: Job, message: Message, subscription: Subscription) -> None:
    is_new = tell([job.owner], message, by_mail=subscription.by_mail)
    if is_new and subscription.webhook and subscription.webhook.vcs.filter(pk=job.vc_id).exists():
        call(subscription.webhook, message)


def _body(job: Job, change: JobNews, event: Happening) -> str:
    if change is JobNews.RUNNING:
        return f"Attempt {job.retries} is running."
    if change is JobNews.STOPPED and (request := job.events.filter(reason="StopRequested").first()):
        return request.message
    if change is JobNews.FAILED and job.exit_spec:
        return f"{event.message} {job.exit_spec.advice}".strip()
    return event.message


@prepared
def _subscriptions(user_ids: Collection[int]) -> QuerySet[Subscription]:
    return Subscription.objects.select_related("webhook").filter(pk__in=user_ids)

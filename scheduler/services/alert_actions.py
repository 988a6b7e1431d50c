"""What an armed rule does. The caller holds the rule's lock, and the cluster's comes before the jobs'."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Max, QuerySet

from scheduler.core import exits
from scheduler.core.holds import HoldKind
from scheduler.core.spec import PriorityClass
from scheduler.core.states import OCCUPYING_PHASES, Phase
from scheduler.formats.durations import roughly
from scheduler.models import Alert, AlertRule, Delivery, Job, JobAction, JobTag, Monitor, TaskAttempt
from scheduler.monitoring.conditions import Condition
from scheduler.monitoring.sparkline import sparkline
from scheduler.services import holds, jobs, lifecycle
from scheduler.services.changes import lock_jobs, note
from scheduler.services.notifications import Message, call, job_path, stop_key, tell, tell_admins, warn_owner
from scheduler.services.series import Axis, mean_utilisation

ATTENTION_PATH = "/admin/attention/"
MOST_WARNINGS_AT_ONCE = 200  # their jobs are locked meanwhile; the rest follow in later rounds
_CHART_POINTS = 40
_MOST_IN_A_DIGEST = 50


def act(rule: AlertRule, now: datetime) -> None:
    is_active, firing = rule.is_armed and rule.is_enabled, rule.alerts.firing().with_jobs()
    if not is_active:
        firing = firing.exclude(warned_at=None)
    wanted = [a for a in firing if is_active and not (rule.is_snoozed or a.is_snoozed or a.acted_at)]
    if rule.only_when_waiting:
        awaited = waited_for([alert.job for alert in wanted if alert.job])
        wanted = [alert for alert in wanted if not alert.job or alert.job_id in awaited]
    due = [alert for alert in wanted if not alert.is_unknown]
    fresh = [alert for alert in due if alert.warned_at is None][:MOST_WARNINGS_AT_ONCE]
    _cordon(rule, fresh, [alert for alert in firing if is_active and alert.warned_at])
    is_final = bool(rule.job_action)
    ending = [
        alert for alert in due if is_final and alert.job and alert.warned_at and _time_is_up(rule, alert, now)
    ]
    locked = lock_jobs(alert.job_id for alert in (*fresh, *ending) if alert.job_id)
    if fresh:
        _warn(rule, fresh, locked, now)
    for alert in (each for each in fresh if is_final and each.job):
        _start_clock(rule, alert)
    for alert in ending:
        assert alert.job_id
        _end(rule, alert, locked[alert.job_id], now)
    # Whatever has held an action back, the owner is warned anew before it comes.
    if is_final and (
        held_back := {alert.pk for alert in firing if alert.warned_at} - {alert.pk for alert in wanted}
    ):
        rule.alerts.filter(pk__in=held_back, job__isnull=False, acted_at=None).update(
            warned_at=None, acts_at=None
        )


def report_resolved(rule: AlertRule, alerts: Sequence[Alert]) -> None:
    for alert in alerts:
        subject = f"Resolved: {rule} for {alert.subject}"
        message = Message(f"alert {alert.pk} resolved", "resolved", subject, "", ATTENTION_PATH, alert.job)
        if rule.webhook:
            call(rule.webhook, message)
        if rule.mails_admins and not alert.job:
            tell_admins(message)


def _cordon(rule: AlertRule, fresh: Sequence[Alert], standing: Sequence[Alert]) -> None:
    if rule.kind is Condition.LEFTOVER:  # a GPU is back as soon as it is clean
        dirty = (*fresh, *standing) if rule.cordons else ()
        holds.sync_gpu_holds(f"rule {rule.pk}", {(alert.node, alert.gpu): rule.name for alert in dirty})
    elif rule.cordons:
        for alert in (each for each in fresh if each.node):
            holds.hold_for_roost(HoldKind.FAULT, alert.node, alert.gpu, f"{rule}: {alert.message}")


def _warn(rule: AlertRule, alerts: Sequence[Alert], locked: Mapping[int, Job], now: datetime) -> None:
    for alert in alerts:
        alert.warned_at, alert.acts_at = now, None
        alert.save(update_fields=["warned_at", "acts_at"])
        if alert.job:
            _write_to_owner(rule, alert, alert.job)
            if rule.tag:
                JobTag.objects.get_or_create(job=alert.job, name=rule.tag)
            note(
                locked[alert.job.pk],
                "Alert",
                f"{rule}: {alert.message} {_threat(rule)}".strip(),
                now,
                is_warning=True,
            )
        if rule.webhook:
            path = job_path(alert.job) if alert.job else ATTENTION_PATH
            call(
                rule.webhook,
                Message(
                    alert.warning_key, "alert", f"{rule}: {alert.subject}", alert.message, path, alert.job
                ),
            )
    if rule.mails_admins:
        lines = [
            f"{alert.subject[0].upper()}{alert.subject[1:]}: {alert.message}"
            for alert in alerts[:_MOST_IN_A_DIGEST]
        ]
        subject = f"{rule}: {alerts[0].subject}" + (f" and {len(alerts) - 1} more" if len(alerts) > 1 else "")
        tell_admins(
            Message(f"all {alerts[0].warning_key}", "alert", subject, "\n".join(lines), ATTENTION_PATH)
        )


def _write_to_owner(rule: AlertRule, alert: Alert, job: Job) -> None:
    if not (rule.mails_owner or rule.job_action):
        return
    paragraphs = [alert.message, _chart(rule, job), _threat(rule)]
    if rule.job_action and rule.keep_seconds:
        paragraphs.append(
            f"To keep it for {roughly(rule.keep_seconds)}, open the link and press the button there."
        )
    body = "\n\n".join(filter(None, paragraphs))
    path = f"{job_path(job)}alerts/{alert.pk}/"
    warn_owner(job, Message(alert.warning_key, "alert", f"{rule}: job {job.name}", body, path, job))


def _chart(rule: AlertRule, job: Job) -> str:
    attempt = job.attempts.get(number=job.retries)
    if not (attempt.started_at and job.gpu_count):
        return ""
    axis = Axis.over(attempt.started_at, points=_CHART_POINTS)
    points = mean_utilisation(axis, attempt.task_attempts.all())
    use = "Simulated GPU use" if Monitor.objects.current().is_simulated else "GPU use"
    return f"{use} from its start until now, from ▁ 0% to █ 100%, and · where unknown:\n{sparkline(points)}"


def _threat(rule: AlertRule) -> str:
    if not rule.job_action:
        return ""
    verb = "stopped" if rule.job_action == JobAction.STOP else "restarted"
    return f"Unless that changes, it will be {verb} in {roughly(rule.warning_seconds)}."


def _start_clock(rule: AlertRule, alert: Alert) -> None:
    """Unless its mail has yet to go out."""
    assert alert.warned_at
    mails = Delivery.objects.filter(key=alert.warning_key, webhook=None)
    if not mails.pending().exists():
        told_at = mails.aggregate(last=Max("sent_at"))["last"] or alert.warned_at
        alert.acts_at = told_at + timedelta(seconds=rule.warning_seconds)
        alert.save(update_fields=["acts_at"])


def _time_is_up(rule: AlertRule, alert: Alert, now: datetime) -> bool:
    if alert.acts_at is None:
        _start_clock(rule, alert)
    return alert.acts_at is not None and alert.acts_at <= now


def _end(rule: AlertRule, alert: Alert, job: Job, now: datetime) -> None:
    alert.acted_at = now
    alert.save(update_fields=["acted_at"])
    if job.is_finished or job.stop_requested_at:
        return
    reason = f"{rule}. {alert.message}"
    if rule.job_action == JobAction.STOP:
        jobs.request_stop(job, f"Roost stopped the job under the rule {reason}", now)
    else:
        live = job.task_attempts.filter(phase__in=OCCUPYING_PHASES)
        lifecycle.stop_tasks(job, live, exits.RESTARTED, f"Roost restarted it under the rule {reason}", now)
        lifecycle.advance(job, now)
        note(job, "Restarted", f"Roost restarted the job under the rule {reason}", now, is_warning=True)
    subject = f"Job {job.name} was {'stopped' if rule.job_action == JobAction.STOP else 'restarted'}: {rule}"
    key = stop_key(job) if rule.job_action == JobAction.STOP else f"alert {alert.pk} acted"
    tell([job.owner], Message(key, "alert", subject, alert.message, job_path(job), job))


def someone_waits(job: Job) -> bool:
    return bool(waited_for([job]))


def waited_for(jobs: Sequence[Job]) -> set[int]:
    """The ids of those whose GPUs another waiting job could use."""
    if not jobs:
        return set()
    queued = TaskAttempt.objects.filter(phase=Phase.QUEUED, job__gpu_count__gt=0)
    anywhere = _two_jobs(queued.filter(job__priority_class=PriorityClass.OPPO))
    in_vc = {vc: _two_jobs(queued.filter(job__vc=vc)) for vc in {job.vc_id for job in jobs}}
    return {job.pk for job in jobs if (anywhere | in_vc[job.vc_id]) - {job.pk}}


def _two_jobs(tasks: QuerySet[TaskAttempt]) -> set[int]:
    """Enough to know, for any job, whether there is another."""
    return set(tasks.values_list("job", flat=True).order_by().distinct()[:2])

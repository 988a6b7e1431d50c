"""An alert's life: it is found, fires once, may be snoozed, and resolves itself."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import count

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from scheduler.core.states import Phase, State
from scheduler.formats.durations import roughly
from scheduler.models import Alert, AlertRule, TaskAttempt, User
from scheduler.models.prepared import prepared
from scheduler.monitoring.conditions import Condition
from scheduler.services import alert_actions, announce
from scheduler.services.audit import log_action
from scheduler.services.changes import lock_jobs, note
from scheduler.services.errors import Forbidden, Refused
from scheduler.services.findings import Case, cases_of
from scheduler.services.many_rows import insert_rows, update_rows

logger = logging.getLogger(__name__)

LONGEST_SNOOZE_SECONDS = 90 * 24 * 3600
EXTERNAL_SILENCE = timedelta(hours=25)  # Alertmanager repeats a firing alert well within this
TASKS_FOR_EACH_TURN = 2500
_rounds = count()


def evaluate_rules() -> None:
    """On a large cluster the rules about jobs take turns, so that a round does not grow with it."""
    running = TaskAttempt.objects.filter(phase=Phase.RUNNING).count()
    turns, this_round = running // TASKS_FOR_EACH_TURN + 1, next(_rounds)
    for rule_id, condition in AlertRule.objects.values_list("pk", "condition"):
        is_due = (running or _an_open_alert(rule_id)) and (this_round + rule_id) % turns == 0
        if Condition(condition).is_about_jobs and not is_due:
            continue
        try:
            evaluate(rule_id)
        except Exception:  # one rule must not silence the others
            logger.exception("Alert rule %s could not be evaluated.", rule_id)


def evaluate(rule_id: int) -> None:
    if not (rule := AlertRule.objects.filter(pk=rule_id).first()):
        return
    now = timezone.now()
    is_internal = rule.is_enabled and rule.kind is not Condition.EXTERNAL
    # Read before the transaction, to keep it short.
    cases = {case.key: case for case in cases_of(rule, now)} if is_internal else {}
    if not (cases or rule.kind is Condition.LEFTOVER or _an_open_alert(rule_id)):
        return  # only that kind holds GPUs, which it may have to let go
    with transaction.atomic():
        if not (rule := AlertRule.objects.select_for_update().filter(pk=rule_id).first()):
            return
        known = {alert.key: alert for alert in rule.alerts.open().with_jobs()}
        if rule.kind is Condition.EXTERNAL and rule.is_enabled:
            gone = set(rule.alerts.open().filter(_outlived(now)).values_list("key", flat=True))
        else:
            gone = known.keys() - cases.keys()
        _confirm(rule, cases.values(), known, now)
        wait = rule.duration_seconds if rule.kind.is_momentary else 0
        ripe = rule.alerts.open().filter(
            fired_at=None, is_unknown=False, created_at__lte=now - timedelta(seconds=wait)
        )
        resolve(rule, [known[key] for key in gone], now)
        announce.jobs_changed(set(ripe.exclude(job=None).values_list("job", flat=True)))
        ripe.update(fired_at=now)
        alert_actions.act(rule, now)


def resolve(rule: AlertRule, alerts: list[Alert], now: datetime) -> None:
    """The caller holds the rule's lock."""
    if alerts:
        rows = Alert.objects.filter(pk__in=[alert.pk for alert in alerts])
        rows.filter(fired_at=None).delete()
        rows.update(resolved_at=now, acts_at=None)
        alert_actions.report_resolved(rule, [alert for alert in alerts if alert.warned_at])
        announce.jobs_changed({alert.job_id for alert in alerts if alert.job_id})


def may_keep(user: User, alert: Alert) -> bool:
    return alert.job is not None and alert.job.owner_id == user.pk and alert.rule.keep_seconds > 0


def snooze(user: User, alert: Alert, seconds: int | None = None) -> Alert:
    """An owner may for the rule's own time, and an admin for any; 0 wakes it. A new warning follows."""
    if not (user.is_admin or (may_keep(user, alert) and seconds is None)):
        raise Forbidden("Only an admin, or the job's owner if the rule allows it, can snooze this alert.")
    if seconds is None and not alert.rule.keep_seconds:
        raise Refused("Give a duration: this rule has no time of its own for keeping a job.", "duration")
    if seconds == 0 and not alert.is_snoozed:
        raise Refused("This alert is not snoozed.")
    seconds = alert.rule.keep_seconds if seconds is None else seconds
    if not 0 <= seconds <= max(LONGEST_SNOOZE_SECONDS, alert.rule.keep_seconds):
        raise Refused(f"A snooze can last at most {roughly(LONGEST_SNOOZE_SECONDS)}.", "duration")
    with transaction.atomic():
        AlertRule.objects.select_for_update().get(pk=alert.rule_id)
        now = timezone.now()
        pending = Alert.objects.open().filter(pk=alert.pk, acted_at=None)
        until = now + timedelta(seconds=seconds)
        if not pending.update(snoozed_until=until, snoozed_by=user.username, warned_at=None, acts_at=None):
            raise Refused("This alert is over, or has already acted.")
        if alert.job_id and seconds:
            job = lock_jobs([alert.job_id])[alert.job_id]
            note(job, "AlertSnoozed", f"{user} snoozed the alert {alert.rule} for {roughly(seconds)}.", now)
        if user.is_admin and seconds:
            text = f"{alert.rule} is snoozed for {alert.subject}, for {roughly(seconds)}."
            log_action(user.username, "alert-snooze", text)
        elif user.is_admin:
            log_action(user.username, "alert-wake", f"{alert.rule} is no longer snoozed for {alert.subject}.")
    return Alert.objects.get(pk=alert.pk)


def _confirm(rule: AlertRule, cases: Iterable[Case], known: Mapping[str, Alert], now: datetime) -> None:
    seen, new = [], []
    for case in cases:
        if alert := known.get(case.key):
            alert.is_unknown = not case.message
            if case.message:
                alert.message, alert.seen_at = case.message, now
            seen.append(alert)
        elif case.message:
            new.append(Alert(rule=rule, key=case.key, created_at=now, seen_at=now, **asdict(case)))
    update_rows(seen, ["is_unknown", "message", "seen_at"])
    insert_rows(new)


def _outlived(now: datetime) -> Q:
    """Only running jobs count, and an alert about one attempt says nothing of the next."""
    has_stopped = Q(job__isnull=False) & ~Q(job__state=State.RUNNING)
    restarted = Alert.objects.open().filter(job__attempts__created_at__gt=F("created_at")).values("pk")
    return has_stopped | Q(pk__in=restarted) | Q(seen_at__lt=now - EXTERNAL_SILENCE)


@prepared
def _an_open_alert(rule_id: int) -> QuerySet[Alert, int]:
    return Alert.objects.open().filter(rule=rule_id).values_list("pk", flat=True).order_by()[:1]

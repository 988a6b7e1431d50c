"""The rules that Roost ships, and editing rules."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from scheduler.formats.durations import roughly
from scheduler.formats.pasted import is_one_line
from scheduler.models import AlertRule, JobAction, Monitor, VirtualCluster
from scheduler.monitoring.conditions import Condition
from scheduler.services import alerts
from scheduler.services.errors import Conflict, Refused
from scheduler.services.validation import save_checked

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_PERCENT_CONDITIONS = (Condition.IDLE, Condition.LOW_USE, Condition.SOME_IDLE, Condition.HUNG)
_ADMINS = {"mails_admins": True}
_OWNER = {"mails_owner": True}
_SHIPPED: tuple[tuple[str, Condition, float, int, dict[str, Any]], ...] = (
    (
        "No GPU use",
        Condition.IDLE,
        2,
        4 * _HOUR,
        {**_OWNER, "tag": "idle-gpus", "job_action": JobAction.STOP},
    ),
    ("Low GPU use", Condition.LOW_USE, 10, 2 * _HOUR, _OWNER),
    ("Some GPUs idle", Condition.SOME_IDLE, 2, _HOUR, _OWNER),
    ("Long running", Condition.LONG_RUNNING, 0, 5 * _DAY, _ADMINS),
    ("Possibly hung", Condition.HUNG, 95, 30 * _MINUTE, _OWNER),
    ("No readings", Condition.UNMEASURED, 0, 15 * _MINUTE, _ADMINS),
    ("ECC errors", Condition.ECC, 1, 5 * _MINUTE, {**_ADMINS, "cordons": True}),
    ("GPU busy without a job", Condition.LEFTOVER, 2048, _MINUTE, {**_ADMINS, "cordons": True}),
    ("Node fails jobs", Condition.FAILING_NODE, 3, _HOUR, {**_ADMINS, "cordons": True}),
)


def ship_rules() -> None:
    """Once, so that a rule that an admin has deleted stays so. None is armed."""
    if Monitor.objects.current().has_shipped_rules:
        return
    with transaction.atomic():
        if Monitor.objects.filter(has_shipped_rules=False).update(has_shipped_rules=True):
            rules = (
                AlertRule(
                    name=name, condition=condition, threshold=threshold, duration_seconds=seconds, **actions
                )
                for name, condition, threshold, seconds, actions in _SHIPPED
            )
            AlertRule.objects.bulk_create(rules, ignore_conflicts=True)


def draft_rule(condition: Condition) -> AlertRule:
    """An unsaved rule that has the shipped threshold and duration, and no actions."""
    threshold, seconds = next((row[2:4] for row in _SHIPPED if row[1] is condition), (0, 0))
    return AlertRule(condition=condition, threshold=threshold, duration_seconds=seconds)


@transaction.atomic
def save_rule(rule: AlertRule, vcs: Iterable[VirtualCluster] | None = None) -> None:
    """None leaves its VCs as they are. Owners are warned anew if what would happen to their job changes."""
    before = AlertRule.objects.select_for_update().filter(pk=rule.pk).first() if rule.pk else None
    if before and before.condition != rule.condition:
        raise Refused("A rule's condition cannot change. Add another rule.", "condition")
    if AlertRule.objects.filter(name=rule.name).exclude(pk=rule.pk).exists():
        raise Conflict(f"There is already a rule named {rule}.", "name")
    save_checked(rule)
    if vcs is not None:
        rule.vcs.set(vcs)
    _check(rule)
    if before and (before.job_action, before.warning_seconds) != (rule.job_action, rule.warning_seconds):
        rule.alerts.open().filter(job__isnull=False, acted_at=None).update(warned_at=None, acts_at=None)


def set_armed(rule: AlertRule, is_armed: bool) -> None:
    _change_at_once(rule, is_armed=is_armed)


def snooze_rule(rule: AlertRule, seconds: int) -> None:
    """0 wakes it."""
    if not 0 <= seconds <= alerts.LONGEST_SNOOZE_SECONDS:
        raise Refused(f"A snooze can last at most {roughly(alerts.LONGEST_SNOOZE_SECONDS)}.", "duration")
    _change_at_once(rule, snoozed_until=timezone.now() + timedelta(seconds=seconds) if seconds else None)


def _change_at_once(rule: AlertRule, **values: object) -> None:
    """Without waiting for the next round, so that no page announces a stop that is called off."""
    AlertRule.objects.filter(pk=rule.pk).update(**values)
    alerts.evaluate(rule.pk)
    rule.refresh_from_db()


def delete_rule(rule: AlertRule) -> None:
    """Its alerts go with it, and the GPUs that it had set aside come back."""
    with transaction.atomic():
        AlertRule.objects.filter(pk=rule.pk).update(is_enabled=False)
        alerts.evaluate(rule.pk)
        rule.delete()


def _check(rule: AlertRule) -> None:
    if not is_one_line(rule.name):
        raise Refused("Write the name on one line.", "name")
    if rule.kind in _PERCENT_CONDITIONS and rule.threshold > 100:
        raise Refused("This threshold is a percentage, from 0 to 100.", "threshold")
    if rule.kind is Condition.FAILING_NODE and rule.threshold < 2:
        raise Refused("It takes at least 2 users to blame a node.", "threshold")
    if not rule.duration_seconds and (rule.kind.is_about_jobs or rule.kind is Condition.FAILING_NODE):
        raise Refused("This condition needs a duration.", "duration_seconds")
    if rule.kind.is_about_jobs and rule.cordons:
        raise Refused("A rule about jobs has no node to cordon.", "cordons")
    if rule.kind is Condition.UNMEASURED and rule.job_action:
        raise Refused("A missing reading is not idleness, so it cannot end a job.", "job_action")
    for field in (
        ("mails_owner", "tag", "job_action", "only_when_waiting") if rule.kind.is_about_nodes else ()
    ):
        if getattr(rule, field):
            raise Refused("A rule about nodes has no job to act on.", field)
    if rule.kind.is_about_nodes and rule.vcs.exists():
        raise Refused("Nodes belong to no VC, so a rule about them covers all.", "vcs")

"""The periodic chores of monitoring."""

from datetime import timedelta

from django.utils import timezone

from scheduler.models import Alert, Delivery, Notification
from scheduler.services.alert_rules import ship_rules
from scheduler.services.alerts import evaluate_rules
from scheduler.services.expiry import expire_waiting_jobs
from scheduler.services.hold_notices import tell_latecomers
from scheduler.services.leases import enforce_leases
from scheduler.services.node_checks import check_ending_maintenance
from scheduler.services.readings import downsample
from scheduler.services.reports import note_quotas

KEPT = timedelta(days=90)  # resolved alerts, and messages that need no more sending


def watch() -> None:
    ship_rules()
    note_quotas()
    evaluate_rules()
    enforce_leases()
    expire_waiting_jobs()
    tell_latecomers()
    check_ending_maintenance()


def forget_old() -> None:
    downsample()
    cutoff = timezone.now() - KEPT
    Alert.objects.filter(resolved_at__lt=cutoff).delete()
    Notification.objects.filter(created_at__lt=cutoff).delete()
    Delivery.objects.filter(created_at__lt=cutoff, next_try_at=None).delete()

from django.views.generic import RedirectView

from portal.admin import (
    alert_prompts,
    attention,
    audit,
    holds,
    limits,
    nodes,
    offboarding,
    policy,
    quota_move,
    rules,
    users,
    vcs,
    webhooks,
)
from portal.admin.access import ID, View, admin_urls
from portal.retention.views import edit_retention

app_name = "admin"

_BATCH = "(?P<batch>[0-9a-f]{32})"
_ROUTES: dict[str, tuple[str, View]] = {
    "index": ("", RedirectView.as_view(pattern_name="admin:attention")),  # type: ignore[dict-item]
    "attention": ("attention/", attention.attention),
    "alert-snooze": (f"attention/alerts/{ID}/snooze/", alert_prompts.snooze),
    "alert-wake": (f"attention/alerts/{ID}/wake/", alert_prompts.wake),
    "alert-nudge": (f"attention/alerts/{ID}/nudge/", alert_prompts.nudge),
    "alert-stop": (f"attention/alerts/{ID}/stop/", alert_prompts.stop),
    "rules": ("rules/", rules.rule_list),
    "rule-new": ("rules/new/", rules.add_rule),
    "rule": (f"rules/{ID}/", rules.edit_rule),
    "rule-arm": (f"rules/{ID}/arm/", rules.arm),
    "rule-disarm": (f"rules/{ID}/disarm/", rules.disarm),
    "rule-snooze": (f"rules/{ID}/snooze/", rules.snooze),
    "rule-wake": (f"rules/{ID}/wake/", rules.wake),
    "rule-delete": (f"rules/{ID}/delete/", rules.delete_rule),
    "webhooks": ("webhooks/", webhooks.webhook_list),
    "webhook-new": ("webhooks/new/", webhooks.edit_webhook),
    "webhook": (f"webhooks/{ID}/", webhooks.edit_webhook),
    "webhook-test": (f"webhooks/{ID}/test/", webhooks.send_test),
    "webhook-delete": (f"webhooks/{ID}/delete/", webhooks.delete_webhook),
    "retention": ("retention/", edit_retention),
    "audit": ("audit/", audit.audit_log),
    "vcs": ("vcs/", vcs.vc_list),
    "vc-new": ("vcs/new/", vcs.edit_vc),
    "quota-move": ("vcs/move/", quota_move.move_quota),
    "quota-revert": (f"vcs/move/{ID}/revert/", quota_move.revert_move),
    "quota-keep": (f"vcs/move/{ID}/keep/", quota_move.keep_move),
    "vc": (f"vcs/{ID}/", vcs.edit_vc),
    "vc-delete": (f"vcs/{ID}/delete/", vcs.delete_vc),
    "vc-policy": (f"vcs/{ID}/scheduling/", policy.edit_policy),
    "vc-limits": (f"vcs/{ID}/limits/", limits.limit_list),
    "vc-limit-new": (f"vcs/{ID}/limits/new/", limits.add_limit),
    "limit": (f"vcs/limits/{ID}/", limits.edit_limit),
    "limit-removal": (f"vcs/limits/{ID}/remove/", limits.delete_limit),
    "users": ("users/", users.user_list),
    "user-new": ("users/new/", users.create_user),
    "user": (f"users/{ID}/", users.edit_user),
    "user-password": (f"users/{ID}/password/", users.reset_password),
    "user-deactivate": (f"users/{ID}/deactivate/", users.deactivate),
    "user-activate": (f"users/{ID}/activate/", users.activate),
    "user-jobs": (f"users/{ID}/jobs/", offboarding.hand_over_jobs),
    "nodes": ("nodes/", nodes.node_list),
    "node": (f"nodes/{ID}/", nodes.edit_node),
    "holds": ("nodes/holds/", holds.hold_list),
    "hold-new": ("nodes/holds/new/", holds.place_hold),
    "hold-change": (f"nodes/holds/{ID}/change/", holds.change_holds),
    "hold-lift": (f"nodes/holds/{ID}/lift/", holds.lift_holds),
    "batch-change": (f"nodes/holds/batches/{_BATCH}/change/", holds.change_holds),
    "batch-lift": (f"nodes/holds/batches/{_BATCH}/lift/", holds.lift_holds),
}

urlpatterns = admin_urls(_ROUTES)

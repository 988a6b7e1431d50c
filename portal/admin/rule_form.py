"""An alert rule's form, with only the fields that suit its condition."""

from django import forms
from django.http import QueryDict

from portal.admin.rule_words import WORDINGS
from portal.fields import NumberField, WholeNumberField, setting_field
from portal.forms import vcs_field
from scheduler.models import AlertRule, JobAction, Webhook
from scheduler.monitoring.conditions import Condition
from scheduler.services import alert_rules

_CONDITION_FIELDS = ("name", "threshold", "duration_seconds", "spares_bursts", "vcs", "is_enabled")
_CORDON_HELP = {
    Condition.LEFTOVER: "No new task gets the GPU until it is clean again.",
    Condition.EXTERNAL: "The node in the alert's node_name label gets no new task until you lift the hold.",
}


class RuleForm(forms.Form):
    use_required_attribute = False  # the warning time is hidden while nothing follows it

    def __init__(self, data: QueryDict | None, rule: AlertRule) -> None:
        super().__init__(data)
        self.rule, self.wording = rule, WORDINGS[rule.kind]
        self.fields.update(self._condition_fields() | self._action_fields())
        self.initial = {name: getattr(rule, name) for name in self.fields if name != "vcs"}
        self.initial |= {"threshold": f"{rule.threshold:.10g}", "vcs": rule.vcs.all() if rule.pk else []}

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            ("When it fires", [field for field in self if field.name in _CONDITION_FIELDS]),
            ("What it does once armed", [field for field in self if field.name not in _CONDITION_FIELDS]),
        ]

    def save(self) -> None:
        given = dict(self.cleaned_data)
        vcs = given.pop("vcs", None)
        for name, value in given.items():
            setattr(self.rule, name, value)
        alert_rules.save_rule(self.rule, vcs)

    def _condition_fields(self) -> dict[str, forms.Field]:
        kind, wording = self.rule.kind, self.wording
        name_help = (
            "The alertname in Prometheus. Alertmanager's alerts of exactly this name come under the rule."
            if kind is Condition.EXTERNAL
            else "It heads the rule's mails, and the reason for a stop."
        )
        fields: dict[str, forms.Field] = {"name": forms.CharField(max_length=100, help_text=name_help)}
        if wording.threshold_label:
            number = WholeNumberField if kind.is_about_nodes else NumberField
            fields["threshold"] = number(
                label=wording.threshold_label,
                min_value=1 if kind.is_about_nodes else 0,
                help_text=wording.threshold_help,
            )
        fields["duration_seconds"] = setting_field(
            AlertRule, "duration_seconds", help_text=f"{wording.duration_help} Such as 30m, 4h or 5d."
        )
        if kind is Condition.LOW_USE:
            fields["spares_bursts"] = setting_field(AlertRule, "spares_bursts", label="Spare bursts")
        if not kind.is_about_nodes:
            fields["vcs"] = vcs_field("With none ticked it covers all, also those added later.")
        fields["is_enabled"] = _flag("is_enabled", "Untick it to keep the rule but have it find nothing.")
        return fields

    def _action_fields(self) -> dict[str, forms.Field]:
        kind = self.rule.kind
        fields = {
            "mails_owner": _flag("mails_owner", "Once, with the evidence. It shows in the portal too."),
            "mails_admins": _flag("mails_admins", "One mail for the alerts that fire together."),
            "webhook": forms.ModelChoiceField(
                Webhook.objects.all(),
                label="Call a webhook",
                required=False,
                empty_label="None",
                help_text="When an alert fires, and when it resolves. Add targets under Webhooks.",
            ),
            "tag": forms.CharField(
                label="Tag the job", required=False, max_length=255, help_text="Empty adds no tag."
            ),
            "job_action": forms.ChoiceField(
                label="Then",
                required=False,
                choices=JobAction.choices,
                help_text="The owner is always warned first. If the alert resolves, it is called off.",
            ),
            "warning_seconds": setting_field(AlertRule, "warning_seconds"),
            "keep_seconds": setting_field(AlertRule, "keep_seconds"),
            "only_when_waiting": setting_field(AlertRule, "only_when_waiting"),
            "cordons": _flag(
                "cordons", _CORDON_HELP.get(kind, "It gets no new task until you lift the hold under Nodes.")
            ),
        }
        if kind.is_about_nodes:
            return {name: fields[name] for name in ("mails_admins", "webhook", "cordons")}
        if kind.is_about_jobs:
            del fields["cordons"]
        if kind is Condition.UNMEASURED:
            del fields["job_action"], fields["warning_seconds"]
        return fields


def _flag(name: str, help_text: str) -> forms.Field:
    return setting_field(AlertRule, name, help_text=help_text)

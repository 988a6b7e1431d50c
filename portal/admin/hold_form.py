"""Placing one kind of hold on the chosen nodes, and changing it later."""

from datetime import datetime
from typing import Any, NamedTuple

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone

from portal.admin.review import ReviewedForm
from scheduler.core.holds import ASSUMED_RUNTIME_SECONDS, HoldKind
from scheduler.models import NodeHold, User
from scheduler.services import holds, previews


class Wording(NamedTuple):
    action: str
    summary: str
    done: str
    undo: str


WORDINGS = {
    HoldKind.CORDON: Wording(
        "Cordon",
        "A cordoned node takes no new tasks. Those that are on it keep running.",
        "Cordoned",
        "Lift the cordon",
    ),
    HoldKind.DRAIN: Wording(
        "Drain",
        "A draining node takes no new tasks, and shows when those that are on it will have left.",
        "Began to drain",
        "End the drain",
    ),
    HoldKind.MAINTENANCE: Wording(
        "Book maintenance",
        "Until it starts, the nodes take only jobs whose maxRuntime ends in time; a job without one counts "
        f"as running for {ASSUMED_RUNTIME_SECONDS // 86400} days. Tasks that are still there are preempted.",
        "Booked maintenance on",
        "End the maintenance",
    ),
    HoldKind.FAULT: Wording(
        "Mark faulty",
        "Faulty hardware takes no new tasks until this hold is lifted, whatever becomes of other holds.",
        "Marked a fault on",
        "Mark as repaired",
    ),
}


def moment_field(label: str, help_text: str) -> forms.DateTimeField:
    return forms.DateTimeField(
        label=f"{label}, in UTC",
        required=False,
        help_text=help_text,
        widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
        error_messages={"invalid": "Give a date and a time, such as 2030-01-31 18:00."},
    )


class HoldForm(ReviewedForm):
    is_always_reviewed = True

    nodes = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        help_text="Each gets a hold of its own. They can be lifted together or one by one.",
        error_messages={"required": "Choose at least one node."},
    )
    gpus = forms.TypedMultipleChoiceField(
        label="Faulty GPUs",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="The node's other GPUs stay in service. Tick none if the whole node is faulty.",
    )
    reason = forms.CharField(
        max_length=holds.MAX_REASON,
        help_text="Every user sees it on the cluster map, with your name.",
        error_messages={"required": "Say why, so that users and other admins know."},
    )
    starts_at = moment_field("Start", "The nodes are empty by then. Leave it empty to start now.")
    ends_at = moment_field(
        "End",
        "The nodes that pass a health check then return by themselves. Leave it empty to end it by hand.",
    )
    empty_by = moment_field(
        "Deadline",
        "Tasks that still run are preempted in time for it, and retried for free. Leave it empty to let "
        "them finish.",
    )
    preempts_now = forms.BooleanField(
        label="Preempt the tasks there now",
        required=False,
        help_text="They get their grace period, and are retried for free.",
    )

    def __init__(self, data: QueryDict | None, author: User, kind: HoldKind, nodes: list[str]) -> None:
        super().__init__(data, initial={"nodes": nodes})
        self.author, self.kind, self.placed = author, kind, list[NodeHold]()
        gpus = holds.gpus_of(nodes[0]) if kind is HoldKind.FAULT and len(nodes) == 1 else []
        for name, offered in (("nodes", nodes), ("gpus", gpus)):
            field = self.fields[name]
            assert isinstance(field, forms.ChoiceField)
            field.choices = [(each, each if name == "nodes" else f"GPU {each}") for each in offered]
        applies = {
            "gpus": bool(gpus),
            "starts_at": kind is HoldKind.MAINTENANCE,
            "ends_at": kind is HoldKind.MAINTENANCE,
            "empty_by": kind is HoldKind.DRAIN,
            "preempts_now": kind is HoldKind.FAULT,
        }
        self.fields = {name: field for name, field in self.fields.items() if applies.get(name, True)}

    def preview(self) -> previews.Impact:
        return previews.preview_hold(self.author, self._request())

    def save(self) -> None:
        self.placed = holds.place(self.author, self._request())

    def _request(self) -> holds.HoldRequest:
        given = dict(self.cleaned_data)
        if given.pop("preempts_now", False):
            given["empty_by"] = timezone.now()
        return holds.HoldRequest(self.kind, **given)


class AmendmentForm(ReviewedForm):
    """For standing holds of one batch."""

    is_always_reviewed = True

    reason = HoldForm.base_fields["reason"]
    starts_at = HoldForm.base_fields["starts_at"]
    empty_by = HoldForm.base_fields["empty_by"]
    ends_at = moment_field("End", "The hold then lifts itself. Leave it empty to end it by hand.")

    def __init__(self, data: QueryDict | None, chosen: QuerySet[NodeHold]) -> None:
        first = chosen[0]
        applies = {"starts_at": first.is_booked, "empty_by": first.kind in (HoldKind.DRAIN, HoldKind.FAULT)}
        names = [name for name in self.base_fields if applies.get(name, True)]
        super().__init__(data, initial={name: _as_shown(getattr(first, name)) for name in names})
        self.fields = {name: self.fields[name] for name in names}
        self.chosen, self.changed = chosen, list[NodeHold]()

    def preview(self) -> previews.Impact:
        return previews.preview_amendment(self.chosen, self._changes())

    def save(self) -> None:
        self.changed = holds.amend(self.chosen, self._changes())

    def _changes(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value != self.initial[name]}


def _as_shown(value: object) -> object:
    """The form has no seconds, and a time that is left alone must not count as changed."""
    return value.replace(second=0, microsecond=0) if isinstance(value, datetime) else value

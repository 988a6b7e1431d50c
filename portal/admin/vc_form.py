"""A VC's settings, quota and members as one form."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict

from portal.admin.review import ReviewedForm
from portal.fields import WholeNumberField, setting_field
from scheduler.core.amounts import plural
from scheduler.core.hardware import Chain, Hardware, Quota
from scheduler.models import User, VirtualCluster
from scheduler.services import accounts, previews, setup
from scheduler.services.spare import spare_cells

_MAX_CELLS = 1_000_000
_SETTINGS = ("name", "description", "max_grace_seconds", "limits_prod")


@dataclass(frozen=True, slots=True)
class Candidate:
    user: User
    is_member: bool
    may_use_prod: bool


def cell_size(chain: Chain, level: int) -> str:
    """Such as "8 V100 GPUs, a whole node"."""
    leaves, sku = chain.leaves[level], chain.sku
    content = plural(leaves, f"{sku.name} GPU" if sku.gpus else f"{sku.name} unit")
    if level > chain.node_level:
        return f"{content} on {plural(leaves // chain.leaves[chain.node_level], 'node')}"
    if level == chain.node_level:
        return f"{content}, a whole node"
    return f"{content} side by side" if leaves > 1 else content


class VcForm(ReviewedForm):
    name = forms.CharField(
        max_length=64,
        validators=VirtualCluster._meta.get_field("name").validators[:1],
        help_text="Letters, digits and underscores. It cannot be changed later.",
    )
    description = forms.CharField(max_length=200, required=False, help_text="Who or what it is for.")
    max_grace_seconds = setting_field(VirtualCluster, "max_grace_seconds", label="Longest grace period")
    limits_prod = forms.BooleanField(
        label="Limit the prod class",
        required=False,
        help_text="Prod jobs preempt the VC's other jobs. This keeps them to admins and chosen members.",
    )
    pins = forms.MultipleChoiceField(
        label="Pinned cells",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Particular hardware, for one VC alone. A job gets it only by naming its pinnedCellId.",
    )
    members = forms.MultipleChoiceField(
        required=False, help_text="Members can submit to the VC and see all its jobs. Admins always can."
    )
    prod_users = forms.MultipleChoiceField(required=False)
    # Only ticks that differ from these count, as people join and leave while the page is open.
    shown_members = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, vc: VirtualCluster, hardware: Hardware) -> None:
        members = list(User.objects.filter(groups__name=vc.name).values_list("username", flat=True))
        initial: dict[str, Any] = {
            **{name: getattr(vc, name) for name in _SETTINGS},
            "pins": vc.pins,
            "members": members,
            "shown_members": " ".join(members),
            "prod_users": [user.username for user in vc.prod_users.all()] if vc.pk else [],
        }
        super().__init__(data, initial=initial)
        self.vc, self.hardware = vc, hardware
        self.fields["name"].disabled = vc.pk is not None
        self.users = list(User.objects.filter(Q(is_active=True) | Q(groups__name=vc.name)).distinct())
        for name in ("members", "prod_users"):
            self._offer(name, [(user.username, user.username) for user in self.users])
        others = {each.name: each.quota for each in VirtualCluster.objects.all() if each.pk != vc.pk}
        self._add_cell_fields(others)
        self._offer_pins(others)

    def chains(self) -> list[tuple[Chain, list[forms.BoundField]]]:
        paths = self.hardware.paths
        return [
            (chain, [self[f"cells.{path}"] for path in paths if paths[path][0] is chain])
            for chain in self.hardware.chains.values()
        ]

    def candidates(self) -> list[Candidate]:
        """Members first."""
        members, prod_users = set(self["members"].value()), set(self["prod_users"].value())
        rows = [Candidate(user, user.username in members, user.username in prod_users) for user in self.users]
        return sorted(rows, key=lambda row: not row.is_member)

    def preview(self) -> previews.Impact:
        setup.check_name(self._changed())
        return previews.preview_vc(self.vc, self._quota())

    def save(self) -> None:
        given, vc = self.cleaned_data, self._changed()
        setup.save_vc(vc, self._quota())
        ticked, shown = set(given["members"]), set(given["shown_members"].split())
        staying = User.objects.filter(groups__name=vc.name).exclude(username__in=shown - ticked)
        members = {*staying, *User.objects.filter(username__in=ticked - shown)}
        accounts.set_members(vc, members, [user for user in members if user.username in given["prod_users"]])

    def _changed(self) -> VirtualCluster:
        for name in _SETTINGS:
            setattr(self.vc, name, self.cleaned_data[name])
        return self.vc

    def _quota(self) -> Quota:
        cells = {path: self.cleaned_data[f"cells.{path}"] or 0 for path in self.hardware.paths}
        return Quota(cells, tuple(self.cleaned_data["pins"]))

    def _add_cell_fields(self, others: dict[str, Quota]) -> None:
        room = spare_cells(self.hardware, {**others, self.vc.name: Quota(pins=tuple(self.vc.pins))})
        for path, (chain, level) in self.hardware.paths.items():
            self.fields[f"cells.{path}"] = WholeNumberField(
                label=chain.types[level],
                required=False,
                min_value=0,
                max_value=_MAX_CELLS,
                initial=self.vc.cells.get(path, 0),
                help_text=f"{cell_size(chain, level)}. At most {room[path]:,}.",
            )

    def _offer_pins(self, others: dict[str, Quota]) -> None:
        owners = {pin: f" (now with VC {name})" for name, quota in others.items() for pin in quota.pins}
        pins = self.hardware.pins.items()
        self._offer("pins", [(pin, f"{pin}: {cell_size(*cell)}{owners.get(pin, '')}") for pin, cell in pins])

    def _offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices

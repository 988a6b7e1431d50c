"""Where a role may run: `extras.hivedScheduler.taskRoles` and `extras.roost.taskRoles`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from scheduler.core.spec import Constraint, RoleSpec, Spread
from scheduler.formats.fields import ONE_LINE, Field
from scheduler.formats.role_devices import DEVICE_KEYS, with_devices
from scheduler.formats.spelling import suggestion
from scheduler.formats.yaml_nodes import List, Map

MAX_CONSTRAINTS = 32

_SPREAD_LEVELS = ("node", "rack")


def place_roles(roles: Sequence[RoleSpec], extras: Field) -> tuple[RoleSpec, ...]:
    hived, roost = extras["hivedScheduler"]["taskRoles"], extras["roost"]["taskRoles"]
    for section in (hived, roost):
        _check_role_names(section, [role.name for role in roles])
    placed = tuple(_with_roost_keys(_with_hived_keys(r, hived[r.name]), roost[r.name]) for r in roles)
    first_in_group: dict[str, RoleSpec] = {}
    for role in placed:
        first = first_in_group.setdefault(role.affinity_group, role) if role.affinity_group else role
        if (first.sku, first.pin) != (role.sku, role.pin):
            hived[role.name]["affinityGroupName"].report(
                f"Role {first.name} is in this group too, so both need the same skuType and pinnedCellId."
            )
    return placed


def _check_role_names(section: Field, role_names: Collection[str]) -> None:
    for name, entry in section.entries().items():
        if name not in role_names:
            entry.report(f"The job has no such role.{suggestion(name, role_names)}")


def _with_hived_keys(role: RoleSpec, hived: Field) -> RoleSpec:
    hived.open("skuType", "skuNum", "pinnedCellId", "affinityGroupName")
    hived["skuNum"].integer(0)
    sku, pin = hived.renamed("skuType", "gpuType"), hived.renamed("pinnedCellId", "reservationId")
    if sku.text() and pin.text():
        pin.report("Give either skuType or pinnedCellId: a pinned cell has its own SKU.")
    group = hived["affinityGroupName"]
    return replace(role, sku=_name_if_any(sku), pin=_name_if_any(pin), affinity_group=_name_if_any(group))


def _name_if_any(field: Field) -> str | None:
    return field.name(ONE_LINE) if field.text() else None


def _with_roost_keys(role: RoleSpec, roost: Field) -> RoleSpec:
    roost.closed("constraints", "spread", *DEVICE_KEYS)
    role = with_devices(role, roost)
    constraints = roost["constraints"].items(MAX_CONSTRAINTS)
    return replace(role, constraints=tuple(map(_constraint, constraints)), spread=_spread(roost["spread"]))


def _constraint(constraint: Field) -> Constraint:
    constraint.required().closed("label", "in", "notIn", "soft")
    negated = constraint["notIn"].is_given
    if isinstance(constraint.node, Map) and constraint["in"].is_given == negated:
        constraint.report("Give exactly one of in and notIn.")
    values = constraint["notIn" if negated else "in"].non_empty().items()
    return Constraint(
        label=constraint["label"].required().name(ONE_LINE),
        values=tuple(value.required().name(ONE_LINE) for value in values),
        negated=negated,
        soft=constraint["soft"].flag(False),
    )


def _spread(spread: Field) -> Spread | None:
    if not spread.is_given:
        return None
    if not isinstance(spread.node, Map | List):
        return Spread(spread.choice(_SPREAD_LEVELS))
    spread.closed("over", "maxPer")
    return Spread(spread["over"].required().choice(_SPREAD_LEVELS), spread["maxPer"].integer(1, minimum=1))

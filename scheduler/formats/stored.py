"""JobSpec <-> JSON for the database. Whatever has an order is a list, since jsonb reorders keys."""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields
from typing import Any

from scheduler.core.mounts import StorageUse
from scheduler.core.spec import Constraint, Hook, JobSpec, PriorityClass, RegistryLogin, RoleSpec, Spread
from scheduler.formats.stored_devices import dump_request, load_request

_HOOK_FIELDS = ("start_hooks", "success_hooks")
# Blanks for what differs from job to job, and has no bearing on where and when one runs.
_BLANK_JOB = {"name": "", "description": "", "snapshot": None}
_BLANK_ROLE = {"script": "", "image": "", **{name: [] for name in _HOOK_FIELDS}}


def dump_spec(spec: JobSpec) -> dict[str, Any]:
    document = _without_defaults(spec)
    document["roles"] = [_dump_role(role) for role in spec.roles]
    if spec.storages:
        document["storages"] = [asdict(each) for each in spec.storages]
    if spec.priority_class:
        document["priority_class"] = spec.priority_class.value
    return document


def load_spec(document: Mapping[str, Any]) -> JobSpec:
    values = _with_tuples(document)
    values["roles"] = tuple(map(_load_role, values["roles"]))
    if values.get("storages"):
        values["storages"] = tuple(StorageUse(**each) for each in values["storages"])
    if values.get("priority_class"):
        values["priority_class"] = PriorityClass(values["priority_class"])
    return JobSpec(**values)


def outline_of(document: Mapping[str, Any]) -> dict[str, Any]:
    """A document that is scheduled just as this one is. Many jobs have the same."""
    return {**document, **_BLANK_JOB, "roles": [{**role, **_BLANK_ROLE} for role in document["roles"]]}


def _dump_role(role: RoleSpec) -> dict[str, Any]:
    document = _without_defaults(role)
    document["ports"] = [[label, count] for label, count in role.ports.items()]
    if role.spread:
        document["spread"] = asdict(role.spread)
    if role.devices:
        document["devices"] = dump_request(role.devices)
    if role.registry_login:
        document["registry_login"] = asdict(role.registry_login)
    for name in ("constraints", *_HOOK_FIELDS):
        if name in document:
            document[name] = [_without_defaults(each) for each in document[name]]
    return document


def _load_role(document: Mapping[str, Any]) -> RoleSpec:
    values = _with_tuples(document)
    values["ports"] = dict(values["ports"])
    if "spread" in values:
        values["spread"] = Spread(**values["spread"])
    if "devices" in values:
        values["devices"] = load_request(values["devices"])
    if "registry_login" in values:
        values["registry_login"] = RegistryLogin(**values["registry_login"])
    if "constraints" in values:
        values["constraints"] = tuple(Constraint(**_with_tuples(each)) for each in values["constraints"])
    for name in _HOOK_FIELDS:
        if name in values:
            values[name] = tuple(Hook(**each) for each in values[name])
    return RoleSpec(**values)


def _without_defaults(instance: JobSpec | RoleSpec | Constraint | Hook) -> dict[str, Any]:
    values = ((field, getattr(instance, field.name)) for field in fields(instance))
    return {
        field.name: list(value) if isinstance(value, tuple) else value
        for field, value in values
        if field.default is MISSING or value != field.default
    }


def _with_tuples(document: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in document.items()}

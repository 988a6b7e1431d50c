"""A job as the submission form shows it, and where each of the form's fields is in the YAML."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from scheduler.formats.errors import refusal
from scheduler.formats.numbers import parse_whole_number
from scheduler.formats.quantities import parse_size_mib
from scheduler.formats.text import MAX_BYTES
from scheduler.formats.yaml_nodes import (
    BOOLEANS,
    Map,
    Node,
    Path,
    Scalar,
    children,
    dotted,
    find,
    leaves,
    text_at,
)


@dataclass
class RoleDraft:
    """Numbers are text too, and "" means that the file leaves the field out."""

    original_name: str | None = None  # None for a role that the text does not have yet
    name: str = ""
    instances: str = ""
    image: str = ""
    commands: str = ""
    sku: str = ""
    gpus: str = ""
    cpus: str = ""
    memory_mib: str = ""
    shm_mib: str = ""
    ports: str = ""
    min_failed: str = ""
    min_succeeded: str = ""
    retry_count: str = ""
    added: dict[str, object] = field(default_factory=dict, compare=False)


@dataclass
class JobDraft:
    name: str = ""
    vc: str = ""
    priority_class: str = ""
    retry_count: str = ""
    gang: bool = True
    parameters: list[tuple[str, str]] = field(default_factory=list)
    secrets: list[tuple[str, str]] = field(default_factory=list)
    borrow: bool = False
    backfill: bool = True
    priority: str = ""
    grace_period: str = ""
    max_runtime: str = ""
    lease: str = ""
    roles: list[RoleDraft] = field(default_factory=list)
    # Changed values of the fields that other modules add to the form. They write those themselves.
    added: dict[str, object] = field(default_factory=dict, compare=False)


JOB_PATHS: dict[str, Path] = {
    "name": ("name",),
    "retry_count": ("jobRetryCount",),
    "vc": ("defaults", "virtualCluster"),
    "gang": ("extras", "gangAllocation"),
    "priority_class": ("extras", "hivedScheduler", "jobPriorityClass"),
    "borrow": ("extras", "roost", "borrow"),
    "backfill": ("extras", "roost", "backfill"),
    "priority": ("extras", "roost", "priority"),
    "grace_period": ("extras", "roost", "gracePeriod"),
    "max_runtime": ("extras", "roost", "maxRuntime"),
    "lease": ("extras", "roost", "lease"),
}
JOB_NUMBERS = ("retry_count", "priority")
ROLE_NUMBER_PATHS: dict[str, Path] = {
    "instances": ("instances",),
    "retry_count": ("taskRetryCount",),
    "min_failed": ("completion", "minFailedInstances"),
    "min_succeeded": ("completion", "minSucceededInstances"),
    "gpus": ("resourcePerInstance", "gpu"),
    "cpus": ("resourcePerInstance", "cpu"),
    "memory_mib": ("resourcePerInstance", "memoryMB"),
    "shm_mib": ("extraContainerOptions", "shmMB"),
}
PORTS: Path = ("resourcePerInstance", "ports")
HIVED_ROLES: Path = ("extras", "hivedScheduler", "taskRoles")


def spelt_for_file(attribute: str, typed: str) -> str:
    """1,000 or 8 GB in a field of the form, as digits. What cannot be read stays, for the reader to name."""
    if attribute.endswith("_mib"):
        with suppress(ValueError):
            return str(parse_size_mib(typed))
    if attribute in JOB_NUMBERS or attribute in ROLE_NUMBER_PATHS:
        with suppress(ValueError):
            return str(parse_whole_number(typed))
    return typed


def draft_of(root: Node) -> JobDraft:
    images = image_prerequisites(root)
    draft = JobDraft(
        parameters=[(dotted(path), value) for path, value in values_in(find(root, "parameters"))],
        secrets=[(dotted(path), value) for path, value in values_in(find(root, "secrets"))],
        roles=[role_draft_of(root, name, images) for name in keys_of(find(root, "taskRoles"))],
    )
    for name, path in JOB_PATHS.items():
        default, text = getattr(draft, name), text_at(root, *path)
        setattr(draft, name, BOOLEANS.get(text, default) if isinstance(default, bool) else text)
    return draft


def role_draft_of(root: Node, name: str, images: Mapping[str, str | int]) -> RoleDraft:
    role = find(root, "taskRoles", name)
    image = images.get(text_at(role, "dockerImage"))
    return RoleDraft(
        added={},
        original_name=name,
        name=name,
        image="" if image is None else text_at(root, "prerequisites", image, "uri"),
        commands="\n".join(command_items(find(role, "commands"))),
        sku=text_at(root, *sku_path(root, name)),
        ports=", ".join(f"{label}:{text_at(role, *PORTS, label)}" for label in keys_of(find(role, *PORTS))),
        **{attribute: text_at(role, *path) for attribute, path in ROLE_NUMBER_PATHS.items()},
    )


def keys_of(node: Node | None) -> list[str]:
    return list(node.entries) if isinstance(node, Map) else []


def values_in(section: Node | None) -> list[tuple[Path, str]]:
    if not isinstance(section, Map):
        return []
    values = [(path, text_at(scalar)) for path, scalar in leaves(section)]
    # Every dotted name repeats those of its parents, so a small file can make for a huge form.
    if sum(len(dotted(path)) for path, _ in values) > 2 * MAX_BYTES:
        raise refusal("These names are too long and too many to show in the form.", section.line)
    return values


def command_items(commands: Node | None) -> list[str]:
    if isinstance(commands, Scalar):
        return [text_at(commands).strip()]
    return [text_at(item).strip() for _, item in children(commands)]


def sku_path(root: Node, role_name: str) -> Path:
    has_old_spelling = text_at(root, *HIVED_ROLES, role_name, "gpuType")
    return (*HIVED_ROLES, role_name, "gpuType" if has_old_spelling else "skuType")


def image_prerequisites(root: Node) -> dict[str, str | int]:
    """The position of each dockerimage prerequisite, by name."""
    declared = reversed(children(find(root, "prerequisites")))
    return {text_at(each, "name"): step for step, each in declared if text_at(each, "type") == "dockerimage"}

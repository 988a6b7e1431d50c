"""The cluster's hardware, nodes, VCs and quotas. Changes apply live and stop no job by themselves."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from django.db import transaction

from scheduler.core.hardware import Hardware, Quota, find_shortfalls
from scheduler.core.setup import Setup
from scheduler.formats.stored_hardware import dump_hardware
from scheduler.models import AlertRule, Cluster, Group, Node, NodeHold, VirtualCluster
from scheduler.models.accounts import ADMIN_GROUP, DEFAULT_GROUP
from scheduler.models.attempts import new_uid
from scheduler.models.policy import POLICY_FIELDS
from scheduler.services import announce
from scheduler.services.errors import Conflict, Refused
from scheduler.services.validation import save_checked

SCHEDULING_FIELDS = (
    *POLICY_FIELDS,
    "max_runtime_seconds",
    "max_queue_seconds",
    "lease_seconds",
    "max_lease_seconds",
)
RESERVED_LABELS = ("node", "sku")
MAX_LABELS = 200
_LABEL_NAME = re.compile("[A-Za-z0-9][A-Za-z0-9._/-]{0,316}")  # any Kubernetes label's name fits
_MAX_LABEL_VALUE = 253


def current_setup() -> Setup:
    return setup_at(Cluster.objects.current().setup_version)


@lru_cache(maxsize=2)
def setup_at(version: str) -> Setup:
    vcs = VirtualCluster.objects.prefetch_related("limits__user")
    return Setup(
        Cluster(setup_version=version).hardware,
        {vc.name: vc.quota for vc in vcs},
        {node.name: node.setup for node in Node.objects.all()},
        {vc.name: vc.policy_with(vc.limits.all()) for vc in vcs},
        tuple(row.hold for row in NodeHold.objects.standing()),
        Cluster.objects.current().reclaim_grace_seconds,
    )


def install_cluster(
    hardware: Hardware, quotas: Mapping[str, Quota], *, is_simulated: bool, source_digest: str = ""
) -> None:
    """Replace the hardware and all quotas. A VC that `quotas` leaves out keeps its jobs but owns nothing."""
    check_quotas(hardware, quotas)
    with changing() as cluster:
        cluster.hardware_document, cluster.is_simulated = dump_hardware(hardware), is_simulated
        cluster.source_digest = source_digest
        cluster.save(update_fields=["hardware_document", "is_simulated", "source_digest"])
        names = set(hardware.node_names)
        Node.objects.filter(
            pk__in=[node.pk for node in Node.objects.all() if node.name not in names]
        ).delete()
        Node.objects.bulk_create([Node(name=name) for name in hardware.node_names], ignore_conflicts=True)
        VirtualCluster.objects.update(cells={}, pins=[])
        for name, quota in quotas.items():
            _store_vc(VirtualCluster.objects.filter(name=name).first() or VirtualCluster(name=name), quota)


def save_vc(vc: VirtualCluster, quota: Quota) -> VirtualCluster:
    """Create or update a VC with this quota. Refused, with the reason, if it exceeds the hardware."""
    with changing() as cluster:
        others = {each.name: each.quota for each in VirtualCluster.objects.all() if each.pk != vc.pk}
        check_name(vc)
        check_quotas(cluster.hardware, {**others, vc.name: quota})
        _store_vc(vc, quota)
    return vc


def save_policy(vc: VirtualCluster) -> None:
    """Store only its scheduling settings, which leaves a quota edit made meanwhile alone."""
    if vc.lease_seconds > vc.max_lease_seconds:
        raise Refused("The lease cannot be longer than the longest lease.", "lease_seconds")
    with changing():
        save_checked(vc, only=SCHEDULING_FIELDS)


def delete_vc(vc: VirtualCluster) -> None:
    with changing():
        if vc.jobs.exists():
            raise Refused(f"VC {vc} has jobs, whose history would be lost. Set its quota to zero instead.")
        for rule in AlertRule.objects.filter(vcs=vc):
            if rule.vcs.count() == 1:  # with none it would cover all
                raise Refused(f"The alert rule {rule} covers only VC {vc}. Change or delete that first.")
        Group.objects.filter(name=vc.name, is_admin=False).exclude(name=DEFAULT_GROUP).delete()
        vc.delete()


def save_node(node: Node) -> None:
    with changing():
        save_checked(node)


def configure_node(node: Node, max_tasks: int, labels: Mapping[str, str]) -> None:
    """Store only what admins set, which leaves what an executor reports of the node alone."""
    if labels != node.labels:
        _check_labels(labels)
    node.max_tasks, node.labels = max_tasks, dict(labels)
    with changing():
        save_checked(node, only=["max_tasks", "labels"])


def set_reclaim_grace(seconds: int) -> None:
    with changing() as cluster:
        cluster.reclaim_grace_seconds = seconds
        save_checked(cluster, only=["reclaim_grace_seconds"])


def set_reason_backoff(seconds: int) -> None:
    with changing() as cluster:
        cluster.reason_backoff_seconds = seconds
        save_checked(cluster, only=["reason_backoff_seconds"])


@contextmanager
def changing() -> Iterator[Cluster]:
    """Under the cluster row's lock, so that two edits cannot each pass the check and fail it together."""
    with transaction.atomic():
        Cluster.objects.current()
        yield Cluster.objects.defer("hardware_document").select_for_update().get()
        Cluster.objects.update(setup_version=new_uid())
        announce.wake_scheduler()


def _store_vc(vc: VirtualCluster, quota: Quota) -> None:
    _check_not_reserved(vc.name)
    vc.cells = {path: count for path, count in quota.cells.items() if count}
    vc.pins = list(quota.pins)
    save_checked(vc)
    group, _ = Group.objects.get_or_create(name=vc.name, defaults={"description": f"Members of VC {vc}"})
    group.vcs.add(vc)


def check_name(vc: VirtualCluster) -> None:
    _check_not_reserved(vc.name)
    if vc.pk is None and (twin := VirtualCluster.objects.filter(name__iexact=vc.name).first()):
        raise Conflict(f"There is already a VC named {twin}.", "name")


def _check_not_reserved(name: str) -> None:
    if name == ADMIN_GROUP or Group.objects.filter(name=name, is_admin=True).exists():
        raise Conflict(f"{name} is the admins' group, so no VC can have that name.", "name")


def _check_labels(labels: Mapping[str, str]) -> None:
    if len(labels) > MAX_LABELS:
        raise Refused(f"A node can have at most {MAX_LABELS} labels.", "labels")
    for name, value in labels.items():
        if name in RESERVED_LABELS:
            raise Refused(f"Roost sets the label {name} itself. Choose another name.", "labels")
        if not _LABEL_NAME.fullmatch(name):
            rule = "up to 317 letters, digits and . _ / -, beginning with a letter or digit"
            raise Refused(f"“{name[:40]}” is no label name. Use {rule}.", "labels")
        if len(value) > _MAX_LABEL_VALUE or not value.isprintable():
            message = f"The value of {name} must be one line of at most {_MAX_LABEL_VALUE} characters."
            raise Refused(message, "labels")


def check_quotas(hardware: Hardware, quotas: Mapping[str, Quota]) -> None:
    pin_owners: dict[str, str] = {}
    for name, quota in quotas.items():
        for path, count in quota.cells.items():
            if path not in hardware.paths:
                raise Refused(f"The cluster has no cells of type {path}.")
            if count < 0:
                raise Refused(f"The number of {path} cells cannot be negative.")
        for pin in quota.pins:
            if pin not in hardware.pins:
                raise Refused(f"The cluster has no pinned cell {pin}.")
            if pin in pin_owners:
                raise Refused(f"The pinned cell {pin} already belongs to VC {pin_owners[pin]}.")
            pin_owners[pin] = name
    if shortfalls := find_shortfalls(hardware, quotas):
        raise Refused(" ".join(map(str, shortfalls)))

"""Keeps the stored nodes, their holds and the hardware in step with the machines that Kubernetes reports."""

import logging
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from django.db import transaction

from scheduler.core.discovery import Draft, Machine, PoolShape, declared_amounts
from scheduler.core.liveness import Liveness, recovered
from scheduler.formats.durations import format_duration
from scheduler.models import Cluster, ElasticPool, Installation, Node, NodeHold
from scheduler.models.attempts import new_uid
from scheduler.services import hardware, holds, node_devices, setup
from scheduler.services.notifications import Message, tell_admins

logger = logging.getLogger(__name__)

CORDONED, SUSPECT = "kubernetes", "suspect"  # the sources of its holds


class MachineSync:
    def __init__(self, lost_after_seconds: float) -> None:
        self._liveness = Liveness(lost_after_seconds)
        self._synced: object = None

    def look_away(self) -> None:
        """Nothing is known for now. The time until the next step counts against no node."""
        self._liveness.look_away()

    def step(self, machines: Sequence[Machine], now: float) -> None:
        present = {machine.name: machine for machine in machines}
        for name in self._liveness.look({each.name for each in machines if each.silence}, now):
            _report_flapping(name)
        installation, busy = Installation.objects.current(), hardware.busy_nodes()
        inputs = (present, self._liveness.lost, busy, installation.new_nodes_vc)
        if (inputs, Cluster.objects.current().setup_version) == self._synced:
            return
        self._judge(present, busy)
        # In one transaction, or a cycle could use a new node before it has its holds.
        with transaction.atomic():
            with hardware.editing() as draft:
                pools = [pool.shape for pool in ElasticPool.objects.all()]
                draft.take_in(machines, pools, hardware.busy_nodes(), installation.new_nodes_vc)
            _describe(draft, present, pools)
            node_devices.store_found({name: machine.devices for name, machine in present.items()})
            self._hold(draft.hardware.node_names, present)
            self._synced = inputs, Cluster.objects.current().setup_version

    def _judge(self, present: Mapping[str, Machine], busy: set[str]) -> None:
        lost, limit = _lost_nodes(), format_duration(int(self._liveness.lost_after))
        known = set(Cluster.objects.current().hardware.node_names)
        if silent := (self._liveness.lost & known) - lost:
            holds.lose_nodes(silent, f"It was silent for {limit}.")
        if removed := (busy & known) - present.keys() - lost:
            holds.lose_nodes(removed, "It was removed from Kubernetes.")
        for name in recovered(lost, present, known):
            holds.release_lost_node(name)

    def _hold(self, names: Sequence[str], present: Mapping[str, Machine]) -> None:
        machines = [present[name] for name in names if name in present]
        hardware.hold_absent([name for name in names if name not in present])
        holds.sync_system_holds(
            SUSPECT, {each.name: self._why_suspect(each) for each in machines if each.silence}
        )
        holds.sync_system_holds(CORDONED, {each.name: why for each in machines if (why := _why_closed(each))})

    def _why_suspect(self, machine: Machine) -> str:
        flapping = " It keeps coming and going." if self._liveness.is_flapping(machine.name) else ""
        return f"Not ready in Kubernetes.{flapping} {machine.silence}"[:200]


def _report_flapping(name: str) -> None:
    subject, advice = f"Node {name} keeps falling silent and coming back", "Check its network and load."
    logger.warning("%s. %s", subject, advice)
    with transaction.atomic():
        tell_admins(Message(new_uid(), "node", subject, advice, f"/admin/nodes/?{urlencode({'q': name})}"))


def _lost_nodes() -> set[str]:
    return set(NodeHold.objects.standing().filter(source=holds.LOST).values_list("node", flat=True))


def _describe(draft: Draft, present: Mapping[str, Machine], pools: Sequence[PoolShape]) -> None:
    declared = declared_amounts(draft.hardware)
    for node in Node.objects.all():
        before = (node.address, node.max_tasks, node.labels, node.used_by_others, node.has_device_plugin)
        if machine := present.get(node.name):
            node.address, node.labels = machine.address, _usable(machine.labels)
            node.has_device_plugin = machine.has_device_plugin
            node.max_tasks = min(node.max_tasks, machine.allocatable.tasks) or node.max_tasks
            taken = machine.taken_from(declared[node.name]._replace(tasks=node.max_tasks))
            node.used_by_others = {resource: amount for resource, amount in taken._asdict().items() if amount}
        else:
            node.address, node.used_by_others = node.name, {}
            node.labels = next(
                (_usable({p.label: p.value}) for p in pools if p.is_slot(node.name)), node.labels
            )
        if (node.address, node.max_tasks, node.labels, node.used_by_others, node.has_device_plugin) != before:
            setup.save_node(node)


def _usable(labels: Mapping[str, str]) -> dict[str, str]:
    """Where there are too many, those of feature discovery go, which have the longest names."""
    names = sorted(labels.keys() - {*setup.RESERVED_LABELS}, key=lambda name: (len(name), name))
    return {name: labels[name] for name in names[: setup.MAX_LABELS]}


def _why_closed(machine: Machine) -> str:
    if machine.is_cordoned:
        return "Cordoned in Kubernetes."
    return f"Tainted in Kubernetes: {', '.join(machine.taints)}."[:200] if machine.taints else ""

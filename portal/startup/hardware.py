"""Where a start gets its nodes: a cluster file, Kubernetes, the demo's sample or this machine."""

import hashlib
import logging
from collections import Counter
from pathlib import Path

import click
from django.conf import settings

from portal.demo import samples
from scheduler.core.hardware import Hardware, Quota
from scheduler.executors.interface import Unreachable
from scheduler.executors.local.discovery import discover_devices, discover_machine
from scheduler.formats.cluster import MAX_CLUSTER_BYTES, parse_cluster
from scheduler.formats.errors import FormatError
from scheduler.models import Cluster, VirtualCluster
from scheduler.services import node_devices, setup
from scheduler.services.errors import Refused
from scheduler.services.hardware import choose_receiver

logger = logging.getLogger(__name__)

_SAMPLE = "sample"  # in place of a file's digest


def install_hardware(
    cluster: Cluster, file: Path | None, *, is_demo: bool, is_kubernetes: bool, is_first_start: bool
) -> None:
    if file:
        _install_file(cluster, file, is_demo, is_kubernetes)
    if is_kubernetes:
        _discover_kubernetes(is_first_start)
    elif not is_demo:
        had_a_file = cluster.source_digest and len(cluster.hardware.node_names) == 1
        if not (file or had_a_file):
            _install_this_machine(cluster)
        node_devices.store_found(dict.fromkeys(setup.current_setup().nodes, discover_devices()))
    elif is_first_start and not file:
        sample = parse_cluster(samples.CLUSTER_FILE.read_bytes())
        setup.install_cluster(sample.hardware, sample.quotas, is_simulated=True, source_digest=_SAMPLE)


def _discover_kubernetes(is_first_start: bool) -> None:
    from scheduler.services.cluster_watch import discover_once

    if not VirtualCluster.objects.exists():
        setup.install_cluster(Hardware(), {"default": Quota()}, is_simulated=False)
    try:
        discover_once(settings.KUBERNETES)
    except Refused as refusal:
        raise click.ClickException(str(refusal)) from None
    except Unreachable as error:
        if is_first_start:
            raise click.ClickException(f"Cannot use Kubernetes. {error}") from None
        logger.warning("Roost starts without Kubernetes, and keeps trying. %s", error)


def _install_file(cluster: Cluster, path: Path, is_demo: bool, is_kubernetes: bool) -> None:
    """An unchanged file is left alone, so that quotas edited in the portal survive a restart."""
    if cluster.source_digest == _SAMPLE:
        raise click.ClickException("This data belongs to the sample demo. Choose another --data.")
    with path.open("rb") as source:
        content = source.read(MAX_CLUSTER_BYTES + 1)
    digest = hashlib.sha256(content).hexdigest()
    if digest == cluster.source_digest:
        return
    try:
        file = parse_cluster(content)
    except FormatError as error:
        raise click.ClickException("\n".join(f"{path}: {problem}" for problem in error.problems)) from None
    if not (is_demo or is_kubernetes) and len(file.hardware.node_names) > 1:
        raise click.ClickException(
            f"{path} has several nodes, but tasks run on this one. Add --kubeconfig, or --demo to play them."
        )
    try:
        setup.install_cluster(file.hardware, file.quotas, is_simulated=is_demo, source_digest=digest)
        node_devices.declare_all(file.devices)
    except Refused as refusal:
        raise click.ClickException(f"{path}: {refusal}") from None
    choose_receiver("")


def _install_this_machine(cluster: Cluster) -> None:
    hardware = node_devices.with_described_skus(discover_machine())
    if hardware == cluster.hardware:
        return
    if quotas := {vc.name: vc.quota for vc in VirtualCluster.objects.all()}:
        try:
            setup.install_cluster(hardware, quotas, is_simulated=False)
            return
        except Refused as refusal:
            # A driver that is not up yet must not cost the teams their quotas.
            if len(quotas) > 1:
                raise click.ClickException(
                    f"This machine's hardware has changed and the quotas no longer fit it. {refusal} "
                    "Restore the hardware, or give new quotas with --cluster FILE."
                ) from None
    everything = Quota(dict(Counter(root.type for root in hardware.roots)))
    setup.install_cluster(hardware, {next(iter(quotas), "default"): everything}, is_simulated=False)

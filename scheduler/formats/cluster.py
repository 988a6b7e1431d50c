"""HiveD's cluster file -> hardware and quotas."""

from collections import Counter
from dataclasses import dataclass, replace

import yaml

from scheduler.core.devices import NodeDevices
from scheduler.core.hardware import Hardware, Quota, find_shortfalls
from scheduler.formats.cell_types import MAX_CELLS
from scheduler.formats.errors import FormatError, ProblemLog, refusal
from scheduler.formats.fields import NAME, Field
from scheduler.formats.node_devices import read_cluster_devices
from scheduler.formats.physical_cells import read_hardware
from scheduler.formats.spelling import suggestion
from scheduler.formats.stored_devices import dump_devices
from scheduler.formats.stored_hardware import dump_hardware
from scheduler.formats.text import decode
from scheduler.formats.yaml_nodes import Map, Node, Scalar, find, is_null, written_nodes
from scheduler.formats.yaml_reader import read_yaml

MAX_CLUSTER_BYTES = 16 * 2**20
MAX_CLUSTER_VALUES = 1_000_000
MAX_VCS = 1_000

# Settings of the HiveD process, which mean nothing to Roost.
_IGNORED_KEYS = (
    "kubeApiServerAddress",
    "kubeConfigFilePath",
    "webServerAddress",
    "forcePodBindThreshold",
    "waitingPodSchedulingBlockMilliSec",
)


@dataclass(frozen=True, slots=True)
class ClusterFile:
    hardware: Hardware
    quotas: dict[str, Quota]
    devices: dict[str, NodeDevices] | None = None  # by node; None if the file says nothing of them


def parse_cluster(data: bytes | str) -> ClusterFile:
    """Read a cluster, or raise a FormatError. Cells are checked once the types are sound, then quotas."""
    root = _read_document(decode(data, MAX_CLUSTER_BYTES))
    if is_null(root):
        raise refusal("The file is empty.")
    if not isinstance(root, Map):
        raise refusal("A cluster file is a YAML map with physicalCluster and virtualClusters.", root.line)
    document = Field(root, ProblemLog(), line=root.line)
    document.closed("physicalCluster", "virtualClusters", "nodeDevices", *_IGNORED_KEYS)
    hardware = read_hardware(document["physicalCluster"])
    quotas = _read_quotas(document["virtualClusters"], hardware)
    section = document["nodeDevices"]
    devices = read_cluster_devices(section, hardware) if section.is_given else None
    document.log.raise_if_any()
    return ClusterFile(hardware, quotas, devices)


def write_cluster(file: ClusterFile) -> str:
    """What `parse_cluster` reads back the same."""
    vcs = {
        name: {
            "virtualCells": [{"cellType": path, "cellNumber": count} for path, count in quota.cells.items()],
            "pinnedCells": [{"pinnedCellId": pin} for pin in quota.pins],
        }
        for name, quota in file.quotas.items()
    }
    document = {"physicalCluster": dump_hardware(file.hardware), "virtualClusters": vcs}
    if file.devices is not None:
        document["nodeDevices"] = {node: dump_devices(each) for node, each in file.devices.items()}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=200)


def _read_document(text: str) -> Node:
    """The HiveD document, which OpenPAI nests as a string in its services configuration."""
    outer = _read_yaml(text)
    nested = find(outer, "hivedscheduler", "config")
    if not isinstance(nested, Scalar):
        return nested or outer
    if nested.style == "|":
        # Blank lines in place of the outer ones make every line number that of the file.
        return _read_yaml("\n" * nested.source.line + nested.text)
    try:
        root = _read_yaml(nested.text)
    except FormatError as error:
        raise FormatError(replace(problem, line=nested.line) for problem in error.problems) from None
    for node in written_nodes(root):
        node.line = nested.line
    return root


def _read_yaml(text: str) -> Node:
    return read_yaml(text, MAX_CLUSTER_VALUES, MAX_CLUSTER_BYTES)


def _read_quotas(section: Field, hardware: Hardware) -> dict[str, Quota]:
    vcs = section.entries(NAME)
    if len(vcs) > MAX_VCS:
        raise refusal(f"A cluster can have at most {MAX_VCS:,} VCs.", section.line, section.path)
    pin_owners: dict[str, str] = {}
    last_claims: dict[str, Field] = {}
    quotas = {}
    for name, vc in vcs.items():
        vc.closed("virtualCells", "pinnedCells", "reservedCells")
        cells = _read_cells(vc["virtualCells"], hardware, last_claims)
        pins = _read_pins(vc.renamed("pinnedCells", "reservedCells"), hardware, name, pin_owners)
        quotas[name] = Quota(cells, pins)
    for shortfall in find_shortfalls(hardware, quotas):
        last_claims.get(shortfall.path, section).report(str(shortfall))
    return quotas


def _read_cells(section: Field, hardware: Hardware, last_claims: dict[str, Field]) -> dict[str, int]:
    cells: Counter[str] = Counter()
    for claim in section.items():
        path = claim.required().closed("cellType", "cellNumber")["cellType"].required().text()
        count = claim["cellNumber"].required().integer(0, maximum=MAX_CELLS)
        if path in hardware.paths:
            cells[path] += count
            last_claims[path] = claim["cellNumber"]
        elif claim["cellType"].is_given:
            candidates = [each for each in hardware.paths if each.endswith(f".{path}")]
            advice = f" Did you mean {candidates[0]}?" if candidates else suggestion(path, hardware.paths)
            claim["cellType"].report(f"No physical cell has this dotted path of types.{advice}")
    return dict(+cells)


def _read_pins(section: Field, hardware: Hardware, vc: str, owners: dict[str, str]) -> tuple[str, ...]:
    pins = []
    for claim in section.items():
        claim.required().closed("pinnedCellId", "reservationId")
        field = claim.renamed("pinnedCellId", "reservationId").required()
        pin = field.text()
        if pin in owners:
            field.report(f"VC {owners[pin]} owns this pinned cell already.")
        elif pin in hardware.pins:
            owners[pin] = vc
            pins.append(pin)
        elif field.is_given:
            field.report(f"No physical cell has this id.{suggestion(pin, hardware.pins)}")
    return tuple(pins)

import json
import textwrap

import pytest

from scheduler.core.hardware import Hardware, Quota, Sku
from scheduler.formats.cluster import parse_cluster
from scheduler.formats.stored_hardware import dump_hardware, load_hardware

CLUSTER = """\
physicalCluster:
  skuTypes:
    V100: {gpu: 1, cpu: 4500m, memory: 54Gi}
  cellTypes:
    PAIR: {childCellType: V100, childCellNumber: 2}
    NODE: {childCellType: PAIR, childCellNumber: 2, isNodeLevel: true}
    POOL: {childCellType: NODE, childCellNumber: 2}
  physicalCells:
    - cellType: POOL
      cellChildren:
        - cellAddress: 10.10
        - cellAddress: node2
          cellChildren:
            - cellChildren: [{cellAddress: 7}, {cellAddress: 5}]
            - pinnedCellId: pin
virtualClusters:
  vision:
    virtualCells:
      - {cellType: POOL.NODE, cellNumber: 1}
  speech:
    virtualCells:
      - {cellType: POOL.NODE.PAIR.V100, cellNumber: 2}
    pinnedCells:
      - {pinnedCellId: pin}
"""


def nested(text):
    return "cluster: {}\nhivedscheduler:\n  config: |\n" + textwrap.indent(text, "    ")


def with_second_chain(sku):
    text = CLUSTER.replace("  cellTypes:\n", f"    OTHER: {sku}\n  cellTypes:\n")
    node_type = "    SOLO: {childCellType: OTHER, childCellNumber: 1, isNodeLevel: true}\n"
    root = "    - {cellType: SOLO, cellAddress: '10.10'}\n"
    return text.replace("  physicalCells:\n", f"{node_type}  physicalCells:\n{root}")


def test_omitted_children_are_numbered_within_their_node():
    cluster = parse_cluster(CLUSTER)
    nodes = cluster.hardware.roots[0].children
    gpus = {node.address: [cell.address for cell in node.walk() if not cell.children] for node in nodes}
    assert gpus == {"10.10": ["0", "1", "2", "3"], "node2": ["7", "5", "2", "3"]}
    assert cluster.hardware.skus == {"V100": Sku("V100", 1, 4500, 54 * 1024)}
    assert cluster.quotas == {
        "vision": Quota({"POOL.NODE": 1}),
        "speech": Quota({"POOL.NODE.PAIR.V100": 2}, ("pin",)),
    }


def test_nested_files_and_old_spellings_read_the_same():
    old = CLUSTER.replace("skuTypes", "gpuTypes").replace("pinnedCellId", "reservationId")
    assert parse_cluster(old.replace("pinnedCells", "reservedCells")) == parse_cluster(CLUSTER)
    assert parse_cluster(nested(CLUSTER)) == parse_cluster(CLUSTER)


def test_a_sku_without_an_entry_gets_the_default_size():
    text = CLUSTER.replace("    V100: {gpu: 1, cpu: 4500m, memory: 54Gi}\n", "")
    assert parse_cluster(text).hardware.skus == {"V100": Sku("V100", 1, 4000, 8192)}


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("gpu: 1", "gpu: 2", 3, "0 or 1 GPU"),
        ("54Gi", "54GB", 3, "Kubernetes quantity"),
        ("54Gi", "8192", 3, "means bytes"),
        ("54Gi", "54Pi", 6, "too much CPU or memory"),
        ("childCellType: V100", "childCellType: v100", 5, "Did you mean V100?"),
        ("childCellType: V100", "childCellType: POOL", 5, "contains itself"),
        ("V100, childCellNumber: 2", "V100, childCellNumber: 2, isNodeLevel: true", 6, "node level already"),
        ("V100, childCellNumber: 2", "V100, childCellNumber: 9999", 6, "at most 1,024 leaf cells"),
        ("NODE, childCellNumber: 2", "NODE, childCellNumber: 400000", 9, "at most 500,000 cells"),
        ("NODE, childCellNumber: 2", "NODE, childCellNumber: 3", 10, "is 3, but this cell lists 2"),
        ("cellType: POOL\n", "cellType: PAIR\n", 9, "a node or larger"),
        ("cellType: POOL\n", "cellType: POLL\n", 9, "Did you mean POOL?"),
        ("cellAddress: 10.10", "{}", 11, "needs its name"),
        ("node2", "10.10", 12, "Line 11 has this node already"),
        ("cellAddress: 5", "cellAddress: 3", 12, "GPU 3 twice"),
        ("cellAddress: 5", "cellAddress: five", 14, "index"),
        ("cellAddress: node2", "cellAddress: node2\n          pinnedCellId: outer", 16, "cannot be nested"),
        ("{cellAddress: 7}", "{cellAddress: 7, pinnedCellId: pin}", 15, "line 14 has this id already"),
        ("POOL.NODE, cellNumber: 1", "POOL.NODE, cellNumber: 2", 19, "hardware has 1 left"),
        ("POOL.NODE, cellNumber: 1", "NODE, cellNumber: 1", 19, "Did you mean POOL.NODE?"),
        ("V100, cellNumber: 2", "V100, cellNumber: 3", 22, "hardware has 2 left"),
        ("{pinnedCellId: pin}", "{pinnedCellId: pine}", 24, "Did you mean pin?"),
        ("  vision:\n", "  vision:\n    pinnedCells: [{pinnedCellId: pin}]\n", 25, "VC vision owns"),
        ("  speech:", "  vision:", 20, "Duplicate key: line 17"),
    ],
)
def test_a_mistake_is_reported_at_its_line_plain_or_nested(problems_of, old, new, line, cause):
    text = CLUSTER.replace(old, new)
    problem = problems_of(parse_cluster, text)[0]
    assert (problem.line, problems_of(parse_cluster, nested(text))[0].line) == (line, line + 3)
    assert cause in problem.message


def test_a_node_may_be_in_two_chains_but_a_gpu_may_not(problems_of):
    assert parse_cluster(with_second_chain("{cpu: 1, memory: 1Gi}")).hardware.node_names == ("10.10", "node2")
    (problem,) = problems_of(parse_cluster, with_second_chain("{gpu: 1, cpu: 1, memory: 1Gi}"))
    assert "GPU 0 twice" in problem.message


def test_stored_hardware_round_trips_without_its_generated_cells():
    hardware = parse_cluster(CLUSTER).hardware
    document = json.loads(json.dumps(dump_hardware(hardware), sort_keys=True))
    assert load_hardware(document) == hardware
    assert document["physicalCells"][0]["cellChildren"][0] == {"cellAddress": "10.10"}
    assert parse_cluster(json.dumps({"physicalCluster": document})).hardware == hardware
    assert load_hardware(dump_hardware(Hardware())) == Hardware()


def test_five_thousand_nodes_of_eight_gpus_load():
    types = CLUSTER[: CLUSTER.index("    - cellType")].replace(
        "PAIR, childCellNumber: 2", "PAIR, childCellNumber: 4"
    )
    nodes = "".join(f"    - {{cellType: NODE, cellAddress: node-{number}}}\n" for number in range(5000))
    quota = "virtualClusters: {default: {virtualCells: [{cellType: NODE, cellNumber: 5000}]}}"
    cluster = parse_cluster(types + nodes + quota)
    assert cluster.quotas["default"].leaves_by_sku(cluster.hardware) == {"V100": 40_000}

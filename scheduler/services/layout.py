"""The hardware node by node, for those who show or count it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.hardware import Chain, PhysicalCell, Sku
from scheduler.models import Cluster


@dataclass(frozen=True, slots=True)
class NodePart:
    """A node's leaves in one chain. Most nodes are a single part."""

    node: str
    chain: Chain
    leaves: tuple[str, ...]  # addresses, which for a GPU SKU are GPU indices

    @property
    def gpus(self) -> list[int]:
        return [int(leaf) for leaf in self.leaves] if self.chain.sku.gpus else []

    @property
    def amounts(self) -> Amounts:
        return NOTHING.plus(leaf_amounts(self.chain.sku), len(self.leaves))


def leaf_amounts(sku: Sku) -> Amounts:
    return Amounts(sku.gpus, sku.cpu_milli, sku.memory_mib)


def leaves_filled(amounts: Amounts, sku: Sku) -> float:
    """How many leaves these amounts take up, judged by the scarcest resource."""
    return max(
        (have / each for have, each in zip(amounts, leaf_amounts(sku), strict=True) if each), default=0
    )


def node_parts(cluster: Cluster) -> tuple[NodePart, ...]:
    return _parts_at(cluster.setup_version)


@lru_cache(maxsize=2)
def _parts_at(setup_version: str) -> tuple[NodePart, ...]:
    hardware = Cluster(setup_version=setup_version).hardware
    return tuple(part for root in hardware.roots for part in _parts_under(root, hardware.chains[root.type]))


def _parts_under(root: PhysicalCell, chain: Chain) -> Iterator[NodePart]:
    for cell in root.walk():
        if cell.type == chain.types[chain.node_level]:
            leaves = tuple(leaf.address for leaf in cell.walk() if leaf.type == chain.sku.name)
            yield NodePart(cell.address, chain, leaves)

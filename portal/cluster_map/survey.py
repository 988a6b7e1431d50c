"""Every node's tile, as one viewer may see it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from portal.cluster_map.occupants import Occupant, keepers_by_gpu, occupants_by_part
from portal.cluster_map.tiles import Tile
from scheduler.core.amounts import NOTHING, Amounts
from scheduler.models import Cluster, Node, User
from scheduler.services.layout import NodePart, node_parts
from scheduler.services.outages import outages_by_node


def parts_in_order(cluster: Cluster) -> list[NodePart]:
    return sorted(node_parts(cluster), key=lambda part: (not part.chain.sku.gpus, part.chain.sku.name))


def tiles_for(
    parts: Sequence[NodePart], shown: Sequence[NodePart], user: User
) -> tuple[list[Tile], list[Tile]]:
    """All tiles, which tell what is free, and those that are shown, which tell everything."""
    nodes = {node.name: node for node in Node.objects.all()}
    occupants = occupants_by_part(user, {part.node for part in shown})
    keepers, outages = keepers_by_gpu(user), outages_by_node()
    tasks: Counter[str] = Counter()
    for (name, _), found in occupants.items():
        tasks[name] += len(found)
    siblings: dict[str, list[NodePart]] = {}
    for part in parts:
        siblings.setdefault(part.node, []).append(part)
    tiles = []
    for part in parts:
        if node := nodes.get(part.node):
            present = occupants.get((part.node, part.chain.name), [])
            kept = _kept(part, present, keepers) if keepers else []
            has_slot = tasks[part.node] < node.max_tasks
            outside = _outside(node, part, siblings[part.node])
            tiles.append(Tile(part, node, present + kept, has_slot, outages.get(part.node, ()), outside))
    in_view = {(part.node, part.chain.name) for part in shown}
    return tiles, [tile for tile in tiles if (tile.part.node, tile.part.chain.name) in in_view]


def _kept(
    part: NodePart, present: Sequence[Occupant], keepers: Mapping[tuple[str, int], Occupant]
) -> list[Occupant]:
    """A borrower may use a kept GPU meanwhile."""
    idle = set(part.gpus).difference(gpu for each in present for gpu in each.gpus)
    return [keepers[part.node, gpu] for gpu in sorted(idle) if (part.node, gpu) in keepers]


def _outside(node: Node, part: NodePart, siblings: Sequence[NodePart]) -> Amounts:
    """A node's parts bear what others use of it by their size."""
    if not node.used_by_others:
        return NOTHING
    whole = Amounts.total(each.amounts for each in siblings)
    shares = zip(node.setup.used_by_others, part.amounts, whole, strict=True)
    return Amounts._make(math.ceil(used * own / total) if total else 0 for used, own, total in shares)

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from portal.charts.source import Source
from portal.cluster_map.occupants import Activity, CellState
from portal.cluster_map.shares import vc_shares
from portal.cluster_map.survey import parts_in_order, tiles_for
from portal.cluster_map.tiles import Tile
from portal.pages.access import viewer
from scheduler.core.amounts import exact_gpus
from scheduler.core.hardware import Sku
from scheduler.models import Cluster, VirtualCluster
from scheduler.services.capacity import cluster_health
from scheduler.services.outages import HoldState

NODES_PER_PAGE = 200
_FEW_CELLS = 200  # up to here there is room to draw them large
_USUAL = set(CellState) - {CellState.OUTSIDE}  # in the legend even where no cell has them


@dataclass(frozen=True, slots=True)
class SkuGroup:
    sku: Sku
    tiles: Sequence[Tile]  # those on this page
    nodes: int
    leaves: int
    roomiest: Tile | None

    @property
    def free_part(self) -> float:
        """The most that is left of any shared GPU on this page, beside CPU and memory."""
        cells = (cell for tile in self.tiles if any(tile.free) for cell in tile.cells if not cell.outages)
        return exact_gpus(max((1 - (cell.shared_part or 1) for cell in cells), default=0))


def cluster_map(request: HttpRequest) -> HttpResponse:
    return render(request, "cluster_map/page.html", _picture(request))


@never_cache
def refreshed_map(request: HttpRequest) -> HttpResponse:
    return render(request, "cluster_map/map.html", _picture(request))


@never_cache
def warnings(request: HttpRequest) -> HttpResponse:
    """For other pages to load after they have been shown."""
    health = cluster_health().concerning(viewer(request))
    return render(request, "cluster_map/warnings.html", {"health": health})


def _picture(request: HttpRequest) -> dict[str, object]:
    cluster = Cluster.objects.current()
    parts = parts_in_order(cluster)
    page = Paginator(parts, NODES_PER_PAGE).get_page(request.GET.get("page"))
    tiles, on_page = tiles_for(parts, list(page), viewer(request))
    groups = []
    for sku in dict.fromkeys(tile.part.chain.sku for tile in on_page):
        every = [tile for tile in tiles if tile.part.chain.sku == sku]
        shown = [tile for tile in on_page if tile.part.chain.sku == sku]
        groups.append(
            SkuGroup(sku, shown, len(every), sum(len(tile.part.leaves) for tile in every), _roomiest(every))
        )
    cells = [cell for tile in on_page for cell in tile.cells]
    counts = Counter(cell.state for cell in cells)
    activities = Counter(cell.activity for cell in cells if cell.activity)
    return {
        "page": page,
        "groups": groups,
        "roomiest": _roomiest(tiles),
        "legend": [
            (state, counts[state]) for state in (*CellState, *HoldState) if counts[state] or state in _USUAL
        ],
        "activities": [(each, activities[each]) for each in Activity] if activities else [],
        "source": Source.seen_by(viewer(request)),
        "marked": sum(bool(cell.mark) for cell in cells),
        "shared": sum(bool(cell.shared_part) for cell in cells),
        "health": cluster_health().concerning(viewer(request)),
        "is_small": counts.total() <= _FEW_CELLS,
        "vcs": vc_shares(VirtualCluster.objects.all(), cluster.hardware),
    }


def _roomiest(tiles: Sequence[Tile]) -> Tile | None:
    """Among equals, one without booked maintenance."""
    with_room = (tile for tile in tiles if any(tile.free))
    return max(with_room, key=lambda tile: (tile.free.gpus, not tile.outage, tile.free), default=None)

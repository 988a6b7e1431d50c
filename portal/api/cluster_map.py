"""Who has which GPU, and which guarantees cannot be kept, as the caller may see it."""

from collections.abc import Iterable

from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Json, Routes
from portal.api.describing import describe
from portal.api.forms import GAP
from portal.api.inputs import PageQuery, read_query
from portal.api.resources import RESOURCES, resources
from portal.cluster_map.shares import vc_shares
from portal.cluster_map.survey import parts_in_order, tiles_for
from portal.cluster_map.tiles import Tile
from scheduler.core.capacity import Gap
from scheduler.models import Cluster, VirtualCluster
from scheduler.services.capacity import cluster_health

_TILE = {
    "node": str,
    "skuType": str,
    "total": RESOURCES,
    "free": RESOURCES,
    "holds": [{"state": str, "gpu": int | None, "reason": str}],
    "cells": [{"gpu": int | None, "state": str, "usePercent": float | None}],
    "occupants": [
        {
            "username": str,
            "virtualCluster": str,
            "jobName": str | None,
            "state": str,
            "gpus": [int],
            "resources": RESOURCES,
        }
    ],
}


class ClusterMap(ApiView):
    @describe(
        "List each node's cells and who has them. A job's name is null unless you can see the job",
        query=PageQuery,
        reply={"totalCount": int, "data": [_TILE]},
    )
    def get(self, request: Request) -> Response:
        query, parts = read_query(request, PageQuery), parts_in_order(Cluster.objects.current())
        _, shown = tiles_for(parts, parts[query["offset"] :][: query["limit"]], self.user)
        return Response({"totalCount": len(parts), "data": [_tile(each) for each in shown]})


class ClusterHealth(ApiView):
    @describe(
        "Read what is in service, what each VC holds by SKU, and the warnings about your VCs",
        reply={
            "skuTypes": {str: {"total": int, "usable": int, "owned": int}},
            "virtualClusters": {str: {str: {"owned": int, "allocated": float, "borrowed": float}}},
            "guaranteeGaps": [GAP],
            "stalledQueues": [GAP],
        },
    )
    def get(self, request: Request) -> Response:
        health = cluster_health().concerning(self.user)
        shares = vc_shares(VirtualCluster.objects.all(), Cluster.objects.current().hardware)
        return Response(
            {
                "skuTypes": {
                    each.sku.name: {"total": each.total, "usable": each.usable, "owned": each.owned}
                    for each in health.capacities
                },
                "virtualClusters": {
                    vc.name: {
                        each.sku.name: {
                            "owned": each.owned,
                            "allocated": each.allocated,
                            "borrowed": each.borrowed,
                        }
                        for each in by_sku
                    }
                    for vc, by_sku in shares
                },
                "guaranteeGaps": _gaps(health.gaps),
                "stalledQueues": _gaps(health.stalled_queues),
            }
        )


def _tile(tile: Tile) -> Json:
    return {
        "node": tile.node.name,
        "skuType": tile.part.chain.sku.name,
        "total": resources(tile.part.amounts),
        "free": resources(tile.free),
        "holds": [
            {"state": each.state, "gpu": each.hold.gpu, "reason": each.hold.reason} for each in tile.outages
        ],
        "cells": [{"gpu": cell.gpu, "state": cell.state, "usePercent": cell.use} for cell in tile.cells],
        "occupants": [
            {
                "username": each.owner,
                "virtualCluster": each.vc,
                "jobName": each.job_name,
                "state": each.state,
                "gpus": each.gpus,
                "resources": resources(each.amounts),
            }
            for each in tile.occupants
        ],
    }


def _gaps(gaps: Iterable[Gap]) -> list[Json]:
    return [{"virtualClusters": gap.vcs, "message": gap.message} for gap in gaps]


ROUTES: Routes = {"/cluster/map": ClusterMap, "/cluster/health": ClusterHealth}

"""Nodes' devices, and SKUs' GPUs."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.admins import AdminView
from portal.api.base import Json
from portal.api.describing import Media, Named, describe
from portal.api.errors import ApiError, invalid
from portal.api.inputs import Input, PageQuery, Text, page, read_body, read_query
from portal.api.lookups import find_node
from portal.devices import inventory
from scheduler.core.hardware import Sku
from scheduler.formats.device_names import MAX_TRAITS, parse_traits
from scheduler.formats.errors import FormatError
from scheduler.formats.fields import MAX_INT
from scheduler.formats.stored_devices import dump_devices
from scheduler.models import Node
from scheduler.services import hardware, node_devices, setup
from scheduler.services.audit import log_action

_DEVICE = {"name": str, "resources?": dict, "traits?": [str], "parent?": str, "near?": [int], "handle?": str}
_DEVICES = Named("Devices", {"traits?": [str], "gpuTraits?": {str: [str]}, "devices?": [_DEVICE]})
_NODE_DEVICES = Named(
    "NodeDevices",
    {"node": str, "declared": _DEVICES, "found": _DEVICES, "combined": _DEVICES, "used": {str: {str: int}}},
)
_GPU = Named("SkuGpu", {"skuType": str, "gpuMemory": int | None, "traits": [str]})


class AllDevices(AdminView):
    @describe("List the nodes that have devices or traits", query=PageQuery, reply=[_NODE_DEVICES])
    def get(self, request: Request) -> Response:
        nodes = Node.objects.exclude(declared_devices={}, found_devices={})
        return Response(_devices_of(list(page(nodes, read_query(request, PageQuery)))))


class DevicesOfNode(AdminView):
    @describe("Read a node's devices and traits", reply=_NODE_DEVICES, errors=["NoNodeError"])
    def get(self, request: Request, node: str) -> Response:
        return Response(_devices_of([find_node(node)])[0])

    @describe(
        "Replace a node's declared devices and traits, given as JSON or YAML",
        body=Media("application/yaml", inventory.EXAMPLE),
        reply=_NODE_DEVICES,
        errors=["InvalidProtocolError", "NoNodeError"],
    )
    def put(self, request: Request, node: str) -> Response:
        found = find_node(node)
        if not request.body.strip():
            raise invalid("body", "It is empty. Send {} to remove all that is declared.")
        node_devices.declare(found, node_devices.parse_for(found, request.body))
        log_action(self.user.username, "api", f"The devices of {node} are saved.", found.declared_devices)
        return self.get(request, node)


class _GpuChange(Input):
    gpuMemory = serializers.IntegerField(
        min_value=1, max_value=MAX_INT, allow_null=True, required=False, help_text="In MiB."
    )
    traits = serializers.ListField(child=Text(255), max_length=MAX_TRAITS, required=False)


class SkuGpu(AdminView):
    is_open_to_read = True

    @describe("Read the video memory and traits of a SKU's GPU", reply=_GPU, errors=["NoSkuError"])
    def get(self, request: Request, sku: str) -> Response:
        found = _find_sku(sku)
        return Response({"skuType": sku, "gpuMemory": found.gpu_memory_mib, "traits": found.traits})

    @describe(
        "Set the video memory or traits of a SKU's GPU", body=_GpuChange, reply=_GPU, errors=["NoSkuError"]
    )
    def put(self, request: Request, sku: str) -> Response:
        found, given = _find_sku(sku), read_body(request, _GpuChange)
        try:
            traits = parse_traits(given.get("traits", found.traits))
        except FormatError as error:
            raise invalid("traits", error.problems[0].message) from None
        hardware.describe_sku(sku, given.get("gpuMemory", found.gpu_memory_mib), traits)
        return self.get(request, sku)


def _find_sku(name: str) -> Sku:
    if (sku := setup.current_setup().hardware.skus.get(name)) and sku.gpus:
        return sku
    raise ApiError("NoSkuError", f"The cluster has no SKU {name} with a GPU.")


def _devices_of(nodes: list[Node]) -> list[Json]:
    in_use, described = node_devices.in_use([node.name for node in nodes]), []
    for node in nodes:
        used: dict[str, dict[str, int]] = {}
        for (device, name), amount in in_use[node.name].items():
            used.setdefault(device, {})[name] = amount
        sources = {"declared": node.declared_devices, "found": node.found_devices}
        described.append({"node": node.name, **sources, "combined": dump_devices(node.devices), "used": used})
    return described

"""Admins' pages for a node's devices and a SKU's GPU."""

import re

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from portal.devices.documents import as_form_error, document_field
from portal.forms import posted, refusals_shown_on
from scheduler.core.devices import trait_of
from scheduler.formats.device_names import parse_traits
from scheduler.formats.errors import FormatError
from scheduler.formats.node_devices import write_node_devices
from scheduler.formats.pasted import plain
from scheduler.formats.role_devices import parse_gpu_memory
from scheduler.formats.stored_devices import load_devices
from scheduler.models import Node
from scheduler.services import hardware, node_devices, setup

EXAMPLE = """\
traits: [CUSTOM_IB]
gpuTraits: {0: [CUSTOM_NVLINK]}
devices:
  - name: fpga0
    resources: {FPGA: 1}
    traits: [CUSTOM_XILINX]
    handle: "0000:3b:00.1"
"""


class NodeDevicesForm(forms.Form):
    text = document_field(
        "Declared devices and traits",
        "YAML, as under nodeDevices in a cluster file. Running tasks keep what they have.",
        required=False,
    )


class SkuForm(forms.Form):
    gpu_memory = forms.CharField(
        label="Video memory",
        required=False,
        max_length=40,
        help_text="Of each GPU, such as 80Gi. Jobs can then ask for part of it with gpuMemory.",
    )
    traits = forms.CharField(
        required=False, max_length=20_000, help_text="Of each GPU, with commas or spaces between them."
    )

    def clean_gpu_memory(self) -> int | None:
        try:
            return parse_gpu_memory(text) if (text := self.cleaned_data["gpu_memory"]) else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_traits(self) -> tuple[str, ...]:
        try:
            return parse_traits(re.findall(r"[^\s,;]+", plain(self.cleaned_data["traits"])))
        except FormatError as error:
            raise forms.ValidationError([problem.message for problem in error.problems]) from None


@require_safe
def find_node(request: HttpRequest) -> HttpResponse:
    name = plain(request.GET.get("name", "").replace("\0", ""))[:253]
    if node := Node.objects.filter(name=name).first():
        return redirect("devices:node", node.pk)
    messages.error(request, f"The cluster has no node named {name}.")
    return redirect("devices:overview")


def edit_node(request: HttpRequest, pk: str) -> HttpResponse:
    node = get_object_or_404(Node, pk=pk)
    declared, devices = load_devices(node.declared_devices), node.devices
    form = NodeDevicesForm(posted(request), initial={"text": write_node_devices(declared)})
    form.fields["text"].widget.attrs["placeholder"] = EXAMPLE
    if form.is_valid():
        try:
            with refusals_shown_on(form):
                node_devices.declare(node, node_devices.parse_for(node, form.cleaned_data["text"]))
                messages.success(request, f"The devices of {node} are saved.")
                return redirect("devices:node", node.pk)
        except FormatError as error:
            form.add_error("text", as_form_error(error))
    used = node_devices.in_use([node.name])[node.name]
    rows = [
        (
            device,
            [(name, used[device.name, name], have.capacity) for name, have in device.resources],
            device in declared.devices,
        )
        for device in devices.devices
    ]
    return render(
        request, "devices/node.html", {"node": node, "devices": devices, "rows": rows, "form": form}
    )


def edit_sku(request: HttpRequest) -> HttpResponse:
    sku = setup.current_setup().hardware.skus.get(request.GET.get("name", ""))
    if sku is None or not sku.gpus:
        raise Http404
    mib = sku.gpu_memory_mib
    memory = "" if not mib else f"{mib}Mi" if mib % 1024 else f"{mib // 1024}Gi"
    form = SkuForm(posted(request), initial={"gpu_memory": memory, "traits": ", ".join(sku.traits)})
    if form.is_valid():
        with refusals_shown_on(form):
            hardware.describe_sku(sku.name, form.cleaned_data["gpu_memory"], form.cleaned_data["traits"])
            messages.success(request, f"SKU {sku.name} is saved.")
            return redirect("devices:overview")
    return render(request, "devices/sku.html", {"sku": sku, "own_trait": trait_of(sku.name), "form": form})

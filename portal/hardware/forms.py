from typing import Any

from django import forms

from portal.admin.review import ReviewedForm
from portal.fields import WholeNumberField
from scheduler.core.hardware import Sku
from scheduler.formats.cell_types import MAX_LEAVES_PER_NODE
from scheduler.models import ElasticPool, VirtualCluster
from scheduler.models.installation import MAX_POOL_NODES
from scheduler.services import hardware
from scheduler.services.previews import Impact


class VcField(forms.ChoiceField):
    """A VC's name, or nothing."""

    def __init__(self, nobody: str, **options: Any) -> None:
        def choices() -> list[tuple[str, str]]:
            return [*((vc.name, vc.name) for vc in VirtualCluster.objects.all()), ("", nobody)]

        super().__init__(choices=choices, required=False, **options)


class HandOverForm(ReviewedForm):
    count = WholeNumberField(label="Nodes", min_value=1, max_value=10**6, initial=1)
    path = forms.ChoiceField(label="Of type")
    giver = VcField("Unassigned", label="From")
    taker = VcField("Unassigned", label="To")

    def __init__(self, *arguments: Any, paths: list[str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["path"] = forms.ChoiceField(label="Of type", choices=[(path, path) for path in paths])

    def clean(self) -> None:
        if self.cleaned_data.get("giver") == self.cleaned_data.get("taker"):
            self.add_error("taker", "Choose another owner than the present one.")

    def preview(self) -> Impact:
        return hardware.preview_hand_over(**self.cleaned_data)

    def save(self) -> None:
        hardware.hand_over(**self.cleaned_data)


class ReceiverForm(forms.Form):
    vc = VcField(
        "None: leave new nodes out",
        label="VC that gets them",
        help_text="A node is taken in once it is ready. Its SKU follows from its labels.",
    )


class PoolSizeForm(forms.Form):
    minimum = WholeNumberField(
        min_value=0, max_value=MAX_POOL_NODES, initial=0, help_text="Nodes that are kept even while idle."
    )
    maximum = WholeNumberField(
        min_value=1, max_value=MAX_POOL_NODES, help_text="Quotas count all of these, started or not."
    )
    vc = VcField("Unassigned", label="VC", help_text="Its quota grows and shrinks with the maximum.")

    def resize(self, pool: ElasticPool) -> None:
        pool.minimum, pool.maximum = self.cleaned_data["minimum"], self.cleaned_data["maximum"]
        hardware.resize_pool(pool, self.cleaned_data["vc"])


class PoolForm(PoolSizeForm):
    name = forms.CharField(max_length=30, help_text="Lower-case letters, digits and -.")
    node_label = forms.CharField(
        max_length=320,
        help_text="What tells the pool's nodes from all others, such as kubernetes.azure.com/agentpool=gpu.",
    )
    sku = forms.RegexField(
        r"\A[A-Za-z0-9][A-Za-z0-9_-]*\Z",
        label="SKU",
        max_length=63,
        error_messages={"invalid": "Use only letters, digits, - and _."},
        help_text="The name by which jobs ask for these nodes, such as A100-CLOUD.",
    )
    gpus = WholeNumberField(
        label="GPUs", min_value=0, max_value=MAX_LEAVES_PER_NODE, help_text="Of one node."
    )
    cpus = WholeNumberField(
        label="CPUs", min_value=1, max_value=MAX_LEAVES_PER_NODE, help_text="Allocatable, less daemon sets."
    )
    memory_gib = WholeNumberField(
        label="Memory, in GiB", min_value=1, max_value=10**5, help_text="Allocatable, less daemon sets."
    )

    def save(self) -> ElasticPool:
        given = self.cleaned_data
        pool = ElasticPool(**{field: given[field] for field in ("name", "node_label", "minimum", "maximum")})
        hardware.create_pool(pool, self.leaf, self.leaves, given["vc"])
        return pool

    @property
    def leaves(self) -> int:
        return int(self.cleaned_data["gpus"] or self.cleaned_data["cpus"])

    @property
    def leaf(self) -> Sku:
        given = self.cleaned_data
        cpu_milli, memory_mib = given["cpus"] * 1000, given["memory_gib"] * 1024
        return Sku(
            given["sku"], min(given["gpus"], 1), cpu_milli // self.leaves or 1, memory_mib // self.leaves
        )

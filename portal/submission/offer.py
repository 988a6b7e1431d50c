"""The VCs and SKUs that a user can choose from."""

from collections import Counter
from dataclasses import dataclass

from portal.pages.templatetags.ui import memory
from scheduler.core.amounts import plural
from scheduler.core.hardware import Sku
from scheduler.core.spec import PriorityClass
from scheduler.formats.draft import JobDraft, RoleDraft
from scheduler.models import Cluster, Installation, User
from scheduler.services.capacity import usable_quotas

DEFAULT_VC = "default"  # where a file that names no VC runs


@dataclass(frozen=True)
class Offer:
    user: User
    skus: dict[str, Sku]
    skus_by_vc: dict[str, list[str]]
    uses_images: bool

    @classmethod
    def to(cls, user: User) -> "Offer":
        hardware = Cluster.objects.current().hardware
        # The first is what a new role gets, so those with GPUs lead, and of them those that are in service.
        skus = sorted((chain.sku for chain in hardware.chains.values()), key=lambda s: (not s.gpus, s.name))
        by_name = {sku.name: sku for sku in skus}
        owned = {vc.name: vc.quota.leaves_by_sku(hardware) for vc in user.usable_vcs()}
        usable = usable_quotas()

        def offered_in(vc: str) -> list[str]:
            names = [name for name in by_name if name in owned[vc]]
            return sorted(
                names, key=lambda name: (not by_name[name].gpus, not usable.get(vc, Counter())[name])
            )

        by_vc = {vc: offered_in(vc) for vc in owned}
        return cls(user, by_name, by_vc, Installation.objects.current().uses_images)

    def first_vc(self) -> str:
        """A VC with hardware of its own if there is one, and `default` before others."""
        return min(self.skus_by_vc, key=lambda vc: (not self.skus_by_vc[vc], vc != DEFAULT_VC), default="")

    def skus_for(self, draft: JobDraft) -> list[str]:
        return list(self.skus) if may_borrow(draft) else self.skus_by_vc.get(draft.vc or DEFAULT_VC, [])

    def sku_count(self, role: RoleDraft) -> str:
        """The file holds only amounts, so the count is what they come closest to."""
        sku = self.skus.get(role.sku)
        if sku is None:
            return str(whole_number(role.gpus) or 0)
        if sku.gpus:
            return str(max(1, (whole_number(role.gpus) or 0) // sku.gpus))
        return str(max(1, round((whole_number(role.cpus) or 0) * 1000 / (sku.cpu_milli or 1000))))

    def new_role(self, name: str, sku_name: str, image: str = "") -> RoleDraft:
        """One task on one SKU, sized as static/js/submission-skus.js would size it."""
        role = RoleDraft(name=name, instances="1", image=image, gpus="0", cpus="1", memory_mib="1024")
        if sku := self.skus.get(sku_name):
            role.sku, role.gpus = sku.name, str(sku.gpus)
            role.cpus, role.memory_mib = str(sku.cpu_milli // 1000), str(sku.memory_mib)
        return role

    def for_browser(self) -> dict[str, object]:
        skus = [
            {
                "name": sku.name,
                "label": sku_label(sku),
                "gpus": sku.gpus,
                "gpuMemoryMib": sku.gpu_memory_mib,
                "cpuMilli": sku.cpu_milli,
                "memoryMib": sku.memory_mib,
            }
            for sku in self.skus.values()
        ]
        return {"skus": skus, "vcs": list(self.skus_by_vc.items())}


def sku_label(sku: Sku) -> str:
    parts = [plural(sku.gpus, "GPU"), plural(sku.cpu_milli / 1000, "CPU"), memory(sku.memory_mib)]
    return f"{sku.name} · {', '.join(parts if sku.gpus else parts[1:])}"


def may_borrow(draft: JobDraft) -> bool:
    return draft.borrow or draft.priority_class == PriorityClass.OPPO


def whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else None

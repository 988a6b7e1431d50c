"""What is allocated, derived from the task attempts and never counted apart."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from scheduler.core import claims
from scheduler.core.amounts import NOTHING, Amounts
from scheduler.core.states import OCCUPYING_PHASES
from scheduler.models import Cluster, TaskAttempt, VirtualCluster


@dataclass(slots=True)
class SkuUsage:
    owned_cells: int = 0  # leaves
    owned: Amounts = NOTHING
    guaranteed: Amounts = NOTHING
    borrowed: Amounts = NOTHING


@dataclass(slots=True)
class VcUsage:
    vc: VirtualCluster
    skus: dict[str, SkuUsage] = field(default_factory=dict)

    @property
    def total(self) -> SkuUsage:
        total = SkuUsage()
        for each in self.skus.values():
            total.owned_cells += each.owned_cells
            total.owned = total.owned.plus(each.owned)
            total.guaranteed = total.guaranteed.plus(each.guaranteed)
            total.borrowed = total.borrowed.plus(each.borrowed)
        return total


def vc_usage(vcs: Iterable[VirtualCluster]) -> list[VcUsage]:
    hardware = Cluster.objects.current().hardware
    usages = {vc.pk: VcUsage(vc) for vc in vcs}
    for usage in usages.values():
        for name, leaves in usage.vc.quota.leaves_by_sku(hardware).items():
            usage.skus[name] = SkuUsage(leaves, hardware.skus[name].times(leaves))
    live = TaskAttempt.objects.filter(phase__in=OCCUPYING_PHASES, job__vc__in=usages).order_by()
    rows = live.values_list("job__vc", "sku", "cell", "claims")
    alike = Counter((vc_id, name, bool(cell), claims.amounts(held)) for vc_id, name, cell, held in rows)
    for (vc_id, name, is_guaranteed, amounts), count in alike.items():
        part = usages[vc_id].skus.setdefault(name, SkuUsage())
        if is_guaranteed:
            part.guaranteed = part.guaranteed.plus(amounts, count)
        else:
            part.borrowed = part.borrowed.plus(amounts, count)
    return list(usages.values())

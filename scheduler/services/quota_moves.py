"""Moving cells from one VC to another."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from scheduler.core.amounts import plural
from scheduler.core.hardware import Quota
from scheduler.models import VirtualCluster
from scheduler.services import setup
from scheduler.services.errors import Refused


@dataclass(frozen=True, slots=True)
class QuotaMove:
    giver: str
    taker: str
    path: str
    cells: int

    def applied_to(self, quotas: Mapping[str, Quota]) -> dict[str, Quota]:
        for name, field in ((self.giver, "giver"), (self.taker, "taker")):
            if name not in quotas:
                raise Refused(f"There is no VC named {name}.", field)
        if self.giver == self.taker:
            raise Refused("Choose two different VCs.", "taker")
        if not 0 < self.cells <= (owned := quotas[self.giver].cells.get(self.path, 0)):
            raise Refused(f"VC {self.giver} owns {plural(owned, 'cell')} of type {self.path}.", "cells")
        moved = dict(quotas)
        for name, change in ((self.giver, -self.cells), (self.taker, self.cells)):
            cells = Counter(quotas[name].cells)
            cells[self.path] += change
            moved[name] = Quota(dict(+cells), quotas[name].pins)
        return moved


def move_quota(move: QuotaMove) -> None:
    with setup.changing():
        vcs = {vc.name: vc for vc in VirtualCluster.objects.all()}
        quotas = move.applied_to({name: vc.quota for name, vc in vcs.items()})
        for name in (move.giver, move.taker):
            setup.save_vc(vcs[name], quotas[name])

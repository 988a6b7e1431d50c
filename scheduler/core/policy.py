"""How one VC shares its cells among its users."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

EVERYONE = ""
ANY_SKU = ""


class QueuePolicy(StrEnum):
    BACKFILL = "backfill"
    SCALEBACK = "scaleback"


class Fitness(StrEnum):
    PACK = "pack"
    SPREAD = "spread"


class Bounds(NamedTuple):
    """A share or a cap. The first three line up with `Amounts`; None is not set."""

    gpus: int | None = None
    cpu_milli: int | None = None
    memory_mib: int | None = None
    jobs: int | None = None  # caps only


BoundsByUser = Mapping[str, Mapping[str, Bounds]]  # by user or EVERYONE, then by SKU or ANY_SKU


@dataclass(frozen=True, slots=True)
class VcPolicy:
    max_wait_seconds: int = 3600
    half_life_seconds: int = 0  # of past use; 0 leaves it out
    fitness: Fitness = Fitness.PACK
    borrowing_weight: int = 1
    max_borrowed_gpus: int | None = None
    shares: BoundsByUser = field(default_factory=dict)
    caps: BoundsByUser = field(default_factory=dict)

    queue_policy: QueuePolicy = QueuePolicy.BACKFILL
    max_considered: int = 1000
    scaleback: float = 0.95
    floor_warning_seconds: int = 600
    floor_reset_seconds: int = 24 * 3600

    rebalances: bool = False
    safe_dru_threshold: float = 1.0
    min_dru_diff: float = 0.5
    max_preemption: int = 64  # waiting gangs served in each interval
    rebalance_interval_seconds: int = 60
    min_run_seconds: int = 600

    def shares_of(self, user: str) -> dict[str, Bounds]:
        """A user's own share of a SKU replaces everyone's as a whole."""
        return {**self.shares.get(EVERYONE, {}), **self.shares.get(user, {})}

    def caps_of(self, user: str) -> dict[str, Bounds]:
        """A user's own cap replaces everyone's resource by resource."""
        caps = dict(self.caps.get(EVERYONE, {}))
        for sku, own in self.caps.get(user, {}).items():
            pairs = zip(own, caps.get(sku, own), strict=True)
            caps[sku] = Bounds._make(common if mine is None else mine for mine, common in pairs)
        return caps


DEFAULT_POLICY = VcPolicy()

"""An allocation as it is stored: (provider, resource class, amount in thousandths).

The provider is "" for the node itself, or else the index of a GPU, the number of a port or a device's name.
"""

from collections.abc import Iterable, Sequence

from scheduler.core.amounts import Amounts, exact_gpus
from scheduler.core.groups import Grant

GPU = "PGPU"
CPU = "VCPU"
MEMORY = "MEMORY_MB"
PORT = "PORT"
WHOLE = 1000

Claim = tuple[str, str, int]


def make_claims(
    gpus: Iterable[int],
    cpu_milli: int,
    memory_mib: int,
    ports: Iterable[int],
    share: int = WHOLE,
    grants: Iterable[Grant] = (),
) -> list[Claim]:
    return [
        ("", CPU, cpu_milli),
        ("", MEMORY, memory_mib * WHOLE),
        *((str(index), GPU, share) for index in gpus),
        *((str(port), PORT, WHOLE) for port in ports),
        *((*key, amount * WHOLE) for key, amount in device_amounts(grants).items()),
    ]


def device_amounts(grants: Iterable[Grant]) -> dict[tuple[str, str], int]:
    """By provider and class, without the GPUs and anchors."""
    totals: dict[tuple[str, str], int] = {}
    for _, provider, kind, amount in grants:
        if amount and kind != GPU:
            totals[provider, kind] = totals.get((provider, kind), 0) + amount
    return totals


def gpu_share(claims: Sequence[Claim]) -> int:
    """The thousandths that it has of each of its GPUs."""
    return next((amount for _, kind, amount in claims if kind == GPU), WHOLE)


def claimed(claims: Sequence[Claim], resource_class: str) -> tuple[int, ...]:
    """The GPU indices or port numbers, in the order in which they were given out."""
    return tuple([int(provider) for provider, kind, _ in claims if kind == resource_class])


def amounts(claims: Sequence[Claim]) -> Amounts:
    totals = {GPU: 0, CPU: 0, MEMORY: 0, PORT: 0}
    for provider, kind, amount in claims:
        if not provider or kind in (GPU, PORT):  # a NUMA node's VCPU is not the node's
            totals[kind] = totals.get(kind, 0) + amount
    gpus = exact_gpus(totals[GPU] / WHOLE)
    return Amounts(gpus, totals[CPU], totals[MEMORY] // WHOLE, 1, totals[PORT] // WHOLE)

"""What `roost run` chooses where its user does not: the VC, CPUs and memory."""

from portal.cli.remote.base import Failure
from roost import Client
from roost.connection import route
from roost.records import Json

_WITHOUT_A_SKU: Json = {"gpu": 1, "cpu": 1, "memory": 1024}


def usual_vc(client: Client, gpus: float, sku: str | None, profile: str | None) -> str:
    """The first of the user's VCs that owns such hardware, with `default` before others."""
    own = client.call("GET", route("users", client.username))["virtualCluster"]
    vcs: list[str] = sorted(own, key=lambda vc: (vc != "default", vc))
    if not vcs:
        raise Failure("You are in no VC yet. Ask an admin, or a VC's lead.")
    if profile:
        profiles = {each["name"]: each["virtualClusters"] for each in client.call("GET", "/device-profiles")}
        vcs = [vc for vc in vcs if vc in profiles.get(profile, ())] or vcs
    return next((vc for vc in vcs if len(vcs) == 1 or _suitable(client, vc, gpus, sku)), vcs[0])


def share_of(client: Client, vc: str, gpus: float, sku: str | None, cpus: int | None) -> tuple[int, int]:
    """CPUs and MiB that come with the GPUs, or else with the CPUs, on whichever SKU the task lands."""
    skus = _suitable(client, vc, gpus, sku) or _suitable(client, None, gpus, sku) or [_WITHOUT_A_SKU]
    if not gpus:
        per_cpu = min(each["memory"] / max(1, each["cpu"]) for each in skus)
        return 1 if cpus is None else cpus, max(1, int((cpus or 1) * per_cpu))
    cpu, memory = (
        max(1, int(gpus * min(each[key] / each["gpu"] for each in skus))) for key in ("cpu", "memory")
    )
    return cpu if cpus is None else cpus, memory


def _suitable(client: Client, vc: str | None, gpus: float, sku: str | None) -> list[Json]:
    skus = client.call("GET", "/cluster/sku-types", vc=vc)
    return [each for name, each in skus.items() if sku in (None, name) and (each["gpu"] or not gpus)]

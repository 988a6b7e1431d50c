"""The pod list of Alibaba's cluster-trace-gpu-v2023 (Weng et al., "Beware of Fragmentation", ATC 2023)."""

from collections import Counter
from dataclasses import replace
from math import ceil
from random import Random

from scheduler.core.claims import WHOLE
from scheduler.core.spec import Constraint, JobSpec, PriorityClass
from scheduler.formats.cluster import ClusterFile
from scheduler.formats.errors import refusal
from scheduler.formats.pack_lists import gpu_models
from scheduler.formats.table import Table
from scheduler.formats.table_cells import one_of, seconds, whole_number
from scheduler.formats.trace_jobs import Trace, TraceJob, only_role

_TIMES = ("creation_time", "deletion_time", "scheduled_time")
_REQUIRED = ("name", "cpu_milli", "memory_mib", "num_gpu", *_TIMES)
_OPTIONAL = ("gpu_milli", "gpu_spec", "qos", "pod_phase")
COLUMNS = (*_REQUIRED, *_OPTIONAL)

USERS_PER_VC = 4
_CLASSES = {
    "Guaranteed": PriorityClass.PROD,
    "LS": PriorityClass.TEST,
    "Burstable": PriorityClass.TEST,
    "BE": PriorityClass.OPPO,
}
_NOTES = {
    "pending": "{:,} pods were never scheduled, so they have no run time and are left out.",
    "cpu": "{:,} pods have their CPUs rounded up to a whole number.",
    "models": "{:,} pods name only GPU models that are no SKU of this cluster, and accept any instead.",
}


def read_pods(table: Table, cluster: ClusterFile) -> Trace:
    if set(_TIMES).isdisjoint(table.columns):
        raise refusal(f"This pod list cannot be replayed: it has no {', '.join(_TIMES)}.", table.header_line)
    table.require(_REQUIRED, _OPTIONAL)
    skus = cluster.hardware.skus
    sizes = {vc: quota.gpus(cluster.hardware) for vc, quota in sorted(cluster.quotas.items())}
    if not any(sizes.values()):
        raise refusal("The pods are dealt out to the VCs by their GPUs, but no VC of the cluster has any.")
    jobs, counts, rng = [], Counter[str](), Random(0)
    for row in table:
        if (scheduled := row.get("scheduled_time", seconds, None)) is None:
            counts["pending"] += 1
            continue
        gpus, cpu_milli, memory_mib = (
            row.get(column, whole_number(0, 10**9), 0, required=True)
            for column in ("num_gpu", "cpu_milli", "memory_mib")
        )
        role = only_role(gpus, max(1, ceil(cpu_milli / 1000)), max(1, memory_mib))
        models = gpu_models(row)
        if known := tuple(sorted(sku for sku in skus if sku.casefold() in models)):
            role = replace(role, constraints=(Constraint("sku", known),))
        if gpus == 1 and 0 < (share := row.get("gpu_milli", whole_number(0, WHOLE), WHOLE)) < WHOLE:
            role = replace(role, gpu_share=share)
        counts["cpu"] += role.cpus * 1000 != cpu_milli
        counts["models"] += bool(models) and not known
        created, deleted = (row.get(column, seconds, scheduled, required=True) for column in _TIMES[:2])
        if deleted < scheduled:
            row.report("deletion_time", "The pod is deleted before it is scheduled.")
        vc = rng.choices(list(sizes), list(sizes.values()))[0]
        priority_class = _CLASSES[row.get("qos", one_of("QoS class", _CLASSES), "LS")]
        spec = JobSpec(row.get("name", str, "", required=True), (role,), vc, priority_class=priority_class)
        jobs.append(TraceJob(spec, f"{vc}-{rng.randrange(USERS_PER_VC) + 1}", created, deleted - scheduled))
    invented = f"Teams are invented: pods are dealt out to the VCs by size, and to {USERS_PER_VC} users each."
    return Trace(tuple(jobs), (invented, *(_NOTES[key].format(counts[key]) for key in _NOTES if counts[key])))

"""GET /metrics: OpenPAI's task and GPU series, and the scheduler's own. A missing reading has no series."""

from collections.abc import Iterator

from django.conf import settings
from django.db.models import Count, Min
from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector
from rest_framework.request import Request

from portal.api.machines import MachineView
from portal.gauges import Gauge, label_text
from scheduler.core import claims
from scheduler.core.evictions import Rule
from scheduler.core.states import OCCUPYING_PHASES, Phase
from scheduler.models import Alert, Cluster, Delivery, Preemption, Queue, TaskAttempt, VirtualCluster
from scheduler.services import readings
from scheduler.services.usage import vc_usage

_MIB = 2**20
_TASK_LABELS = (
    *("username", "user_email", "job_name", "virtual_cluster", "vc_name"),
    *("role_name", "task_index", "job_instance_id", "node_name"),
)
_GPU_SERIES = {
    "utilisation": ("nvidiasmi_utilization_gpu", "Use of the GPU, from 0 to 100."),
    "temperature": ("nvidiasmi_temperature", "Degrees Celsius."),
    "power_watts": ("roost_gpu_power_watts", "Power draw."),
}


class Metrics(MachineView):
    def own_token(self) -> str:
        return str(settings.METRICS_TOKEN)

    def get(self, request: Request) -> HttpResponse:
        registry = CollectorRegistry(auto_describe=False)
        registry.register(_Collector())
        parts = [*(gauge.text() for gauge in (*_tasks(), *_gpus())), generate_latest(registry)]
        return HttpResponse(parts, content_type=CONTENT_TYPE_LATEST)


class _Collector(Collector):
    def collect(self) -> Iterator[Metric]:
        vcs = list(VirtualCluster.objects.all())
        for families in (_queues(vcs), _quotas(vcs), _service()):
            yield from families


def _tasks() -> Iterator[Gauge]:
    gpu = Gauge("task_gpu_percent", "Use of one of a task's GPUs, from 0 to 100.")
    gpu_memory = Gauge("task_gpu_mem_percent", "Its memory in use, from 0 to 100.")
    cpu = Gauge("task_cpu_percent", "100 for each busy core.")
    memory = Gauge("task_mem_usage_byte", "A task's memory in use.")
    limit = Gauge("task_mem_limit_byte", "The memory that it asked for.")
    running = TaskAttempt.objects.filter(phase=Phase.RUNNING).order_by()
    names = "job__owner__username", "job__owner__email", "job__name", "job__vc__name", "role", "index", "uid"
    tasks = {}
    for key, held, node, user, email, job, vc, role, index, uid in running.values_list(
        "pk", "claims", "node", *names
    ):
        values = user, email, f"{user}~{job}", vc, vc, role, str(index), uid, node
        tasks[key] = label_text(zip(_TASK_LABELS, values, strict=True)), held
    columns = "task", "gpu", "utilisation", "memory_mib", "memory_total_mib", "cpu_percent"
    for key, number, use, used_mib, total_mib, cpu_percent in readings.latest().values_list(*columns):
        if key not in tasks:
            continue
        labels, held = tasks[key]
        if number is None:
            cpu.add(labels, cpu_percent)
            memory.add(labels, used_mib and used_mib * _MIB)
            limit.add(labels, claims.amounts(held).memory_mib * _MIB)
        else:
            labels += f',minor_number="{number}"'
            gpu.add(labels, use)
            gpu_memory.add(labels, 100 * used_mib / total_mib if used_mib is not None and total_mib else None)
    yield from (gpu, gpu_memory, cpu, memory, limit)


def _gpus() -> Iterator[Gauge]:
    read = readings.latest().filter(gpu__isnull=False).values("node", "gpu", "ecc_errors", *_GPU_SERIES)
    # A shared GPU has several rows.
    rows = {label_text([("minor_number", str(row["gpu"])), ("node_name", row["node"])]): row for row in read}
    for column, (name, meaning) in _GPU_SERIES.items():
        gauge = Gauge(name, meaning)
        for labels, row in rows.items():
            gauge.add(labels, row[column])
        yield gauge
    errors = Gauge("nvidiasmi_ecc_error_count", "Uncorrected ECC errors.")
    for labels, row in rows.items():
        errors.add(f'{labels},type="double"', row["ecc_errors"])
    yield errors


def _queues(vcs: list[VirtualCluster]) -> Iterator[Metric]:
    by_vc = ["virtual_cluster"]
    waiting = GaugeMetricFamily("roost_waiting_jobs", "Jobs with tasks that wait for hardware.", labels=by_vc)
    oldest = GaugeMetricFamily("roost_longest_wait_seconds", "How long the oldest of them has.", labels=by_vc)
    backfilled = GaugeMetricFamily(
        "roost_backfilled_jobs", "Running jobs that passed one that waits.", labels=by_vc
    )
    considered = GaugeMetricFamily(
        "roost_scaleback_considered_jobs", "Under scaleback, how many may start.", labels=by_vc
    )
    preemptions = CounterMetricFamily("roost_preemptions", "Evicted gangs.", labels=[*by_vc, "rule"])
    queued = (
        TaskAttempt.objects.filter(phase__in=[Phase.QUEUED, Phase.HELD]).values_list("job__vc").order_by()
    )
    queues = {vc: rest for vc, *rest in queued.annotate(Count("job", distinct=True), Min("created_at"))}
    passers = (
        TaskAttempt.objects.filter(phase__in=OCCUPYING_PHASES)
        .exclude(passed=[])
        .values_list("job__vc")
        .order_by()
    )
    passer_counts = dict(passers.annotate(Count("job", distinct=True)))
    evictions = Preemption.objects.values_list("job__vc", "rule").annotate(Count("pk")).order_by()
    eviction_counts = {(vc, rule): count for vc, rule, count in evictions}
    limits, now = dict(Queue.objects.values_list("vc", "considered")), timezone.now()
    for vc in vcs:
        jobs, since = queues.get(vc.pk, (0, now))
        _add(waiting, [vc.name], jobs)
        _add(oldest, [vc.name], (now - since).total_seconds())
        _add(backfilled, [vc.name], passer_counts.get(vc.pk, 0))
        _add(
            considered,
            [vc.name],
            limits.get(vc.pk) or vc.max_considered if vc.queue_policy == "scaleback" else None,
        )
        for rule in Rule:
            preemptions.add_metric([vc.name, rule], eviction_counts.get((vc.pk, rule), 0))
    yield from (waiting, oldest, backfilled, considered, preemptions)


def _quotas(vcs: list[VirtualCluster]) -> Iterator[Metric]:
    gpus = GaugeMetricFamily(
        "roost_vc_gpus",
        "GPUs owned, allocated in them, and borrowed.",
        labels=["virtual_cluster", "sku", "kind"],
    )
    for usage in vc_usage(vcs):
        for sku, each in usage.skus.items():
            for kind, amounts in (
                ("owned", each.owned),
                ("allocated", each.guaranteed),
                ("borrowed", each.borrowed),
            ):
                _add(gpus, [usage.vc.name, sku, kind], amounts.gpus)
    yield gpus


def _service() -> Iterator[Metric]:
    cluster = Cluster.objects.current()
    yield SummaryMetricFamily(
        "roost_cycle_seconds", "Time to read and plan.", cluster.cycles, cluster.cycle_seconds
    )
    yield GaugeMetricFamily(
        "roost_pending_deliveries",
        "Mails and webhook calls yet to be sent.",
        Delivery.objects.pending().count(),
    )
    alerts = GaugeMetricFamily("roost_firing_alerts", "By rule.", labels=["rule"])
    for rule, count in Alert.objects.firing().values_list("rule__name").annotate(Count("pk")).order_by():
        _add(alerts, [rule], count)
    yield alerts


def _add(family: GaugeMetricFamily, labels: list[str], value: float | None) -> None:
    if value is not None:
        family.add_metric(labels, value)

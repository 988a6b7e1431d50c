"""What an alert rule finds at this moment."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet, Sum

from scheduler.core import claims, exits
from scheduler.core.amounts import plural
from scheduler.core.phrases import some_of
from scheduler.core.states import Phase, State
from scheduler.formats.durations import roughly
from scheduler.models import AlertRule, Monitor, NodeHold, Reading, TaskAttempt
from scheduler.monitoring.conditions import NEAR_IDLE_POWER, Condition, GpuWindow, JobWindow, judge
from scheduler.services import readings
from scheduler.services.many_rows import among
from scheduler.services.stores import log_store

QUICK_FAILURE = timedelta(minutes=10)
_PROVEN_RUN = timedelta(minutes=10)  # beyond the time after which it had failed
_NOT_THE_NODES_DOING = exits.BLAMELESS | {exits.NODE_LOST, exits.OUT_OF_TIME}
_TASKS_AT_ONCE = 250  # neighbours, whose readings share pages that then stay in the cache


@dataclass(frozen=True, slots=True)
class Case:
    """Without a message, it is unknown whether the condition holds."""

    message: str
    job_id: int | None = None
    node: str = ""
    gpu: int | None = None

    @property
    def key(self) -> str:
        return (
            f"job {self.job_id}"
            if self.job_id
            else f"node {self.node} {'' if self.gpu is None else self.gpu}"
        )


def cases_of(rule: AlertRule, now: datetime) -> list[Case]:
    if rule.kind is Condition.FAILING_NODE:
        return list(_failing_nodes(rule, now))
    return list(_gpu_cases(rule) if rule.kind.is_about_nodes else _job_cases(rule, now))


def _job_cases(rule: AlertRule, now: datetime) -> Iterator[Case]:
    running = TaskAttempt.objects.filter(phase=Phase.RUNNING, job__state=State.RUNNING)
    if rule.vcs.exists():
        running = running.filter(job__vc__in=rule.vcs.all())
    since = now - timedelta(seconds=rule.duration_seconds)
    old_enough = running.filter(started_at__lte=since)
    windows: dict[int, list[GpuWindow]] = {}
    if rule.kind is Condition.LONG_RUNNING:
        running = running.filter(job__in=old_enough.values("job"))
    elif Monitor.objects.current().source:
        running = running.filter(job__in=among(_suspects(rule, old_enough)))
        ids = list(running.values_list("pk", flat=True).order_by("pk"))
        for first in range(0, len(ids), _TASKS_AT_ONCE):
            windows |= _gpu_windows(ids[first : first + _TASKS_AT_ONCE], since, rule.duration_seconds)
    else:
        return  # the attention page says once that nothing is read, rather than for each job
    by_job = defaultdict(list)
    for task in running.values_list("job", "pk", "uid", "started_at", "claims", named=True):
        by_job[task.job].append(task)
    for job_id, tasks in by_job.items():
        gpus: list[GpuWindow] = []
        for task in tasks:
            wanted = len(claims.claimed(task.claims, claims.GPU))
            gpus += [*windows.get(task.pk, ()), *[GpuWindow()] * wanted][:wanted]
        ages = [(now - (task.started_at or now)).total_seconds() for task in tasks]
        window = JobWindow(gpus, max(ages), min(ages))
        finding = judge(
            rule.kind, rule.threshold, rule.duration_seconds, window, spares_bursts=rule.spares_bursts
        )
        # A shared GPU may be spinning for a neighbour.
        is_shared = any(claims.gpu_share(task.claims) < claims.WHOLE for task in tasks)
        if finding is None or (
            rule.kind is Condition.HUNG and (is_shared or any(_wrote_since(t.uid, since) for t in tasks))
        ):
            continue
        yield Case(finding.message, job_id)


def _suspects(rule: AlertRule, tasks: QuerySet[TaskAttempt]) -> set[int]:
    """A window has hundreds of rows for each GPU, so an alert opens only while the last sweep hints at it."""
    if rule.kind is Condition.UNMEASURED:
        hint = Q(gpu__isnull=False, utilisation=None)
    elif rule.kind is Condition.HUNG:
        hint = Q(utilisation__gte=rule.threshold, power_watts__lt=F("power_limit_watts") * NEAR_IDLE_POWER)
    else:
        hint = Q(utilisation__lte=rule.threshold)
    if rule.kind is Condition.SOME_IDLE:
        tasks = tasks.filter(Q(job__gpu_count__gt=1) | Q(job__task_count__gt=1))
    latest, jobs = readings.latest(), tasks.values_list("job", flat=True).order_by()
    if rule.kind is Condition.UNMEASURED and not latest.exists():
        return set(jobs)
    alerted = rule.alerts.open().values("job")
    return {*jobs.filter(pk__in=latest.filter(hint).values("task")), *jobs.filter(job__in=alerted)}


def _gpu_windows(task_ids: Collection[int], since: datetime, seconds: int) -> dict[int, list[GpuWindow]]:
    """By task, best known first. A merged row that reaches into the window counts whole."""
    of_tasks, start = Q(task__in=task_ids, gpu__isnull=False), int(since.timestamp())
    current = set(readings.latest().filter(of_tasks, measured_seconds__gt=0).values_list("task", "gpu"))
    # The first bound follows from the second, but only it can use an index.
    is_inside = Q(at__gt=start - readings.coarsest_step(seconds)) & Q(at__gt=start - F("step"))
    rows = Reading.objects.filter(of_tasks, is_inside)
    groups = rows.values_list("task", "gpu").annotate(
        read=Sum("measured_seconds"),
        mean=readings.mean_of("utilisation"),
        highest=Max("peak"),
        watts=readings.mean_of("power_watts"),
        limit=Max("power_limit_watts"),
    )
    windows = defaultdict(list)
    for task_id, gpu, read, mean, peak, watts, limit in groups.order_by("-read"):
        power = watts / limit if watts is not None and limit else None
        windows[task_id].append(
            GpuWindow(read / max(1, seconds), (task_id, gpu) in current, mean, peak, power)
        )
    return windows


def _wrote_since(uid: str, since: datetime) -> bool:
    store = log_store()
    # Past its cap a log's file stands still while the task may write on.
    if store.size(uid, "all") >= store.limit.head_bytes:
        return True
    with suppress(OSError):
        return store.path(uid, "all").stat().st_mtime > since.timestamp()
    return False


def _gpu_cases(rule: AlertRule) -> Iterator[Case]:
    column = "ecc_errors" if rule.kind is Condition.ECC else "stray_mib"
    least, alerted = max(1, rule.threshold), rule.alerts.open()
    telling = Q(**{f"{column}__gte": least}) | Q(node__in=alerted.values("node"))
    rows = readings.latest().filter(telling, gpu__isnull=False).exclude(**{column: None})
    values = {(node, gpu): value for node, gpu, value in rows.values_list("node", "gpu", column)}
    for (node, gpu), value in values.items():
        if value >= least and rule.kind is Condition.ECC:
            yield Case(f"It has had {plural(value, 'uncorrected ECC error')}.", node=node, gpu=gpu)
        elif value >= least:
            yield Case(f"Something that is no job holds {value:,.0f} MiB of it.", node=node, gpu=gpu)
    for node, gpu in alerted.values_list("node", "gpu"):
        if (node, gpu) not in values:
            yield Case("", node=node, gpu=gpu)


def _failing_nodes(rule: AlertRule, now: datetime) -> Iterator[Case]:
    """A failure counts if the platform is blamed for it, or if its job went on to do well elsewhere."""
    ended = TaskAttempt.objects.filter(ended_at__gt=now - timedelta(seconds=rule.duration_seconds)).exclude(
        node=""
    )
    later = TaskAttempt.objects.filter(job=OuterRef("job"), role=OuterRef("role"), pk__gt=OuterRef("pk"))
    did_well = Q(exit_code=exits.SUCCEEDED) | Q(
        phase=Phase.RUNNING, started_at__lt=now - QUICK_FAILURE - _PROVEN_RUN
    )
    failures = (
        ended.filter(ended_at__lt=F("placed_at") + QUICK_FAILURE)
        .exclude(exit_code__in=_NOT_THE_NODES_DOING)
        .annotate(is_cleared=Exists(later.filter(did_well).exclude(node=OuterRef("node"))))
    )
    columns = "node", "ended_at", "exit_code", "is_cleared", "job__owner__username", "job__name"
    rows = list(failures.values_list(*columns))
    successes = ended.filter(exit_code=exits.SUCCEEDED, placed_at__isnull=False).values_list("node")
    worked_at = dict(successes.annotate(Max("placed_at")).order_by()) if rows else {}
    evidence: dict[str, dict[str, str]] = defaultdict(dict)
    for node, ended_at, code, is_cleared, user, name in rows:
        has_recovered = node in worked_at and worked_at[node] > ended_at
        if not has_recovered and (is_cleared or exits.EXIT_SPECS[code].blame is exits.Blame.PLATFORM):
            evidence[node].setdefault(user, f"{user}~{name}")
    for node, jobs in evidence.items():
        if len(jobs) >= max(2, rule.threshold):
            span, names = roughly(rule.duration_seconds), some_of(sorted(jobs.values()))
            message = f"Within {span} it failed jobs of {len(jobs)} users soon after their start: {names}."
            yield Case(message, node=node)
    # A node that is out of service fails nobody, which proves nothing.
    held = NodeHold.objects.in_force().filter(gpu=None).values("node")
    for node in rule.alerts.open().filter(node__in=held).values_list("node", flat=True):
        if len(evidence[node]) < max(2, rule.threshold):
            yield Case("", node=node)

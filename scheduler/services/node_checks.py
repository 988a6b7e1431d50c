"""Whether hardware is fit to return to service, going by its latest readings. Nothing is run on it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from scheduler.core.amounts import plural
from scheduler.core.holds import HoldKind
from scheduler.core.phrases import some_of
from scheduler.models import AlertRule, Monitor, NodeHold, Reading, User
from scheduler.models.attempts import new_uid
from scheduler.monitoring.conditions import Condition
from scheduler.services import holds, readings, setup
from scheduler.services.alert_rules import draft_rule
from scheduler.services.notifications import Message, tell_admins

Place = tuple[str, int | None]  # a node, or one GPU of it


class Verdict(StrEnum):
    FAILED = "failed"
    PASSED = "passed"
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    verdict: Verdict
    message: str


@dataclass(frozen=True, slots=True)
class Check:
    node: str
    gpu: int | None
    findings: Sequence[Finding]

    @property
    def verdict(self) -> Verdict:
        """Failed if anything did. Otherwise it is what is known of the GPUs answering, which comes first."""
        has_failed = any(each.verdict is Verdict.FAILED for each in self.findings)
        return Verdict.FAILED if has_failed else self.findings[0].verdict

    @property
    def place(self) -> str:
        return self.node if self.gpu is None else f"GPU {self.gpu} of {self.node}"

    @property
    def message(self) -> str:
        return " ".join(each.message for each in self.findings)

    @property
    def faults(self) -> str:
        return " ".join(each.message for each in self.findings if each.verdict is Verdict.FAILED)


def check(places: Collection[Place]) -> list[Check]:
    """A node is not failed for a GPU that has a hold of its own."""
    nodes, monitor = {node for node, _ in places}, Monitor.objects.current()
    latest = {(row.node, row.gpu): row for row in readings.latest().filter(node__in=nodes, gpu__isnull=False)}
    held = set(NodeHold.objects.in_force().filter(node__in=nodes).values_list("node", "gpu"))
    gpus: dict[str, list[int]] = {node: [] for node in nodes}
    for node, index in readings.all_gpus():
        if node in gpus and (node, index) not in held:
            gpus[node].append(index)
    limits = _threshold(Condition.ECC), _threshold(Condition.LEFTOVER)
    problem = monitor.problem or ("" if readings.latest().exists() else "There are no current readings.")
    checks = []
    for node, gpu in sorted(places, key=str):
        rows = {index: latest.get((node, index)) for index in (gpus[node] if gpu is None else [gpu])}
        if not rows:
            findings = [Finding(Verdict.UNKNOWN, "It has no GPU to check.")]
        elif problem or not monitor.source:
            findings = [Finding(Verdict.UNKNOWN, problem if monitor.source else "Nothing reads the GPUs.")]
        else:
            findings = [_answers(node, rows, monitor), *_memory_findings(rows.values(), *limits)]
        checks.append(Check(node, gpu, findings))
    return checks


def check_held(chosen: QuerySet[NodeHold]) -> list[Check]:
    """Of what these holds keep out of service now."""
    return check(set(NodeHold.objects.in_force().filter(pk__in=chosen, source="").values_list("node", "gpu")))


def resume(author: User, chosen: QuerySet[NodeHold], *, despite_failures: bool = False) -> list[Check]:
    """Lifts the holds. What fails is marked as faulty in the same step, so no task slips onto it."""
    checks = check_held(chosen)
    with setup.changing():
        holds.release(author, chosen)
        if not despite_failures:
            _keep_out(checks)
    return checks


def check_ending_maintenance() -> None:
    """A window that ends by itself gets the same check, shortly before."""
    soon = timezone.now() + timedelta(seconds=readings.FRESH_SWEEPS * settings.READING_SECONDS)
    in_force = NodeHold.objects.in_force()
    faulty = in_force.filter(gpu=None, source="", author=holds.SYSTEM_AUTHOR).values("node")
    ending = in_force.filter(kind=HoldKind.MAINTENANCE, ends_at__lte=soon).exclude(node__in=faulty)
    if ending.exists() and (failed := [each for each in check_held(ending) if each.faults]):
        subject = f"{some_of([each.node for each in failed])} failed the health check after maintenance"
        body = f"{failed[0].node}: {failed[0].faults} It stays out of service until you mark it as repaired."
        with setup.changing():
            _keep_out(failed)
            tell_admins(Message(new_uid(), "node", subject, body, "/admin/nodes/holds/"))


def _keep_out(checks: Iterable[Check]) -> None:
    for each in checks:
        if each.faults:
            holds.hold_for_roost(
                HoldKind.FAULT, each.node, each.gpu, f"Failed its health check. {each.faults}"
            )


def _threshold(condition: Condition) -> float:
    """That of the alert rule, armed or not."""
    return max(1, (AlertRule.objects.filter(condition=condition).first() or draft_rule(condition)).threshold)


def _answers(node: str, rows: Mapping[int, Reading | None], monitor: Monitor) -> Finding:
    """Silence is a fault only in a GPU that has been read before: the node may have no exporter at all.

    A GPU whose task has only just begun has a row without a use, which proves nothing either way.
    """
    silent = [index for index, row in rows.items() if row is None or row.utilisation is None]
    if not silent:
        simulated = " The readings are simulated." if monitor.is_simulated else ""
        return Finding(Verdict.PASSED, f"{plural(len(rows), 'GPU')} answered.{simulated}")
    absent = [index for index in silent if rows[index] is None]
    past = Reading.objects.filter(node=node, gpu__in=absent, utilisation__isnull=False)
    if gone := list(past.order_by("gpu").values_list("gpu", flat=True).distinct()):
        return Finding(Verdict.FAILED, f"No reading comes from {_named(gone)} any more.")
    return Finding(Verdict.UNKNOWN, f"There is no reading of {_named(silent)}.")


def _memory_findings(rows: Iterable[Reading | None], ecc_errors: float, stray_mib: float) -> list[Finding]:
    read, findings, unreported = [row for row in rows if row], [], []
    for column, limit, fault, topic in (
        ("ecc_errors", ecc_errors, "Uncorrected ECC errors on", "ECC errors"),
        ("stray_mib", stray_mib, "Something that is no job holds the memory of", "leftover processes"),
    ):
        values = {row.gpu: value for row in read if (value := getattr(row, column)) is not None}
        if bad := [index for index, value in values.items() if value >= limit]:
            findings.append(Finding(Verdict.FAILED, f"{fault} {_named(bad)}."))
        elif values:
            findings.append(Finding(Verdict.PASSED, f"No {topic}."))
        else:
            unreported.append(topic)
    if unreported:
        findings.append(Finding(Verdict.UNKNOWN, f"Nothing is known of {' or '.join(unreported)}."))
    return findings


def _named(gpus: Sequence[int | None]) -> str:
    return f"GPU{'s' if len(gpus) > 1 else ''} {', '.join(map(str, gpus))}"

"""Taking nodes and GPUs out of service, and back. Each hold stands by itself, with its reason and author."""

import hashlib
from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from scheduler.core import exits
from scheduler.core.amounts import plural
from scheduler.core.holds import HoldKind, clock_time
from scheduler.core.phrases import some_of
from scheduler.core.states import OCCUPYING_PHASES, Change
from scheduler.formats.pasted import is_one_line
from scheduler.models import Cluster, Job, Node, NodeHold, TaskAttempt, User
from scheduler.models.attempts import new_uid
from scheduler.models.events import Happening
from scheduler.services import hold_notices, lifecycle, setup
from scheduler.services.changes import lock_jobs, mark_changed, move, record
from scheduler.services.errors import Refused
from scheduler.services.layout import node_parts
from scheduler.services.notifications import Message, tell_admins

SYSTEM_AUTHOR = "Roost"
LOST = "lost"
MAX_REASON = 200
LIFTED_BY_ROOST = "Roost placed this hold, and lifts it by itself once its cause has ended."
ALREADY_OVER = "That hold has already ended or been lifted."
_FURTHEST = timedelta(days=3650)
_JUST_NOW = timedelta(minutes=5)  # a time may pass while its preview is read


@dataclass(frozen=True, slots=True)
class HoldRequest:
    kind: HoldKind
    nodes: Sequence[str]
    reason: str
    gpus: Sequence[int] = ()  # for a fault; none means the whole node
    starts_at: datetime | None = None  # for maintenance, which needs the node empty by then; None is now
    ends_at: datetime | None = None
    empty_by: datetime | None = None  # for a drain or a fault; None lets the tasks there finish


def drafts(author: User, request: HoldRequest) -> list[NodeHold]:
    """The rows that `place` would store. Raises Refused, naming the field."""
    now, reason = timezone.now(), _checked_reason(request.reason)
    _check_hardware(request)
    _check_times(request, now)
    starts_at = max(now, request.starts_at or now)
    empty_by = starts_at if request.kind is HoldKind.MAINTENANCE else request.empty_by
    empty_by = empty_by and max(now, empty_by)
    common = {"kind": request.kind, "reason": reason, "author": author.username, "batch": new_uid()}
    times = {"created_at": now, "starts_at": starts_at, "ends_at": request.ends_at, "empty_by": empty_by}
    gpus: list[int | None] = [*sorted(set(request.gpus))] or [None]
    return [
        NodeHold(node=node, gpu=gpu, **common, **times) for node in sorted(set(request.nodes)) for gpu in gpus
    ]


def place(author: User, request: HoldRequest) -> list[NodeHold]:
    """A request that is repeated, as by a double click, gets the holds of the first."""
    with setup.changing():
        wanted, now = drafts(author, request), timezone.now()
        alike = NodeHold.objects.standing().filter(kind=request.kind, reason=wanted[0].reason, source="")
        known = {_terms(hold, now): hold for hold in alike.filter(author=author.username)}
        if all(_terms(hold, now) in known for hold in wanted):
            return [known[_terms(hold, now)] for hold in wanted]
        holds = NodeHold.objects.bulk_create(wanted)
        hold_notices.tell_of_change([], holds)
    return holds


def amended(holds: QuerySet[NodeHold], changes: Mapping[str, Any]) -> list[tuple[NodeHold, NodeHold]]:
    """Holds of one batch, as they are and as `amend` would store them. Raises Refused, naming the field.

    `changes` has some of reason, starts_at, ends_at and empty_by. None means what it does in a request.
    """
    rows, now = list(NodeHold.objects.standing().filter(pk__in=holds.values("pk"))), timezone.now()
    if not rows or rows[0].source:
        raise Refused(LIFTED_BY_ROOST if rows else ALREADY_OVER)
    first, kind = rows[0], HoldKind(rows[0].kind)
    changes = {name: value for name, value in changes.items() if value != getattr(first, name)}
    if "starts_at" in changes and not first.is_booked:
        raise Refused("It has begun. To put it off, lift it and book maintenance for later.", "starts_at")
    if "empty_by" in changes and kind is HoldKind.MAINTENANCE:
        raise Refused("Maintenance needs its nodes empty by its start. Change that instead.", "empty_by")
    reason = _checked_reason(changes.pop("reason", first.reason))
    _check_times(HoldRequest(kind, [], reason, **changes), now)
    if "starts_at" in changes:
        changes["starts_at"] = changes["empty_by"] = max(now, changes["starts_at"] or now)
    elif changes.get("empty_by"):
        changes["empty_by"] = max(now, changes["empty_by"])
    # Those of a batch share their terms, so one that is changed alone leaves it.
    is_whole = NodeHold.objects.standing().filter(batch=first.batch).count() == len(rows)
    changes |= {"reason": reason, "batch": first.batch if is_whole else new_uid()}
    pairs = [(row, copy(row)) for row in rows]
    for _, changed in pairs:
        vars(changed).update(changes)
        _check_end(changed.ends_at, changed.starts_at, changed.empty_by)
    return pairs


def amend(holds: QuerySet[NodeHold], changes: Mapping[str, Any]) -> list[NodeHold]:
    """In place, so that the hardware is not in service for a moment between an old hold and a new one."""
    with setup.changing():
        before, after = zip(*amended(holds, changes), strict=True)
        NodeHold.objects.bulk_update(after, ["reason", "starts_at", "ends_at", "empty_by", "batch"])
        hold_notices.tell_of_change(before, after)
    return list(after)


def release(author: User, holds: QuerySet[NodeHold]) -> int:
    """Lift these and no others. Those that Roost placed go by themselves when their cause does."""
    with setup.changing():
        lifted = NodeHold.objects.standing().filter(pk__in=holds.values("pk"), source="")
        hold_notices.tell_of_change(lifted, [])
        return lifted.update(released_at=timezone.now(), released_by=author.username)


def sync_system_holds(source: str, reasons: Mapping[str, str], kind: HoldKind = HoldKind.CORDON) -> None:
    """Make this source's holds exactly these, by node. It writes nothing if they already are."""
    wanted = {node: reason[:MAX_REASON] for node, reason in reasons.items()}
    standing = NodeHold.objects.standing().filter(source=source)
    if dict(standing.values_list("node", "reason")) == wanted:
        return
    with setup.changing():
        known = {hold.node: hold for hold in standing}
        _lift(
            standing.filter(
                node__in=[node for node, hold in known.items() if wanted.get(node) != hold.reason]
            )
        )
        NodeHold.objects.bulk_create(
            _system_hold(source, node, kind, reason)
            for node, reason in wanted.items()
            if node not in known or known[node].reason != reason
        )


def sync_gpu_holds(source: str, reasons: Mapping[tuple[str, int | None], str]) -> None:
    """The same by node and GPU, as faults."""
    standing = NodeHold.objects.standing().filter(source=source)
    if set(standing.values_list("node", "gpu")) == reasons.keys():
        return
    with setup.changing():
        known = {(hold.node, hold.gpu): hold.pk for hold in standing}
        _lift(standing.filter(pk__in=[known[place] for place in known.keys() - reasons.keys()]))
        for node, gpu in reasons.keys() - known.keys():
            _system_hold(source, node, HoldKind.FAULT, reasons[node, gpu], gpu).save()


def hold_for_roost(kind: HoldKind, node: str, gpu: int | None, reason: str) -> None:
    """Placed by a rule, but lifted by an admin, since only they can tell that the fault is mended."""
    with setup.changing():
        if (
            not NodeHold.objects.standing()
            .filter(node=node, gpu=gpu, source="", author=SYSTEM_AUTHOR)
            .exists()
        ):
            _system_hold("", node, kind, reason[:MAX_REASON], gpu).save()


def lose_nodes(names: Collection[str], reason: str) -> None:
    """Their tasks end as a platform failure and stop counting against their VCs. The nodes stay blocked."""
    with setup.changing():
        known = NodeHold.objects.standing().filter(source=LOST).values_list("node", flat=True)
        fresh = sorted({*names} - {*known})
        NodeHold.objects.bulk_create(
            _system_hold(LOST, name, HoldKind.FAULT, reason[:MAX_REASON]) for name in fresh
        )
        live = TaskAttempt.objects.filter(node__in=names, phase__in=OCCUPYING_PHASES)
        jobs, now = lock_jobs(live.values_list("job", flat=True)), timezone.now()
        happenings = []
        for task in live.filter(job__in=jobs):
            move(task, Change.EXITED)
            task.ended_at, message = now, f"Node {task.node} was lost: {reason}"
            if task.exit_code is None:
                task.exit_code, task.exit_message = exits.NODE_LOST, message
            task.save(update_fields=["phase", "ended_at", "exit_code", "exit_message"])
            happenings.append(Happening(jobs[task.job_id], "NodeLost", message, task, is_warning=True))
        record(happenings, now)
        for job in jobs.values():
            lifecycle.advance(job, now)
        mark_changed(list(jobs))
        if fresh:
            tell_admins(_loss_report(fresh, reason, jobs))


def release_lost_node(name: str) -> None:
    """Call once nothing of its old tasks is left on it."""
    holds = NodeHold.objects.standing().filter(source=LOST, node=name)
    if holds.exists():
        with setup.changing():
            _lift(holds)


def gpus_of(node: str) -> list[int]:
    parts = (part for part in node_parts(Cluster.objects.current()) if part.node == node)
    return sorted(gpu for part in parts for gpu in part.gpus)


def _loss_report(nodes: Sequence[str], reason: str, job_ids: Collection[int]) -> Message:
    keys = [job.key for job in Job.objects.for_listing().filter(pk__in=job_ids).order_by("pk")]
    hit = f"The tasks of {plural(len(keys), 'job')} ended: {some_of(keys)}." if keys else "No job ran there."
    subject = f"Node {nodes[0]} is lost" if len(nodes) == 1 else f"Nodes {some_of(nodes)} are lost"
    body = f"{reason} {hit} A lost node returns by itself, once it is back and its old tasks are gone."
    return Message(new_uid(), "node", subject, body, "/admin/attention/")


def _terms(hold: NodeHold, now: datetime) -> Hashable:
    empty_by = hold.empty_by and max(now, hold.empty_by)
    return hold.node, hold.gpu, max(now, hold.starts_at), hold.ends_at, empty_by


def _system_hold(source: str, node: str, kind: HoldKind, reason: str, gpu: int | None = None) -> NodeHold:
    # One batch for each cause, so that a hundred absent nodes are listed as one entry.
    batch = hashlib.blake2b(repr((source, kind, reason)).encode(), digest_size=16).hexdigest()
    return NodeHold(
        node=node, gpu=gpu, kind=kind, reason=reason, author=SYSTEM_AUTHOR, source=source, batch=batch
    )


def _lift(holds: QuerySet[NodeHold]) -> None:
    holds.update(released_at=timezone.now(), released_by=SYSTEM_AUTHOR)


def _checked_reason(text: str) -> str:
    if not (reason := text.strip()) or len(reason) > MAX_REASON or not is_one_line(reason):
        message = f"Say why, on one line of at most {MAX_REASON} characters, so that users and admins know."
        raise Refused(message, "reason")
    return reason


def _check_hardware(request: HoldRequest) -> None:
    if not request.nodes:
        raise Refused("Choose at least one node.", "nodes")
    known = set(Node.objects.values_list("name", flat=True))
    if unknown := [name for name in request.nodes if name not in known]:
        raise Refused(f"The cluster has no node {unknown[0]}.", "nodes")
    if not request.gpus:
        return
    if request.kind is not HoldKind.FAULT or len(set(request.nodes)) > 1:
        raise Refused("Single GPUs can only be marked as faulty, and on one node at a time.", "gpus")
    present = gpus_of(request.nodes[0])
    if missing := [gpu for gpu in request.gpus if gpu not in present]:
        has = ", ".join(map(str, present)) or "none"
        raise Refused(f"Node {request.nodes[0]} has no GPU {missing[0]}. It has: {has}.", "gpus")


def _check_times(request: HoldRequest, now: datetime) -> None:
    for field in ("starts_at", "ends_at", "empty_by"):
        if (moment := getattr(request, field)) and abs(moment - now) > _FURTHEST:
            raise Refused("Give a time within ten years from now.", field)
        if moment and moment < now - _JUST_NOW:
            raise Refused(f"That time has passed: it is now {clock_time(now.timestamp())}.", field)
    if request.starts_at and request.kind is not HoldKind.MAINTENANCE:
        raise Refused("Only maintenance can be booked for later.", "starts_at")
    if request.empty_by and request.kind not in (HoldKind.DRAIN, HoldKind.FAULT):
        raise Refused("Only a drain or a fault takes a deadline for the tasks that are there.", "empty_by")
    _check_end(request.ends_at, request.starts_at, request.empty_by)


def _check_end(ends_at: datetime | None, *earlier: datetime | None) -> None:
    if ends_at and ends_at <= max(filter(None, (timezone.now(), *earlier))):
        raise Refused("The end must be in the future, and after the start and any deadline.", "ends_at")

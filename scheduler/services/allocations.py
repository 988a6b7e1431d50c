"""The allocations that a plan's moves leave in their task attempts."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from scheduler.core.claims import make_claims
from scheduler.core.cycle import Move
from scheduler.core.setup import Setup
from scheduler.core.states import TRANSITIONS, Change, Phase
from scheduler.core.work import Gang, Seat
from scheduler.models import TaskAttempt
from scheduler.services.many_rows import Record

CHANGED_IN_PLACE = ("cell", "cell_changes", "passed", "first_since", "kill_at")
_CHANGES = {Phase.QUEUED: Change.RELEASE_HOLD, Phase.HELD: Change.HOLD, Phase.STARTING: Change.PLACE}
_NO_SEAT = Seat("", "")


def was_waiting(move: Move) -> bool:
    return move.before.is_queued or move.before.is_held


def allocations_of(move: Move, setup: Setup, now: datetime) -> Iterator[Record]:
    """For a gang that was waiting. The move says it all, so its rows need not be read."""
    gang, was = move.after, move.before.tasks[0].phase
    phase = (
        was if move.before.is_queued and gang.is_queued else TRANSITIONS[was, _CHANGES[gang.tasks[0].phase]]
    )
    passed, first_since = sorted(gang.passed), _first_since(gang)
    for task in gang.tasks:
        (node, chain, cell, gpus, ports, share, grants), size = task.seat or _NO_SEAT, task.need.amounts
        yield {
            "phase": phase,
            "gang_id": gang.id if node else None,
            "node": node,
            "address": node and setup.node(node).address,
            "chain": chain,
            "sku": chain and setup.hardware.chains[chain].sku.name,
            "cell": cell,
            "claims": make_claims(gpus, size.cpu_milli, size.memory_mib, ports, share, grants)
            if node
            else [],
            "grants": grants,
            "placed_at": now if phase is Phase.STARTING else None,
            "passed": passed,
            "first_since": first_since,
            "id": task.id,
        }


def change_in_place(
    gang: Gang, rows: Mapping[int, TaskAttempt], setup: Setup, now: datetime
) -> Iterator[TaskAttempt]:
    """For a gang that has started. It may be promoted or demoted where it sits."""
    for task, seat in zip(gang.tasks, gang.seats, strict=True):
        row = rows[task.id]
        if bool(row.cell) != bool(seat.cell):
            row.cell_changes = [*row.cell_changes, now.timestamp()]
        row.cell, row.passed, row.first_since = seat.cell, sorted(gang.passed), _first_since(gang)
        if row.kill_at and not seat.cell:  # as a borrower it may keep the owner waiting only so long
            row.kill_at = min(row.kill_at, now + timedelta(seconds=setup.reclaim_grace_seconds))
        yield row


def _first_since(gang: Gang) -> datetime | None:
    return None if gang.first_since is None else datetime.fromtimestamp(gang.first_since, UTC)

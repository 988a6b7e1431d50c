"""Quota moves for a deadline, which revert by themselves."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from scheduler.core.amounts import plural
from scheduler.core.holds import clock_time
from scheduler.models import TimedMove, User, VirtualCluster
from scheduler.services import notifications, setup
from scheduler.services.audit import log_action
from scheduler.services.errors import Refused
from scheduler.services.quota_moves import QuotaMove, move_quota

_LONGEST = timedelta(days=366)


def check_end(ends_at: datetime) -> None:
    now = timezone.now()
    if not now < ends_at <= now + _LONGEST:
        raise Refused("Give a time in the future, at most a year ahead.", "ends_at")


def move_until(author: User, move: QuotaMove, ends_at: datetime) -> TimedMove:
    check_end(ends_at)
    with setup.changing():
        own_cells = _own_cells(move.taker, move.path)
        move_quota(move)
        return TimedMove.objects.create(
            giver=move.giver,
            taker=move.taker,
            path=move.path,
            cells=move.cells,
            taker_own_cells=own_cells,
            author=author.username,
            ends_at=ends_at,
        )


def reverse_of(timed: TimedMove) -> QuotaMove:
    return QuotaMove(timed.taker, timed.giver, timed.path, timed.cells)


def revert(timed: TimedMove) -> str:
    """Returns what was done, in words."""
    with setup.changing():
        _close(timed)
        move_quota(reverse_of(timed))
    return f"Moved {_cells(timed)} back from VC {timed.taker} to VC {timed.giver}."


def keep(timed: TimedMove) -> str:
    """Calls the revert off, and says so in words."""
    with setup.changing():
        _close(timed)
    return f"The move of {_cells(timed)} from VC {timed.giver} to VC {timed.taker} will not revert."


def revert_due() -> None:
    """Newest first, as cells that were passed on must come back before they can go home."""
    for timed in TimedMove.objects.filter(ends_at__lte=timezone.now()).order_by("-pk"):
        try:
            with setup.changing():
                _check_not_taken_back(timed)
                log_action("Roost", "quota-revert", f"{revert(timed)} The move by {timed.author} has ended.")
        except Refused as error:
            _report(timed, str(error))


def _close(timed: TimedMove) -> None:
    if not TimedMove.objects.filter(pk=timed.pk).delete()[0]:
        raise Refused("That move has already been reverted or kept.")


def _own_cells(name: str, path: str) -> int:
    """What the VC will own once every timed move has reverted."""
    vc, moves = VirtualCluster.objects.filter(name=name).first(), TimedMove.objects.filter(path=path)
    given, taken = (sum(each.cells for each in moves.filter(**{side: name})) for side in ("giver", "taker"))
    return int(vc.cells.get(path, 0) if vc else 0) + given - taken


def _check_not_taken_back(timed: TimedMove) -> None:
    """An admin may have returned the cells by hand. Reverting too would then take the taker's own."""
    if _own_cells(timed.taker, timed.path) < timed.taker_own_cells:
        raise Refused(f"The {timed.path} quota of VC {timed.taker} has been lowered since the move.")


def _report(timed: TimedMove, problem: str) -> None:
    subject = f"{_cells(timed)} could not go back from VC {timed.taker} to VC {timed.giver}"
    body = (
        f"The move by {timed.author} ended at {clock_time(timed.ends_at.timestamp())}. {problem} "
        "Roost keeps trying, until it can or you settle it."
    )
    if problem != timed.problem:
        with transaction.atomic():
            if TimedMove.objects.filter(pk=timed.pk).update(problem=problem):
                log_action("Roost", "quota-revert", f"{subject}. {problem}")
                message = notifications.Message(
                    f"move {timed.pk}", "quota", subject, body, "/admin/vcs/move/"
                )
                notifications.tell_admins(message)


def _cells(timed: TimedMove) -> str:
    return plural(timed.cells, f"{timed.path} cell")

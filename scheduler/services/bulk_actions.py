"""One action on several jobs and arrays. Each stands alone, so a refusal holds back no other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from scheduler.models import User
from scheduler.services import archive, jobs, tags
from scheduler.services.errors import Refused
from scheduler.services.targets import Target

MOST_AT_ONCE = 500


class Action(StrEnum):
    STOP = "stop"
    ARCHIVE = "archive"
    RESTORE = "restore"
    DELETE = "delete"
    TAG = "tag"
    UNTAG = "untag"


@dataclass(slots=True)
class Result:
    changed: list[Target] = field(default_factory=list)
    unchanged: list[Target] = field(default_factory=list)  # they were so already
    refused: list[tuple[Target, Refused]] = field(default_factory=list)


def apply(user: User, action: Action, chosen: Iterable[Target], *, tag: str = "", reason: str = "") -> Result:
    """A bad tag or reason is refused as a whole."""
    if action in (Action.TAG, Action.UNTAG):
        tags.check_tag(tag)
    jobs.check_stop_reason(reason)
    deeds: dict[Action, Callable[[Target], bool]] = {
        Action.STOP: lambda target: jobs.stop_all(user, target, reason),
        Action.ARCHIVE: lambda target: archive.archive(user, target),
        Action.RESTORE: lambda target: archive.restore(user, target),
        Action.DELETE: lambda target: archive.delete(user, target),
        Action.TAG: lambda target: tags.add_tag(user, target, tag),
        Action.UNTAG: lambda target: tags.remove_tag(user, target, tag),
    }
    result = Result()
    for target in chosen:
        try:
            (result.changed if deeds[action](target) else result.unchanged).append(target)
        except Refused as refusal:
            result.refused.append((target, refusal))
    return result

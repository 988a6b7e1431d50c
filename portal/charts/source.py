"""Where readings come from, so that every page can say which are make-believe and why some are missing."""

from dataclasses import dataclass

from scheduler.formats.durations import roughly
from scheduler.models import Monitor, User
from scheduler.services.series import recent_seconds, seconds_since


@dataclass(frozen=True, slots=True)
class Source:
    is_simulated: bool
    trouble: str  # why readings are missing, if that is known
    recent: str  # the time that a figure for "now" is the mean of

    @classmethod
    def seen_by(cls, user: User) -> "Source":
        monitor = Monitor.objects.stored_or_blank()
        return cls(monitor.is_simulated, _trouble(monitor, user), roughly(recent_seconds()))


def _trouble(monitor: Monitor, user: User) -> str:
    if not monitor.source or monitor.swept_at is None:
        return "Nothing reads this cluster's GPUs, so their use is unknown."
    if (silence := seconds_since(monitor.swept_at)) > recent_seconds():
        return f"No readings have come for {roughly(silence, 1)}, so GPU use is unknown."
    if monitor.problem:
        # The reader's own words may name hosts and addresses.
        cause = monitor.problem if user.is_admin else "Roost cannot read some GPUs. An admin can see why."
        return f"Some use is unknown. {cause}"
    return ""

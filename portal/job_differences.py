"""What a copy of a job file changes, the same in the form and on the command line."""

from difflib import unified_diff
from itertools import islice

from scheduler.formats.secrets import collapse_secrets
from scheduler.formats.text import decode

_MOST_LINES = 2000  # comparing takes quadratic time


def differences(original: str, copy: str) -> list[str]:
    """The lines that went, with -, and that came, with +. The name and the secrets are left out."""
    old, new = map(_comparable_lines, (original, copy))
    if max(len(old), len(new)) > _MOST_LINES:
        return [] if old == new else ["The files differ, and are too long to compare."]
    changed = islice(unified_diff(old, new, n=0), 2, None)
    return [f"{line[0]} {line[1:].strip()}" for line in changed if line[0] in "+-"]


def _comparable_lines(text: str) -> list[str]:
    return [line for line in collapse_secrets(decode(text)).splitlines() if not line.startswith("name:")]

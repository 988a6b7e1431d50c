"""Guessing what a misspelt word was meant to be."""

import difflib
import re
from collections.abc import Collection
from itertools import islice

from scheduler.formats.pasted import plain

_MAX_CANDIDATES, _MAX_WORD_LENGTH, _MAX_LISTED = 200, 100, 12
_MAX_QUOTED_LENGTH = 255  # no valid name is longer


def closest(word: str, known: Collection[str]) -> str | None:
    by_folded = {each.lower()[:_MAX_WORD_LENGTH]: each for each in islice(known, _MAX_CANDIDATES)}
    matches = difflib.get_close_matches(plain(word[:_MAX_WORD_LENGTH]).lower(), by_folded, n=1)
    return by_folded[matches[0]][:_MAX_QUOTED_LENGTH] if matches else None


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence to follow the news that a word is unknown, or ""."""
    if meant := closest(word, known):
        return f" Did you mean {meant}?"
    is_short = 0 < len(known) <= _MAX_LISTED and max(map(len, known)) <= _MAX_WORD_LENGTH
    return f" Choose from: {', '.join(known)}." if is_short else ""


def near_miss(word: str, known: Collection[str]) -> str | None:
    """The known word that differs in case, separators and one letter added, lost, changed or swapped."""
    letters = _letters(word)
    return next((each for each in known if _is_one_slip_apart(letters, _letters(each))), None)


def _letters(word: str) -> str:
    return re.sub(r"""[\s_"'-]""", "", plain(word).lower())


def _is_one_slip_apart(a: str, b: str) -> bool:
    if abs(len(a) - len(b)) > 1:
        return False
    shared = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[shared:], b[shared:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])

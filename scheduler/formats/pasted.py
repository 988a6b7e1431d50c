"""What word processors, web pages and input methods put into text that looks plain.

The tables are narrower than Unicode's NFKC, which would turn 10³ into 103.
"""

import re
import unicodedata

# Without the two joiners, which Persian, Indic scripts and emoji need.
_INVISIBLE = "\xad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
_JOINERS = "\u200c\u200d"
_SPACES = "\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
DASHES = "\u2010\u2011\u2012\u2013\u2014\u2212"

_SPACING = {**dict.fromkeys(map(ord, _INVISIBLE), ""), **dict.fromkeys(map(ord, _SPACES), " ")}
_LOOKALIKES = {
    **_SPACING,
    **dict.fromkeys(map(ord, _JOINERS), ""),
    **dict.fromkeys(map(ord, DASHES), "-"),
    **dict.fromkeys(map(ord, "\u2018\u2019\u201a"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d\u201e"), '"'),
    **{code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)},  # the full-width forms
}
_LOOKALIKE = re.compile(f"[{''.join(map(chr, _LOOKALIKES))}]")
_NOT_IN_A_LINE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_BLANKS = f" \t\n\r\v\f{_SPACES}{_INVISIBLE}"


def plain(text: str) -> str:
    """For a name, a keyword or a number: every lookalike becomes the ASCII that it stands for."""
    return (text if text.isascii() else text.translate(_LOOKALIKES)).strip()


def tidy(text: str) -> str:
    """For a line that may be a name or prose. Prose keeps its punctuation, and loses what cannot be seen."""
    if text.isascii():
        return text.strip()
    if (word := plain(text)).isascii() and " " not in word:
        return word
    return unicodedata.normalize("NFC", text.translate(_SPACING)).strip()


def trim(text: str) -> str:
    """For text that must stay as typed between its ends."""
    return text.strip(_BLANKS).strip()


def is_one_line(text: str) -> bool:
    """Unlike `str.isprintable`, it lets through no-break spaces, joiners, and emoji newer than Python."""
    return all(each in _JOINERS or unicodedata.category(each) not in _NOT_IN_A_LINE for each in text)


def lookalike_in(text: str) -> str:
    """The first one by name, as in "EN DASH (U+2013)", or ""."""
    found = _LOOKALIKE.search(text)
    return f"{unicodedata.name(found[0])} (U+{ord(found[0]):04X})" if found else ""

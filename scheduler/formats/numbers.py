"""Numbers as people and spreadsheets write them. A ValueError says what to write instead."""

import re
from fractions import Fraction

from scheduler.formats.pasted import plain

_NUMBER = re.compile(r"\+?[0-9]{1,60}(?:[.,][0-9]{1,15})?(?:[eE]\+?[0-9]{1,2})?")
_EITHER_WAY = re.compile(r"\+?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"\+?[1-9][0-9]{0,2}([ ',._])[0-9]{3}(?:\1[0-9]{3}){0,3}(?:(?!\1)[.,][0-9]{1,15})?")
_WITH_POINT = re.compile(r"-?(?:[0-9]{1,15}\.?|[0-9]{0,15}\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?")


def parse_number(text: str, advice: str = "Write a number that is not negative, with no unit.") -> Fraction:
    """With a decimal point or comma. Thousands may be marked where that leaves no doubt."""
    text = plain(text)
    if _EITHER_WAY.fullmatch(text):
        raise ValueError("This could have thousands or decimals. Leave out the separator, or add a decimal.")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _NUMBER.fullmatch(text):
        raise ValueError(advice)
    return Fraction(text.replace(",", "."))


def parse_decimal(text: str) -> float:
    """Typed into a page, where a point marks decimals because the pages write them so."""
    text = plain(text)
    return float(text if _WITH_POINT.fullmatch(text) else parse_number(text, "Enter a number."))


def parse_whole_number(text: str) -> int:
    """Typed into a page, where 1,000 is a thousand because the pages write it so. It may be negative."""
    digits, advice = (text := plain(text)).removeprefix("-"), "Enter a whole number."
    if _EITHER_WAY.fullmatch(digits) and "." in digits:
        raise ValueError("This could have thousands or decimals. Write a whole number without the point.")
    number = parse_number(digits.replace(",", "") if _EITHER_WAY.fullmatch(digits) else digits, advice)
    if number.denominator != 1:
        raise ValueError(advice)
    return -int(number) if text.startswith("-") else int(number)

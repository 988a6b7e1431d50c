"""Kubernetes quantities (54Gi, 8192Mi, 2G, 500m, 1.5, 1e3), and memory as people type it (8 GB)."""

import math
import re
from fractions import Fraction

from scheduler.formats.numbers import parse_number, parse_whole_number
from scheduler.formats.pasted import plain

_SUFFIXES = {
    **{prefix + "i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
    **{prefix: Fraction(1000) ** power for power, prefix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
}
_QUANTITY = re.compile(r"\+?([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE]([-+]?[0-9]{1,2})|(\w*))")
_SIZE = re.compile(r"([0-9][0-9 ',.]{0,30}?) ?([kmgt])(i?)b?", re.IGNORECASE)
_UNIT_MIB = {prefix: Fraction(1024) ** power for power, prefix in enumerate("kmgt", start=-1)}


def parse_quantity(text: str) -> Fraction:
    match = _QUANTITY.fullmatch(text.strip())
    if not match or (match[3] or "") not in _SUFFIXES:
        raise ValueError("Write a Kubernetes quantity that is not negative, such as 4, 500m, 8192Mi or 54Gi.")
    scale = Fraction(10) ** int(match[2]) if match[2] else _SUFFIXES[match[3]]
    return Fraction(match[1]) * scale


def parse_cpu_milli(text: str) -> int:
    """Thousandths of a CPU, rounded up as Kubernetes does."""
    return math.ceil(parse_quantity(text) * 1000)


def parse_memory_mib(text: str) -> int:
    """Whole MiB, rounded down so that no memory is promised that is not there."""
    try:
        return parse_quantity(text) // 2**20
    except ValueError:
        if not (size := _SIZE.fullmatch(plain(text))) or not _QUANTITY.fullmatch(size[1]):
            raise
    binary, decimal = f"{size[1]}{size[2].upper()}i", size[1] + size[2].upper().replace("K", "k")
    choice = binary if size[3] else f"{binary} for powers of 1024, or {decimal} for powers of 1000"
    raise ValueError(f"Write it as a Kubernetes quantity: {choice}.")


def parse_size_mib(text: str) -> int:
    """Memory with a unit. G, GB, Gi and GiB are all 1024 MiB, as on a data sheet and in OpenPAI's files."""
    if not (size := _SIZE.fullmatch(plain(text))):
        raise ValueError("Write an amount with its unit, such as 512Mi or 16Gi.")
    unit = _UNIT_MIB[size[2].lower()]
    count = Fraction(parse_whole_number(size[1])) if unit <= 1 else parse_number(size[1])
    return math.floor(count * unit)

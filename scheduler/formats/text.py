"""Bytes as an editor saved them -> text with plain line ends."""

import json
import re

from scheduler.formats.errors import refusal

MAX_BYTES = 2**20

_ZIP = b"PK\x03\x04"  # as .xlsx, .ods and .docx begin
# What YAML forbids in a file. Lone surrogates are among them, and cannot be stored either.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")


def decode(data: bytes | str, max_bytes: int = MAX_BYTES) -> str:
    if len(data) > max_bytes or (isinstance(data, str) and len(data.encode(errors="replace")) > max_bytes):
        limit = f"{max_bytes // 2**20} MiB" if max_bytes >= 2**20 else f"{max_bytes // 2**10} KiB"
        raise refusal(f"The file is larger than the limit of {limit}.")
    text = normalize_line_ends(data if isinstance(data, str) else _decode_bytes(data)).lstrip("\ufeff")
    if found := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise refusal(f"The text contains {describe_character(found[0])}. Remove it.", line)
    return text


def normalize_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def describe_character(character: str) -> str:
    if character == "\0":
        return "a NUL character"
    kind = "a lone surrogate" if "\ud800" <= character <= "\udfff" else "a control character"
    return f"{kind} (U+{ord(character):04X})"


def _decode_bytes(data: bytes) -> str:
    if data.startswith(_ZIP):
        raise refusal("This is a workbook, a document or an archive. Save it as CSV or as plain text.")
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, as `json.loads` reads bytes
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise refusal(
            f"The file is not valid {error.encoding.upper()} text. Save it as UTF-8.", line
        ) from None

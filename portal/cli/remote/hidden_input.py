"""Reading a password, a token or a secret."""

import sys

import click

from portal.cli.remote.base import Failure

_MAX_INPUT_BYTES = 2**20


def read_hidden(what: str) -> str:
    """Never from an argument, which other users of the machine and the shell's history would see."""
    if sys.stdin.isatty():
        return str(click.prompt(what, hide_input=True, err=True))
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES)
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeError:
        raise Failure(f"The {what.lower()} on stdin is not text in UTF-8 or UTF-16.") from None
    if not text.strip():
        raise Failure(f"There is no {what.lower()} on stdin.")
    return text.removesuffix("\n").removesuffix("\r")

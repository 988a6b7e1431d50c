"""A list of users, as a spreadsheet saves it."""

import re
from dataclasses import dataclass
from datetime import date

from scheduler.formats.dates import parse_day
from scheduler.formats.errors import Problem, refusal
from scheduler.formats.pasted import plain
from scheduler.formats.table import Table
from scheduler.formats.text import MAX_BYTES

MAX_ROWS = 2000

_COLUMNS = {
    "username": ("user", "user_name", "login", "login_id", "login_name"),
    "email": ("e_mail", "mail", "email_address", "e_mail_address", "mail_address"),
    "vc": ("vcs", "virtual_cluster", "virtual_clusters", "virtualcluster"),
    "last_day": ("lastday", "end_date", "enddate", "ends", "until", "expires"),
}


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    username: str
    email: str
    vcs: tuple[str, ...]
    last_day: date | None


@dataclass(frozen=True, slots=True)
class Roster:
    entries: list[Entry]
    unread_columns: list[str]


def parse_roster(data: bytes | str) -> Roster:
    aliases = {alias: column for column, others in _COLUMNS.items() for alias in others}
    table = Table(data, _COLUMNS, MAX_BYTES, MAX_ROWS, aliases=aliases, may_have_one=True)
    unread = table.require((), _COLUMNS)
    if not {"username", "email"} & set(table.columns):
        raise refusal("The header needs a column named username or email.", table.header_line)
    entries = []
    for row in table:
        vcs = tuple(dict.fromkeys(re.findall(r"[^\s,;|]+", row.get("vc", plain, ""))))
        last_day = row.get("last_day", parse_day, None)
        entries.append(
            Entry(row.line, row.get("username", str, ""), row.get("email", _address, ""), vcs, last_day)
        )
        if not (entries[-1].username or entries[-1].email):
            table.log.add(Problem(row.line, "", "The row has neither a username nor a mail address."))
    table.log.raise_if_any()
    if not entries:
        raise refusal("There is nobody below the header.", table.header_line)
    return Roster(entries, unread)


def _address(text: str) -> str:
    """Also out of `Name <address>` and `mailto:address`."""
    bracketed = re.fullmatch(r"[^<>]*<([^<>]+)>", text := plain(text))
    return (bracketed[1] if bracketed else text).removeprefix("mailto:")

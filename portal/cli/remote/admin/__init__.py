"""`roost admin`. The server checks the rights and keeps the audit log."""

import click

from portal.cli.remote.admin import alerts, holds, oversight, people, vcs
from portal.cli.remote.base import Group


@click.group(
    cls=Group, commands=[*holds.VERBS, *oversight.VERBS, *alerts.VERBS, people.user, people.member, vcs.vc]
)
def admin() -> None:
    """Manage users, VCs and nodes. `roost api` reaches the routes that have no verb."""

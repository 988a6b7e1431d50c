import secrets
from pathlib import Path

import click

from portal.cli import context


@click.command()
@click.argument("username")
@context.data_option
@click.option("--demo", is_flag=True, help="The user is one of the sample demo's.")
def password(username: str, data: Path | None, demo: bool) -> None:
    """Give a user a new random password, and print it."""
    folder = context.existing(data or context.default_folder(demo), "Give --data, or --demo for the demo.")
    context.set_up_django(folder)
    from django.db import DatabaseError

    from scheduler.models import User
    from scheduler.services import accounts, audit

    try:
        user = User.objects.get(username=username)
    except (User.DoesNotExist, DatabaseError):
        raise click.ClickException(f"The Roost in {folder} has no user named {username}.") from None
    fresh = secrets.token_urlsafe(12)
    accounts.change_password(user, fresh)
    audit.log_action("command line", "user-password", f"{user} has a new password.")
    click.echo(fresh)

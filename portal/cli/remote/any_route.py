import json
import sys
from urllib.parse import parse_qs, quote

import click

from portal.cli.remote import output
from portal.cli.remote.base import Command
from portal.cli.remote.log_printer import harmless
from roost import Client


@click.command(cls=Command)
@click.argument("method", type=click.Choice(["GET", "POST", "PUT", "PATCH", "DELETE"], case_sensitive=False))
@click.argument("path")
@click.argument("body", required=False)
def api(method: str, path: str, body: str | None) -> None:
    """Call a route under /api/v2 as yourself, and print the reply. BODY is JSON, or - to read it from stdin.

    \b
    roost api get '/jobs?state=FAILED&limit=5'
    roost api put /jobs/alice~train/tag '{"value": "best"}'
    """
    try:
        data = None if body is None else json.loads(sys.stdin.buffer.read() if body == "-" else body)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"It is not JSON: {error}.", param_hint="BODY") from None
    path, _, query = f"/{path.lstrip('/')}".removeprefix("/api/v2").partition("?")
    reply = Client().call(method, quote(path, safe="/%", errors="replace"), data, **parse_qs(query, True))
    if isinstance(reply, str):
        click.echo(harmless(reply) if sys.stdout.isatty() else reply, nl=False)
    else:
        output.print_json(reply)

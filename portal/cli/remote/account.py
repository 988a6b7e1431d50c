"""Signing in and out."""

import os
import sys
from datetime import UTC, datetime

import click

from portal.cli.remote import output
from portal.cli.remote.base import Command, Failure, json_option
from portal.cli.remote.hidden_input import read_hidden
from roost import ApiError, Client, RoostError, credentials
from roost.connection import is_loopback, route, server_url


@click.command(cls=Command)
@click.argument("url", required=False, envvar="ROOST_URL")
@click.option("-u", "--username", help="It is asked for unless given.")
@click.option("--with-token", is_flag=True, help="Take a token from your profile page instead of a password.")
@click.option(
    "--browser", "with_browser", is_flag=True, help="Use single sign-on, in a browser on this machine."
)
def login(url: str | None, username: str | None, with_token: bool, with_browser: bool) -> None:
    """Sign in to the Roost at URL, or again to the last one. Later commands go to it.

    The password or token is asked for, or read from stdin if that is a pipe.

    \b
    roost login https://roost.example.org
    roost login https://roost.example.org --with-token < token.txt
    """
    known = credentials.stored()
    url = server_url(url or (known[0].url if known else click.prompt("Roost's address", err=True)))
    method = Client(url).call("GET", "/info").get("authnMethod")
    if url.startswith("http:") and not is_loopback(url):
        output.note(
            output.Coloured("This connection is not encrypted. Others on the network can read it.", "yellow")
        )
    if with_browser or (method == "OIDC" and not (username or with_token) and _has_a_screen()):
        from portal.cli.remote.browser_login import token_from_browser

        client = Client(url, token_from_browser(url))
    elif with_token or (method == "OIDC" and not username):
        if sys.stdin.isatty():
            output.note(f"Sign in at {url}/profile/tokens/ and create a token there.")
        client = Client(url, read_hidden("Token").strip())
    else:
        last = next((each.username for each in known if each.url == url), None)
        if not (username or last or sys.stdin.isatty()):
            raise click.UsageError("Give --username, or --with-token.")
        if not username:
            username = click.prompt("Username", default=last, err=True) if sys.stdin.isatty() else last
        client = Client.sign_in(url, str(username), read_hidden("Password"))
    try:
        credentials.remember(credentials.Credentials(url, client.token, client.username))
    except ApiError as error:
        raise Failure(str(error)) from None
    output.say(f"Signed in to {url} as {client.username}.")
    if os.environ.get("ROOST_TOKEN") or server_url(os.environ.get("ROOST_URL") or url) != url:
        output.note("ROOST_URL and ROOST_TOKEN still come first where they are set.")


@click.command(cls=Command)
def logout() -> None:
    """Forget the stored token. One from a password is revoked too; one from your profile stays valid."""
    url = Client().url
    stored = next((each for each in credentials.stored() if each.url == url), None)
    if stored is None:
        raise Failure("No token is stored for this server. Unset ROOST_TOKEN instead.")
    credentials.forget(url)
    try:
        Client(url, stored.token, timeout=10).call("DELETE", "/authn/basic/logout")
    except RoostError as error:
        if not (isinstance(error, ApiError) and error.status in (401, 403)):
            output.note(f"The token could not be revoked. {error}")
    output.say(f"Signed out of {url}.")


@click.command(cls=Command)
@json_option
def whoami(as_json: bool) -> None:
    """Show the server, your name and VCs, and when your token ends."""
    client = Client()
    claims = client.call("GET", "/tokens/check")
    vcs = client.call("GET", route("users", claims["username"]))["virtualCluster"]
    if as_json:
        return output.print_json({"url": client.url, **claims, "virtualCluster": vcs})
    ends = (
        output.clock_and_since(datetime.fromtimestamp(claims["exp"], UTC))
        if claims.get("exp")
        else "when revoked"
    )
    user = claims["username"] + (" (admin)" if claims["admin"] else "")
    return output.print_fields({"Server": client.url, "User": user, "VCs": tuple(vcs), "Token ends": ends})


def _has_a_screen() -> bool:
    is_graphical = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    return is_graphical and sys.stdin.isatty() and "SSH_CONNECTION" not in os.environ

"""The settings of mail and monitoring, read from the environment."""

from email.utils import parseaddr
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from portal import environment
from portal.defaults import LOOPBACK

_SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_MIN_TOKEN_LENGTH = 16


def smtp(public_url: str) -> dict[str, Any]:
    """Arguments for Django's SMTP backend. Empty if no server is set."""
    if not (url := _url("ROOST_SMTP_URL", tuple(_SMTP_PORTS))):
        return {}
    if not public_url:
        raise ImproperlyConfigured("Mails link to the portal, so ROOST_SMTP_URL needs ROOST_PUBLIC_URL too.")
    if url.password and url.scheme == "smtp" and url.hostname not in LOOPBACK:
        raise ImproperlyConfigured(
            "smtp:// would send its password in the clear. Use smtp+starttls:// or smtps://."
        )
    return {
        "host": url.hostname,
        "port": url.port or _SMTP_PORTS[url.scheme],
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "use_tls": url.scheme == "smtp+starttls",
        "use_ssl": url.scheme == "smtps",
    }


def mail_from(public_url: str) -> str:
    host = urlsplit(public_url).hostname or "localhost"
    sender = environment.text("ROOST_MAIL_FROM", f"Roost <roost@{'localhost' if ':' in host else host}>")
    if "@" not in parseaddr(sender)[1] or not sender.isprintable():
        raise ImproperlyConfigured(
            "ROOST_MAIL_FROM must be a mail address, such as Roost <roost@example.org>."
        )
    return sender


def prometheus_url() -> str:
    url = _url("ROOST_PROMETHEUS_URL", ("http", "https"))
    return url.geturl() if url else ""


def token(name: str) -> str:
    value = environment.secret(name).strip()
    if value and len(value) < _MIN_TOKEN_LENGTH:
        raise ImproperlyConfigured(f"{name} needs at least {_MIN_TOKEN_LENGTH} characters.")
    return value


def _url(name: str, schemes: tuple[str, ...]) -> SplitResult | None:
    if not (text := environment.secret(name).strip()):
        return None
    try:
        url = urlsplit(text)
        if url.scheme in schemes and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    forms = ", ".join(f"{scheme}://" for scheme in schemes)
    raise ImproperlyConfigured(
        f"{name} must be one of {forms} with [USER:PASSWORD@]HOST[:PORT]. In a password, write / as %2F."
    )

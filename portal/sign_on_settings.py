"""The settings of OpenID Connect, read from the environment."""

from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from portal import environment
from portal.defaults import LOOPBACK


@dataclass(frozen=True, slots=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    scopes: tuple[str, ...]
    prompt: str
    username_claim: str
    groups_claim: str
    is_open: bool
    trusted_for: timedelta

    def __bool__(self) -> bool:
        return bool(self.issuer)


def oidc() -> Oidc:
    """False if no provider is set."""
    given = Oidc(
        issuer=environment.text("ROOST_OIDC_ISSUER")
        .removesuffix("/.well-known/openid-configuration")
        .rstrip("/"),
        client_id=environment.text("ROOST_OIDC_CLIENT_ID"),
        client_secret=environment.secret("ROOST_OIDC_CLIENT_SECRET"),
        name=environment.text("ROOST_OIDC_NAME", "single sign-on"),
        scopes=tuple(environment.names("ROOST_OIDC_SCOPES")),
        prompt=environment.choice("ROOST_OIDC_PROMPT", ["consent", "login", "select_account"]),
        username_claim=environment.text("ROOST_OIDC_USERNAME_CLAIM", "preferred_username"),
        groups_claim=environment.text("ROOST_OIDC_GROUPS_CLAIM", "groups"),
        is_open=environment.flag("ROOST_OIDC_OPEN"),
        trusted_for=timedelta(hours=environment.number("ROOST_OIDC_TRUST_HOURS", 168, 1, 8760)),
    )
    if bool(given.issuer) != bool(given.client_id):
        raise ImproperlyConfigured("Set both ROOST_OIDC_ISSUER and ROOST_OIDC_CLIENT_ID, or neither.")
    if given and not _is_safe(given.issuer):
        raise ImproperlyConfigured("ROOST_OIDC_ISSUER must be like https://login.example.org/realms/lab.")
    return given


def _is_safe(issuer: str) -> bool:
    try:
        url = urlsplit(issuer)
    except ValueError:
        return False
    schemes = ("https", "http") if url.hostname in LOOPBACK else ("https",)
    return url.scheme in schemes and bool(url.hostname) and not url.query and len(issuer) <= 255

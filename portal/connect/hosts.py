"""Each web service has a host name of its own, since cookies ignore ports and paths keep no script out."""

import re
from dataclasses import dataclass

from django.conf import settings
from django.http.request import split_domain_port

from scheduler.formats.builtins import WEB_SERVICES, Builtin
from scheduler.services.connections import Endpoint

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_LOOPBACK_DOMAIN = "localhost"  # browsers resolve all names under it by themselves
_LABEL = re.compile(rf"({'|'.join(WEB_SERVICES)})-([0-9]{{1,18}})-([0-9a-f]+)")


@dataclass(frozen=True, slots=True)
class ServiceName:
    service: Builtin
    task_id: int
    tag: str

    @classmethod
    def of(cls, endpoint: Endpoint) -> "ServiceName":
        return cls(endpoint.service, endpoint.task.pk, endpoint.host_tag)

    @classmethod
    def in_host(cls, host: str) -> "ServiceName | None":
        label, _, domain = split_domain_port(host)[0].partition(".")
        found = _LABEL.fullmatch(label)
        if found and domain in service_domains():
            return cls(Builtin(found[1]), int(found[2]), found[3])
        return None

    def __str__(self) -> str:
        return f"{self.service}-{self.task_id}-{self.tag}"


def service_domains() -> list[str]:
    return [domain for domain in (_LOOPBACK_DOMAIN, settings.SERVICE_DOMAIN) if domain]


def domain_for(portal_host: str) -> str:
    """Where a browser that reaches the portal by this Host finds the services. Empty if nowhere."""
    is_loopback = split_domain_port(portal_host)[0] in _LOOPBACK_NAMES
    return _LOOPBACK_DOMAIN if is_loopback else str(settings.SERVICE_DOMAIN)


def on_same_port(name: str, host: str) -> str:
    port = split_domain_port(host)[1]
    return f"{name}:{port}" if port else name

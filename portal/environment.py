"""Reads settings from the environment, strictly: a mistake stops the start and names the fix."""

import contextlib
import ipaddress
import os
import re
import secrets
import tempfile
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from portal.defaults import LOOPBACK
from scheduler.executors.kubernetes.options import GpuMode, Options
from scheduler.formats.durations import parse_duration
from scheduler.formats.pasted import plain, trim
from scheduler.formats.spelling import near_miss

_MIN_KEY_LENGTH = 32
_KUBERNETES_NAME = r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?"
_asked_for: set[str] = set()


def text(name: str, default: str = "") -> str:
    _asked_for.add(name)
    return trim(os.environ.get(name, "")) or default


def secret(name: str) -> str:
    """From the variable, or from the file that NAME_FILE names, as Docker and Kubernetes mount secrets."""
    _asked_for.add(name)
    value, file = os.environ.get(name, ""), text(f"{name}_FILE")
    if not file:
        return value
    if value:
        raise ImproperlyConfigured(f"Set {name} or {name}_FILE, not both.")
    try:
        return Path(file).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"{name}_FILE cannot be read: {error}") from None


def choice(name: str, known: Collection[str], default: str = "") -> str:
    value = text(name).lower()
    if value and value not in known:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(known)}, not {value!r}.")
    return value or default


def number(name: str, default: int, least: int, most: int) -> int:
    value = text(name, str(default))
    if not (re.fullmatch("[0-9]{1,9}", value) and least <= int(value) <= most):
        raise ImproperlyConfigured(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def refuse_misspellings() -> None:
    """Call once all settings have been read. A misspelt one would silently keep its default."""
    for name in os.environ.keys() - _asked_for:
        if name.upper().startswith("ROOST_") and (meant := near_miss(name, _asked_for)):
            raise ImproperlyConfigured(f"There is no setting {name}. Did you mean {meant}?")


def flag(name: str) -> bool:
    value = text(name).lower()
    if value not in ("", "0", "false", "no", "1", "true", "yes"):
        raise ImproperlyConfigured(f"{name} must be 1 or 0, not {value!r}.")
    return value in ("1", "true", "yes")


def names(name: str) -> list[str]:
    return re.findall(r"[^\s,;]+", plain(text(name)))


def hosts(name: str) -> list[str]:
    if any(re.search(r"/|^[^:]*:\d+$|\]:", each) for each in names(name)):
        raise ImproperlyConfigured(f"{name} takes names like gpu.example.org, with no scheme or port.")
    return names(name)


def networks(name: str) -> list[str]:
    try:
        return [str(ipaddress.ip_network(each, strict=False)) for each in names(name)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list IP addresses or networks: {error}.") from None


def public_url() -> str:
    url = text("ROOST_PUBLIC_URL").rstrip("/").lower()
    if url and not re.fullmatch(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", url):
        raise ImproperlyConfigured("ROOST_PUBLIC_URL must be like https://roost.example.org, with no path.")
    return url.removesuffix(":443" if url.startswith("https:") else ":80")


def server_urls() -> tuple[str, str]:
    """PostgreSQL's and Redis's URLs: both, or neither for embedded mode."""
    database, redis = secret("DATABASE_URL"), secret("REDIS_URL")
    if bool(database) != bool(redis):
        raise ImproperlyConfigured("Set both DATABASE_URL and REDIS_URL, or neither for embedded mode.")
    if database and not database.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must begin with postgresql://.")
    if redis and not redis.startswith(("redis://", "rediss://")):
        raise ImproperlyConfigured("REDIS_URL must begin with redis:// or rediss://.")
    for name, url in {"DATABASE_URL": database, "REDIS_URL": redis}.items():
        try:
            urlsplit(url).port  # noqa: B018
        except ValueError:
            advice = "In a password, write / as %2F, # as %23 and ? as %3F."
            raise ImproperlyConfigured(f"{name} has no valid host and port. {advice}") from None
    if redis and not urlsplit(redis).password and urlsplit(redis).hostname not in LOOPBACK:
        raise ImproperlyConfigured(
            "Whoever reaches Redis can send work to Roost, so it needs a password: redis://:PASSWORD@HOST/0."
        )
    return database, redis


def kubernetes() -> Options:
    kubeconfig, usual = text("ROOST_KUBECONFIG"), Options()
    try:
        lost_after = parse_duration(text("ROOST_NODE_LOST_AFTER", f"{usual.lost_after_seconds}s"))
    except ValueError as error:
        raise ImproperlyConfigured(f"ROOST_NODE_LOST_AFTER: {error}") from None
    return Options(
        kubeconfig=Path(kubeconfig).resolve() if kubeconfig else None,
        namespace=_kubernetes_name("ROOST_NAMESPACE", usual.namespace),
        gpu_mode=GpuMode(choice("ROOST_GPU_MODE", list(GpuMode), usual.gpu_mode)),
        runtime_class=_kubernetes_name("ROOST_GPU_RUNTIME_CLASS", usual.runtime_class),
        host_network_vcs=tuple(names("ROOST_HOST_NETWORK_VCS")),
        tolerated_taints=(*usual.tolerated_taints, *names("ROOST_TOLERATED_TAINTS")),
        node_selector=text("ROOST_NODE_SELECTOR"),
        lost_after_seconds=lost_after,
        placeholder_image=text("ROOST_PLACEHOLDER_IMAGE", usual.placeholder_image),
    )


def _kubernetes_name(name: str, default: str) -> str:
    value = text(name, default)
    if value and not re.fullmatch(_KUBERNETES_NAME, value):
        raise ImproperlyConfigured(f"{name} must be a Kubernetes name in lower case, not {value!r}.")
    return value


def data_dir() -> Path:
    path = Path(text("ROOST_DATA", "roost-data")).resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {path} as the data folder: {error.strerror}.") from None
    return path


def secret_key(folder: Path) -> str:
    """ROOST_SECRET_KEY, or else a random key that the first process to start leaves in the data folder."""
    if key := secret("ROOST_SECRET_KEY"):
        if len(key) < _MIN_KEY_LENGTH:
            raise ImproperlyConfigured(f"ROOST_SECRET_KEY needs at least {_MIN_KEY_LENGTH} characters.")
        return key
    path = folder / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()

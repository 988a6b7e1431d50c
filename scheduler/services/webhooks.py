"""Webhook targets. Callers check that the actor is an admin."""

from collections.abc import Iterable

import httpx
from django.db import transaction

from scheduler.formats.pasted import is_one_line
from scheduler.models import VirtualCluster, Webhook
from scheduler.models.attempts import new_uid
from scheduler.services.errors import Conflict, Refused
from scheduler.services.notifications import Message, call
from scheduler.services.stores import seal_secrets, unseal_secrets
from scheduler.services.validation import save_checked

MAX_URL = 2000
_MAX_HOST = 253


@transaction.atomic
def save_webhook(
    webhook: Webhook, vcs: Iterable[VirtualCluster], url: str = "", signing_key: str = ""
) -> None:
    """An empty URL or key keeps the stored one. A new URL drops the old key."""
    if not is_one_line(webhook.name):
        raise Refused("Write the name on one line.", "name")
    if Webhook.objects.filter(name=webhook.name).exclude(pk=webhook.pk).exists():
        raise Conflict(f"There is already a webhook named {webhook}.", "name")
    try:
        target = {"url": url} if url else unseal_secrets(webhook.sealed_secrets)
    except Refused:
        raise Refused("It was stored under another secret key. Give the URL again.", "url") from None
    webhook.host = _host_of(target.get("url", ""))
    webhook.sealed_secrets = seal_secrets(target | ({"signing_key": signing_key} if signing_key else {}))
    save_checked(webhook)
    webhook.vcs.set(vcs)


def delete_webhook(webhook: Webhook) -> None:
    if rule := webhook.rules.first():
        raise Refused(f"The alert rule {rule} calls this webhook. Change that first.")
    webhook.delete()


def send_test(webhook: Webhook) -> None:
    call(
        webhook,
        Message(new_uid(), "test", "A test from Roost", f"An admin is trying the webhook {webhook}.", "/"),
    )


def _host_of(url: str) -> str:
    if len(url) > MAX_URL:
        raise Refused(f"A URL can have at most {MAX_URL:,} characters.", "url")
    if " " in url or not url.isprintable():
        raise Refused("A URL has no spaces. Write one as %20.", "url")
    try:
        parsed = httpx.URL(url)
        is_reachable = 0 < len(parsed.host) <= _MAX_HOST and (parsed.port is None or 0 < parsed.port < 2**16)
        if parsed.scheme in ("http", "https") and is_reachable:
            return parsed.host
    except (httpx.InvalidURL, ValueError):
        pass
    raise Refused("Write it as https://HOST/PATH or http://HOST:PORT/PATH, with a port up to 65535.", "url")

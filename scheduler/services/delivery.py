"""Sending stored mails and webhook calls, each at least once."""

import hashlib
import hmac
import json
import smtplib
import time
from datetime import timedelta
from html import escape
from urllib.parse import urlsplit

import httpx
from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.db.models import F, Min
from django.utils import timezone

from scheduler.models import Delivery
from scheduler.services.errors import Refused
from scheduler.services.stores import unseal_secrets

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 300
WEBHOOK_PATIENCE = timedelta(days=7)  # mail is tried for ever
_TIMEOUT_SECONDS = 10
_SECONDS_PER_ROUND = 20  # the same worker has other chores
_MOST_IN_A_ROW = 100


class _Rejected(Exception):
    """Trying again would not help."""


def send_due() -> None:
    """Each address and webhook gets its messages in order, and one that fails holds up no other."""
    deadline, is_mail_down = time.monotonic() + _SECONDS_PER_ROUND, False
    firsts = Delivery.objects.pending().values("address", "webhook").annotate(first=Min("pk")).values("first")
    due = Delivery.objects.filter(pk__in=firsts.order_by(), next_try_at__lte=timezone.now())
    for address, webhook_id in due.order_by("next_try_at", "pk").values_list("address", "webhook"):
        if is_mail_down and webhook_id is None:
            continue
        for delivery in Delivery.objects.pending().filter(address=address, webhook=webhook_id)[
            :_MOST_IN_A_ROW
        ]:
            if time.monotonic() > deadline:
                return
            if not _claim(delivery):
                break
            if error := _try(delivery):
                is_mail_down |= webhook_id is None and not isinstance(error, smtplib.SMTPRecipientsRefused)
                break


def _claim(delivery: Delivery) -> bool:
    """Books the next try first, so that one worker makes this one and a crash loses nothing."""
    pause = min(FIRST_PAUSE_SECONDS * 2 ** min(delivery.tries, 10), LONGEST_PAUSE_SECONDS)
    row = Delivery.objects.pending().filter(
        pk=delivery.pk, tries=delivery.tries, next_try_at__lte=timezone.now()
    )
    return bool(row.update(tries=F("tries") + 1, next_try_at=timezone.now() + timedelta(seconds=pause)))


def _try(delivery: Delivery) -> Exception | None:
    """Returns the error if it is one that may pass."""
    row = Delivery.objects.filter(pk=delivery.pk)
    try:
        (_call if delivery.webhook else _mail)(delivery)
    except (OSError, httpx.HTTPError) as error:  # first, as a bad certificate is a ValueError too
        row.update(last_error=_described(error))
        if delivery.webhook and delivery.created_at + WEBHOOK_PATIENCE < timezone.now():
            row.update(next_try_at=None)
        return error
    except (_Rejected, Refused, ValueError) as error:
        row.update(next_try_at=None, last_error=_described(error))
    else:
        row.update(next_try_at=None, sent_at=timezone.now(), last_error="")
    return None


def _mail(delivery: Delivery) -> None:
    if not settings.SMTP:
        raise _Rejected("No mail server is set.")
    content = delivery.content
    domain = urlsplit(settings.PUBLIC_URL).hostname
    mail = EmailMessage(
        f"[Roost] {content['subject']}",
        f"{content['body']}\n\n{settings.PUBLIC_URL}{content['path']}\n".lstrip(),
        settings.MAIL_FROM,
        [delivery.address],
        headers={"Message-ID": f"<{delivery.uid}@{domain}>", "Auto-Submitted": "auto-generated"},
        connection=get_connection(
            "django.core.mail.backends.smtp.EmailBackend", timeout=_TIMEOUT_SECONDS, **settings.SMTP
        ),
    )
    try:
        mail.send()
    except smtplib.SMTPRecipientsRefused as error:
        ((code, answer),) = error.recipients.values()
        # Only "no such mailbox" is final. Any other refusal may be a fault in the settings, and get mended.
        if code in (550, 551, 553) and b"relay" not in answer.lower():
            raise _Rejected(f"{code} {answer.decode(errors='replace')}") from None
        raise


def _call(delivery: Delivery) -> None:
    assert delivery.webhook
    target, content = unseal_secrets(delivery.webhook.sealed_secrets), dict(delivery.content)
    url = f"{settings.PUBLIC_URL}{content.pop('path')}"
    # Slack and Mattermost show `text`, and would read <...> in it as a mention or a link.
    text = escape("\n".join(filter(None, (content["subject"], content["body"], url))), quote=False)
    moment = int(delivery.created_at.timestamp() * 1000)
    body = json.dumps({"id": delivery.uid, "time": moment, **content, "url": url, "text": text}).encode()
    headers = {"Content-Type": "application/json"}
    if key := target.get("signing_key"):
        headers["X-Roost-Signature"] = f"sha256={hmac.new(key.encode(), body, hashlib.sha256).hexdigest()}"
    with httpx.stream(
        "POST", target["url"], content=body, headers=headers, timeout=_TIMEOUT_SECONDS
    ) as reply:
        status = reply.status_code
    if status >= 500 or status in (408, 429):
        raise OSError(f"It answered with status {status}.")
    if status >= 300:
        raise _Rejected(f"It answered with status {status}.")


def _described(error: Exception) -> str:
    return (str(error) or type(error).__name__).replace("\0", "")[:400]

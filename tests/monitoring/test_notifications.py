import hashlib
import hmac
import shutil
import ssl
import subprocess

import pytest
from django.db import transaction

from scheduler.core.spec import JobNews
from scheduler.models import Delivery
from scheduler.services import delivery, jobs, notifications
from scheduler.services.errors import Refused
from scheduler.services.notifications import Message
from tests.support.parts import require


def subscribe(user, changes=tuple(JobNews), by_mail=True, webhook=None):
    notifications.subscribe(user, changes, by_mail=by_mail, webhook=webhook)


def say(user, key="hello", subject="Hello"):
    notifications.tell([user], Message(key, "test", subject, "A body.", "/"))


def test_each_change_is_told_once_however_many_tasks_the_job_has(world, mail):
    subscribe(world.alice)
    job = world.run("train", gpus=8, instances=2, retries=1)
    world.end(job, 1)
    urgent = world.run("urgent", priority="prod", user=world.bob)
    world.end(job, 143)
    world.end(urgent)
    world.end(job, 1, output="RuntimeError: CUDA out of memory.\n")
    delivery.send_due()
    delivery.send_due()
    changes = ["has started", "is retried", "has started", "was preempted", "has started", "failed"]
    assert mail.subjects("alice") == [f"Job train {change}" for change in changes]
    assert "Use a smaller batch" in mail.mails[-1].get_content()
    assert mail.to("bob") == []


def test_a_jobs_own_choice_replaces_its_owners(world):
    subscribe(world.alice)
    extras = {"jobStatusChangeNotification": {"succeeded": True, "running": False}}
    world.end(world.run("quiet", extras=extras))
    world.end(world.run("bobs", extras=extras, user=world.bob))
    for user in (world.alice, world.bob):
        assert [each.kind for each in user.notifications.all()] == ["succeeded"]
    assert not Delivery.objects.exists()  # with no mail server they only show in the portal


def test_an_owner_always_hears_when_an_admin_stops_their_job(world, mail):
    subscribe(world.alice, ["stopped"])
    job = world.submit("hog")
    jobs.stop(world.admin, job, "Needed for the deadline")
    delivery.send_due()
    (told,) = mail.to("alice")
    assert "Needed for the deadline" in told.get_content()


def test_no_mail_is_lost_repeated_or_reordered_while_the_server_is_down(world, mail, wait):
    with mail.outage():
        for number in range(3):
            say(world.alice, f"key {number}", f"Number {number}")
        for _ in range(20):
            wait(86400)
            delivery.send_due()
        assert "refused" in Delivery.objects.first().last_error
    for _ in range(2):
        delivery.send_due()
        wait(delivery.LONGEST_PAUSE_SECONDS)
    assert mail.subjects("alice") == ["Number 0", "Number 1", "Number 2"]


def test_mail_waits_until_the_servers_certificate_is_trusted(world, mail, wait, settings, monkeypatch):
    require(shutil.which("openssl"), "openssl is not installed")
    key, certificate = settings.DATA_DIR / "key.pem", settings.DATA_DIR / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with mail.outage():
        mail.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        mail.tls.load_cert_chain(certificate, key)
    settings.SMTP = {**settings.SMTP, "use_tls": True}
    say(world.alice)
    delivery.send_due()
    assert "certificate verify failed" in Delivery.objects.get().last_error
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    wait(delivery.LONGEST_PAUSE_SECONDS)
    delivery.send_due()
    assert mail.subjects("alice") == ["Hello"]


def test_a_refused_address_holds_up_nobody_and_only_a_missing_mailbox_is_final(world, mail):
    mail.refusals = {"alice@example.org": "550 No such user", "admin@example.org": "451 Try later"}
    for user in (world.alice, world.admin, world.bob):
        say(user)
    delivery.send_due()
    assert [each.address for each in Delivery.objects.pending()] == ["admin@example.org"]
    assert (len(mail.to("bob")), Delivery.objects.first().last_error) == (1, "550 No such user")


def test_a_message_goes_with_its_transaction_and_cannot_add_headers(world, mail):
    with transaction.atomic():
        say(world.alice, "undone")
        transaction.set_rollback(True)
    say(world.alice, subject="Größe\r\nBcc: thief@example.org")
    delivery.send_due()
    (sent,) = mail.mails
    assert (sent["Subject"], sent["Bcc"]) == ("[Roost] Größe Bcc: thief@example.org", None)


def test_a_webhook_is_signed_retried_with_the_same_id_and_gets_text_as_text(world, hook, wait):
    subscribe(world.alice, ["stopped"], by_mail=False, webhook=hook.webhook)
    jobs.stop(world.alice, world.submit("train"), "<!channel> & co")
    hook.status = 503
    delivery.send_due()
    hook.status = 200
    for _ in range(2):
        wait(60)
        delivery.send_due()
    first, second = hook.payloads
    assert first == second and "&lt;!channel&gt; &amp; co" in first["text"]
    headers, body = hook.posts[1]
    assert (
        headers["X-Roost-Signature"] == f"sha256={hmac.new(b'signing key', body, hashlib.sha256).hexdigest()}"
    )


def test_a_dead_webhooks_backlog_holds_up_no_mail(world, hook, mail):
    hook.status = 503
    for number in range(600):
        notifications.call(hook.webhook, Message(f"key {number}", "test", "Hello", "", "/"))
    say(world.alice)
    delivery.send_due()
    assert (len(hook.posts), len(mail.mails)) == (1, 1)


def test_a_webhook_hears_only_of_the_vcs_that_it_is_open_to(world, hook):
    with pytest.raises(Refused, match="not open to your VCs"):
        subscribe(world.carol, webhook=hook.webhook)
    subscribe(world.admin, webhook=hook.webhook)
    world.run("elsewhere", user=world.admin, vc="vision")
    assert (world.admin.notifications.count(), Delivery.objects.count()) == (1, 0)

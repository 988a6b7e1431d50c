"""A real SMTP server on loopback."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.parts import PATIENCE, Restartable, free_port


class MailServer(Restartable):
    def __init__(self):
        self.port = free_port()
        self.mails = []
        self.tls = None  # a context, with which its next start offers STARTTLS
        self.refusals = {}  # the answer, by address

    def __enter__(self):
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            ready_timeout=PATIENCE,
            server_hostname="mail.test",
            tls_context=self.tls,
        )
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def to(self, user):
        return [mail for mail in self.mails if mail["To"] == f"{user}@example.org"]

    def subjects(self, user):
        return [mail["Subject"].removeprefix("[Roost] ") for mail in self.to(user)]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

import asyncio
import email
import email.policy

import pytest
from aiosmtpd.controller import Controller

from tests.console.conftest import browser, visit  # noqa: F401
from tests.support import free_port


class Mailbox:
    """An SMTP server on loopback. It knows no `nobody@`, and hangs or refuses after a message's text when told to."""

    def __init__(self):
        self.messages, self.answer, self.hangs = [], "250 OK", False
        self.port = free_port()
        self.url = f"mailto://127.0.0.1:{self.port}?from=reach@example.com&to=ops@example.com"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        if self.hangs:
            await asyncio.Event().wait()
        return self.answer


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="mail.test")
    controller.start()
    yield mailbox
    controller.stop()


@pytest.fixture
def webhook(new_agent):
    """Starts a receiver, whose `channel` is its Apprise URL."""

    def webhook(reply=None):
        receiver = new_agent(reply)
        receiver.channel = f"json://127.0.0.1:{receiver.port}/hook-secret-path"
        return receiver

    return webhook

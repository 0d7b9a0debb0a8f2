"""A real SMTP server, on loopback."""

import email
import email.policy
import socket

from aiosmtpd.controller import Controller


class MailServer:
    """Keeps (recipients, message) in `got`, and answers a recipient in `refusing` with its code."""

    def __init__(self, **options):
        self.got, self.refusing = [], {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=60, **options)
        self._controller.start()
        self.settings = {  # of a webhook that leads here
            "url": f"smtp://127.0.0.1:{self.port}",
            "sender": "varisource@plant.example",
            "recipients": ["quality@plant.example"],
        }

    def close(self):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if code := self.refusing.get(address):
            return f"{code} a-private-reply"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.got.append((envelope.rcpt_tos, message))
        return "250 OK"

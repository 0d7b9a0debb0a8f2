"""One try at a mail server."""

import asyncio
import json
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

import aiosmtplib
import httpx

from varisource_services.notifying import addresses, posting
from varisource_services.notifying.addresses import DeliveryError
from varisource_services.store.deliveries import HeldDelivery

TRY_SECONDS = 60.0  # mail servers pause on purpose between steps; the lease is longer still
_PERMANENT = 500
_REFUSED = {
    aiosmtplib.SMTPAuthenticationError: "the user name or password",
    aiosmtplib.SMTPSenderRefused: "the sender",
    aiosmtplib.SMTPDataError: "the message",
}


class RecipientsError(DeliveryError):
    """The server refused some recipients, each with a reply code. Any others have the message."""

    def __init__(self, asked: Sequence[str], codes: Mapping[str, int]) -> None:
        self.reached = [each for each in asked if each not in codes]
        self.is_final = min(codes.values()) >= _PERMANENT
        refused = ", ".join(f"{recipient} ({code})" for recipient, code in codes.items())
        others = " It took the message for the others." if self.reached else ""
        super().__init__(f"The mail server refused {refused}.{others}")


def send(url: str, delivery: HeldDelivery, body: bytes) -> None:
    """Raises `DeliveryError` unless the server takes it for all who lack it. It blocks."""
    everyone = dict.fromkeys(delivery.recipients or ())
    if not (waiting := [each for each in everyone if each not in (delivery.reached or ())]):
        return
    server, message = httpx.URL(url), _message(delivery, **json.loads(body))
    with _connect(server) as connection:
        try:
            exchange = _exchange(server, connection, message, waiting)
            codes = asyncio.run(asyncio.wait_for(exchange, TRY_SECONDS))
        except (aiosmtplib.SMTPException, OSError) as error:
            raise DeliveryError(_cause(error)) from None
    if codes:
        raise RecipientsError(waiting, codes)


def _message(delivery: HeldDelivery, subject: str, text: str) -> EmailMessage:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"] = f"varisource <{delivery.sender}>"
    message["To"] = ", ".join(delivery.recipients or ())
    message["Subject"] = subject
    message["Date"] = format_datetime(delivery.created_at)
    message["Message-ID"] = f"<{delivery.key}@{str(delivery.sender).partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"  # RFC 3834: no out-of-office replies
    message.set_content(text)
    return message


def _connect(server: httpx.URL) -> socket.socket:
    """To an address that has been checked, which the name might not lead to a second time."""
    port = server.port or addresses.MAIL_PORTS[server.scheme]
    for host in addresses.resolve(server):
        with suppress(OSError):
            return socket.create_connection((host, port), posting.CONNECT_SECONDS)
    raise DeliveryError("No connection could be made to the mail server.")


async def _exchange(
    server: httpx.URL, connection: socket.socket, message: EmailMessage, recipients: list[str]
) -> dict[str, int]:
    """Return the reply code for each recipient that was refused."""
    try:
        refused, _ = await aiosmtplib.send(
            message,
            recipients=recipients,
            sock=connection,
            hostname=server.raw_host.decode(),
            use_tls=server.scheme == "smtps",
            start_tls=server.scheme == "smtp+starttls",
            tls_context=posting.trusted(),
            username=server.username or None,
            password=server.password or None,
        )
    except aiosmtplib.SMTPRecipientsRefused as error:
        return {each.recipient: each.code for each in error.recipients}
    return {recipient: reply.code for recipient, reply in refused.items()}


def _cause(error: Exception) -> str:
    """Never the error's own text, which may quote the reply."""
    if posting.is_untrusted(error):
        return posting.UNTRUSTED
    if isinstance(error, aiosmtplib.SMTPResponseException) and error.code > 0:
        refused = _REFUSED.get(type(error), "the connection")
        return f"The mail server refused {refused} ({error.code})."
    if isinstance(error, TimeoutError):
        what = f"did not finish within {TRY_SECONDS:g} seconds"
    elif isinstance(error, OSError | aiosmtplib.SMTPResponseException):
        what = "closed the connection, or did not answer in SMTP"
    else:
        what = "does not offer the encryption or the sign-in that is set"
    return f"The mail server {what}. Check its port and its kind of encryption."

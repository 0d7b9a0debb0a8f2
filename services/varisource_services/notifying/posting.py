"""One try at a receiver.

It uses httpx's transport and not its client, which would log the URL and read the reply's body.
"""

import asyncio
import ssl
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from varisource_services.notifying import addresses
from varisource_services.notifying.addresses import DeliveryError

TRY_SECONDS = 15.0
CONNECT_SECONDS = 5.0
LONGEST_PAUSE = timedelta(days=1)  # so that one wrong reply can't silence a webhook for good
UNTRUSTED = (
    "The receiver's certificate is not trusted, has expired or is for another name. "
    "Name a plant's own authority in SSL_CERT_FILE."
)


class RefusedError(DeliveryError):
    """The receiver answered, and may have said when to come back, or never to."""

    def __init__(self, reply: httpx.Response) -> None:
        self.is_gone = reply.status_code == httpx.codes.GONE
        self.pause = pause_asked(reply.headers)
        advice = ", and redirects are not followed. Set the final URL" if reply.is_redirect else ""
        super().__init__(f"The receiver answered {reply.status_code}{advice}.")


def post(url: str, headers: Mapping[str, str], body: bytes) -> None:
    """Raises `DeliveryError` unless the reply is a 2xx. It blocks, so call it in a thread."""
    target = httpx.URL(url)
    exchange = _exchange(target, addresses.resolve(target), headers, body)
    try:
        # A timeout on each read would let a reply that trickles in go on for ever.
        reply = asyncio.run(asyncio.wait_for(exchange, TRY_SECONDS))
    except (TimeoutError, httpx.TransportError, OSError) as error:
        raise DeliveryError(_cause(error)) from None
    if not reply.is_success:
        raise RefusedError(reply)


def pause_asked(headers: httpx.Headers) -> timedelta | None:
    """`Retry-After` holds seconds, or a time by the receiver's clock, which `Date` shows."""
    asked = headers.get("Retry-After", "")
    if asked.isdecimal():
        seconds = float(asked)
    elif until := _http_time(asked):
        now = _http_time(headers.get("Date", "")) or datetime.now(UTC)
        seconds = (until - now).total_seconds()
    else:
        return None
    return timedelta(seconds=min(seconds, LONGEST_PAUSE.total_seconds())) if seconds > 0 else None


def _http_time(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = parsedate_to_datetime(text)
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None


async def _exchange(
    url: httpx.URL, hosts: Sequence[str], headers: Mapping[str, str], body: bytes
) -> httpx.Response:
    """Return the reply's head, from the first of these addresses that takes the connection."""
    headers = {**headers, "Host": url.netloc.decode(), "Content-Type": "application/json"}
    headers["User-Agent"] = "varisource"
    if url.userinfo:
        credentials = b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["Authorization"] = f"Basic {credentials}"
    options = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}}
    async with httpx.AsyncHTTPTransport(verify=trusted()) as transport:
        for host in hosts:
            pinned = url.copy_with(host=host)
            request = httpx.Request(
                "POST", pinned, headers=headers, content=body, extensions=options
            )
            try:
                response = await transport.handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if host == hosts[-1]:
                    raise
            else:
                break
        await response.aclose()
        return response


@cache
def trusted() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _cause(error: BaseException) -> str:
    """Never the error's own text, which may quote the reply."""
    if isinstance(error, TimeoutError):
        return f"The receiver did not answer within {TRY_SECONDS:g} seconds."
    if is_untrusted(error):
        return UNTRUSTED
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return "No connection could be made to the receiver."
    return "The receiver closed the connection, or did not answer in HTTP."

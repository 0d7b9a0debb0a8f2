import os
import ssl
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from varisource_schemas.base import ErrorReply, Page
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.client.errors import ClientError, DeliveryError, check_stream_name, retried
from varisource_schemas.containment import PartState
from varisource_schemas.scans import Outcome
from varisource_schemas.sizes import MAX_BODY_BYTES, MAX_SURFACE_BYTES
from varisource_schemas.wire import (
    BINARY_MEDIA_TYPE,
    OutgoingScan,
    encode_binary,
    encode_json,
    encode_reference,
    is_binary,
)

BATCH_SCANS = 500
BATCH_BYTES = 4 * 2**20
BINARY_FROM_POINTS = 20_000  # a binary scan takes a request of its own, which pays only from here
LOOPBACK = ("localhost", "127.0.0.1", "::1")
RETRY_SECONDS = (0.5, 1, 2)
AWAY = (408, 429, 502, 503, 504)  # from the service, or from a proxy in front of it
NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")  # as OpenSSL sees a plain reply

Contract = TypeVar("Contract", bound=BaseModel)


class HttpSender:
    """Every request here is safe to repeat, so one that finds the service away is tried again.

    With a `ca_file`, or VARISOURCE_CA_FILE, only that authority's certificates are trusted.
    """

    def __init__(
        self,
        url: str,
        token: str,
        stream: str,
        timeout: float = 120,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        retries: bool = True,
    ) -> None:
        self._stream = check_stream_name(stream)
        if not url.startswith(("http://", "https://")):
            raise ClientError(f"{url!r} is not a URL. It must start with http:// or https://.")
        if not token.strip().isprintable() or not token.strip():
            raise ClientError("The token is empty, or holds a line break or control character.")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ClientError(f"{url!r} is not a URL: {error}.") from error
        if not address.host or address.userinfo:
            raise ClientError("The URL must name a host, and no user or password.")
        self._url, self._retries = url, retries
        ca_file = ca_file or os.getenv("VARISOURCE_CA_FILE")
        self._http = httpx.Client(
            base_url=url,
            headers={b"Authorization": f"Bearer {token.strip()}".encode()},
            timeout=timeout,
            verify=_trusting(ca_file) if ca_file and address.scheme == "https" else True,
            trust_env=address.host not in LOOPBACK,  # a plant's proxy can't reach those
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def send(self, scans: Iterable[OutgoingScan]) -> list[Outcome]:
        """Return what the service did with each scan, in order, or raise `DeliveryError`."""
        scans = list(scans)
        outcomes: list[Outcome] = []
        for count, media_type, body in bodies(map(_message, scans)):
            try:
                if media_type == BINARY_MEDIA_TYPE and len(body) > MAX_BODY_BYTES:
                    reference = encode_reference(scans[len(outcomes)], self.put(self._stream, body))
                    _, media_type, body = json_body([reference])
                outcomes += self.post(count, media_type, body)
            except ClientError as error:
                raise DeliveryError(error, scans[len(outcomes) :]) from error
        return outcomes

    def post(self, count: int, media_type: str, body: bytes) -> list[Outcome]:
        """Send one of `bodies`."""
        request = {"content": body, "headers": {"Content-Type": media_type}}
        items = self._call(Page[Outcome], "POST", "/scans", **request).items
        if len(items) != count:
            raise ClientError(f"{self._url} answered for {len(items)} of {count} scans.")
        return items

    def part_state(self, part_id: str) -> PartState:
        """Let the part go on only if `may_pass`. One that was never scanned raises, with 404."""
        # Dots too, or an id such as ".." would be taken for a step in the path.
        escaped = quote(part_id, safe="").replace(".", "%2E")
        return self._call(PartState, "GET", f"/part-states/{escaped}")

    def put(self, stream: str, message: bytes) -> BlobAddress:
        """Have the service write a scan message to its blob store, for a reference to name."""
        if len(message) > MAX_SURFACE_BYTES:
            raise ClientError(
                f"A scan has {len(message):,} bytes, and the limit is {MAX_SURFACE_BYTES:,}."
            )
        headers = {"Content-Type": BINARY_MEDIA_TYPE}
        response = self._request("POST", "/blobs", stream, content=message, headers=headers)
        return self._parse(BlobAddress, response)

    def _call(self, reply: type[Contract], method: str, path: str = "", **body: Any) -> Contract:
        return self._parse(reply, self._request(method, path, **body))

    def _request(self, method: str, path: str, stream: str = "", **body: Any) -> httpx.Response:
        path = f"/v1/streams/{check_stream_name(stream or self._stream)}{path}"
        pauses = RETRY_SECONDS if self._retries else ()
        return retried(lambda: self._try(method, path, **body), pauses, _is_away)

    def _try(self, method: str, path: str, **body: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **body)
        except httpx.RequestError as error:
            self._refuse_failed_tls(error)
            hung_up = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError)
            hint = " Does it want https://?" if hung_up and "https:" not in self._url else ""
            raise ClientError(
                f"{self._url} can't be reached: {error}. Is the service running?{hint}",
                temporary=True,
            ) from error
        if not response.is_success:
            problem = self._parse(ErrorReply, response).error
            raise _refusal(f"{self._url}: {problem.message}", response.status_code)
        return response

    def _refuse_failed_tls(self, error: BaseException | None) -> None:
        """Trying again won't mend these."""
        while error and not isinstance(error, ssl.SSLError):
            error = error.__cause__ or error.__context__
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = error.verify_message.rstrip(".")
            raise ClientError(
                f"The certificate of {self._url} is not trusted: {cause}. "
                "It must be current and name this host. If the plant's own CA signed it, set "
                "VARISOURCE_CA_FILE to that CA's certificate."
            ) from error
        if isinstance(error, ssl.SSLError) and error.reason in NOT_TLS:
            raise ClientError(f"{self._url} doesn't speak HTTPS. Check the URL.") from error

    def _parse(self, reply: type[Contract], response: httpx.Response) -> Contract:
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise _refusal(
                f"{self._url} doesn't answer as varisource does (status {response.status_code}). "
                "Check the URL, and any proxy on the way.",
                response.status_code,
            ) from None


def _trusting(ca_file: str | os.PathLike[str]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=os.fspath(ca_file))
    except ssl.SSLError:
        raise ClientError(f"The CA file {ca_file} holds no certificate in PEM format.") from None
    except OSError as error:
        raise ClientError(f"The CA file {ca_file} can't be read: {error.strerror}.") from None


def _is_away(error: ClientError) -> bool:
    return error.temporary and error.status in (None, *AWAY)


def _refusal(message: str, status: int) -> ClientError:
    return ClientError(message, temporary=status in AWAY or status >= 500, status=status)


def _message(scan: OutgoingScan) -> bytes:
    if scan.size < BINARY_FROM_POINTS:
        return encode_json(scan)
    return encode_binary(scan, compress=bool(scan.views))


def bodies(messages: Iterable[bytes]) -> Iterator[tuple[int, str, bytes]]:
    """Each request's count of scans, media type and body."""
    batch: list[bytes] = []
    size = 0
    for message in messages:
        alone = is_binary(message)
        if batch and (alone or len(batch) == BATCH_SCANS or size + len(message) > BATCH_BYTES):
            yield json_body(batch)
            batch, size = [], 0
        if alone:
            yield 1, BINARY_MEDIA_TYPE, message
        else:
            batch.append(message)
            size += len(message)
    if batch:
        yield json_body(batch)


def json_body(messages: list[bytes]) -> tuple[int, str, bytes]:
    return len(messages), "application/json", b'{"scans":[%b]}' % b",".join(messages)

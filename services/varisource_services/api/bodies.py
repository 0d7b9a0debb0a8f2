"""Reading a request's body, never past the limit."""

import zlib

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import Message

from varisource_schemas.sizes import MAX_BODY_BYTES
from varisource_services.errors import ServiceError, TooLargeError

_LIMIT = f"{MAX_BODY_BYTES >> 20} MiB. Send less at a time."
_GZIP = zlib.MAX_WBITS | 16


class UnsupportedEncodingError(ServiceError):
    status = 415
    code = "unsupported_encoding"


async def read_body(request: Request) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise UnsupportedEncodingError("Content-Encoding must be gzip, or be left out.")
    too_large = TooLargeError(f"The body is over {_LIMIT}")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return await run_in_threadpool(_unzip, body) if body and encoding == "gzip" else bytes(body)


def as_json_request(request: Request, body: bytes) -> Request:
    """A body that FastAPI parses is JSON, also when `curl -d` calls it a form."""

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    request.scope["headers"] = [*others, (b"content-type", b"application/json")]
    return Request(request.scope, receive)


def _unzip(packed: bytearray) -> bytes:
    unzipper = zlib.decompressobj(_GZIP)
    try:
        body = unzipper.decompress(packed, MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise ServiceError(f"The body is not gzip, as Content-Encoding says: {error}.") from None
    if len(body) > MAX_BODY_BYTES:
        raise TooLargeError(f"Decompressed, the body is over {_LIMIT}")
    if not unzipper.eof or unzipper.unused_data:
        raise ServiceError("The body is not exactly one whole gzip stream. Compress it again.")
    return body

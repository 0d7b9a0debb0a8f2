"""Reading a request's body, never past the limit."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import Message

from varisource_schemas.gunzip import NotGzipError, UnpacksTooFarError, gunzip
from varisource_schemas.sizes import MAX_BODY_BYTES
from varisource_services.errors import ServiceError, TooLargeError

FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class UnsupportedEncodingError(ServiceError):
    status = 415
    code = "unsupported_encoding"


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise UnsupportedEncodingError("Content-Encoding must be gzip, or be left out.")
    too_large = TooLargeError(f"The body is over {_in_words(limit)}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    if body and encoding == "gzip":
        return await run_in_threadpool(_unzip, body, limit)
    return bytes(body)


def as_json_request(request: Request, body: bytes) -> Request:
    """A body that FastAPI parses is JSON, also when `curl -d` calls it a form."""

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    request.scope["headers"] = [*others, (b"content-type", b"application/json")]
    return Request(request.scope, receive)


def _in_words(limit: int) -> str:
    return f"{limit >> 20} MiB. Send less at a time."


def _unzip(packed: bytearray, limit: int) -> bytes:
    try:
        return gunzip(packed, limit)
    except NotGzipError as error:
        raise ServiceError(
            f"The body is not gzip, as Content-Encoding says: {error}. Compress it again."
        ) from None
    except UnpacksTooFarError:
        raise TooLargeError(f"Decompressed, the body is over {_in_words(limit)}") from None

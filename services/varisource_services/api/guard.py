"""What every /v1 request passes before its body is parsed: the token, then the size."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message

from varisource_schemas.base import ErrorReply
from varisource_schemas.sizes import MAX_BODY_BYTES
from varisource_services.api.context import Context, context_of
from varisource_services.errors import TooLargeError, UnauthorizedError
from varisource_services.store import tokens

_bearer = HTTPBearer(auto_error=False)


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1/streams",
        tags=[tag],
        route_class=_GuardedRoute,
        dependencies=[Depends(_bearer)],  # puts the Authorize button in the docs
        responses={"4XX": {"model": ErrorReply}, 503: {"model": ErrorReply}},
    )


class _GuardedRoute(APIRoute):
    """A dependency would be too late: FastAPI reads the whole body before it runs any."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guard(request: Request) -> Response:
            credentials, context = await _bearer(request), await context_of(request)
            if not credentials:
                raise UnauthorizedError("Send a token, as Authorization: Bearer TOKEN.")
            if not await run_in_threadpool(_is_valid, context, credentials.credentials):
                raise UnauthorizedError("The token is not valid.")
            return await handle(_as_json_request(request, await _read_body(request)))

        return guard


def _is_valid(context: Context, token: str) -> bool:
    if context.admin_token:
        return hmac.compare_digest(tokens.digest(token), tokens.digest(context.admin_token))
    with context.database.read() as connection:
        return tokens.is_valid(connection, token)


async def _read_body(request: Request) -> bytes:
    too_large = TooLargeError(f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send fewer scans.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _as_json_request(request: Request, body: bytes) -> Request:
    """Every body here is JSON, also when `curl -d` calls it a form."""

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    request.scope["headers"] = [*others, (b"content-type", b"application/json")]
    return Request(request.scope, receive)

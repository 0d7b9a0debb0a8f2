"""What every /v1 request passes before its body is parsed: the token, then the size."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message

from varisource_schemas.access import Role
from varisource_schemas.base import ErrorReply
from varisource_schemas.sizes import MAX_BODY_BYTES
from varisource_services.api.context import Context, context_of
from varisource_services.errors import ForbiddenError, TooLargeError, UnauthorizedError
from varisource_services.store import tokens
from varisource_services.store.tokens import Holder

_bearer = HTTPBearer(auto_error=False)

ADMINISTER: tuple[Role, ...] = ("admin",)
CHANGE: tuple[Role, ...] = ("engineer", *ADMINISTER)
VIEW: tuple[Role, ...] = ("viewer", *CHANGE)
SEND: tuple[Role, ...] = ("line", *CHANGE)
SCORE: tuple[Role, ...] = ("line", *VIEW)


def open_to(roles: tuple[Role, ...]) -> dict[str, Any]:
    """A route's `openapi_extra`. Without it, a GET is open to VIEW and the rest to ADMINISTER."""
    return {"x-roles": list(roles)}


async def _actor(request: Request) -> str:
    return str(request.state.actor)


Actor = Annotated[str, Depends(_actor)]
"""The name of the request's token, for the audit log."""


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=_GuardedRoute,
        dependencies=[Depends(_bearer)],  # puts the Authorize button in the docs
        responses={"4XX": {"model": ErrorReply}, 503: {"model": ErrorReply}},
    )


class _GuardedRoute(APIRoute):
    """A dependency would be too late: FastAPI reads the whole body before it runs any."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        usual = open_to(VIEW if self.methods == {"GET"} else ADMINISTER)
        self.openapi_extra = usual | (self.openapi_extra or {})
        roles = self.openapi_extra["x-roles"]

        async def guard(request: Request) -> Response:
            credentials, context = await _bearer(request), await context_of(request)
            if not credentials:
                raise UnauthorizedError("Send a token, as Authorization: Bearer TOKEN.")
            holder = await run_in_threadpool(_holder, context, credentials.credentials)
            _check_rights(holder, roles, request.path_params.get("stream"))
            request.state.actor = holder.name
            return await handle(_as_json_request(request, await _read_body(request)))

        return guard


def _holder(context: Context, token: str) -> Holder:
    """A token given in the settings takes the place of the stored one named `admin`."""
    given = context.admin_token
    if given and hmac.compare_digest(tokens.digest(token), tokens.digest(given)):
        return Holder(tokens.ADMIN, "admin", None)
    with context.database.read() as connection:
        holder = tokens.holder_of(connection, token)
    if holder is None or (given and holder.name == tokens.ADMIN):
        raise UnauthorizedError("The token is not valid.")
    return holder


def _check_rights(holder: Holder, roles: list[Role], stream: str | None) -> None:
    if holder.role not in roles:
        raise ForbiddenError(f"This needs a token with the role {' or '.join(roles)}.")
    if holder.role == "line" and stream not in (holder.streams or ()):
        raise ForbiddenError("This token is for other streams.")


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

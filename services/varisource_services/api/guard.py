"""What every /v1 request passes before its body is parsed: the token, its query, its size."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from varisource_schemas.access import Holder, Role
from varisource_schemas.base import ErrorReply
from varisource_schemas.sizes import MAX_BODY_BYTES, MAX_SURFACE_BYTES
from varisource_services.api import sessions
from varisource_services.api.bodies import as_json_request, read_body
from varisource_services.api.context import Service, context_of
from varisource_services.api.parameters import Handler, StrictRoute
from varisource_services.errors import ForbiddenError, ServiceError, UnauthorizedError
from varisource_services.streams.edits import Editor

_bearer = HTTPBearer(auto_error=False)

ADMINISTER: tuple[Role, ...] = ("admin",)
CHANGE: tuple[Role, ...] = ("engineer", *ADMINISTER)
VIEW: tuple[Role, ...] = ("viewer", *CHANGE)
SEND: tuple[Role, ...] = ("line", *CHANGE)
SCORE: tuple[Role, ...] = ("line", *VIEW)


def open_to(roles: tuple[Role, ...]) -> dict[str, Any]:
    """A route's `openapi_extra`. Without it, a GET is open to VIEW and the rest to ADMINISTER."""
    return {"x-roles": list(roles)}


# A line is otherwise refused wherever the path names none of its streams.
OPEN_TO_ANY_TOKEN = open_to(("line", *VIEW)) | {"x-any-stream": True}
LARGE_BODY = {"x-large": True}


async def _caller(request: Request) -> Holder:
    holder: Holder = request.state.holder
    return holder


Caller = Annotated[Holder, Depends(_caller)]


async def _actor(caller: Caller) -> str:
    return caller.name


Actor = Annotated[str, Depends(_actor)]
"""The name of the request's token, for the audit log."""


_BasedOn = Annotated[
    int | None,
    Query(
        ge=0,
        le=10**15,
        description="The stream's `revision` as it was read, or 0 if there was no stream. If what "
        "this change rests on has changed since, it gets 409 `stale`, with who did what.",
    ),
]


async def _editor(service: Service, actor: Actor, based_on: _BasedOn = None) -> Editor:
    return Editor(service.database, actor, based_on)


Editing = Annotated[Editor, Depends(_editor)]


async def _bearer_token(request: Request) -> str | None:
    credentials = await _bearer(request)
    return credentials.credentials if credentials else None


BearerToken = Annotated[str | None, Depends(_bearer_token)]


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=_GuardedRoute,
        dependencies=[Depends(_bearer)],  # puts the Authorize button in the docs
        responses={"4XX": {"model": ErrorReply}, 503: {"model": ErrorReply}},
    )


class _GuardedRoute(StrictRoute):
    """A dependency would be too late: FastAPI reads the whole body before it runs any."""

    def get_route_handler(self) -> Handler:
        usual = open_to(VIEW if self.methods == {"GET"} else ADMINISTER)
        self.openapi_extra = self._terms = usual | (self.openapi_extra or {})
        return super().get_route_handler()

    async def admit(self, request: Request) -> None:
        token, context = await _bearer_token(request), await context_of(request)
        if token:
            holder = await run_in_threadpool(context.gate.holder_of_token, token)
        elif session := sessions.id_of(request):
            holder = await run_in_threadpool(context.gate.holder_of_session, session)
            sessions.check_shown_user(request, holder)
        else:
            raise UnauthorizedError("Send a token, as Authorization: Bearer TOKEN.")
        if holder.role not in (roles := self._terms["x-roles"]):
            raise ForbiddenError(f"This needs a token with the role {' or '.join(roles)}.")
        if "x-any-stream" not in self._terms:
            _check_stream(holder, request.path_params.get("stream"))
        _check_address(request)
        request.state.holder = holder

    async def read(self, request: Request) -> Request:
        limit = MAX_SURFACE_BYTES if "x-large" in self._terms else MAX_BODY_BYTES
        return as_json_request(request, await read_body(request, limit))


def _check_stream(holder: Holder, stream: str | None) -> None:
    if holder.role == "line" and stream not in (holder.streams or ()):
        raise ForbiddenError("This token is for other streams. GET /v1/whoami lists them.")


def _check_address(request: Request) -> None:
    """Once for all routes, since PostgreSQL fails on any text that holds a NUL."""
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise ServiceError("The URL must not hold the NUL character.")

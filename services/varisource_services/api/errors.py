"""Gives every error the one shape."""

from collections.abc import Mapping
from http import HTTPStatus
from json import JSONDecodeError

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from varisource_schemas.base import ErrorReply, Problem, explain
from varisource_services.errors import ServiceError

HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_NUMBER_OUT_OF_RANGE = "22003"


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(ServiceError)
    async def refused(_: Request, error: ServiceError) -> Response:
        return _reply(error.status, error.code, str(error), HEADERS.get(error.status))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        cause = error.__cause__
        unparsed = isinstance(cause, JSONDecodeError)
        message = f"The body is not JSON: {cause}." if unparsed else explain(error.errors())
        return _reply(ServiceError.status, ServiceError.code, message)

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        if error.status_code == 400 and error.__cause__:  # not UTF-8, or nested too deeply
            return _reply(ServiceError.status, ServiceError.code, "The body is not JSON.")
        code = HTTPStatus(error.status_code).name.lower()
        return _reply(error.status_code, code, f"{error.detail}. See /docs.", error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, error: ClientDisconnect) -> Response:
        return _reply(400, "bad_request", "The connection closed before the body's end.")

    @app.exception_handler(DataError)
    async def overflowed(_: Request, error: DataError) -> Response:
        """PostgreSQL fails on an id too large for its column, where SQLite finds no row."""
        if getattr(error.orig, "sqlstate", None) != _NUMBER_OUT_OF_RANGE:
            raise error
        return _reply(ServiceError.status, ServiceError.code, "An id is too large to exist.")

    @app.exception_handler(Exception)
    async def crashed(_: Request, error: Exception) -> Response:
        return _reply(500, "internal", "Internal error; see the service's log.")


def _reply(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    line = " ".join(message.encode(errors="backslashreplace").decode().splitlines())
    body = ErrorReply(error=Problem(code=code, message=line)).model_dump_json()
    return Response(body, status, headers, media_type="application/json")

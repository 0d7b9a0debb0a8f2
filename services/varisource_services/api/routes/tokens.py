from typing import Annotated

from fastapi import Path, Query, Request, Response

from varisource_schemas.access import TOKEN_NAME_PATTERN, Holder, NewToken, Token, TokenRequest
from varisource_schemas.base import Page
from varisource_services.api import sessions
from varisource_services.api.context import Service
from varisource_services.api.guard import (
    ADMINISTER,
    OPEN_TO_ANY_TOKEN,
    VIEW,
    Actor,
    BearerToken,
    Caller,
    guarded_router,
    open_to,
)
from varisource_services.errors import UnauthorizedError
from varisource_services.store import tokens

router = guarded_router("tokens")

TokenName = Annotated[str, Path(pattern=TOKEN_NAME_PATTERN)]


@router.get("/whoami", openapi_extra=OPEN_TO_ANY_TOKEN)
async def who_am_i(caller: Caller) -> Holder:
    """Get the caller's name and rights."""
    return caller


@router.post("/session", openapi_extra=open_to(VIEW))
def sign_in(
    service: Service, caller: Caller, token: BearerToken, request: Request, response: Response
) -> Holder:
    """Sign a browser in.

    The session belongs to this request's token, and is named by an HttpOnly cookie. It lasts 12
    hours, or 7 days for a viewer, unless its token is revoked. A change made with the cookie needs
    the header `X-Requested-With`. If `X-Signed-In-As` names another user than the session's, a
    request gets 409.
    """
    if token is None:
        raise UnauthorizedError("A session can't begin another. Send Authorization: Bearer TOKEN.")
    sessions.begin(service, request, response, caller, token)
    return caller


@router.delete("/session", status_code=204, openapi_extra=open_to(VIEW))
def sign_out(service: Service, request: Request, response: Response) -> None:
    """Sign a browser out.

    This ends the cookie's session. The token itself stays valid.
    """
    sessions.end(service, request, response)


@router.get("/tokens", openapi_extra=open_to(ADMINISTER))
def list_tokens(service: Service) -> Page[Token]:
    """List tokens.

    They are all on one page, oldest first, with the revoked ones and without their secrets.
    """
    with service.database.read() as connection:
        return Page(items=tokens.list_all(connection))


@router.post("/tokens", status_code=201)
def create_token(
    service: Service, actor: Actor, request: TokenRequest, response: Response
) -> NewToken:
    """Create a token.

    Only this reply holds the secret. A name is given out once, so that it means one holder all
    through the audit log. A line's streams need not exist yet.
    """
    response.headers["Cache-Control"] = "no-store"
    with service.database.write() as connection:
        return tokens.create(connection, actor, request)


@router.delete("/tokens/{name}")
def revoke_token(
    service: Service,
    actor: Actor,
    name: TokenName,
    confirm: Annotated[
        str | None, Query(description="Its name again, if it is the last admin token.")
    ] = None,
) -> Token:
    """Revoke a token.

    It is refused from its next request on.
    """
    return service.gate.revoke(actor, name, confirm)

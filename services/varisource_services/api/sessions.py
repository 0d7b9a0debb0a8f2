"""A browser's session, named by a cookie that scripts can't read and other sites can't use."""

from fastapi import Request, Response

from varisource_schemas.access import Holder
from varisource_services.api.context import Context
from varisource_services.errors import ConflictError, ForbiddenError
from varisource_services.store import tokens

CSRF_HEADER = "X-Requested-With"
SHOWN_USER_HEADER = "X-Signed-In-As"


class OtherUserError(ConflictError):
    code = "other_user"


def begin(
    context: Context, request: Request, response: Response, holder: Holder, token: str
) -> None:
    """It takes the place of the browser's last one."""
    session, life = context.gate.sign_in(holder, token, request.cookies.get(_name(request), ""))
    _set(request, response, session, int(life.total_seconds()))


def end(context: Context, request: Request, response: Response) -> None:
    with context.database.write() as connection:
        tokens.end_session(connection, request.cookies.get(_name(request), ""))
    _set(request, response, "", 0)


def check_shown_user(request: Request, holder: Holder) -> None:
    """A browser's tabs share one cookie, so each says whom it shows."""
    if request.headers.get(SHOWN_USER_HEADER, holder.name) != holder.name:
        raise OtherUserError(
            f"This browser has since been signed in as {holder.name}, so the request was refused."
        )


def id_of(request: Request) -> str | None:
    """SameSite alone would trust a page on another port, or on a sibling host.

    Another origin can send no header of its own without CORS, which this service never grants.
    """
    session = request.cookies.get(_name(request))
    if not session:
        return None
    foreign = request.headers.get("Sec-Fetch-Site") in ("same-site", "cross-site")
    if foreign or (request.method != "GET" and CSRF_HEADER not in request.headers):
        raise ForbiddenError(
            f"The sign-in cookie counts only from the workbench's own pages, with {CSRF_HEADER}. "
            "Otherwise send Authorization: Bearer TOKEN."
        )
    return session


def _set(request: Request, response: Response, value: str, seconds: int) -> None:
    response.headers["Cache-Control"] = "no-store"
    response.set_cookie(
        _name(request),
        value,
        max_age=seconds,
        path=None,  # the browser then takes /v1, under any prefix that a proxy adds
        secure=request.url.scheme == "https" or request.headers.get("Origin", "")[:6] == "https:",
        httponly=True,
        samesite="strict",
    )


def _name(request: Request) -> str:
    """Cookies know no ports, and one machine may run several services."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"varisource{port if port.isascii() and port.isdigit() else ''}"

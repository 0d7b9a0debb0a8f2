"""A browser's token, kept in a cookie that scripts can't read and other sites can't use."""

from urllib.parse import quote, unquote

from fastapi import Request, Response

from varisource_services.errors import ForbiddenError

CSRF_HEADER = "X-Requested-With"
_DAYS = 30


def remember(request: Request, response: Response, token: str) -> None:
    _set(request, response, quote(token, safe=""), _DAYS * 24 * 3600)


def forget(request: Request, response: Response) -> None:
    _set(request, response, "", 0)


def token_of(request: Request) -> str | None:
    """SameSite alone would trust a page on another port, or on a sibling host.

    Another origin can send no header of its own without CORS, which this service never grants.
    """
    token = request.cookies.get(_name(request))
    if not token:
        return None
    foreign = request.headers.get("Sec-Fetch-Site") in ("same-site", "cross-site")
    if foreign or (request.method != "GET" and CSRF_HEADER not in request.headers):
        raise ForbiddenError(
            f"The sign-in cookie counts only from the workbench's own pages, with {CSRF_HEADER}. "
            "Otherwise send Authorization: Bearer TOKEN."
        )
    return unquote(token)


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

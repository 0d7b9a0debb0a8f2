"""Serves the workbench's files. None of them holds data, so they need no token."""

from importlib.resources import files
from os import stat_result
from pathlib import Path

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from varisource_services.web import read_options

_HERE = Path(__file__).parent
_BORROWED = {
    "plotly.min.js": Path(str(files("plotly") / "package_data")),
    "figures.js": Path(str(files("varisource") / "report" / "templates")),
}
_HEADERS = {
    # Plotly sets styles from script, and draws some of its figures as images.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old scripts with new ones
}


class _Assets(StaticFiles):
    def lookup_path(self, path: str) -> tuple[str, stat_result | None]:
        if folder := _BORROWED.get(path):
            return str(folder / path), (folder / path).stat()
        return super().lookup_path(path)

    async def get_response(self, path: str, scope: Scope) -> Response:
        if path == "read-options.js":
            return Response(read_options.SCRIPT, headers=_HEADERS, media_type="text/javascript")
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def add_workbench(app: FastAPI) -> None:
    app.mount("/assets", GZipMiddleware(_Assets(directory=_HERE / "assets"), compresslevel=3))

    @app.get("/", include_in_schema=False)
    async def workbench() -> FileResponse:
        return FileResponse(_HERE / "index.html", headers=_HEADERS)

"""The tables of routes in docs/reference/api.md. `python -m tests.manual.routes` rewrites them."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import make_url

from tests.manual.blocks import with_block
from varisource_services.runtime.application import create_app
from varisource_services.store.database import Database

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "api.md"
STREAM = "/v1/streams/{stream}"


class Route(NamedTuple):
    path: str
    method: str
    role: str
    summary: str


def routes() -> list[Route]:
    """Every route of the OpenAPI document. Its summary is the first line of its docstring."""
    with TemporaryDirectory() as folder:
        url = make_url(f"sqlite:///{folder}/empty.db")
        with closing(Database(url)) as database:
            paths = create_app(database, admin_token=None).openapi()["paths"]
    return [
        Route(
            path,
            method.upper(),
            weakest(operation.get("x-roles", [])),
            operation.get("description", "").partition("\n")[0],
        )
        for path in sorted(paths)
        for method, operation in paths[path].items()
    ]


def weakest(roles: list[str]) -> str:
    """`roles` has the weakest first, but neither a line nor a viewer may do all the other may."""
    if not roles:
        return "none"
    return "line, viewer" if {"line", "viewer"} <= set(roles) else roles[0]


def table(rows: Iterable[Route], shortened: str = "") -> str:
    lines = ["| route | role | purpose |", "|---|---|---|"]
    for path, method, role, summary in rows:
        shown = path.replace(shortened, "…") if shortened else path
        lines.append(f"| `{method} {shown}` | {role} | {summary} |")
    return "\n".join(lines)


def up_to_date(page: str) -> str:
    every = routes()
    of_a_stream = [route for route in every if route.path.startswith(f"{STREAM}/")]
    others = [route for route in every if route not in of_a_stream]
    below = f"In the next table, `…` stands for `{STREAM}`."
    return with_block(page, "routes", f"{table(others)}\n\n{below}\n\n{table(of_a_stream, STREAM)}")


if __name__ == "__main__":
    PAGE.write_text(up_to_date(PAGE.read_text()))

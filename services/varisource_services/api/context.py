"""What routes are given: the service's parts, and the parameters that many of them share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Path, Query, Request

from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_schemas.streams import STREAM_NAME_PATTERN, RunState
from varisource_services.access.gate import Gate
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics
from varisource_services.scoring import Scorers
from varisource_services.store.database import Database
from varisource_services.store.queries import Window


@dataclass(frozen=True)
class Context:
    database: Database
    ingestor: Ingestor
    metrics: Metrics
    gate: Gate

    @property
    def scorers(self) -> Scorers:
        return self.ingestor.scorer


async def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description="A page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ITEMS)]


async def _window(
    limit: Limit = 100, cursor: Cursor = None, order: Literal["oldest", "newest"] = "oldest"
) -> Window:
    return Window(limit, int(cursor) if cursor else None, newest_first=order == "newest")


async def _newest_first(
    limit: Limit = 100, cursor: Cursor = None, order: Literal["oldest", "newest"] = "newest"
) -> Window:
    return await _window(limit, cursor, order)


async def _states(
    state: Annotated[
        list[RunState] | None, Query(description="Any of these; by default all but archived.")
    ] = None,
) -> set[RunState]:
    return set(state or ("running", "paused"))


Service = Annotated[Context, Depends(context_of)]
Paging = Annotated[Window, Depends(_window)]
NewestFirst = Annotated[Window, Depends(_newest_first)]
States = Annotated[set[RunState], Depends(_states)]
StreamName = Annotated[str, Path(pattern=STREAM_NAME_PATTERN)]
RowId = Annotated[int, Path(ge=1, le=10**15)]

"""What routes are given: the service's parts, and the parameters that many of them share."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_schemas.streams import STREAM_NAME_PATTERN, RunState
from varisource_services.access.gate import Gate
from varisource_services.api.sharing import SharedReadings
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics
from varisource_services.scoring import Scorer, Scorers
from varisource_services.store import streams
from varisource_services.store.database import Database
from varisource_services.store.queries import Window


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # `path` stops at a line break


register_url_convertor("text", _AnyText())


@dataclass(frozen=True)
class Context:
    database: Database
    ingestor: Ingestor
    metrics: Metrics
    gate: Gate
    shared: SharedReadings = field(default_factory=SharedReadings)

    @property
    def scorers(self) -> Scorers:
        return self.ingestor.scorers

    def scorer(self, stream: str, model: int | None) -> Scorer:
        """That of a model which the request names, or else of the stream's active one."""
        state = streams.look_up(self.database, stream, model)
        return self.scorers(model or state.needed_model())


async def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


_Order = Literal["oldest", "newest"]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description="A page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_ITEMS)]


def window_of(limit: int, cursor: str | None, order: _Order = "newest") -> Window:
    return Window(limit, int(cursor) if cursor else None, newest_first=order == "newest")


def _paging(usual: _Order) -> Any:
    async def paging(limit: Limit = 100, cursor: Cursor = None, order: _Order = usual) -> Window:
        return window_of(limit, cursor, order)

    return Depends(paging)


async def _states(
    state: Annotated[
        list[RunState] | None, Query(description="Any of these; by default all but archived.")
    ] = None,
) -> set[RunState]:
    return set(state or ("running", "paused"))


Service = Annotated[Context, Depends(context_of)]
Paging = Annotated[Window, _paging("oldest")]
NewestFirst = Annotated[Window, _paging("newest")]
States = Annotated[set[RunState], Depends(_states)]
StreamName = Annotated[str, Path(pattern=STREAM_NAME_PATTERN)]
RowId = Annotated[int, Path(ge=1, le=10**15)]

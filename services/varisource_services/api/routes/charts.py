from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import Field, field_validator

from varisource_schemas.base import Page, storable
from varisource_schemas.charts import Chart, ChartOptions, TextbookChart
from varisource_schemas.plant import Plant
from varisource_schemas.series import Series, TagSummary
from varisource_schemas.sizes import MAX_PAGE_ITEMS, MAX_TAG_NAME_LENGTH
from varisource_services.api.context import (
    Cursor,
    Limit,
    Paging,
    Service,
    States,
    StreamName,
    window_of,
)
from varisource_services.api.filters import Selection
from varisource_services.api.guard import guarded_router
from varisource_services.charts import charting
from varisource_services.charts.series import assemble
from varisource_services.store import plant, streams, tags

router = guarded_router("charts")


MOST_TAG_FILTERS = 4
_Sequence = Annotated[int, Field(ge=1, le=10**15)]


class ChartQuery(ChartOptions, Selection):
    limit: Limit = MAX_PAGE_ITEMS
    cursor: Cursor = None


class SeriesQuery(Selection):
    first: _Sequence | None = Field(default=None, description="This scan or a later one.")
    last: _Sequence | None = Field(default=None, description="This scan or an earlier one.")
    latest: _Sequence | None = Field(default=None, description="Only the last so many of those.")
    colour: str | None = Field(
        default=None, max_length=MAX_TAG_NAME_LENGTH, description="A tag to give with each point."
    )
    points: int = Field(default=3_000, ge=500, le=10_000, description="At most so many.")

    @field_validator("tag")
    @classmethod
    def _few(cls, tags: list[str]) -> list[str]:
        if len(tags) > MOST_TAG_FILTERS:
            raise ValueError(f"a series takes at most {MOST_TAG_FILTERS}")
        return list(map(storable, tags))

    @field_validator("colour")
    @classmethod
    def _storable(cls, name: str | None) -> str | None:
        return name and storable(name)


@router.get("/streams/{stream}/charts")
def list_charts(
    service: Service, stream: StreamName, limit: Limit = MAX_PAGE_ITEMS, cursor: Cursor = None
) -> Page[Chart]:
    """Get each statistic's chart.

    Each has the latest `limit` live scans of the current chart period. `next` leads back in time.
    """
    state = streams.look_up(service.database, stream)
    if state.period is None:
        return Page(items=[])
    model = service.scorers.of(state.period).model
    with service.database.read() as connection:
        return charting.overview(connection, state, model, window_of(limit, cursor))


@router.get("/streams/{stream}/charts/{statistic}")
def get_chart(
    service: Service,
    stream: StreamName,
    statistic: Annotated[str, Path(max_length=20, description="source_1…, t2, residual or local.")],
    query: Annotated[ChartQuery, Query()],
) -> TextbookChart:
    """Get an X-bar, EWMA, CUSUM or other chart.

    It has the latest `limit` points, from the live scans under the present limits that pass the
    filters. The types `t2` and `mewma` take all sources, as the statistic `t2`.

    A page is worked out from up to 1,000 points before its first. Where that doesn't reach the
    chart's start, `warmed_from` says so, and a CUSUM that never touched 0 in those points reads
    lower than in one whole pass. Subgroups are counted off anew after each 10,000 × `subgroup`
    scans, so that all pages agree on them. With a filter or history, the last subgroup before that
    may be short.
    """
    state = streams.look_up(service.database, stream)
    state.needed_model()
    assert state.period
    model = service.scorers.of(state.period).model
    latest = window_of(query.limit, query.cursor)
    with service.database.read() as connection:
        return charting.textbook_chart(
            connection, state, model, statistic, query, query.filter, latest
        )


@router.get("/streams/{stream}/series")
def get_series(
    service: Service, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Series:
    """Get all statistics over any span.

    Each scan has the score of its chart period's model, even after a re-scoring. History is
    included. The filters apply after `latest`, and at most 4 tags may be given.

    A long span is cut into runs of `bucket` scans. Each run keeps its first scan and the extremes
    of each statistic. Flagged scans are all kept while they take at most a quarter of the points. A
    request reads at most the last 5,000,000 scans of its span, or 2,000,000 with a tag.
    """
    state = streams.look_up(service.database, stream)
    model = service.scorers(state.active_model).model if state.active_model else None
    asked = range(1, state.last_sequence + 1)[(query.first or 1) - 1 : query.last]
    asked = asked[-(query.latest or 0) :]
    return assemble(service.database, state, model, asked, query.filter, query.points, query.colour)


@router.get("/streams/{stream}/tags")
def list_tags(service: Service, stream: StreamName) -> TagSummary:
    """List the tags in use.

    It covers the latest 5,000 scans, and gives up to 100 tags, each with its 20 commonest values.
    """
    with service.database.read() as connection:
        return tags.summary(connection, streams.get(connection, stream))


@router.get("/plant", response_model=Plant)
async def get_plant(service: Service, window: Paging, states: States) -> Response:
    """Get an overview of every stream.

    Rates and trends rest on each stream's latest 300 scans. Alarms are shown as last diagnosed.
    Requests that come together share one reading, so with many pages open a reply may take seconds.
    """

    def read() -> bytes:
        with service.database.read() as connection:
            return plant.overview(connection, window, states).model_dump_json().encode()

    content = await service.shared.get(("plant", window, frozenset(states)), read)
    return Response(content, media_type="application/json")

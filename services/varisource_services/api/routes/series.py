from typing import Annotated

from fastapi import Query
from pydantic import Field, field_validator

from varisource_schemas.base import storable
from varisource_schemas.plant import Plant
from varisource_schemas.series import Series, TagSummary
from varisource_schemas.sizes import MAX_TAG_NAME_LENGTH
from varisource_services.api.context import Paging, Service, States, StreamName
from varisource_services.api.filters import Selection
from varisource_services.api.guard import guarded_router
from varisource_services.charts.series import assemble
from varisource_services.store import plant, streams, tags

router = guarded_router("charts")

MOST_TAG_FILTERS = 4
_Sequence = Annotated[int, Field(ge=1, le=10**15)]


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


@router.get("/streams/{stream}/series")
def get_series(
    service: Service, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Series:
    """Every statistic over a span, across chart periods. A long one is thinned to its extremes."""
    with service.database.read() as connection:
        state = streams.get(connection, stream)
    model = service.scorers(state.active_model).model if state.active_model else None
    asked = range(1, state.last_sequence + 1)[(query.first or 1) - 1 : query.last]
    asked = asked[-(query.latest or 0) :]
    return assemble(service.database, state, model, asked, query.filter, query.points, query.colour)


@router.get("/streams/{stream}/tags")
def list_tags(service: Service, stream: StreamName) -> TagSummary:
    """The tags of the latest 5,000 scans, each with its commonest values."""
    with service.database.read() as connection:
        return tags.summary(connection, streams.get(connection, stream))


@router.get("/plant")
def get_plant(service: Service, window: Paging, states: States) -> Plant:
    """Each stream with its rate, top alarm and trend. Alarms are shown as last diagnosed."""
    with service.database.read() as connection:
        return plant.overview(connection, window, states)

"""Chart periods: spans of a stream with one model and one set of limits."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from itertools import starmap
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, RowMapping, Select, bindparam, func, insert, select, update

from varisource_schemas.base import Page
from varisource_schemas.charts import ControlLimits
from varisource_schemas.limits import ChartPeriod, LimitsOrigin, PeriodCause
from varisource_services.store import models
from varisource_services.store.look_ups import LookUp
from varisource_services.store.queries import Window
from varisource_services.store.tables import chart_periods, limits

if TYPE_CHECKING:
    from varisource.calibration.limits import Limits

CARRIED_ON = ("paused", "resumed")
_PERIODS: Select[*tuple[Any, ...]] = select(
    chart_periods, limits.c.model_id, limits.c.bounds.label("limits")
).join_from(chart_periods, limits)
_CURRENT = LookUp(
    lambda stream_id: (
        _PERIODS.where(chart_periods.c.stream_id == stream_id)
        .order_by(chart_periods.c.id.desc())
        .limit(1)
    ),
    chart_periods.c.stream_id,
)
_ADVANCE = update(chart_periods).where(chart_periods.c.id == bindparam("its_id"))


@dataclass(frozen=True)
class Period:
    id: int
    stream_id: int
    model_id: int
    limits_id: int
    first_sequence: int
    limits: ControlLimits
    cause: PeriodCause
    started_at: datetime | None
    parts: int  # live ones
    flagged: int
    state: dict[str, Any] | None  # the monitor's, as JSON


@dataclass(frozen=True)
class Advance:
    """A period's charts as they now stand, and how many more parts it has."""

    period: Period
    state: dict[str, Any] | None
    parts: int = 0
    flagged: int = 0


@dataclass(frozen=True)
class Regime:
    """A model, and the limits that it was used with."""

    model_id: int
    limits_id: int


def add_limits(
    connection: Connection,
    model_id: int,
    bounds: ControlLimits,
    fitted: "Limits | None" = None,
    origin: LimitsOrigin | None = None,
) -> int:
    """Without `fitted` and `origin`, they are the model's own."""
    given = {"bounds": bounds, "fitted": fitted, "origin": origin}
    values = {name: each and each.model_dump(mode="json") for name, each in given.items()}
    row = insert(limits).values(model_id=model_id, **values)
    return int(connection.execute(row.returning(limits.c.id)).scalar_one())


def start(
    connection: Connection,
    stream_id: int,
    limits_id: int,
    first_sequence: int,
    cause: PeriodCause,
    state: dict[str, Any] | None = None,
) -> None:
    """Needs the stream's lock."""
    row = insert(chart_periods).values(stream_id=stream_id, limits_id=limits_id, cause=cause)
    connection.execute(row.values(first_sequence=first_sequence, state=state))


def before_active(connection: Connection, stream_id: int) -> Regime | None:
    """Where a rollback leads. Periods that were themselves rolled back don't count.

    Only a rollback returns to earlier limits, which tells it from promoting an old model again.
    """
    query = select(limits.c.model_id, limits.c.id).join_from(chart_periods, limits)
    query = query.where(chart_periods.c.stream_id == stream_id).order_by(chart_periods.c.id)
    trail: list[Regime] = []
    for regime in starmap(Regime, connection.execute(query)):
        if regime in trail:
            del trail[trail.index(regime) :]
        trail.append(regime)
    return next((each for each in reversed(trail) if each.model_id != trail[-1].model_id), None)


def current_period(connection: Connection, stream_id: int) -> Period | None:
    return current_periods(connection, [stream_id]).get(stream_id)


def current_periods(connection: Connection, stream_ids: Iterable[int]) -> dict[int, Period]:
    """By the stream's id, of those that have one."""
    rows = _CURRENT.rows(connection, [(each,) for each in stream_ids])
    return {row.stream_id: _period(row) for row in rows}


def get(connection: Connection, period_id: int) -> Period:
    return _period(connection.execute(_PERIODS.where(chart_periods.c.id == period_id)).one())


def of_stream(connection: Connection, stream_id: int) -> list[Period]:
    """The oldest first."""
    query = _PERIODS.where(chart_periods.c.stream_id == stream_id).order_by(chart_periods.c.id)
    return list(map(_period, connection.execute(query)))


def judge_of(every: Sequence[Period], sequence: int, model_id: int) -> Period | None:
    """Of a stream's periods, the one whose limits went into this model's score of this scan.

    None where they were the model's own, as in a re-scoring.
    """
    begun = bisect_right(every, sequence, key=attrgetter("first_sequence"))
    return every[begun - 1] if begun and every[begun - 1].model_id == model_id else None


def origin_of(connection: Connection, limits_id: int) -> LimitsOrigin | None:
    origin = connection.scalar(select(limits.c.origin).where(limits.c.id == limits_id))
    return LimitsOrigin.model_validate(origin) if origin else None


def charts_began(connection: Connection, stream_id: int) -> int:
    """The sequence number at which the stream's charts last started from nothing."""
    query = select(func.max(chart_periods.c.first_sequence)).where(
        chart_periods.c.stream_id == stream_id, chart_periods.c.cause.not_in(CARRIED_ON)
    )
    return int(connection.scalar(query) or 1)


def restart_after(connection: Connection, stream_id: int, sequence: int) -> int | None:
    """Where the charts next started from nothing, if they have."""
    first = chart_periods.c.first_sequence
    query = select(func.min(first)).where(
        chart_periods.c.stream_id == stream_id,
        chart_periods.c.cause.not_in(CARRIED_ON),
        first > sequence,
    )
    found: int | None = connection.scalar(query)
    return found


def taken_limits(connection: Connection, limits_id: int) -> "Limits | None":
    """None where they are the model's own."""
    # Here, so that the commands which only open the database stay quick.
    from varisource.calibration.limits import Limits

    fitted = connection.scalar(select(limits.c.fitted).where(limits.c.id == limits_id))
    return Limits.model_validate(fitted) if fitted else None


def advance(connection: Connection, advances: Iterable[Advance]) -> None:
    """Needs the streams' locks."""
    rows = [
        {
            "its_id": each.period.id,
            "state": each.state,
            "parts": each.period.parts + each.parts,
            "flagged": each.period.flagged + each.flagged,
        }
        for each in advances
    ]
    if rows:
        connection.execute(_ADVANCE, rows)


def page(connection: Connection, stream_id: int, window: Window) -> Page[ChartPeriod]:
    own, later = chart_periods.c, chart_periods.alias().c
    following = select(func.min(later.first_sequence)).where(
        later.stream_id == stream_id, later.id > own.id
    )
    query = _PERIODS.where(own.stream_id == stream_id)
    query = query.add_columns((following.scalar_subquery() - 1).label("last_sequence"))
    version = cache(partial(models.get, connection, stream_id))

    def shown(row: RowMapping) -> ChartPeriod:
        sources = [source.number for source in version(row["model_id"]).sources]
        return ChartPeriod(**row, model=row["model_id"], sources=sources)

    return window.page(connection, query.add_columns(limits.c.origin), own.id, shown)


def _period(row: Row[*tuple[Any, ...]]) -> Period:
    fields: dict[str, Any] = row._asdict() | {"limits": ControlLimits(**row.limits)}
    return Period(**fields)

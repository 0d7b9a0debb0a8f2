"""The current period's charts, as the API sends them."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.scoring.statistics import CHARTED, source_name
from varisource.spc import charts as library
from varisource.spc.charts.flag_charts import flag_charts
from varisource_schemas.base import Page
from varisource_schemas.charts import (
    Chart,
    ChartOptions,
    ChartPoint,
    ChartTrace,
    Sigmas,
    TextbookChart,
    TracePoint,
)
from varisource_schemas.parts import StoredScan
from varisource_services.charts import subgroups
from varisource_services.errors import NotFoundError, ServiceError
from varisource_services.scoring import or_none
from varisource_services.store import charts, models, parts
from varisource_services.store.parts import PartFilter, Search
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState


def overview(
    connection: Connection, stream: StreamState, model: VariationModel, window: Window
) -> Page[Chart]:
    """`model` has the current period's limits, as below."""
    period = stream.period
    assert period
    search = Search.plan(connection, stream, PartFilter(live=True), period.first_sequence)
    sequences, cursor = search.page(connection, window)
    rows = parts.load(connection, stream, sequences, period.model_id)
    names = names_of_sources(connection, stream, model)
    items = [
        Chart(
            statistic=statistic,
            source=chart.source,
            name=names[chart.source] if chart.source else None,
            adjusted_for=period.limits.adjusted_for if chart.source else [],
            model=period.model_id,
            period=period.id,
            parts=period.parts,
            flagged=period.flagged,
            centre=chart.centre,
            low=chart.low,
            high=chart.high,
            points=[
                ChartPoint(
                    **vars(row),
                    value=_value(row, statistic, chart.source),
                    limit=getattr(row, f"{statistic}_limit", None),
                )
                for row in rows
            ],
        )
        for statistic, chart in flag_charts(model).items()
        if chart.high is not None
    ]
    return Page(items=items, next=cursor)


def textbook_chart(
    connection: Connection,
    stream: StreamState,
    model: VariationModel,
    statistic: str,
    options: ChartOptions,
    only: PartFilter,
    window: Window,
) -> TextbookChart:
    period, sources, size = stream.period, model.source_numbers_, options.parts_per_point
    assert period
    if statistic not in (known := [*map(source_name, sources), *CHARTED]):
        raise NotFoundError(f"There is no chart of {statistic!r}. Choose from {', '.join(known)}.")
    planned = subgroups.plan_pass(connection, stream, only, window, size)
    # No scan has the number 0, so a short subgroup is filled up with missing readings.
    slots = [slot for members in planned.subgroups for slot in (members + [0] * size)[:size]]
    table = charts.assessed(
        connection, stream.id, period.model_id, sources, np.array(slots, np.int64)
    )
    try:
        drawn = library.draw(model.limits_, table, statistic, options)
    except VarisourceError as error:
        raise ServiceError(str(error)) from error
    shown = planned.subgroups[-window.limit :]
    last_parts = parts.load(connection, stream, [members[-1] for members in shown], period.model_id)
    source = int(statistic.removeprefix("source_")) if statistic.startswith("source_") else None
    process = drawn.process
    return TextbookChart(
        statistic=statistic,
        source=source,
        name=names_of_sources(connection, stream, model)[source] if source else None,
        type=options.type,
        subgroup=size,
        model=period.model_id,
        period=period.id,
        scale=drawn.scale,
        estimator=process.estimator,
        sigmas=Sigmas(within=process.within, overall=process.overall)
        if isinstance(process, library.Process)
        else None,
        notes=drawn.notes,
        warmed_from=None if planned.from_the_start else slots[0],
        traces=[
            _trace(trace, drawn.readings.tolist(), shown, last_parts) for trace in drawn.traces
        ],
        next=str(shown[0][0]) if len(shown) < len(planned.subgroups) else None,
    )


def names_of_sources(
    connection: Connection, stream: StreamState, model: VariationModel
) -> dict[int, str]:
    own = {source.number: source.name for source in model.sources_}
    return own | models.given_names(connection, stream.id)


def _value(row: StoredScan, statistic: str, source: int | None) -> float | None:
    if source:
        charted = row.adjusted or row.coordinates
        return charted[source - 1] if charted else None
    value: float | None = getattr(row, statistic)
    return value


def _trace(
    trace: library.Trace,
    readings: Sequence[int],
    shown: Sequence[Sequence[int]],
    last_parts: Sequence[StoredScan],
) -> ChartTrace:
    """Its last points, which are those of the subgroups `shown`."""
    values, centres, lows, highs = map(
        or_none, np.array([trace.values, trace.centre, trace.low, trace.high])
    )
    broken, first = trace.broken, len(values) - len(shown)
    points = [
        TracePoint(
            first_sequence=members[0],
            sequence=part.sequence,
            part_id=part.part_id,
            measured_at=part.measured_at,
            readings=readings[at],
            value=values[at],
            centre=centres[at],
            low=lows[at],
            high=highs[at],
            broken=[rule for rule, marks in broken.items() if marks[at]],
        )
        for at, (members, part) in enumerate(zip(shown, last_parts, strict=True), first)
    ]
    return ChartTrace(name=trace.name, points=points)

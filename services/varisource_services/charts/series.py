"""A series as the API sends it: the thinned points, and what a chart draws around them."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np
from sqlalchemy import Connection

from varisource.calibration.limits import Limits
from varisource.model import VariationModel
from varisource.scoring.statistics import CHARTED, source_name
from varisource.spc.charts.thinning import Thinning
from varisource_schemas.channels import NOISE_UNIT
from varisource_schemas.charts import ControlLimits
from varisource_schemas.events import LineEvent
from varisource_schemas.models import ModelVersion
from varisource_schemas.series import Series, SeriesPeriod, SeriesPoints, SeriesStatistic
from varisource_services.charts.reading import Reader
from varisource_services.scoring import or_none
from varisource_services.store import alarms, charts, events, models, periods, scans, tags
from varisource_services.store.database import Database
from varisource_services.store.parts import PartFilter, span_of_time
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState

MOST_SCANS = 5_000_000
MOST_SCANS_BY_TAG = 2_000_000
MOST_EVENTS = 1_000
_WITH_LIMITS = (*CHARTED, "t2_limit", "residual_limit")


def assemble(
    database: Database,
    stream: StreamState,
    model: VariationModel | None,
    asked: range,
    only: PartFilter,
    points: int,
    colour: str | None,
) -> Series:
    """`model` is the active one."""
    with database.read() as connection:
        timely = span_of_time(connection, stream, only)
        wanted = range(max(asked.start, timely.start), min(asked.stop, timely.stop))
        span = wanted[-(MOST_SCANS_BY_TAG if only.tags else MOST_SCANS) :]
        around = periods_of(connection, stream, model, charts.blocks_around(span))
        shown = _within(around, span)
        used = sorted({period.model for period in shown})
        labels = _labels([models.get(connection, stream.id, each) for each in used])

    filtered = only.tags or only.since or only.until
    thinning = Thinning(points, len(labels), 0 if filtered else len(span))
    for some in Reader(database, stream, around, list(labels)).passing(span, only):
        thinning.add(*some)

    with database.read() as connection:
        rows = scans.listed(connection, stream.id, thinning.sequences.tolist())
        kept = [row.sequence for row in rows]
        flags, columns = charts.judged(
            connection, stream.id, shown, np.array(kept, np.int64), _WITH_LIMITS
        )
        values = {name: or_none(column) for name, column in columns.items()}
        cut_short = len(span) < len(wanted)
        if kept and (only.since or only.until):  # a long time is only narrowed down by the pass
            span = range(kept[0], kept[-1] + 1)
        return Series(
            first_sequence=span.start,
            last_sequence=span.start + len(span) - 1,
            cut_short=cut_short,
            scans=thinning.parts,
            flagged=thinning.flagged,
            bucket=thinning.bucket,
            points=SeriesPoints(
                sequence=kept,
                part_id=[row.part_id for row in rows],
                measured_at=[row.measured_at for row in rows],
                history=[row.history for row in rows],
                flag=flags.tolist(),
                colour=tags.texts_of(connection, stream.id, colour, kept) if colour else None,
            ),
            statistics=[
                SeriesStatistic(
                    statistic=statistic,
                    name=name,
                    unit=unit,
                    values=values.get(statistic, [None] * len(kept)),
                    limits=values.get(f"{statistic}_limit"),
                )
                for statistic, (name, unit) in labels.items()
            ],
            periods=_within(shown, span),
            alarms=alarms.spans_within(connection, stream.id, span),
            events=_events(connection, stream, span),
        )


def periods_of(
    connection: Connection,
    stream: StreamState,
    model: VariationModel | None,
    read: Sequence[range],
) -> list[SeriesPeriod]:
    """Those with scans in these blocks. Earlier models are not loaded, for the sake of scoring."""
    if not (stream.period and read):
        return []
    every, found = periods.of_stream(connection, stream.id), []
    version = cache(partial(models.get, connection, stream.id))
    stops = [period.first_sequence for period in every[1:]] + [stream.last_sequence + 1]
    for period, stop in zip(every, stops, strict=True):
        if max(period.first_sequence, read[0].start) >= min(stop, read[-1].stop):
            continue
        names = (source_name(source.number) for source in version(period.model_id).sources)
        limits: dict[str, tuple[float | None, float]] = dict(
            zip(names, period.limits.sources, strict=True)
        )
        known: Limits | ControlLimits = period.limits
        if model and known.local is None and period.model_id == stream.active_model:
            known = periods.taken_limits(connection, period.limits_id) or model.limits_
        limits |= {name: (None, high) for name in CHARTED if (high := getattr(known, name, None))}
        found.append(
            SeriesPeriod(
                id=period.id,
                cause=period.cause,
                model=period.model_id,
                first_sequence=period.first_sequence,
                last_sequence=stop - 1,
                limits=limits,
                adjusted_for=period.limits.adjusted_for,
            )
        )
    return found


def _within(every: Sequence[SeriesPeriod], span: range) -> list[SeriesPeriod]:
    return [p for p in every if p.last_sequence >= span.start and p.first_sequence < span.stop]


def _labels(versions: Sequence[ModelVersion]) -> Mapping[str, tuple[str | None, str]]:
    """Each statistic's name and unit. A source is named by the last version that has it."""
    if not versions:
        return {}
    unit = NOISE_UNIT if versions[-1].channels else versions[-1].unit
    labels = {each.number: (each.name, each.unit) for one in versions for each in one.sources}
    sources = {source_name(number): labels[number] for number in sorted(labels)}
    # Pages draw them in this order, and always show the residual.
    return sources | {
        name: (None, CHARTED[name].unit_given(unit)) for name in ("residual", *CHARTED)
    }


def _events(connection: Connection, stream: StreamState, span: range) -> list[LineEvent]:
    """One that no part has followed yet lies at the stream's end."""
    latest = events.page(connection, stream.id, Window(MOST_EVENTS, newest_first=True)).items
    return [event for event in latest[::-1] if (event.sequence or stream.last_sequence) in span]

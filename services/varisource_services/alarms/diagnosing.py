"""Working out one alarm's diagnosis from the stored parts. It holds no lock, and stores nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
import structlog
from sqlalchemy import Connection

from varisource.model import VariationModel
from varisource.scans import Array, Scan
from varisource.spc.causes.comparison import Comparison
from varisource.spc.causes.diagnosis import PARTS_AFTER, PARTS_BEFORE, Finding, diagnose
from varisource.spc.watch.monitor import Signal
from varisource_schemas.alarms import AlarmShapes
from varisource_schemas.diagnoses import AlarmKind, Diagnosis
from varisource_schemas.shapes import AnyShape, ChannelShape, Shape
from varisource_services.errors import UnavailableError
from varisource_services.scoring import Scorer, Scorers
from varisource_services.store import alarms, charts, models, periods, raw, streams
from varisource_services.store.alarms import AlarmFilter, Case, Verdict
from varisource_services.store.database import Database
from varisource_services.store.queries import Window
from varisource_services.store.raw import in_memory
from varisource_services.store.streams import StreamState

log = structlog.get_logger()


def examine(database: Database, scorers: Scorers, case: Case) -> Verdict:
    """Raises `UnavailableError` in an outage. Any other fault gives a verdict with no diagnosis."""
    signal = Signal.model_validate(case.signal)
    with database.read() as connection:
        stream = streams.get(connection, case.alarm.stream)
        end = case.window_last or stream.last_sequence
        earlier = range(case.charts_began, signal.began + 1)[::-1]
        before = charts.first_live(connection, stream.id, earlier, PARTS_BEFORE + 1)
        later = range(signal.raised + 1, end + 1)
        after = charts.first_live(connection, stream.id, later, PARTS_AFTER)
        following = _next_signal(connection, case)
    is_full = len(after) == PARTS_AFTER
    first, until = min(before, default=signal.began), after[-1] if is_full else end
    last = min(until, following.last_before(signal.raised)) if following else until
    verdict = Verdict(until, first, is_full or last < until)
    try:
        scorer, finding = _find(database, scorers, stream, case, (first, last), following)
        # Whatever JSON can't hold fails here, and not when the alarm is stored or read.
        diagnosis = Diagnosis.model_validate_json(finding.diagnosis.model_dump_json())
        return replace(verdict, diagnosis=diagnosis, shapes=_shapes(scorer, finding))
    except UnavailableError:
        raise
    except Exception:
        log.exception("diagnosis failed", stream=stream.name, alarm=case.alarm.id)
        return verdict


def _next_signal(connection: Connection, case: Case) -> Signal | None:
    """That of the stream's next change, whose parts are no longer this alarm's."""
    charted = AlarmFilter(case.stream_id, kinds=[k for k in get_args(AlarmKind) if k != "silence"])
    for later in alarms.page(connection, charted, Window(1, case.alarm.id)).items:
        return Signal.model_validate(alarms.case_of(connection, later.id).signal)
    return None


def _find(
    database: Database,
    scorers: Scorers,
    stream: StreamState,
    case: Case,
    window: tuple[int, int],
    later: Signal | None,
) -> tuple[Scorer, Finding]:
    assert case.alarm.period, "the charts raised it"
    with database.read() as connection:
        period = periods.get(connection, case.alarm.period)
        drawn = alarms.shapes_of(connection, case.alarm.id) if stream.removed_until else None
        names = models.given_names(connection, stream.id)
    scorer = scorers.of(period)
    model = scorer.model
    with database.read() as connection:
        history = charts.history(
            connection, stream, period.model_id, model.source_numbers_, *window
        )

    def load(sequences: Sequence[int]) -> list[Scan]:
        with database.read() as connection:
            found = raw.load(database, connection, stream, sorted(set(map(int, sequences))))
        if not found.keys() >= set(sequences):  # retention has removed them
            return []
        return [in_memory(found[sequence]) for sequence in sequences]

    signal, zone = Signal.model_validate(case.signal), ZoneInfo(stream.settings.time_zone)
    known = _as_compared(model, case.alarm, drawn) if drawn else None
    with np.errstate(all="ignore"):  # absurd readings overflow
        return scorer, diagnose(model, signal, history, load, names, zone, known, later)


def _as_compared(model: VariationModel, alarm: Diagnosis, drawn: AlarmShapes) -> Comparison | None:
    """What the last diagnosis found in the scans, since retention may have removed them."""
    if not (drawn.before and drawn.after):
        return None
    return Comparison(
        _values(drawn.before),
        _values(drawn.after),
        {move.source: move.words for move in alarm.moves},
        alarm.change,
        alarm.misfit,
        _values(drawn.pattern) if drawn.pattern else None,
        alarm.pattern,
        statistic=model.column_of(alarm.source) if alarm.source else model.n_sources_,
    )


def _values(shape: AnyShape) -> Array:
    if isinstance(shape, ChannelShape):
        return np.array([z for each in shape.channels for z in each.z], dtype=np.float64)
    return np.array(shape.z if isinstance(shape, Shape) else shape.deviation, dtype=np.float64)


def _shapes(scorer: Scorer, finding: Finding) -> AlarmShapes | None:
    curves = finding.before, finding.after, finding.pattern
    before, after, pattern = (None if each is None else scorer.shape(each) for each in curves)
    if before or after or pattern:
        return AlarmShapes(before=before, after=after, pattern=pattern)
    return None

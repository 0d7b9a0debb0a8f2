"""Working out one alarm's diagnosis from the stored parts. It holds no lock, and stores nothing."""

from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import structlog

from varisource.scans import Array, Scan
from varisource.spc.causes.diagnosis import PARTS_AFTER, PARTS_BEFORE, Finding, diagnose
from varisource.spc.watch.monitor import Signal
from varisource_schemas.alarms import AlarmShapes
from varisource_schemas.diagnoses import Diagnosis
from varisource_schemas.shapes import Shape, Surface
from varisource_services.errors import UnavailableError
from varisource_services.scoring import Scorer, Scorers
from varisource_services.store import alarms, charts, models, periods, raw, streams
from varisource_services.store.alarms import Case, Verdict
from varisource_services.store.database import Database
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
    is_full = len(after) == PARTS_AFTER
    verdict = Verdict(after[-1] if is_full else end, min(before, default=signal.began), is_full)
    try:
        scorer, finding = _find(database, scorers, stream, case, verdict)
        # Whatever JSON can't hold fails here, and not when the alarm is stored or read.
        diagnosis = Diagnosis.model_validate_json(finding.diagnosis.model_dump_json())
        return replace(verdict, diagnosis=diagnosis, shapes=_shapes(scorer, finding))
    except UnavailableError:
        raise
    except Exception:
        log.exception("diagnosis failed", stream=stream.name, alarm=case.alarm.id)
        return verdict


def _find(
    database: Database, scorers: Scorers, stream: StreamState, case: Case, verdict: Verdict
) -> tuple[Scorer, Finding]:
    assert case.alarm.period, "the charts raised it"
    with database.read() as connection:
        period = periods.get(connection, case.alarm.period)
        drawn = alarms.shapes_of(connection, case.alarm.id) if stream.removed_until else None
        names = models.given_names(connection, stream.id)
    scorer = scorers.of(period)
    model, window = scorer.model, (verdict.window_first, verdict.until)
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
    known = _values(drawn.pattern if drawn else None), case.alarm.pattern
    with np.errstate(all="ignore"):  # absurd readings overflow
        return scorer, diagnose(model, model.limits_, signal, history, load, names, zone, known)


def _values(shape: Shape | Surface | None) -> Array | None:
    if shape is None:
        return None
    return np.array(shape.z if isinstance(shape, Shape) else shape.deviation, dtype=np.float64)


def _shapes(scorer: Scorer, finding: Finding) -> AlarmShapes | None:
    curves = finding.before, finding.after, finding.pattern
    before, after, pattern = (None if each is None else scorer.shape(each) for each in curves)
    if before or after or pattern:
        return AlarmShapes(before=before, after=after, pattern=pattern)
    return None

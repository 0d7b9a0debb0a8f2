"""Advancing a stream's charts, and raising and ending its alarms. All under the stream's lock."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection

from varisource.scoring.readings import Readings
from varisource.spc.watch.monitor import Monitor, MonitorState, Signal
from varisource_schemas.parts import Score
from varisource_services.alarms import first_diagnosis
from varisource_services.scoring import Scorer
from varisource_services.store import alarms, charts, deliveries, models, periods
from varisource_services.store.alarms import Json
from varisource_services.store.periods import Advance, Period
from varisource_services.store.scans import NewScan
from varisource_services.store.streams import StreamState


def watch(
    connection: Connection,
    stream: StreamState,
    scorer: Scorer,
    live: Mapping[int, Score],
    scans: Mapping[int, NewScan],
) -> Advance:
    """Chart scans that have just been stored, and return what to save. `scorer` is the period's."""
    period, numbers = _period_of(stream), scorer.model.source_numbers_
    state = period.state
    if stream.state == "running":
        labels = (scans[n].part_id for n in live), (scans[n].tags for n in live)
        readings = charts.as_readings(live.keys(), live.values(), numbers, *labels)
        state = _advance(connection, stream, scorer, [readings])
    flagged = sum([score.flag for score in live.values()])
    return Advance(period, state, len(live), flagged)


def catch_up(connection: Connection, stream: StreamState, scorer: Scorer) -> None:
    """Chart what came after the baseline of a first model, which has just become active.

    The limits were made to fit the baseline's own parts. Its review covers those. A pause
    excuses only the parts that came in it.
    """
    model_id, numbers = scorer.model_id, scorer.model.source_numbers_
    baseline_end = models.get(connection, stream.id, model_id).last_sequence or 0
    backlog = range(baseline_end + 1, stream.last_sequence + 1)
    readings = charts.readings_of(connection, stream.id, model_id, numbers, backlog)
    state = _advance(connection, stream, scorer, readings)
    counts = charts.count_parts(connection, stream, model_id)
    periods.advance(connection, [Advance(_period_of(stream), state, *counts)])


def rearm(connection: Connection, stream: StreamState, monitor: Monitor, raised: int) -> None:
    """Let the charts raise a new alarm for a change whose alarm has been closed."""
    period = _period_of(stream)
    state = monitor.rearm(MonitorState.model_validate(period.state or {}), raised)
    periods.advance(connection, [Advance(period, state.model_dump(mode="json"))])


def end(connection: Connection, stream: StreamState, alarm_id: int, sequence: int) -> None:
    """Whoever has closed an alarm hears no more of it."""
    if alarms.end(connection, alarm_id, sequence):
        deliveries.add(connection, stream.name, alarm_id, "alarm.ended")


def _advance(
    connection: Connection, stream: StreamState, scorer: Scorer, pieces: Iterable[Readings]
) -> Json:
    """Return the charts' new state."""
    period = _period_of(stream)
    monitor = scorer.monitor(stream.settings.alarm_budget)
    state = MonitorState.model_validate(period.state or {})
    for readings in pieces:
        state, changes = monitor.advance(state, readings)
        for change in changes:
            if change.kind == "raised":
                _raise(connection, stream, change.signal)
            elif alarm_id := alarms.raised_by_charts(connection, stream.id, change.signal.raised):
                end(connection, stream, alarm_id, int(change.number))
    return state.model_dump(mode="json")


def _raise(connection: Connection, stream: StreamState, signal: Signal) -> None:
    # The charts count by sequence number, and one of history may follow their last quiet part.
    (began,) = charts.first_live(connection, stream.id, range(signal.began, signal.raised + 1), 1)
    alarm_id = alarms.add(
        connection,
        stream.id,
        _period_of(stream).id,
        signal.raised,
        first_diagnosis.of_signal(signal, began, *charts.part_at(connection, stream.id, began)),
        signal.model_dump(mode="json"),
        periods.charts_began(connection, stream.id),
    )
    deliveries.add(connection, stream.name, alarm_id, "alarm.raised")


def _period_of(stream: StreamState) -> Period:
    assert stream.period, "only a stream with a model has charts"
    return stream.period

"""Alarms as they are shown. A diagnosis is worked out when it is due, and kept in the row."""

import threading
import time
from collections.abc import Iterator
from dataclasses import replace

import structlog

from varisource.spc.causes.likeness import ALIKE, likeness
from varisource_schemas.alarms import Alarm, AlarmDetail, AlikeAlarm
from varisource_schemas.base import Page
from varisource_schemas.diagnoses import Diagnosis
from varisource_services.alarms.diagnosing import examine
from varisource_services.errors import NotFoundError, UnavailableError
from varisource_services.scoring import Scorers
from varisource_services.store import alarms
from varisource_services.store.alarms import AlarmFilter, Case
from varisource_services.store.database import Database
from varisource_services.store.queries import Window

DIAGNOSES_PER_LIST = 25
SECONDS_PER_LIST = 5.0
DIAGNOSES_PER_ROUND = 200
_REST = 3  # times as long as a diagnosis took, since scoring shares the process
REPEAT_PARTS = 200
COMPARED_ALARMS = 500
MOST_ALIKE = 5
_REPEAT_CANDIDATES = 20

log = structlog.get_logger()


def describe(
    database: Database, scorers: Scorers, alarm_id: int, stream_id: int | None = None
) -> Alarm:
    """With a fresh diagnosis. Where an outage prevents one, the alarm is shown as it stood."""
    with database.read() as connection:
        case = alarms.case_of(connection, alarm_id, stream_id)
    if case.alarm.diagnosis != "pending":
        return case.alarm
    try:
        verdict = examine(database, scorers, case)
        if verdict.diagnosis:
            verdict = replace(
                verdict, repeats=_repeated(database, scorers, case, verdict.diagnosis)
            )
        with database.write() as connection:
            alarms.keep(connection, case, verdict)
            return alarms.get(connection, alarm_id)
    except UnavailableError as error:
        log.warning("diagnosis is waiting", alarm=alarm_id, cause=str(error))
        return case.alarm


def page(database: Database, scorers: Scorers, only: AlarmFilter, window: Window) -> Page[Alarm]:
    """Only so many diagnoses are brought up to date, and the others are marked as pending."""
    any_diagnosis = AlarmFilter(only.stream_id, only.states)  # kind and source may yet change
    deadline, few = time.monotonic() + SECONDS_PER_LIST, replace(window, limit=DIAGNOSES_PER_LIST)
    for _ in _refreshing(database, scorers, any_diagnosis, few):
        if time.monotonic() > deadline:
            break
    with database.read() as connection:
        return alarms.page(connection, only, window)


def refresh_newest(database: Database, scorers: Scorers, stopping: threading.Event) -> None:
    """In the background, so that a list seldom has to wait."""
    newest = Window(DIAGNOSES_PER_ROUND, newest_first=True)
    for seconds in _refreshing(database, scorers, AlarmFilter(), newest):
        if stopping.wait(_REST * seconds):
            return


def in_detail(database: Database, scorers: Scorers, stream_id: int, alarm_id: int) -> AlarmDetail:
    alarm = describe(database, scorers, alarm_id, stream_id)
    before = Window(COMPARED_ALARMS, alarm.id, newest_first=True)
    # The second list reaches past any number of alarms that were never closed.
    lists = AlarmFilter(stream_id), AlarmFilter(stream_id, ["closed"])
    with database.read() as connection:
        shapes = alarms.shapes_of(connection, alarm.id)
        pages = [alarms.page(connection, only, before) for only in lists]
    earlier = {each.id: each for listed in pages for each in listed.items}
    alike = [
        AlikeAlarm(**dict(each), likeness=value)
        for each in earlier.values()
        if (value := likeness(alarm, each)) >= ALIKE
    ]
    alike.sort(key=lambda each: (each.state == "closed", each.likeness, each.id), reverse=True)
    return AlarmDetail(**dict(alarm), shapes=shapes, alike=alike[:MOST_ALIKE])


def _refreshing(
    database: Database, scorers: Scorers, only: AlarmFilter, window: Window
) -> Iterator[float]:
    """Diagnose those that are due, and yield the seconds that each took."""
    with database.read() as connection:
        due = alarms.due(connection, only, window)
    for alarm_id in due:
        began = time.monotonic()
        try:
            describe(database, scorers, alarm_id)
        except NotFoundError:
            log.info("alarm went with its stream", alarm=alarm_id)
        yield time.monotonic() - began


def _repeated(database: Database, scorers: Scorers, case: Case, found: Diagnosis) -> int | None:
    closed_since = found.first_sequence - REPEAT_PARTS
    with database.read() as connection:
        candidates = alarms.unsettled_before(connection, case, closed_since, _REPEAT_CANDIDATES)
    for earlier in candidates:
        is_rough = not earlier.parts
        known = describe(database, scorers, earlier.id) if is_rough else earlier
        if _nature(known) == _nature(found):
            return earlier.id
    return None


def _nature(diagnosis: Diagnosis) -> tuple[str, int | None, bool | None]:
    """Equal for one change, which may look like a drift at one time and a shift at another."""
    if diagnosis.kind in ("shift", "drift"):
        upward = diagnosis.moves[0].sigmas > 0 if diagnosis.moves else None
        return "move", diagnosis.source, upward
    return diagnosis.kind, diagnosis.source, None

"""Lists of parts as a person asks for them: after a fresh diagnosis, and from one snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from varisource_schemas.base import Page
from varisource_schemas.containment import Containment, ListedPart, PartChoice
from varisource_services.alarms import describing
from varisource_services.containment import suspects
from varisource_services.scoring import Scorers
from varisource_services.store import alarms, holds, streams
from varisource_services.store.alarms import Case
from varisource_services.store.database import Database
from varisource_services.store.holds import PartList
from varisource_services.store.queries import Window
from varisource_services.store.streams import StreamState

_PARTS_AT_ONCE = 10_000


def refresh(database: Database, scorers: Scorers, name: str, alarm_id: int) -> None:
    describing.describe(database, scorers, alarm_id, streams.look_up(database, name).id)


def containment(database: Database, name: str, alarm_id: int) -> Containment:
    with _reading(database, name, alarm_id) as (connection, stream, case):
        return suspects.describe(connection, stream, case)


def page(
    database: Database, name: str, alarm_id: int, only: PartChoice, window: Window
) -> Page[ListedPart]:
    with _reading(database, name, alarm_id) as (connection, _, case):
        return suspects.list_of(connection, case).page(connection, only, window)


def pieces(
    database: Database, name: str, alarm_id: int, only: PartChoice
) -> Iterator[list[ListedPart]]:
    after = 0
    while True:
        found = page(database, name, alarm_id, only, Window(_PARTS_AT_ONCE, after))
        yield found.items
        if found.next is None:
            return
        after = int(found.next)


def held(database: Database, name: str, window: Window) -> Page[ListedPart]:
    with database.snapshot() as connection:
        stream_id = streams.get(connection, name).id
        listed = PartList.of(stream_id, None, holds.held_now(stream_id))
        return listed.page(connection, PartChoice(state="held"), window)


@contextmanager
def _reading(
    database: Database, name: str, alarm_id: int
) -> Iterator[tuple[Connection, StreamState, Case]]:
    with database.snapshot() as connection:
        stream = streams.get(connection, name)
        yield connection, stream, alarms.case_of(connection, alarm_id, stream.id)

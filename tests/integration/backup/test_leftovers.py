"""What would otherwise grow for ever."""

import os
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import update

from tests.integration import housings
from tests.integration.alarming import Line
from tests.integration.harness import column, message
from tests.integration.trainers import rows
from varisource_schemas.wire import OutgoingScan, encode_binary
from varisource_services.backup.retention import Retention
from varisource_services.store import backups, outbox, tables
from varisource_services.store.blobs import Blobs


def tidy(database):
    Retention(database, None, threading.Event()).tidy()


@pytest.fixture
def housing(http, database, tmp_path):
    database.blobs = Blobs(str(tmp_path / "blobs"), database.read, database.write)
    http.put(housings.PATH, json=housings.SETTINGS).raise_for_status()
    return housings.Housing(http)


def test_the_outbox_stays_one_row_while_no_relay_runs(bead):
    line = Line.on(bead)
    for _ in range(5):
        line.send(2)
    assert len(rows(bead.database, tables.outbox)) == 1
    with bead.database.write() as connection:
        outbox.remove(connection, outbox.oldest(connection, [1], 7))
    line.send(1)
    with bead.database.read() as connection:
        assert outbox.oldest(connection, [1], 100) == [outbox.Span(1, 1, 8, 11)]


def test_only_rejections_that_were_stored_since_go_with_age(bead):
    bead.send([message(0, stream="baed"), 42])
    bead.replay()
    with bead.database.write() as connection:
        long_ago = tables.now() - timedelta(days=31)
        connection.execute(update(tables.rejections).values(received_at=long_ago))
    bead.send([message(1, stream="baed")])
    bead.replay()
    tidy(bead.database)
    assert column(rows(bead.database, tables.rejections), "part_id") in ([None, "p1"], ["p1", None])


def test_old_blobs_go_unless_a_scan_or_a_rejection_has_them(housing, database):
    root, frames = Path(database.blobs.url), housings.frames()
    stored, rejected, orphan, recent = (
        housing.post("/blobs", content=housings.packed(frame)) for frame in frames[:4]
    )
    assert housing.send({"part_id": "h0", "blob": stored})["status"] == "waiting"
    assert housing.send({"part_id": "other", "blob": rejected})["status"] == "rejected"
    (root / "housing" / "own-name.vsb").write_bytes(b"a line's")
    for file in root.rglob("*.vsb"):
        if file != root / recent["key"]:
            os.utime(file, (time.time() - 31 * 86_400,) * 2)
    before = set(root.rglob("*.vsb"))
    with backups.under_way(database):
        tidy(database)
    assert set(root.rglob("*.vsb")) == before
    tidy(database)
    assert before - set(root.rglob("*.vsb")) == {root / orphan["key"]}


def test_a_line_can_store_no_junk_and_nothing_on_an_archived_stream(housing, database):
    def upload(content):
        return housing.http.post(f"{housings.PATH}/blobs", content=content).status_code

    sound = housings.packed(housings.frames()[0])
    assert upload(sound[:-100]) == upload(sound[:4] + b"junk" * 100) == 422
    assert upload(encode_binary(OutgoingScan("p", None, [1, 2], stream="other"))) == 422
    housing.post("/archive")
    assert upload(sound) == 409
    assert list(Path(database.blobs.url).rglob("*.vsb")) == []

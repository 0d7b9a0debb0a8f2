"""/readyz says what a scan would meet."""

import shutil
import sqlite3

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from tests.integration.harness import PATH, message, on_sqlite
from varisource_services.ingest import readiness


@pytest.fixture
def disk(database, monkeypatch):
    """While it is `full`, no row can be added."""
    monkeypatch.setattr(readiness, "PROBE_SECONDS", 0)
    state = {"full": True}

    def refuse(connection, cursor, statement, *_):
        if state["full"] and statement.startswith("INSERT"):
            raise OperationalError(statement, {}, sqlite3.OperationalError("the disk is full"))

    with database.read() as connection:
        event.listen(connection.engine, "before_cursor_execute", refuse)
    return state


def test_it_is_not_ready_from_a_refused_scan_until_there_is_room(bead, disk):
    assert bead.http.post(f"{PATH}/scans", json={"scans": [message(0), 42]}).status_code == 503
    for _ in range(2):
        reply = bead.http.get("/readyz")
        assert reply.status_code == 503 and "disk is full" in reply.json()["error"]["message"]
    disk["full"] = False
    assert bead.http.get("/readyz").status_code == 200


@on_sqlite
def test_a_full_disk_shows_before_any_scan_comes(http, monkeypatch, tmp_path):
    assert http.get("/readyz").status_code == 200
    full = shutil.disk_usage(tmp_path)._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert http.get("/readyz").status_code == 503

import math
import threading
from datetime import timedelta

import pytest

from tests.e2e.processes import eventually
from tests.integration.alarming import Line
from tests.integration.harness import column, message, on_sqlite
from tests.integration.trainers import post, rows
from varisource_services.alarms.silence import SilenceWatch, patience
from varisource_services.errors import UnavailableError
from varisource_services.runtime import background_tasks
from varisource_services.scoring import Scorers
from varisource_services.store import tables


def listen(watch, start, stop):
    """How many alarms it raises, from and until so many seconds from now."""
    now = tables.now()
    return sum(watch.check(now + timedelta(seconds=at)) for at in range(start, stop + 1, 10))


def away():
    raise UnavailableError("away")


@pytest.fixture
def paced(bead):
    bead.set_up(expected_pace=10).raise_for_status()  # so 92 s are too long
    bead.send([message(0)])
    return bead


def test_random_gaps_outlast_the_patience_as_often_as_the_budget_allows():
    assert math.exp(-patience(30, 10_000) / 30) == pytest.approx(1e-4)
    assert patience(0.01, 10_000) == 60


def test_a_silence_is_one_alarm_that_only_a_live_scan_ends(paced):
    watch, other = SilenceWatch(paced.database), SilenceWatch(paced.database)
    assert listen(watch, 0, 80) == 0
    assert (listen(watch, 90, 200), listen(other, 0, 200)) == (1, 0)
    paced.send([message(1)], history=True)
    (alarm,) = paced.items("/alarms")
    assert (alarm["kind"], alarm["first_part_id"], alarm["ended_at"]) == ("silence", "p0", None)
    assert "every 10 seconds" in alarm["sentence"]
    paced.send([message(2), message(3)])
    assert column(paced.items("/alarms"), "ended_sequence") == [3]
    assert listen(watch, 210, 210) == 1
    assert column(paced.get("/alarms/2")["alike"], "id") == [1]


@on_sqlite
def test_a_closed_silence_returns_only_after_the_stream_is_resumed(paced):
    watch = SilenceWatch(paced.database)
    assert listen(watch, 0, 100) == 1
    post(paced, "/alarms/1/close", cause="Holiday", action="None")
    assert listen(watch, 110, 200) == 0
    post(paced, "/pause")
    assert listen(watch, 210, 300) == 0
    post(paced, "/resume")
    assert listen(watch, 310, 400) == 1


@on_sqlite
def test_the_line_is_not_blamed_for_the_services_downtime(paced, monkeypatch):
    watch = SilenceWatch(paced.database)
    assert listen(watch, 1000, 1080) == 0  # it has just started
    assert listen(watch, 2000, 2080) == 0  # it was frozen
    with monkeypatch.context() as outage, pytest.raises(UnavailableError):
        outage.setattr(paced.database, "read", away)
        listen(watch, 2090, 2090)
    assert (listen(watch, 2100, 2180), listen(watch, 2190, 2200)) == (0, 1)


def test_background_tasks_outlast_an_outage_diagnose_unasked_and_then_write_nothing(
    bead, monkeypatch
):
    Line.on(bead).send(10, shift=6)
    database, read = bead.database, bead.database.read
    for name in ("DELIVERY", "SILENCE", "DIAGNOSIS", "PACKING", "TROUBLE"):
        monkeypatch.setattr(background_tasks, f"{name}_SECONDS", 0.02)
    failed, reads, writes = set(), [], []
    monkeypatch.setattr(database, "read", lambda: failed.add(threading.get_ident()) or away())
    with background_tasks.background_tasks(database, Scorers(database)):
        eventually(lambda: len(failed) == 5)
        monkeypatch.setattr(database, "read", lambda: reads.append(1) or read())
        eventually(lambda: rows(database, tables.alarms)[0]["diagnosed_until"] == 10)
        monkeypatch.setattr(database, "write", lambda: writes.append(1))
        enough = len(reads) + 20
        eventually(lambda: len(reads) > enough)
    assert writes == []

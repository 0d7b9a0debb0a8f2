import threading
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import update

from tests.e2e.processes import eventually
from tests.integration import housings
from tests.integration.alarming import GOOD, Line, fitted
from tests.integration.harness import BASELINE, PATH, column, messages, on_sqlite
from tests.integration.housings import Housing, frames, packed
from tests.integration.trainers import after, post, retrain, rows, run_job, scored_by
from varisource_services.backup import archive
from varisource_services.backup.retention import Retention
from varisource_services.backup.saving import back_up
from varisource_services.errors import ServiceError, UnavailableError
from varisource_services.runtime.background_tasks import background_tasks
from varisource_services.settings import read_settings
from varisource_services.store import removal, tables
from varisource_services.store.database import Database

DAYS = 30
WHY = "VARISOURCE_KEEP_SCANS_DAYS"


@pytest.fixture
def database(database, tmp_path):
    with closing(Database(database.url, str(tmp_path / "blobs"))) as with_a_store:
        with_a_store.migrate()
        yield with_a_store


def age(database, days=DAYS + 1):
    """All that is stored came this long ago."""
    with database.write() as connection:
        then = tables.now() - timedelta(days)
        connection.execute(update(tables.scans).values(arrived_at=then))


def sweep(database):
    Retention(database, DAYS, threading.Event()).sweep()


def left(database, table=tables.measurements):
    return column(rows(database, table), "sequence")


def test_only_old_readings_outside_the_baselines_go(trained, database, monkeypatch):
    monkeypatch.setitem(removal.EXPIRED_SCANS, "profile", 25)
    trained.send(messages(BASELINE, 200, tags={"lot": "A"}))
    candidate = retrain(trained, baseline={"first_sequence": 101, "last_sequence": 140})
    age(database, DAYS - 1)
    sweep(database)
    assert len(left(database)) == 200

    age(database)
    trained.send(messages(200, 240), history=True)  # measured long ago, and imported today
    parts = trained.items("/parts", limit=1000)
    sweep(database)
    assert left(database) == [*range(1, BASELINE + 1), *range(101, 141), *range(201, 241)]
    assert trained.items("/parts", limit=1000) == parts
    assert column(trained.send(messages(70, 72)), "status") == ["duplicate"] * 2
    assert trained.send(messages(70, 71, z=messages(5, 6)[0]["z"]))[0]["status"] == "rejected"

    # Jobs take what is left.
    assert run_job(trained, "rescoring", model=candidate)["scans"] == len(left(database))
    assert scored_by(database, candidate) == left(database)
    version = retrain(trained, baseline={"first_sequence": 141})
    assert column(trained.items(f"/models/{version}/baseline"), "sequence") == [*range(201, 241)]


def test_scans_stay_while_they_wait_for_a_model_or_a_job_may_need_them(bead, database):
    bead.send(messages(0, BASELINE - 1))
    age(database)
    sweep(database)
    bead.send(messages(BASELINE - 1, 100))
    age(database)
    sweep(database)
    assert bead.train()
    job = post(bead, "/jobs", kind="training", baseline={"latest": 30})
    sweep(database)
    assert len(left(database)) == 100
    post(bead, f"/jobs/{job['id']}/cancel")
    sweep(database)
    assert len(left(database)) == BASELINE


@on_sqlite
def test_whatever_needs_removed_readings_says_why(trained, database):
    http = trained.http
    trained.send(messages(BASELINE, 160, tags={"lot": "A"}))
    for name, quantity in ("peak", "mean_height"), ("place", "source_1"):
        limit = {"quantity": quantity, "high": 99}
        http.put(f"{PATH}/specifications/{name}", json=limit).raise_for_status()
    whole = trained.get("/scans/100")
    age(database)
    sweep(database)

    detail = trained.get("/scans/100")
    assert WHY in detail["removed"] and whole["removed"] is None
    assert detail == whole | {"raw": None, "prepared": None, "removed": detail["removed"]}
    for path in "message", "pictures":
        refusal = http.get(f"{PATH}/scans/100/{path}")
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (410, "removed")

    gone = {"first_sequence": BASELINE + 1}
    for path, request in (
        ("jobs", {"kind": "training", "baseline": gone}),
        ("jobs", {"kind": "rescoring"} | gone),
        ("limits", {"baseline": gone, "reason": "New nozzle."}),
    ):
        refusal = http.post(f"{PATH}/{path}", json=request)
        assert refusal.status_code == 422 and WHY in refusal.json()["error"]["message"]

    peak, place = column(trained.items("/capability"), "capability")
    assert (peak["parts"], peak["missing"], place["parts"]) == (BASELINE, 100, 160)
    assert WHY in peak["warnings"][0]["message"] and WHY not in str(place)
    assert retrain(trained)


@on_sqlite
def test_an_alarm_keeps_the_shape_of_a_dent_whose_scans_are_gone(bead, database):
    line = Line.on(bead)
    dent = np.exp(-(((np.arange(GOOD.shape[1]) - 12) / 2) ** 2)) * -20 * fitted().limits_.residual
    line.send(40)
    line.send(15, extra=dent)
    before = bead.get("/alarms/1")
    assert before["shapes"]["pattern"]
    age(database)
    sweep(database)
    bead.http.put(f"{PATH}/sources/1/name", json={"name": "Nozzle"}).raise_for_status()
    assert (left(database), column(rows(database, tables.alarms), "diagnosed_until")) == (
        [],
        [None],
    )
    again = bead.get("/alarms/1")
    for name in "diagnosis", "sentence", "pattern", "shapes":
        assert again[name] == before[name]


@pytest.fixture
def housing(http, database):
    """Three old surfaces, in no baseline."""
    http.put(housings.PATH, json=housings.SETTINGS).raise_for_status()
    stream = Housing(http)
    stream.promote(housings.fitted())
    for frame in frames()[:3]:
        stream.send(packed(frame))
    age(database)
    return stream


def blobs_in(tmp_path):
    return sorted(tmp_path.glob("blobs/*/*/*.vsb"))


def test_blobs_go_too_but_not_under_a_backup(housing, database, tmp_path, monkeypatch):
    old = blobs_in(tmp_path)
    housing.send(packed(frames()[3]))
    after(monkeypatch, archive.Writer, "add_blob", lambda: sweep(database))
    manifest = back_up(database, tmp_path / "plant.tar")
    assert (manifest.blobs, manifest.lost_blobs, left(database, tables.surfaces)) == (4, 0, [4])

    eventually(lambda: sweep(database) or not rows(database, tables.spent_blobs))
    assert len(blobs_in(tmp_path)) == 1 and blobs_in(tmp_path)[0] not in old
    assert housing.get("/scans/4")["raw"] and housing.get("/scans/1")["removed"]
    assert housing.send(packed(frames()[0]))["status"] == "duplicate"
    manifest = back_up(database, tmp_path / "later.tar")
    assert (manifest.blobs, manifest.lost_blobs) == (1, 0)


@on_sqlite
def test_a_shared_blob_stays_and_an_outage_only_delays_the_others(housing, database, tmp_path):
    twin = "/v1/streams/Housing"  # on a Windows share, both have one folder
    housing.http.put(twin, json=housings.SETTINGS).raise_for_status()
    housing.http.post(f"{twin}/scans", content=packed(frames()[0])).raise_for_status()
    (tmp_path / "blobs").rename(tmp_path / "away")
    with pytest.raises(UnavailableError):
        sweep(database)
    (tmp_path / "away").rename(tmp_path / "blobs")
    sweep(database)
    shared, own = blobs_in(tmp_path)
    assert shared.name == own.name


@on_sqlite
def test_it_is_off_unless_days_are_set(bead, database, monkeypatch):
    Line.on(bead).send(5)
    age(database)
    scorers = bead.http.app.state.context.scorers
    with background_tasks(database, scorers, read_settings().keep_scans_days):
        assert "retention" not in [thread.name for thread in threading.enumerate()]
    monkeypatch.setenv(WHY, str(DAYS))
    with background_tasks(database, scorers, read_settings().keep_scans_days):
        eventually(lambda: left(database) == [])
    for wrong in "0", "-3", "a month":
        monkeypatch.setenv(WHY, wrong)
        with pytest.raises(ServiceError, match=f"{WHY} can't be used"):
            read_settings()

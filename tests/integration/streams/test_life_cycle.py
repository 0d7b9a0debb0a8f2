from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import insert, update

from tests.integration.alarming import Line
from tests.integration.harness import (
    BASELINE,
    HEIGHTS,
    PATH,
    START,
    column,
    message,
    messages,
    on_sqlite,
)
from tests.integration.trainers import Killed, after, audit_log, kill, post, rows
from tests.repeats import as_csv, repeats
from varisource import VariationModel
from varisource_schemas.blobs import BlobError
from varisource_services.scoring import Scorer
from varisource_services.store import plant, removal, streams, tables
from varisource_services.streams import life_cycle
from varisource_services.streams.edits import Editor
from varisource_services.training import versions

OF_NO_STREAM = {"audit", "tokens", "webhooks", "blob_store", "attempts", "losses"}
OF_NO_STREAM |= {"sessions", "offsets", "probes"}


def shifted(start, stop):
    return [scan | {"z": [z + 1 for z in scan["z"]]} for scan in messages(start, stop)]


def delete(bead):
    post(bead, "/archive")
    assert bead.http.delete(PATH, params={"confirm": "bead"}).status_code == 204


def contents(database):
    every = tables.metadata.tables
    return {name: rows(database, every[name]) for name in every.keys() - OF_NO_STREAM}


def fill(bead, name):
    """A stream with a row in each table."""
    http, path = bead.http, f"/v1/streams/{name}"
    http.put(path, json={"baseline_parts": 40, "method": "pca", "n_sources": 2})
    http.post(f"{path}/scans", json={"scans": [*messages(0, 40, tags={"lot": "A"}), {"z": "bad"}]})
    assert bead.train()
    http.post(f"{path}/scans", json={"scans": shifted(40, 60)})
    http.patch(f"{path}/parts/p0", json={"tags": {"lot": "B"}}).raise_for_status()
    http.post(f"{path}/events", json={"kind": "other"}).raise_for_status()
    http.put(f"{path}/sources/1/name", json={"name": "wear"}).raise_for_status()
    assert http.get(f"{path}/alarms").json()["items"]
    http.put(path, json={"fail_flagged": True}).raise_for_status()
    hold = {"action": "hold", "parts": ["p1"], "reason": "Dropped."}
    http.post(f"{path}/decisions", json=hold).raise_for_status()
    study = as_csv(repeats(2, 1, 2))
    http.post(f"{path}/gauge-studies?name=a.csv", content=study).raise_for_status()
    with bead.database.write() as connection:
        stream = streams.get(connection, name)
        for table, values in {
            tables.surfaces: {"sequence": 1, "views": 1, "size": 1, "message": b"x"},
            tables.score_blocks: {"last_sequence": 1, "statistics": [], "content": b"x"},
            tables.spent_blobs: {"sequence": 2, "blob_key": "a/b", "blob_sha256": "0"},
            tables.nominals: {"format": "stl", "content": b"x"},
            tables.specifications: {"name": "a", "definition": {}, "model_id": stream.active_model},
        }.items():
            connection.execute(insert(table).values(stream_id=stream.id, **values))


def test_a_paused_stream_scores_but_raises_no_alarm_until_it_is_resumed(trained):
    assert [post(trained, "/pause")["state"] for _ in "ab"] == ["paused"] * 2
    assert set(column(trained.send(shifted(60, 80)), "status")) == {"scored"}
    assert trained.get()["open_alarms"] == 0

    with trained.database.write() as connection:
        connection.execute(update(tables.streams).values(heard_at=START))
    assert [post(trained, "/resume")["state"] for _ in "ab"] == ["running"] * 2
    assert tables.now() - rows(trained.database, tables.streams)[0]["heard_at"] < timedelta(days=1)
    trained.send(shifted(80, 100))
    assert trained.get()["open_alarms"] == 1
    assert trained.get()["last_scan_at"] == "2025-03-01T01:39:00Z"

    periods = rows(trained.database, tables.chart_periods)
    assert column(periods, "cause")[1:] == ["paused", "resumed"]
    assert column(periods, "first_sequence") == [1, 61, 81]
    assert len(set(column(periods, "limits_id"))) == 1
    assert column(audit_log(trained.database), "action")[-2:] == ["stream.paused", "stream.resumed"]


def test_an_archived_stream_is_read_only_and_unlisted_until_it_is_resumed(trained):
    http = trained.http
    trained.send(shifted(60, 80))
    post(trained, "/events", kind="other")
    post(trained, "/jobs", kind="rescoring")
    assert post(trained, "/archive")["state"] == "archived"
    assert column(trained.items("/jobs"), "state") == ["done", "cancelled"]
    assert http.get("/v1/streams").json()["items"] == []
    assert http.get("/v1/streams?state=archived").json()["items"] == [trained.get()]
    assert len(trained.items("/parts")) == 80 and trained.get("/alarms/1")["state"] == "open"

    file = http.get(f"{PATH}/models/1/file").content
    refused = [
        trained.set_up(alarm_budget=500),
        http.post(f"{PATH}/pause"),
        http.post(f"{PATH}/jobs", json={"kind": "training"}),
        http.post(f"{PATH}/models", content=file),
        http.post(f"{PATH}/models/1/promote"),
        http.post(f"{PATH}/rollback"),
        http.post(f"{PATH}/events", json={"kind": "other"}),
        http.delete(f"{PATH}/events/1"),
        http.put(f"{PATH}/sources/1/name", json={"name": "wear"}),
        http.delete(f"{PATH}/nominal"),
        http.patch(f"{PATH}/parts/p1", json={"tags": {"lot": "B"}}),
        http.post(f"{PATH}/rejections/replay"),
    ]
    assert [(r.status_code, "is archived" in r.text) for r in refused] == [(409, True)] * 12
    assert trained.send([message(80)])[0]["rejection"]["cause"] == "archived"

    assert post(trained, "/resume")["state"] == "running"
    trained.replay()
    assert trained.get()["scored"] == 81


def test_archiving_ends_a_training_under_way_and_resuming_starts_another(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, versions, "draft", lambda: post(bead, "/archive"))
    assert bead.train() and not bead.train()
    assert bead.items("/models") == []
    post(bead, "/resume")
    assert bead.train() and bead.get()["scored"] == BASELINE


@on_sqlite
def test_a_change_of_budget_or_pace_lets_the_first_training_go_on(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, versions, "draft", lambda: bead.set_up(alarm_budget=500, expected_pace=60))
    assert bead.train()
    assert column(bead.items("/jobs"), "state") == ["done"]
    assert (bead.get()["alarm_budget"], bead.get()["active_model"]) == (500, 1)


@on_sqlite
def test_deleting_takes_an_archived_stream_and_its_name_again(bead):
    assert bead.http.delete(PATH, params={"confirm": "bead"}).status_code == 409
    post(bead, "/archive")
    assert bead.http.delete(PATH).status_code == 422
    assert bead.http.delete(PATH, params={"confirm": "yes"}).status_code == 422
    assert bead.get()["state"] == "archived"


def test_deleting_removes_every_row_of_the_stream_and_no_other(bead, monkeypatch):
    monkeypatch.setattr(removal, "ROWS", 25)
    bead.http.put("/v1/webhooks/andon", json={"url": "http://127.0.0.1:1"})  # no courier runs
    delete(bead)
    fill(bead, "kept")
    kept = contents(bead.database)
    fill(bead, "bead")
    both, log = contents(bead.database), audit_log(bead.database)
    assert [name for name in both if not 0 < len(kept[name]) < len(both[name])] == []
    delete(bead)
    assert contents(bead.database) == kept
    assert audit_log(bead.database)[:-2] == log
    assert audit_log(bead.database)[-1]["action"] == "stream.deleted"


def test_a_deletion_that_was_cut_short_hides_the_stream_and_can_be_finished(trained, monkeypatch):
    post(trained, "/archive")
    after(monkeypatch, removal, "remove_some", kill, nth=12)
    with pytest.raises(Killed):
        life_cycle.delete(Editor(trained.database, "ada"), "bead", "bead")
    http = trained.http
    assert [http.get(PATH).status_code, http.post(f"{PATH}/resume").status_code] == [404, 404]
    with trained.database.read() as connection:
        assert plant.describe_each(connection, streams.names(connection)) == []
    assert "is being deleted" in trained.set_up().json()["error"]["message"]
    assert http.delete(PATH, params={"confirm": "bead"}).status_code == 204
    assert not any(contents(trained.database).values())


def test_a_new_stream_is_never_scored_by_a_deleted_streams_model(trained):
    """The API's process, which holds the first model, is told nothing of the deletion."""
    [old] = trained.send([message(100)])
    post(trained, "/archive")
    life_cycle.delete(Editor(trained.database, "ada"), "bead", "bead")
    trained.set_up()
    trained.send(messages(200, 200 + BASELINE))
    assert trained.train()
    [new] = trained.send([message(100)])
    assert new["score"]["model"] != old["score"]["model"]
    file = trained.http.get(f"{PATH}/models/{new['score']['model']}/file").content
    expected = VariationModel.from_bytes(file).transform(HEIGHTS[100:101])[0]
    np.testing.assert_allclose(new["score"]["coordinates"], expected, atol=1e-9)
    assert not np.allclose(old["score"]["coordinates"], expected)
    first = [rows(trained.database, tables.metadata.tables[n])[0] for n in ("limits", "jobs")]
    assert 1 not in column(first, "id")


@pytest.mark.parametrize("step", [(versions, "draft"), (Scorer, "score")], ids=["fit", "backlog"])
def test_a_trainer_outlives_the_deletion_of_its_stream(bead, monkeypatch, step):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, *step, lambda: delete(bead))
    assert bead.train()
    assert not any(contents(bead.database).values())


@on_sqlite
def test_a_promotion_never_reaches_a_new_stream_of_the_same_name(bead, monkeypatch):
    file = VariationModel(2, "pca").fit(HEIGHTS[:BASELINE]).to_bytes()
    bead.http.post(f"{PATH}/models", content=file).raise_for_status()

    def make_anew():
        delete(bead)
        bead.set_up()
        bead.send([message(0)])

    after(monkeypatch, versions, "latest_scans", make_anew)
    refused = bead.http.post(f"{PATH}/models/1/promote")
    assert (refused.status_code, "made anew" in refused.text) == (409, True)


def test_a_scan_in_flight_while_its_stream_is_deleted_is_rejected(trained, monkeypatch):
    def delete_now():
        life_cycle.set_state(Editor(trained.database, "ada"), "bead", "archived")
        life_cycle.delete(Editor(trained.database, "ada"), "bead", "bead")

    after(monkeypatch, Scorer, "score", delete_now)
    assert column(trained.send([message(100)]), "status") == ["rejected"]
    assert [name for name, left in contents(trained.database).items() if left] == ["rejections"]


@on_sqlite
def test_deleting_removes_the_streams_blobs_and_no_other_file(bead, tmp_path):
    blobs = bead.database.blobs
    own, other = [blobs.put("bead", bytes([n])) for n in range(3)], blobs.put("bead-2", b"x")
    (tmp_path / "blobs/bead/notes.txt").write_text("Somebody's")
    (tmp_path / "blobs/bead/00").symlink_to((tmp_path / "blobs" / other.key).parent)
    delete(bead)
    for address in own:
        with pytest.raises(BlobError):
            blobs.get(address)
    assert blobs.get(other) == b"x"
    assert sorted(path.name for path in (tmp_path / "blobs/bead").iterdir()) == ["00", "notes.txt"]


@on_sqlite
def test_blobs_stay_where_a_file_system_could_confuse_two_streams(bead):
    bead.http.put("/v1/streams/Bead", json={}).raise_for_status()
    address = bead.database.blobs.put("bead", b"x")
    delete(bead)
    assert bead.database.blobs.get(address) == b"x"


@on_sqlite
def test_a_buckets_blobs_are_removed_too(database, tmp_path):
    with database.write() as connection:
        connection.execute(tables.blob_store.delete())
    bucket = type(database.blobs)(f"memory://{tmp_path.name}", database.read, database.write)
    own, other = bucket.put("bead", b"x"), bucket.put("bead-2", b"x")
    for remove in bucket.removals("bead"):
        remove()
    with pytest.raises(BlobError):
        bucket.get(own)
    assert bucket.get(other) == b"x"


def test_a_stream_paused_as_its_first_model_arrives_still_watches_its_backlog(bead):
    line = Line(bead)
    bead.set_up(baseline_parts=300)
    line.send(320)
    line.send(20, shift=5)
    post(bead, "/pause")
    line.send(40, shift=-5)
    assert bead.train()
    post(bead, "/resume")
    [alarm] = line.alarms()
    assert alarm["first_part_id"] == "p321" and alarm["raised_sequence"] <= 340

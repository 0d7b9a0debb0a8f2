import io
import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh
from starlette.testclient import TestClient

from tests.integration.harness import HEIGHTS, TOKEN, message, on_sqlite
from tests.integration.housings import (
    BASELINE,
    PATH,
    SETTINGS,
    Housing,
    assert_as_in_the_library,
    fitted,
    frames,
    packed,
)
from tests.integration.one_app import client_of
from tests.integration.trainers import after
from varisource import VariationModel, model_file
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.views import Cloud
from varisource_schemas.wire import decode, encode_json
from varisource_services.client import outgoing
from varisource_services.runtime.application import create_app
from varisource_services.store.database import Database
from varisource_services.training import backlog, fitting
from varisource_services.training.trainer import Trainer


@pytest.fixture
def store(tmp_path):
    return tmp_path / "blobs"


@pytest.fixture
def service(database, store):
    """The database, with a blob store."""
    with closing(Database(database.url, str(store))) as opened:
        opened.migrate()
        yield opened


def api_on(database):
    """A second app, beside that of `housing`."""
    return TestClient(create_app(database, TOKEN), headers={"Authorization": f"Bearer {TOKEN}"})


@pytest.fixture
def housing(service):
    with client_of(service) as http:
        http.put(PATH, json=SETTINGS).raise_for_status()
        yield Housing(http)


def blobs_in(store):
    return sorted(store.glob("housing/*/*"))


def reference(address, part_id="h0"):
    return {"part_id": part_id, "blob": dict(address)}


def with_view(scan, **changes):
    return replace(scan, views=(replace(scan.views[0], **changes),))


def bare_table(scan):
    return with_view(scan, depth=np.zeros_like(scan.views[0].depth))


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_stream_trains_on_its_frames_and_scores_them_as_the_library_does(
    housing, service, store, monkeypatch
):
    sent = frames()[:BASELINE]
    assert {housing.send(packed(scan))["status"] for scan in sent} == {"waiting"}
    assert len(blobs_in(store)) == BASELINE

    under_lock, conclude = [], backlog._conclude
    monkeypatch.setattr(
        backlog,
        "_conclude",
        lambda *given: (under_lock.append(given[2].last_sequence - given[4]), conclude(*given)),
    )
    late = frames()[BASELINE:]
    after(monkeypatch, backlog.raw, "load", lambda: [housing.send(packed(s)) for s in late], nth=3)
    assert Trainer(service).run_one()
    assert under_lock == [0]

    stream = housing.get()
    assert (stream["scored"], stream["training"]["error"]) == (len(frames()), None)
    model = VariationModel.from_bytes(housing.http.get(f"{PATH}/models/1/file").content)
    assert_as_in_the_library(housing.get("/parts")["items"][-6:], model, frames()[-6:])


def test_a_frame_is_scored_stored_exported_and_rebuilt(housing):
    model = fitted()
    assert housing.promote(model)["unit"] == "mm"
    scan, blank = frames()[-1], bare_table(frames()[-2])
    score = housing.send(packed(scan))["score"]
    unscored = housing.send(packed(blank))["score"]
    assert (unscored["flag"], unscored["coordinates"], unscored["pose"]) == (True, None, None)
    assert unscored["reason"] == "not scored: no part was found on the table"
    assert_as_in_the_library([score, housing.get(f"/parts/{scan.part_id}")], model, [scan, scan])

    table = pd.read_csv(io.BytesIO(housing.http.get(f"{PATH}/parts.csv").content))
    np.testing.assert_allclose(table["pose_turn"], [score["pose"]["turn"], np.nan])
    np.testing.assert_allclose(table["spot_depth"], [score["spot"]["depth"], np.nan])

    detail, surface = housing.get("/scans/1"), housing.get("/models/1/surface")
    assert detail["raw"]["views"] == [{"kind": "depth", "shape": [150, 200], "metres": 0.001}]
    np.testing.assert_array_equal(surface["samples"], model.recipe_.samples)
    residual = np.array(detail["prepared"]["residual"], float)
    residual *= model.standardisation_.noise.weights
    assert np.sqrt(np.nanmean(residual**2)) == pytest.approx(score["residual"], rel=1e-3)
    decoded = housing.post("/decode", json={"coordinates": score["coordinates"]})
    assert decoded["deviation"] == detail["prepared"]["reconstruction"]
    assert housing.get("/scans/2")["prepared"] is None
    assert housing.http.get(f"{PATH}/scans/1/message").content == packed(scan)


def test_a_repeat_in_any_form_adds_nothing_and_another_measurement_conflicts(housing, store):
    scan = frames()[0]
    as_floats = with_view(scan, depth=scan.views[0].depth.astype(float))
    forms = packed(scan), json.loads(encode_json(outgoing(scan))), packed(as_floats)
    assert [housing.send(form)["status"] for form in forms] == ["waiting", *["duplicate"] * 2]
    assert housing.send(packed(with_view(scan, metres=2e-4)))["rejection"]["cause"] == "conflict"
    assert len(blobs_in(store)) == 1


@on_sqlite
def test_a_scan_or_a_model_of_the_other_kind_is_refused(housing):
    housing.http.put("/v1/streams/bead", json={}).raise_for_status()
    assert "is a profile, but stream" in housing.send(message(0))["rejection"]["message"]
    reply = housing.http.post("/v1/streams/bead/scans", content=packed(frames()[0])).json()
    assert "is a surface, but stream" in reply["items"][0]["rejection"]["message"]
    of_profiles = VariationModel(1, "pca").fit(HEIGHTS[:40])
    for path, model in ((PATH, of_profiles), ("/v1/streams/bead", fitted())):
        assert housing.http.post(f"{path}/models", content=model.to_bytes()).status_code == 409


@on_sqlite
@pytest.mark.parametrize(
    ("name", "change"),
    [("noise", lambda a: a[1:]), ("spreads", lambda a: -a), ("spreads", lambda a: a[:1])],
)
def test_an_unsound_model_is_refused(housing, name, change):
    header, groups = model_file.unpack(fitted().to_bytes())
    groups["patches"][name] = change(groups["patches"][name])
    response = housing.http.post(f"{PATH}/models", content=model_file.pack(header, groups))
    assert (response.status_code, "unsound" in response.text) == (422, True)


@on_sqlite
@pytest.mark.slow
def test_a_model_with_another_reference_inherits_the_source_and_rescores(housing, service, store):
    for scan in frames()[:33]:
        housing.send(packed(scan))
    housing.post("/models", content=fitted().to_bytes())
    (store / BlobAddress.of("housing", packed(frames()[0])).key).unlink()
    recipe = {"surface": {"sampling": "normals"}}
    other = VariationModel(1, "pca", recipe=recipe).fit(frames()[-BASELINE:])
    version = housing.post("/models", content=other.to_bytes())
    assert version["comparison"]["scans"] == 32
    assert [(s["number"], s["match"]["status"]) for s in version["sources"]] == [(1, "matched")]

    housing.post("/jobs", json={"kind": "rescoring", "model": 2, "until": "2025-03-01T00:03:00Z"})
    assert Trainer(service).run_one()
    lost, *rescored = housing.get("/parts?model=2&limit=3")["items"]
    assert "is not in the store" in lost["reason"]
    assert housing.http.get(f"{PATH}/scans/1").status_code == 410
    model = VariationModel.from_bytes(housing.http.get(f"{PATH}/models/2/file").content)
    assert_as_in_the_library(rescored, model, frames()[1:3])


def test_an_uploaded_blob_becomes_a_scan_by_reference(housing, store):
    address = housing.post("/blobs", content=packed(frames()[0]))
    assert housing.get()["scans"] == 0
    assert "another part" in housing.send(reference(address, "h1"))["rejection"]["message"]
    assert [housing.send(reference(address))["status"] for _ in "ab"] == ["waiting", "duplicate"]
    assert blobs_in(store) == [store / address["key"]]


@on_sqlite
def test_a_stations_blob_is_kept_once_and_goes_with_the_station(housing, store):
    housing.http.put(PATH, json={"part_number_tag": "part"}).raise_for_status()
    address = housing.post("/blobs", content=packed(replace(frames()[0], tags={"part": "A"})))
    assert housing.send(reference(address))["stream"] == "housing.A"
    assert blobs_in(store) == [store / address["key"]]
    assert housing.http.get(f"{PATH}.A/scans/1").status_code == 200
    housing.post("/archive")
    housing.http.delete(PATH, params={"confirm": "housing"}).raise_for_status()
    assert blobs_in(store) == []


@on_sqlite
def test_a_missing_or_altered_blob_is_rejected_until_it_is_written_and_replayed(housing, store):
    content = packed(frames()[0])
    address = BlobAddress.of("housing", content).model_copy(update={"key": "housing/latest"})
    assert "is not in the store" in housing.send(reference(address))["rejection"]["message"]
    (store / "housing").mkdir()
    (store / address.key).write_bytes(content[:-1])
    assert housing.post("/rejections/replay", json={})["rejected"] == 1
    assert "unfinished or altered" in housing.get("/rejections")["items"][0]["message"]
    (store / address.key).write_bytes(content)
    assert housing.post("/rejections/replay", json={})["stored"] == 1
    (store / address.key).write_bytes(b"the line's next scan")
    assert housing.http.get(f"{PATH}/scans/1/message").content == content


@on_sqlite
def test_a_reference_reaches_neither_another_stream_nor_through_a_link(housing, service, store):
    content = packed(frames()[0])
    theirs = service.blobs.put("other", content)
    (store / "housing").mkdir()
    (store / "housing/file").symlink_to(store / theirs.key)
    (store / "housing/folder").symlink_to((store / theirs.key).parent)
    for key, cause in [
        (theirs.key, "is not this stream's"),
        ("housing/file", "symbolic link"),
        (f"housing/folder/{Path(theirs.key).name}", "symbolic link"),
    ]:
        refusal = housing.send(reference(dict(theirs) | {"key": key}))["rejection"]
        assert (refusal["cause"], cause in refusal["message"]) == ("blob", True)
    renamed = housing.send(reference(theirs) | {"stream": "other"})
    assert "was sent to 'housing'" in renamed["rejection"]["message"]
    assert housing.get()["scans"] == 0


@on_sqlite
def test_a_store_that_is_away_or_full_is_an_outage(housing, store, monkeypatch):
    def statuses():
        bodies = {"content": packed(frames()[1])}, {"json": {"scans": [reference(address)]}}
        return [housing.http.post(f"{PATH}/scans", **body).status_code for body in bodies]

    def full(_):
        raise OSError(28, "No space left on device")

    address = housing.post("/blobs", content=packed(frames()[0]))
    shutil.move(store, unmounted := store.with_name("unmounted"))
    store.mkdir()
    assert statuses() == [503, 503] and not any(store.iterdir())
    unmounted.replace(store)
    with monkeypatch.context() as disk:
        disk.setattr("os.fsync", full)
        assert statuses() == [503, 503]
    assert (housing.get()["scans"], housing.get("/rejections")["items"]) == (0, [])
    assert statuses() == [200, 200] and len(blobs_in(store)) == 2


def test_services_that_share_no_store_lose_nothing(housing, service, tmp_path):
    first, second, third = map(packed, frames()[:3])
    housing.send(first)
    with closing(Database(service.url)) as without, api_on(without) as http:
        assert Housing(http).send(second)["status"] == "waiting"
        assert "VARISOURCE_BLOB_URL" in http.get(f"{PATH}/scans/1/message").text
    assert housing.http.get(f"{PATH}/scans/2/message").content == second
    with closing(Database(service.url, str(tmp_path / "other"))) as astray, api_on(astray) as http:
        assert http.post(f"{PATH}/scans", content=third).status_code == 503
        assert http.get(f"{PATH}/scans/1").status_code == 503


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_bucket_serves_as_the_store(database, tmp_path):
    url, scan = f"memory://{tmp_path.name}", frames()[0]
    with closing(Database(database.url, url)) as service, client_of(service) as http:
        http.put(PATH, json=SETTINGS).raise_for_status()
        housing, address = Housing(http), BlobAddress.of("housing", packed(scan))
        assert housing.send(reference(address))["rejection"]["cause"] == "blob"
        housing.send(packed(scan))
        (view,) = decode(service.blobs.get(address)).views
        np.testing.assert_array_equal(view.depth, scan.views[0].depth)


def test_a_training_is_given_the_streams_nominal_mesh(housing, service, monkeypatch):
    mesh, path = trimesh.creation.box((30, 20, 10)).export(file_type="stl"), f"{PATH}/nominal"
    refused = housing.http.put(f"{path}?format=stl", content=mesh[:-9])
    assert (refused.status_code, "nominal.stl" in refused.text) == (422, True)
    assert housing.http.put(f"{path}?format=stl", content=mesh).status_code == 204
    assert housing.http.get(path).content == mesh
    for scan in frames()[:BASELINE]:
        housing.send(packed(replace(scan, views=(Cloud(np.eye(3)),))))

    given = []
    monkeypatch.setattr(fitting.VariationModel, "fit", lambda m, *_, **__: given.append(m.nominal))
    Trainer(service).run_one()
    assert housing.http.delete(path).status_code == 204
    Trainer(service).run_one()
    assert (np.ptp(given[0].xyz, axis=0).tolist(), given[1]) == ([30, 20, 10], None)

from functools import cache

import numpy as np
import pytest

from tests.integration.harness import BASELINE, HEIGHTS, PATH, column, message, messages, on_sqlite
from tests.integration.trainers import (
    after,
    assert_all_scored,
    audit_log,
    post,
    retrain,
    run_job,
    shown_models,
)
from varisource import Scan, VariationModel
from varisource.sources.numbering import Label, relabelled


@cache
def offline(unit="mm", points=50):
    heights = np.resize(HEIGHTS[500:700].T, (points, 200)).T
    return VariationModel(2, "pca", unit=unit).fit(heights)


def upload(stream, file):
    return stream.http.post(f"{PATH}/models", content=file)


def download(stream, model):
    return VariationModel.from_bytes(stream.http.get(f"{PATH}/models/{model}/file").content)


def promote(stream, model):
    return post(stream, f"/models/{model}/promote")["active_model"]


def test_a_promotion_takes_effect_at_the_next_batch_in_a_new_period(trained):
    first, second = trained.get()["active_model"], retrain(trained)
    period = trained.items("/charts")[0]["period"]
    assert promote(trained, second) == promote(trained, second) == second
    trained.send([message(100)])
    assert shown_models(trained) == [first] * BASELINE + [second]
    chart = trained.items("/charts")[0]
    assert (chart["period"], column(chart["points"], "part_id")) == (period + 1, ["p100"])
    assert column(trained.items("/models"), "active") == [False, True]


def test_each_rollback_goes_one_model_further_back(trained):
    first, second, third = trained.get()["active_model"], retrain(trained), retrain(trained)
    for model in (second, third, first):
        promote(trained, model)
    assert post(trained, "/rollback")["active_model"] == third
    assert post(trained, "/rollback")["active_model"] == second
    promote(trained, third)
    assert [post(trained, "/rollback")["active_model"] for _ in range(2)] == [second, first]
    assert trained.http.post(f"{PATH}/rollback").status_code == 409
    assert trained.send([message(100)])[0]["score"]["model"] == first


def test_a_version_has_the_figures_to_compare_it_by(trained):
    [first] = trained.items("/models")
    assert (first["origin"], first["comparison"]) == ("first_model", None)
    version = trained.get(f"/models/{retrain(trained, n_sources=3)}")
    comparison = version["comparison"]
    assert (comparison["model"], comparison["scans"]) == (first["id"], BASELINE)
    stored = column(trained.items("/parts"), "residual")
    assert comparison["other"]["residual"] == pytest.approx(np.median(stored))
    assert comparison["this"]["residual"] < comparison["other"]["residual"]
    assert version["unexplained"] < first["unexplained"]
    assert [s["match"]["status"] for s in version["sources"]] == ["matched", "matched", "new"]


def test_a_number_is_never_used_for_a_second_source(trained):
    retrain(trained, n_sources=3)
    model = retrain(trained, n_sources=3)
    version = trained.get(f"/models/{model}")
    assert column(version["sources"], "number") == [1, 2, 4]
    promote(trained, model)
    one, two, unused, four = trained.send([message(100)])[0]["score"]["coordinates"]
    assert unused is None
    assessed = download(trained, model).assess(HEIGHTS[100:101])
    np.testing.assert_allclose(assessed[["source_1", "source_2", "source_4"]], [[one, two, four]])
    chart = trained.items("/charts")[2]
    assert (chart["source"], chart["points"][0]["value"]) == (4, four)
    assert [chart["low"], chart["high"]] == version["limits"]["sources"][2]


def test_an_upload_takes_the_streams_numbers_signs_and_names(trained):
    [first] = trained.items("/models")
    muddled = relabelled(offline(), [Label(9, "Nine", -1), Label(5, "Five", -1)])
    response = upload(trained, muddled.to_bytes())
    version = response.json()
    assert (response.status_code, version["origin"], version["active"]) == (201, "upload", False)
    assert column(version["sources"], "name") == column(first["sources"], "name")
    assert trained.items(f"/models/{version['id']}/baseline") == []
    before = np.array(column(trained.items("/parts"), "coordinates"))
    promote(trained, version["id"])
    run_job(trained, "rescoring")
    now = np.array(column(trained.items("/parts"), "coordinates"))
    assert min(np.corrcoef(before[:, n], now[:, n])[0, 1] for n in range(2)) > 0.9
    np.testing.assert_allclose(download(trained, version["id"]).transform(HEIGHTS[:60]), now)


@on_sqlite
def test_an_unusable_upload_is_refused_with_its_cause(trained):
    good, lying = offline().to_bytes(), VariationModel.from_bytes(offline().to_bytes())
    lying.point_weights_ = lying.point_weights_ * np.nan
    for file, status, cause in [
        (b"", 422, "not a varisource model"),
        (b'{"scans": []}', 422, "not a varisource model"),
        (good[:-9] + bytes([good[-9] ^ 1]) + good[-8:], 422, "checksum"),
        (good.replace(b'version\\":3', b'version\\":4'), 422, "Upgrade"),
        (lying.to_bytes(), 422, "not finite"),
        (offline(unit="µm").to_bytes(), 409, "z in 'µm'"),
        (offline(points=40).to_bytes(), 409, "fitted on 40"),
        (offline(points=70).to_bytes(), 409, "fitted on 70"),
    ]:
        response = upload(trained, file)
        assert response.status_code == status
        assert cause in response.json()["error"]["message"]
    assert len(trained.items("/models")) == 1


@on_sqlite
def test_an_upload_for_another_range_of_x_is_refused(bead):
    bead.send(messages(0, 5, x0=0, dx=0.1))
    elsewhere = [Scan(z, 1000 + np.arange(50.0)) for z in HEIGHTS[:60]]
    response = upload(bead, VariationModel(2, "pca").fit(elsewhere).to_bytes())
    assert response.status_code == 409
    assert "origin of x" in response.json()["error"]["message"]


@on_sqlite
def test_an_upload_to_an_empty_stream_is_checked_again_at_its_promotion(bead):
    narrow = upload(bead, offline(points=40).to_bytes()).json()["id"]
    usual = upload(bead, offline().to_bytes()).json()["id"]
    bead.set_up(unit="µm")
    bead.send(messages(0, 5))
    for model, cause in [(narrow, "fitted on 40"), (usual, "'µm'")]:
        assert cause in bead.http.post(f"{PATH}/models/{model}/promote").json()["error"]["message"]


def test_a_model_promoted_on_an_empty_stream_scores_its_first_scan(bead):
    model = upload(bead, offline().to_bytes()).json()["id"]
    assert promote(bead, model) == model
    assert set(column(bead.send(messages(0, BASELINE)), "status")) == {"scored"}
    assert not bead.train()


def test_a_first_promotion_scores_the_backlog_and_ends_the_automatic_training(bead, monkeypatch):
    model = upload(bead, offline().to_bytes()).json()["id"]
    bead.send(messages(0, BASELINE))
    replies = []

    def promote_meanwhile():
        replies.append(bead.http.post(f"{PATH}/models/{model}/promote"))

    after(monkeypatch, VariationModel, "fit", promote_meanwhile)
    bead.train()
    assert (replies[0].status_code, bead.get()["active_model"]) == (202, None)
    bead.set_up(baseline_parts=40)
    bead.send(messages(100, 110))
    assert bead.train()
    assert column(bead.items("/models"), "id") == [bead.get()["active_model"]] == [model]
    assert_all_scored(bead, BASELINE + 10)
    assert len(bead.items("/charts")[0]["points"]) == BASELINE + 10
    assert column(bead.items("/jobs"), "state") == ["cancelled", "done"]


def test_a_first_promotion_keeps_the_scores_that_the_model_has(bead):
    bead.send(messages(0, 40))
    model = retrain(bead)
    run_job(bead, "rescoring", model=model, since=message(20)["measured_at"])
    assert bead.get()["active_model"] is None
    promote(bead, model)
    bead.train()
    assert_all_scored(bead, 40)


def test_every_change_is_in_the_audit_log(trained):
    promote(trained, retrain(trained))
    post(trained, "/rollback")
    upload(trained, offline().to_bytes())
    run_job(trained, "rescoring")
    assert [f"{entry['actor']} {entry['action']}" for entry in audit_log(trained.database)] == [
        "admin stream.created",
        "(trainer) training.requested",
        "(trainer) model.trained",
        "(trainer) model.promoted",
        "admin training.requested",
        "admin model.trained",
        "admin model.promoted",
        "admin model.rolled_back",
        "admin model.uploaded",
        "admin rescoring.requested",
        "admin model.rescored",
    ]

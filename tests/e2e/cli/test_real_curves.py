import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.benchmarks.measures import slider_distance
from tests.benchmarks.real import fitted
from tests.e2e.processes import running_processes, serve, succeed
from varisource import VariationModel, load, read


@pytest.fixture(scope="module")
def data(shared_data):
    return shared_data / "screw-driving"


@pytest.fixture(scope="module")
def fit(data, tmp_path_factory):
    """The model that `fit` writes when it is given no option, and what it prints."""
    model = tmp_path_factory.mktemp("screws") / "model"
    return model, succeed("fit", data / "baseline.csv.gz", "--out", model)


def test_real_curves_need_no_option(data, fit, tmp_path, open_report):
    model, printed = fit
    assert "Whole curve longer" in " ".join(printed.split())
    succeed("score", model, data / "production.csv.gz", "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv").merge(pd.read_csv(data / "verdicts.csv"))
    assert list(scores)[:6] == ["part_id", "measured_at", "housing", "hole", "reuse", "source_1"]
    assert len(scores) == 2500
    assert scores.source_1.notna().all()
    assert roc_auc_score(scores.verdict != "OK", scores.severity) >= 0.97
    assert scores.flag[scores.verdict == "OK"].mean() <= 0.01
    assert slider_distance(load(model), read(data / "baseline.csv.gz")) <= 3

    succeed("report", model, data / "production.csv.gz", "--out", tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    assert page.get_by_role("slider").count() == load(model).n_sources_
    assert page.locator(".chart .main-svg .point").count() > 2500
    clearest = page.locator(".driver").first
    assert "reuse drives source 3" in clearest.inner_text()
    reuse, level = clearest.locator(".plot").evaluate("p => [p.data[0].x, p.data[0].y]")
    assert reuse == list(range(1, 26))
    curves = load(model).inverse_transform(np.outer(level, np.eye(load(model).n_sources_)[2]))
    torque = np.nanmean(curves, axis=1)
    assert torque[0] > torque[1] > max(torque[5:])  # cutting a fresh thread takes the most
    shares = [
        float(text.partition("%")[0]) for text in page.locator(".driver small").all_inner_texts()
    ]
    assert shares[0] > 2 * shares[1]


@pytest.mark.usefixtures("shared_data")
def test_three_sources_leave_at_most_half_of_what_pca_does():
    assert fitted("auto", 3, 0)[4] <= fitted("pca", 3, 0)[4] / 2


def test_real_curves_outlive_a_restart_and_the_library_agrees_on_them(data, fit, tmp_path):
    """The service trains by `pca`. The slow default fit is uploaded, and scores production."""
    files = [data / f"{name}.csv.gz" for name in ("baseline", "production")]
    path = "/v1/streams/screws/models"
    with serve(tmp_path / "data") as first:
        assert first.send(files[0], "screws", "--method", "pca").returncode == 0
        trained = first.await_model("screws")
        uploaded = first.http.post(path, content=fit[0].read_bytes()).raise_for_status().json()
        first.http.post(f"{path}/{uploaded['id']}/promote").raise_for_status()
        assert "2,500 scored" in first.send(files[1], "screws").stdout
        trainer = first.trainer()
    assert first.process.exitcode == 0
    assert trainer not in running_processes()

    with serve(tmp_path / "data", known_token=first.token) as second:
        assert first.token not in second.banner
        pages = [second.get("screws/parts", limit=1000)]
        while cursor := pages[-1]["next"]:
            pages.append(second.get("screws/parts", limit=1000, cursor=cursor))
        models = [second.http.get(f"{path}/{n}/file").content for n in (trained, uploaded["id"])]

    parts = [part for page in pages for part in page["items"]]
    baseline, production = (list(read(file)) for file in files)
    sent = [(scan.part_id, scan.tags) for scan in baseline + production]
    assert [(part["part_id"], part["tags"]) for part in parts] == sent
    assert_as_in_the_library(parts[: len(baseline)], models[0], baseline)
    assert_as_in_the_library(parts[len(baseline) :], models[1], production)


def assert_as_in_the_library(parts, model_file, scans):
    model = VariationModel.from_bytes(model_file)
    assessed = model.assess(scans)
    columns = [f"source_{n + 1}" for n in range(max(model.source_numbers_))]  # null if retired
    stored = np.array([part["coordinates"] or [None] * len(columns) for part in parts], float)
    np.testing.assert_allclose(stored, assessed.reindex(columns=columns), atol=1e-8)
    assert [part["flag"] for part in parts] == assessed["flag"].tolist()

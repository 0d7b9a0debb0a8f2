import numpy as np
import pytest

from tests.integration.harness import BASELINE, HEIGHTS, PATH, column, message, messages, on_sqlite
from varisource import VariationModel
from varisource.spc.charts import ChartOptions, draw
from varisource_services.charts import subgroups
from varisource_services.studies import capability

LAST = 160
on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def line(trained):
    """Two cavities in turn after the baseline, and one part that can't be scored."""
    scans = [message(n, tags={"cavity": n % 2}) for n in range(BASELINE, LAST)]
    scans[41]["z"] = [None] * HEIGHTS.shape[1]
    trained.send(scans)
    return trained


def active_model(stream):
    file = stream.http.get(f"{PATH}/models/{stream.get()['active_model']}/file")
    return VariationModel.from_bytes(file.content)


def every_point(stream, statistic, **query):
    """Of the first trace, through all the pages."""
    points, cursor = [], {}
    while True:
        page = stream.get(f"/charts/{statistic}", **query, **cursor)
        points = page["traces"][0]["points"] + points
        if not page["next"]:
            return points
        cursor = {"cursor": page["next"]}


def numbers(points, name):
    return np.array(column(points, name), dtype=float)


def specify(stream, name, **definition):
    return stream.http.put(f"{PATH}/specifications/{name}", json=definition)


@on_postgresql
def test_the_pages_of_a_chart_equal_one_pass_of_the_library(line):
    model, heights = active_model(line), HEIGHTS[:LAST].copy()
    heights[BASELINE + 41] = np.nan
    assessed = model.assess(heights)
    for statistic, options, tag in (
        ("source_1", {"type": "ewma", "weight": 0.1}, []),
        ("residual", {"type": "cusum"}, []),
        ("source_2", {"type": "xbar_r", "subgroup": 3, "rules": ["nelson,2_of_3"]}, ["cavity:1"]),
        ("t2", {"type": "mewma", "subgroup": 2}, ["cavity:0"]),
    ):
        table = assessed[BASELINE + int(tag[0][-1]) :: 2] if tag else assessed
        drawn = draw(model.limits_, table, statistic, ChartOptions(**options))
        points = every_point(line, statistic, limit=11 if tag else 70, tag=tag, **options)
        trace = drawn.traces[0]
        assert column(points, "part_id") == [f"p{n}" for n in table.index[drawn.last_rows]]
        np.testing.assert_allclose(numbers(points, "value"), trace.values, atol=1e-9)
        np.testing.assert_allclose(numbers(points, "high"), trace.high)
        assert [bool(point["broken"]) for point in points] == trace.signals.tolist()


@on_sqlite
def test_a_long_chart_warms_up_and_keeps_its_subgroups_on_every_page(line, monkeypatch):
    monkeypatch.setattr(subgroups, "WARM_UP_POINTS", 2)
    monkeypatch.setattr(subgroups, "SUBGROUPS_PER_BLOCK", 15)
    query = {"type": "xbar_s", "subgroup": 3, "tag": "cavity:1"}
    whole = every_point(line, "source_1", **query)
    assert every_point(line, "source_1", limit=2, **query) == whole
    assert column(whole, "sequence")[4:7] == [90, 96, 102]
    assert [point["readings"] for point in whole if point["sequence"] == 134] == [1]
    assert line.get("/charts/source_1", type="ewma", limit=5)["warmed_from"] == LAST - 6
    assert line.get("/charts/source_1", type="ewma")["warmed_from"] is None


@on_sqlite
def test_a_chart_names_its_estimator_and_refuses_what_it_can_t_draw(line):
    chart = line.get("/charts/source_1", since="2025-03-01T02:00:00Z")
    points, sigmas = chart["traces"][0]["points"], chart["sigmas"]
    assert (len(points), chart["estimator"]) == (LAST - 120, "mean moving range / d2")
    assert points[0]["high"] - points[0]["centre"] == pytest.approx(3 * sigmas["within"])
    assert sigmas["overall"] != sigmas["within"] and chart["name"]
    assert line.get("/charts/t2", type="t2", tag="cavity:9")["traces"][0]["points"] == []
    for path, status, cause in (
        ("source_3", 404, "Choose from source_1, source_2"),
        ("source_1?type=mewma", 422, "on the statistic t2"),
        ("source_1?type=moving_range&rules=nelson", 422, "rules is for individuals"),
        ("source_1?type=ewma&weight=nan", 422, "weight"),
        ("source_1?rules=we", 422, "western_electric"),
        ("source_1?tag=cavity", 422, "name:value"),
    ):
        reply = line.http.get(f"{PATH}/charts/{path}")
        assert reply.status_code == status and cause in reply.json()["error"]["message"]


@on_postgresql
def test_capability_is_of_the_chosen_live_parts(line):
    specify(line, "peak", quantity="peak_height", low=0.7).raise_for_status()
    specify(line, "place", quantity="source_1", low=-0.1, high=0.1).raise_for_status()
    line.send(messages(500, 520), history=True)
    study = line.get("/capability", parts=40, tag="cavity:0")
    peak, place = column(study["items"], "capability")
    heights = HEIGHTS[LAST - 80 : LAST : 2]
    assert (study["scans"], study["cut_short"], study["items"][0]["unit"]) == (40, True, "mm")
    assert peak["indices"]["mean"] == pytest.approx(heights.max(axis=1).mean())
    assert (peak["below"], peak["indices"]["cp"]) == ((heights.max(axis=1) < 0.7).sum(), None)
    sigma = active_model(line).transform(heights)[:, 0].std(ddof=1)
    assert place["indices"]["pp"]["value"] == pytest.approx(0.2 / 6 / sigma)
    everything = line.get("/capability")
    assert (everything["scans"], everything["items"][0]["capability"]["missing"]) == (LAST, 1)
    assert line.get("/capability", history=True)["scans"] == LAST + 20
    assert line.get("/capability", tag="cavity:9")["items"][1]["capability"]["parts"] == 0


@on_sqlite
def test_a_study_of_long_profiles_keeps_the_latest_and_says_so(line, monkeypatch):
    monkeypatch.setattr(capability, "MOST_READINGS", 1)
    specify(line, "area", quantity="area", low=0)
    study = line.get("/capability")
    assert (study["scans"], study["cut_short"]) == (50, True)
    assert study["first_measured_at"].startswith("2025-03-01T01:50")


@on_sqlite
def test_a_specification_on_a_source_is_confirmed_again_under_another_model(trained):
    definition = {"quantity": "source_1", "high": 0.1}
    specify(trained, "place", **definition)
    specify(trained, "peak", quantity="peak_height", low=0.7)
    other = VariationModel(2, "pca", unit="mm").fit(HEIGHTS[200:300])
    version = trained.http.post(f"{PATH}/models", content=other.to_bytes()).json()["id"]
    trained.http.post(f"{PATH}/models/{version}/promote").raise_for_status()

    peak, place = trained.items("/capability")
    assert peak["confirmed"] and peak["capability"]["indices"]
    assert (place["confirmed"], place["capability"]) == (False, None)
    assert "PUT it again" in place["problem"]
    assert specify(trained, "place", **place["definition"]).json()["confirmed"]
    mean = active_model(trained).transform(HEIGHTS[:BASELINE])[:, 0].mean()
    assert trained.items("/capability")[1]["capability"]["indices"]["mean"] == pytest.approx(mean)

    assert trained.http.delete(f"{PATH}/specifications/place").status_code == 204
    assert trained.http.get(f"{PATH}/specifications/place").status_code == 404
    assert column(trained.items("/specifications"), "name") == ["peak"]
    actions = column(trained.http.get("/v1/audit").json()["items"], "action")
    changes = [each.partition(".")[2] for each in actions if each.startswith("specification")]
    assert changes == ["set", "set", "confirmed", "deleted"]


@on_sqlite
def test_a_specification_waits_for_a_model_and_must_suit_it(bead):
    assert specify(bead, "a", quantity="source_1", low=0).status_code == 409
    assert bead.http.get(f"{PATH}/charts/t2").status_code == 409
    specify(bead, "far", quantity="height_at", x=5000, low=0).raise_for_status()
    assert "no active model" in bead.items("/capability")[0]["problem"]
    bead.send(messages(0, BASELINE))
    bead.train()
    assert "run from x = 0" in bead.items("/capability")[0]["problem"]
    assert specify(bead, "a", quantity="source_3", low=0).status_code == 422
    assert specify(bead, "a", quantity="area", low=1, high=0).status_code == 422

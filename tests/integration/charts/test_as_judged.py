"""Every door shows a part as it was judged: adjusted for its tags, and with its own limits."""

import numpy as np
import pytest

from tests.integration.alarming import GOOD, Line
from tests.integration.exports.test_exports import from_parquet
from tests.integration.harness import PATH, column, on_sqlite
from tests.integration.trainers import post, rows, run_job
from varisource import Scan, VariationModel
from varisource.scoring.readings import Readings
from varisource.spc.watch.monitor import Monitor, MonitorState
from varisource_services.store import tables

BASELINE = 200


def from_cavities(line, count, **changes):
    """Two in turn, which lie six of their own σ apart."""
    return [
        line.messages(1, shift=6 * (line.sent % 2) - 3, tags={"cavity": line.sent % 2}, **changes)[
            0
        ]
        for _ in range(count)
    ]


def as_scans(sent):
    return [Scan(np.array(m["z"], float), part_id=m["part_id"], tags=m["tags"]) for m in sent]


@pytest.fixture
def line(bead):
    """Its baseline, 20 parts that waited for the model, and 20 live ones. The last has dropouts."""
    bead.set_up(baseline_parts=BASELINE).raise_for_status()
    line = Line(bead)
    sent = from_cavities(line, BASELINE + 40)
    sent[-1]["z"][5:7] = [None, None]
    bead.send(sent[:-20])
    assert bead.train()
    line.outcomes, line.scans = bead.send(sent[-20:]), as_scans(sent)
    line.model = VariationModel.from_bytes(bead.http.get(f"{PATH}/models/1/file").content)
    return line


def test_scores_exports_charts_and_the_monitor_agree_with_the_library(line):
    bead, assessed = line.bead, line.model.assess(line.scans)
    adjusted = assessed["adjusted_1"]
    assert adjusted.std() < 0.5 * assessed["source_1"].std()
    stored = bead.items("/parts", limit=1000)
    assert [part["adjusted"][0] for part in stored] == pytest.approx(list(adjusted))
    assert line.outcomes[-1]["score"].items() <= stored[-1].items()
    exported = from_parquet(bead).to_pydict()
    for name in "source_1", "adjusted_1", "t2_limit", "residual_limit":
        assert exported[name] == pytest.approx(list(assessed[name])), name

    series, (chart, _, t2, *_) = bead.get("/series"), bead.items("/charts")
    assert series["statistics"][0]["values"] == pytest.approx(list(adjusted))
    assert column(chart["points"], "value") == pytest.approx(list(adjusted))
    assert series["periods"][0]["adjusted_for"] == chart["adjusted_for"] == ["cavity"]
    textbook = bead.get("/charts/source_1")
    assert column(textbook["traces"][0]["points"], "value") == pytest.approx(list(adjusted))
    assert "adjusted for cavity" in textbook["notes"][0]

    own = [None] * (len(stored) - 1) + [pytest.approx(assessed["t2_limit"].iloc[-1])]
    assert column(stored, "t2_limit") == column(t2["points"], "limit") == own
    assert [s["limits"] for s in series["statistics"] if s["statistic"] == "t2"] == [own]

    monitor, watched = Monitor(line.model.limits_, [1, 2]), Readings.of(assessed, line.scans)
    state, changes = monitor.advance(MonitorState(), watched[BASELINE:])
    kept = MonitorState.model_validate(rows(bead.database, tables.chart_periods)[0]["state"])
    assert (kept.sums, changes, line.alarms()) == (state.sums, [], [])


@on_sqlite
def test_new_limits_follow_the_streams_settings_and_say_what_they_accept(line):
    def take():
        return post(line.bead, "/limits", baseline={"latest": 200}, reason="Review")["limits"]

    usual = take()
    assert usual["adjusted_for"] == ["cavity"] and "cavity" in usual["accepted"][0]
    line.bead.http.put(PATH, json={"flag_rate": 0.05, "adjust_for": []}).raise_for_status()
    plain = take()
    assert (plain["flag_rate"], plain["adjusted_for"], plain["accepted"]) == (0.05, [], [])
    assert plain["t2"] < usual["t2"]
    assert line.bead.send(from_cavities(line, 1))[0]["score"]["adjusted"] is None


@on_sqlite
def test_a_re_scoring_has_the_scans_tags(line):
    line.bead.http.post(f"{PATH}/models", content=line.model.to_bytes()).raise_for_status()
    run_job(line.bead, "rescoring", model=2, first_sequence=BASELINE)
    first, second = line.bead.get("/scans/220")["scores"]
    assert second["adjusted"] == pytest.approx(first["adjusted"])


@on_sqlite
def test_capability_is_of_plain_values_since_the_present_limits_and_counts_a_part_once(line):
    def study(**query):
        found = line.bead.get("/capability", **query)
        return found["span"], found["first_sequence"], found["scans"]

    bead, limits = line.bead, {"quantity": "source_1", "low": -9, "high": 9}
    bead.http.put(f"{PATH}/specifications/place", json=limits).raise_for_status()
    overall = bead.items("/capability")[0]["capability"]["indices"]["overall"]
    assert overall == pytest.approx(line.model.transform(line.scans)[:, 0].std(ddof=1))
    post(bead, "/limits", baseline={"latest": 200}, reason="Review")
    assert study() == ("baseline", 41, 200)

    bead.send(from_cavities(line, 1, z=[None] * GOOD.shape[1], part_id="twice"))
    bead.send(from_cavities(line, 2, part_id="twice") + from_cavities(line, 27))
    post(bead, "/pause")
    assert study() == ("limits", 241, 30)
    assert study(span="all") == study(parts=500) == ("all", 1, 270)
    assert study(span="limits", parts=10) == ("limits", 261, 10)
    found = bead.get("/capability")
    counted = found["items"][0]["capability"]
    assert (found["rescans"], counted["parts"], counted["missing"]) == (2, 28, 0)

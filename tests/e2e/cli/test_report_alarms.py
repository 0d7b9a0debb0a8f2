import json
import re
import shlex
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from tests.e2e.reports import MARKUP, in_process
from varisource import Scan, VarisourceError, find_alarms, load, read
from varisource.report.alarms import SHOWN_IN_FULL
from varisource.report.options import ReportOptions
from varisource.report.page import render_report
from varisource.simulate.shapes import SHAPES
from varisource.spc.causes.history import Event

GASKET = SHAPES["gasket"]
LINK = '<a href="https://example.invalid">3</a>'
FIT = ("--method", "pca", "--sources", 2, "--unit", "mm")


def table(sources, rng):
    count = len(sources)
    scans = pd.DataFrame(GASKET.measure(sources, rng).scans, columns=(20 * GASKET.x).round(3))
    scans.insert(0, "nozzle", np.resize(["1", "2", LINK, "4"], count))
    scans.insert(0, "measured_at", pd.date_range("2026-03-02 06:00", periods=count, freq="min"))
    scans.insert(0, "part_id", [f"p{number}" for number in range(1, count + 1)])
    return scans


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """A baseline that began warm. Later one nozzle shifts for a while, then a dent comes."""
    folder, rng = tmp_path_factory.mktemp("line"), np.random.default_rng(0)
    good, new = rng.normal(0, 0.15, (2, 900, 2))
    good[:60, 0] += 0.5
    new[102:240:4, 1] += 0.7
    table(good, rng).to_csv(folder / "good.csv", index=False)
    parts = table(new, rng)
    parts.iloc[780:, 3:] -= 0.2 * np.exp(-(((GASKET.x - 0.4) / 0.03) ** 2))
    parts.sample(frac=1, random_state=0).to_csv(folder / "new.csv", index=False)
    parts[:100].drop(columns="measured_at").to_csv(folder / "steady.csv", index=False)
    exclusion = ("--exclude", f"p1..p60={MARKUP}")
    in_process("fit", folder / "good.csv", "--out", folder / "model", *FIT, *exclusion)
    return folder


def test_following_the_reviews_proposal_gives_a_stable_baseline(line, tmp_path):
    command = ("fit", line / "good.csv", "--out", tmp_path / "model", *FIT)
    told = in_process(*command).stdout
    assert "not stable" in told
    proposal = shlex.split(" ".join(re.findall("--exclude .*", told)))
    assert "time order: stable" in in_process(*command, *proposal).stdout
    left_out = load(tmp_path / "model").summary_.left_out
    assert len(left_out) == pytest.approx(60, abs=5)
    assert left_out[0].part_id == "p1"
    assert left_out[0].reason.startswith("excluded: step in source")


def test_score_tells_the_alarms_in_time_order_whatever_the_files(line, tmp_path):
    out = ("--out", tmp_path / "scores.csv")
    told = in_process("score", line / "model", line / "new.csv", *out).stdout
    model, scans = load(line / "model"), sorted(read(line / "new.csv"), key=lambda s: s.measured_at)
    alarms = find_alarms(model, scans, model.assess(scans))
    assert re.findall(r"Alarm \d: (.*)", told) == [a.finding.diagnosis.sentence for a in alarms]
    assert [alarm.finding.diagnosis.kind for alarm in alarms] == ["shift", "residual"]
    assert "No alarm" in in_process("score", line / "model", line / "steady.csv", *out).stdout


def test_the_report_leads_from_each_alarm_to_its_cause(line, open_report):
    in_process(
        *("report", line / "model", line / "new.csv", "--out", line / "report.html"),
        *("--rules", "western_electric", "--subgroup", 4, "--spec", "peak_height=0.6.."),
        *("--event", f"2026-03-02 19:00=tool_change:{MARKUP}"),
    )
    page = open_report(line / "report.html")
    assert "2 alarms" in page.locator(".verdict").inner_text()

    def drawn(plot):
        traces = plot.evaluate("p => p.data.map(({name, x, y}) => ({name, x, y}))")
        return {trace["name"]: trace for trace in traces}

    shift, dent = page.locator("#alarm-1"), page.locator("#alarm-2")
    assert f"nozzle {LINK}" in shift.get_by_role("listitem").first.inner_text()
    assert f"nozzle {LINK}" in shift.locator(".chart .legendtext").all_text_contents()
    shapes = drawn(shift.locator(".plot").first)
    assert np.argmax(shapes["after"]["y"]) > np.argmax(shapes["before"]["y"])
    pattern = drawn(dent.locator(".plot").first)["new pattern"]
    assert pattern["x"][np.argmin(pattern["y"])] == pytest.approx(8, abs=0.5)
    assert "tool change" in dent.get_by_role("listitem").first.inner_text()
    band, event = dent.locator(".chart").evaluate("p => p.layout.shapes.slice(-2)")
    assert (band["x0"], event["x0"]) == (pytest.approx(780.5, abs=3), 780.5)

    source = page.locator("#source-1")
    source.get_by_role("combobox").select_option(label="X̄–R, subgroups of 4")
    assert {"breaks a run rule", "beyond a limit"} <= set(drawn(source.locator(".chart")))
    assert re.search("moving range / d2.*overall sigma", source.locator(".caption").inner_text())
    menu = page.get_by_label("Chart of T²", exact=True)
    assert menu.locator("option").count() == 8
    for index in range(8):
        menu.select_option(index=index)
        assert page.get_by_role("img", name="Control chart of T²").locator(".point").count() > 200

    assert page.get_by_role("heading", name="nozzle drives source 1").count() == 1
    assert re.findall(r"\b[CP]pk?\b", page.locator(".capability table").inner_text()) == [
        "Cpk",
        "Ppk",
    ]
    assert page.locator(".capability .conclusion.good").inner_text().startswith("Capable.")
    assert page.get_by_text(f"60 parts: excluded: {MARKUP}").count() == 1
    assert page.locator("img, svg a").count() == 0


def test_a_long_run_with_many_alarms_makes_a_small_page(line):
    rng, model = np.random.default_rng(1), load(line / "model")
    sources = rng.normal(0, 0.15, (12_000, 2))
    for start in range(500, 11_000, 1000):
        sources[start : start + (300 if start == 9500 else 30), 1] += 0.5
    page = render_report(
        model, [Scan(z, 20 * GASKET.x) for z in GASKET.measure(sources, rng).scans]
    )
    shown = re.findall(r'class="card source alarm".*?part (\d+)', page, re.DOTALL)
    assert len(shown) == SHOWN_IN_FULL
    assert any(abs(int(start) - 9500) < 5 for start in shown)
    assert page.count('<tr id="alarm-') >= 11 - SHOWN_IN_FULL
    assert max(len(json.loads(each)) for each in re.findall(r'"sequence":(\[.*?\])', page)) <= 4000


@pytest.mark.parametrize(
    ("heights", "verdict"),
    [
        (GASKET.clean(np.zeros((1, 2))), "No alarm."),
        (GASKET.clean(np.ones((2, 2))), "2 of 2 scans are flagged"),
        (np.full((2, 50), np.nan), "No verdict."),
    ],
)
def test_a_scan_or_two_still_get_a_verdict(line, heights, verdict):
    assert verdict in render_report(load(line / "model"), [Scan(z, 20 * GASKET.x) for z in heights])


@pytest.mark.parametrize(
    ("time", "cause"),
    [(None, "not every scan has a time"), (datetime(2026, 3, 2, tzinfo=UTC), "has no time zone")],
)
def test_an_event_is_never_placed_by_a_guess(line, time, cause):
    options = ReportOptions(events=[Event(datetime(2026, 3, 2, 7), "changeover")])
    with pytest.raises(VarisourceError, match=cause):
        render_report(load(line / "model"), [Scan(GASKET.x, measured_at=time)], options=options)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (("--rules", "2_of_3,wester"), "Unknown rule 'wester'"),
        (("--event", "07:00=changeover"), "no date and time"),
        (("--event", "2026-03-02=changeover"), "no date and time"),
        (("--event", "2026-03-02 07:00=lunch"), "no known kind"),
        (("--spec", "source_9=0..1"), "no source 9"),
    ],
)
def test_a_bad_option_names_its_cause_and_writes_nothing(line, tmp_path, option, cause):
    with pytest.raises(VarisourceError, match=cause):
        in_process("report", line / "model", line / "steady.csv", "--out", tmp_path / "r", *option)
    assert list(tmp_path.iterdir()) == []

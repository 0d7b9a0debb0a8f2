"""From a file of repeat scans to the page for an auditor, on the workbench and offline."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.e2e.processes import eventually
from tests.e2e.reports import MARKUP, in_process
from tests.integration.harness import BASELINE, PATH, Bead, messages
from tests.repeats import as_csv, repeats


@pytest.fixture(scope="module")
def bead(api, database):
    bead = Bead(api, database)
    bead.set_up().raise_for_status()
    bead.send(messages(0, BASELINE))
    eventually(lambda: bead.get()["active_model"])
    api.put(f"{PATH}/specifications/top", json={"quantity": "peak_height", "low": 0.6, "high": 1})
    return bead


def test_an_engineer_makes_a_type_1_study_and_finds_it_on_record(bead, page, tmp_path):
    scans = [replace(each, part_id=MARKUP) for each in repeats(1, 1, 30)]
    (data := tmp_path / "master.csv").write_text(as_csv(scans))
    page.goto("#/streams/bead/gauge")
    page.locator("input[type=file]").first.set_input_files(data)
    page.get_by_label("Reference of top").fill("0.5")
    page.get_by_role("button", name="Work it out").click()
    expect(page.get_by_role("heading", name="Type 1 study: 1 part × 30 trials")).to_be_visible()
    expect(page.get_by_text(f"Parts: {MARKUP}.")).to_be_visible()
    expect(page.get_by_text("The bias puts Cgk under 1.33")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    page.get_by_role("link", name="All studies").click()
    expect(page.get_by_role("row", name="master.csv")).to_contain_text("not acceptable")


def test_the_command_prints_a_gauge_r_and_r_and_writes_its_page(bead, open_report, tmp_path):
    scans = [replace(each, part_id=each.part_id.replace("P3", MARKUP)) for each in repeats()]
    (data := tmp_path / "repeats.csv").write_text(as_csv(scans))
    file = bead.http.get(f"{PATH}/models/{bead.get()['active_model']}/file").content
    (model := tmp_path / "bead.model").write_bytes(file)
    command = "gauge", model, data, "--spec", "peak_height=..1", "--tolerance", "peak_height=0.05"

    printed = in_process(*command, "--out", tmp_path / "study.json").stdout
    peak = json.loads((tmp_path / "study.json").read_text())["quantities"][-1]
    assert peak["tolerance"] == 0.05 and peak["message"] in printed
    assert printed.startswith("Gauge R&R: 10 parts × 3 operators × 3 trials")
    in_process(*command, "--out", tmp_path / "study.html")
    page = open_report(tmp_path / "study.html")
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    expect(page.locator("header")).to_contain_text(MARKUP)
    expect(page.locator(".conclusion").last).to_contain_text(peak["message"])

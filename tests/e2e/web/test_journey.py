"""From a file to a closed alarm, in the browser alone."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES

GASKET = SHAPES["gasket"]
BASELINE, SHIFTED = 80, 30
LAST_PART = "<img src=x>/last"


def export(first, parts, shift):
    """As a German spreadsheet saves it."""
    rng = np.random.default_rng(first)
    sources = rng.normal(0, NORMAL_SIGMA, (parts, 2)) + np.array([0, shift])
    table = pd.DataFrame(GASKET.measure(sources, rng).scans.round(4), columns=GASKET.x * 4.9)
    numbers = range(first, first + parts)
    table.insert(0, "part_id", [f"G{n}" for n in numbers])
    table.insert(1, "time", [f"14.03.2025 {8 + n // 60:02}:{n % 60:02}" for n in numbers])
    table.insert(2, "lot", "<b>B</b>" if shift else "A")
    if shift:
        table.loc[parts - 1, "part_id"] = LAST_PART
    content = table.to_csv(index=False, sep=";", decimal=",").encode()
    return {"name": "gasket.csv", "mimeType": "text/csv", "buffer": content}


def choose(page, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files(file)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_file_becomes_a_model_and_a_shift_becomes_a_closed_alarm(page, api):
    page.get_by_role("link", name="New stream").first.click()
    choose(page, export(0, BASELINE, shift=0))
    expect(page.get_by_text(f"All of the {BASELINE} scans tried can be used")).to_be_visible()
    page.locator("[name=unit]").fill("mm")
    page.get_by_role("button", name="Create and import").click()
    page.get_by_role("link", name="See the sources").click(timeout=300_000)
    stream = api.get("/v1/streams/gasket").json()
    assert (stream["method"], stream["unit"], stream["scored"]) == ("auto", "mm", BASELINE)

    expect(page.get_by_text("The typical part. Move a slider")).to_be_visible()
    picture = page.get_by_role("img", name="The part at the sliders")
    expect(picture).to_have_attribute("aria-busy", "false")
    drawn = "plot => plot.data.find(trace => trace.name.includes('sliders')).y"
    typical = picture.evaluate(drawn)
    page.get_by_role("slider", name="Source 1").press("End")
    expect(page.get_by_text(re.compile(r"Up to .* mm from the typical part"))).to_be_visible()
    expect(picture).to_have_attribute("aria-busy", "false")
    assert np.abs(np.subtract(picture.evaluate(drawn), typical)).max() > 0.1

    tabs = page.get_by_role("navigation", name="Stream")
    tabs.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Import a file").click()
    choose(page, export(BASELINE, SHIFTED, shift=3 * NORMAL_SIGMA))
    page.get_by_label("Import as").select_option("false")
    page.get_by_role("button", name=f"Import {SHIFTED} scans").click()
    expect(page.get_by_text(f"Imported gasket.csv: {SHIFTED} scored")).to_be_visible()

    page.get_by_role("link", name="Charts").click()
    tabs.get_by_role("link", name="Parts").click()
    page.get_by_role("link", name=LAST_PART).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Part {LAST_PART}")
    expect(page.locator(".js-plotly-plot").first).to_be_visible()

    tabs.get_by_role("link", name="Alarms").click()
    page.locator("ul.alarms a").last.click()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("button", name="Acknowledge")).to_be_hidden()
    page.get_by_role("button", name="Close the alarm").click()
    dialog = page.get_by_role("dialog")
    dialog.locator("[name=cause]").fill("Nozzle <loose>")
    dialog.locator("[name=action]").fill("Tightened it")
    dialog.get_by_role("button", name="Close it").click()
    expect(page.get_by_text("Cause: Nozzle <loose>")).to_be_visible()

    (alarm,) = api.get("/v1/streams/gasket/alarms?state=closed").json()["items"]
    assert (alarm["acknowledged_by"], alarm["action"]) == ("admin", "Tightened it")
    assert abs(alarm["first_sequence"] - BASELINE) <= 5

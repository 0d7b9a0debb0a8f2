"""From an alarm to held parts, their release, and the page for the customer."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.reports import MARKUP
from tests.integration.alarming import Line
from tests.integration.harness import PATH, Bead


@pytest.fixture(scope="module")
def line(api, database):
    bead = Bead(api, database)
    bead.set_up().raise_for_status()
    api.put(f"{PATH}/specifications/peak", json={"quantity": "peak_height", "high": 2.6})
    line = Line.on(bead)
    line.send(150, tags={"lot": "A17"})
    line.send(30, shift=4, tags={"lot": "A18"})
    return line


def confirm(page, action, reason):
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Reason").fill(reason)
    dialog.get_by_role("button", name=action, exact=True).click()
    expect(dialog).to_have_count(0)


def test_an_engineer_holds_scraps_and_releases_and_prints_one_page(line, page):
    def states():
        return line.bead.get("/alarms/1/containment")["states"]

    page.goto("#/streams/bead/alarms/1")
    page.get_by_role("button", name="Hold all").click()
    confirm(page, "Hold", "Until sorted.")
    expect(page.get_by_text("Further suspects are held as they come.")).to_be_visible()
    page.get_by_role("button", name="Close the alarm").click()
    page.get_by_label("Cause").fill(f"A bent nozzle. {MARKUP}")
    page.get_by_label("Action").fill("Replaced it.")
    page.get_by_role("button", name="Close it").click()
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("interim")
    line.send(160)

    page.goto("#/streams/bead/alarms/1/parts?verdict=fail")
    page.get_by_role("button", name="Scrap…").click()
    confirm(page, "Scrap", "Too high.")
    assert states()["scrapped"] == len(line.bead.items("/parts", verdict="fail")) > 0
    page.goto("#/streams/bead/alarms/1/parts?state=held")
    page.get_by_label("Choose p149").check()
    page.get_by_role("button", name="Release…").click()
    confirm(page, "Release", "Gauged.")
    page.goto("#/streams/bead/parts/150")
    expect(page.get_by_text("It is held under alarm 1.")).to_be_visible()
    page.get_by_role("button", name="Release").click()
    confirm(page, "Release", "Gauged too.")
    expect(page.get_by_text("It may go on.")).to_be_visible()
    assert states()["released"] == 2

    page.goto("#/streams/bead/holds")
    page.get_by_role("link", name="alarm 1").first.click()
    page.get_by_role("button", name="Release all").click()
    confirm(page, "Release", "Sorted.")
    page.get_by_role("link", name="Report").click()
    report = page.locator(".report")
    for words in "final", MARKUP, "The process is back to normal", "admin: Too high.":
        expect(report).to_contain_text(words)
    expect(report.locator(".js-plotly-plot")).to_have_count(2)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1

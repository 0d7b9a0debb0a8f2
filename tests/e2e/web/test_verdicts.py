"""From setting the rules to reading why a part failed."""

import pytest
from playwright.sync_api import expect

from tests.integration.alarming import Line
from tests.integration.harness import Bead, column


@pytest.fixture(scope="module")
def line(api, database):
    bead = Bead(api, database)
    bead.set_up().raise_for_status()
    line = Line.on(bead)
    line.send(200)
    return line


def add_specification(page, name, quantity, **numbers):
    page.get_by_role("button", name="Add a specification").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Quantity").select_option(quantity)
    for label, value in numbers.items():
        page.get_by_label(label).fill(str(value))


def test_an_engineer_sets_a_window_and_an_envelope_and_sees_why_a_part_failed(line, page):
    page.goto("#/streams/bead/verdicts")
    expect(page.get_by_text("This stream has no rules")).to_be_visible()
    add_specification(page, "start", "window", **{"High limit": 1.6, "From x": 0, "To x": 2})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Rules, version 1")).to_be_visible()
    add_specification(page, "band", "envelope", Margin=0.3)
    page.get_by_role("button", name="Draw around good parts").click()
    expect(page.get_by_text("Drawn around the latest")).to_be_visible()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Added band: between two outlines.")).to_be_visible()
    page.get_by_role("row", name="A flag fails no part").get_by_role("button").click()
    page.get_by_role("button", name="Change the rules").click()
    expect(page.get_by_text("Rules, version 3")).to_be_visible()

    outcomes = line.send(1) + line.send(1, extra=0.8)
    assert column(outcomes, "verdict") == ["pass", "fail"]
    page.goto("#/streams/bead/parts?verdict=fail")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="p202").click()
    verdict = page.locator(".card").filter(has_text="version 3 of the rules")
    for reason in outcomes[1]["score"]["verdict_reasons"]:
        expect(verdict).to_contain_text(reason["message"])
    drawn = verdict.locator(".js-plotly-plot").evaluate("p => p.data.map(({ name }) => name)")
    assert drawn == ["scan", "band", "band", "start"]

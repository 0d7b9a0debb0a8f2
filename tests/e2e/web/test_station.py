"""Turning a stream into a station, and finding its part numbers."""

from playwright.sync_api import expect

from tests.e2e.processes import eventually
from tests.integration.alarming import Line, fitted
from tests.integration.harness import PATH


def test_a_station_is_set_up_and_shows_its_part_numbers_together(api, page):
    api.put(PATH, json={"unit": "mm"}).raise_for_status()
    page.goto("#/streams/bead/settings")
    page.get_by_label("Flag rate").fill("0.1")
    page.get_by_label("Accept as normal").select_option("named")
    page.get_by_label("Tags to accept").fill("cavity, tool age")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(page.get_by_label("Tags to accept")).to_have_value("cavity, tool age")
    page.get_by_label("Part number tag").fill("part")
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("link", name="Part numbers").click()
    expect(page.get_by_text("No part numbers yet")).to_be_visible()

    line = Line(None)

    def send(count, part_number, **changes):
        scans = line.messages(count, tags={"part": part_number}, **changes)
        api.post(f"{PATH}/scans", json={"scans": scans}).raise_for_status()

    send(1, "A")
    send(3, "<b>B</b>")
    model = api.post(f"{PATH}.A/models", content=fitted().to_bytes()).json()["id"]
    api.post(f"{PATH}.A/models/{model}/promote").raise_for_status()
    eventually(lambda: api.get(f"{PATH}.A").json()["active_model"])
    send(30, "A", shift=5)
    made = api.get(f"{PATH}.A").json()
    assert (made["flag_rate"], made["adjust_for"]) == (0.001, ["cavity", "tool age"])

    page.goto("#/")
    station = page.locator(".glance")
    expect(station.locator("tbody tr")).to_contain_text(["Alarm", "<b>B</b>3–Collecting"])
    expect(station).to_have_count(1)
    page.goto("#/streams/bead")
    expect(page.locator(".glance h2")).to_have_text(["A", "<b>B</b>"])
    page.get_by_role("navigation", name="Stream").get_by_role("link", name="Alarms").click()
    expect(page.get_by_text("on bead.A")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="A", exact=True).click()
    expect(page.get_by_role("heading", name="Charts")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_text("Station bead sends the scans of part number A here")).to_be_visible()

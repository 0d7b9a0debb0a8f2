"""Rejections, mistyped tags, and a line that sends no times."""

import json
import re

from playwright.sync_api import expect

from tests.integration.alarming import Line, fitted
from tests.integration.harness import PATH, column, messages
from varisource_services.ingest.arrivals import Delivery, receive
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.metrics import Metrics


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def test_stray_messages_show_on_the_plant_and_are_replayed_or_dismissed(api, database, page):
    api.put("/v1/streams/seal", json={}).raise_for_status()
    keyed_by_part = [
        receive(Delivery(json.dumps(scan).encode(), f"kafka:scans:0:{n}"), scan["part_id"])
        for n, scan in enumerate(messages(0, 4))
    ]
    Ingestor(database, Metrics(database)).begin_each(keyed_by_part)()
    page.goto("#/")
    expect(page.get_by_text("4 messages came for no stream that exists")).to_be_visible()
    page.get_by_role("link", name="See the rejections").click()
    press(page, "Dismiss")
    press(page.get_by_role("dialog"), "Dismiss")
    expect(page.locator("tbody tr")).to_have_count(3)
    press(page, "Replay all into…")
    page.get_by_role("dialog").get_by_label("Stream").select_option("seal")
    press(page.get_by_role("dialog"), "Replay")
    expect(page.get_by_text("No open rejections")).to_be_visible()
    parts = api.get("/v1/streams/seal/parts").json()["items"]
    assert column(parts, "part_id") == ["p0", "p1", "p2"]
    page.get_by_label("State").select_option("false")
    opening = page.get_by_role("link", name="Open the part in seal").first
    expect(opening).to_have_attribute("href", "#/streams/seal/parts/3")


def test_no_page_gives_an_undated_line_a_time_and_a_mistyped_tag_goes(api, page):
    api.put(PATH, json={"unit": "mm"}).raise_for_status()
    model = api.post(f"{PATH}/models", content=fitted().to_bytes()).json()["id"]
    api.post(f"{PATH}/models/{model}/promote").raise_for_status()
    api.put(f"{PATH}/specifications/a", json={"quantity": "source_1", "high": 1}).raise_for_status()
    line, tags = Line(None), {"cavty": 3, "lot": "A"}
    for count, shift in (60, 0), (20, 4):
        scans = line.messages(count, shift, measured_at=None, tags=tags)
        api.post(f"{PATH}/scans", json={"scans": scans}).raise_for_status()
    pages = {
        "": "Open alarms",
        "streams/bead": "Source 1",
        "streams/bead/parts": "p80",
        "streams/bead/alarms/1": "The change began",
        "streams/bead/capability": "80 scans",
        "streams/bead/parts/70": "it came with no time",
    }
    for address, sign in pages.items():
        page.goto(f"#/{address}")
        expect(page.get_by_text(sign).first).to_be_visible()
        for invented in (
            "1970",
            "1969",
            re.compile(r",\d{3} days ago"),
            "Invalid Date",
            "NaN",
            "null",
            "from –",
        ):
            expect(page.locator("main")).not_to_contain_text(invented)
    press(page, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_text("cavty")).to_have_count(0)
    assert api.get(f"{PATH}/parts/p70").json()["tags"] == {"lot": "A"}

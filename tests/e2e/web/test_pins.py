"""Pinning sources on the Sources page, up to the candidate's promotion."""

from dataclasses import replace

from playwright.sync_api import expect

from tests.e2e.processes import eventually
from tests.integration.harness import TOKEN
from varisource.simulate.press_line import PRESSURE, PressLine
from varisource_services.client import StreamClient, outgoing

PATH, MARKUP = "/v1/streams/press", "<b>speed</b>"


def test_pins_make_candidates_and_last_once_promoted(api, page):
    settings = {"baseline_parts": 80, "method": "pca", "n_sources": 4, "causes": [PRESSURE]}
    api.put(PATH, json=settings).raise_for_status()
    scans = [
        replace(each, tags=dict(zip(("idle", PRESSURE, MARKUP), each.tags.values(), strict=False)))
        for each in PressLine(100, 1).make(90)
    ]
    with StreamClient(str(api.base_url), TOKEN, "press") as client:
        client.send(map(outgoing, scans))
    first = eventually(lambda: api.get(PATH).json()["active_model"])
    pins = page.locator(".card", has_text="What steers the sources")

    def train():
        page.get_by_role("button", name="Train a candidate").click()

    page.goto("#/streams/press/sources")
    pins.get_by_role("button", name="Pin to a tag").click()
    page.get_by_role("dialog").get_by_label("Tag").select_option(MARKUP)
    train()
    expect(pins).to_contain_text(f"It follows {MARKUP}, with a correlation of 0.9")

    pins.locator("li", has_text=MARKUP).get_by_role("button", name="Remove").click()
    train()
    expect(pins.locator("li")).to_have_count(1)

    pins.get_by_role("button", name="Pin to a movement").click()
    page.get_by_label("Movement", exact=False).last.select_option("height")
    page.get_by_label("From (s)").fill("0.3")
    page.get_by_label("To (s)").fill("1.05")
    train()
    expect(pins).to_contain_text("the height of the stretch from 0.3 s to 1.05 s in channel force")
    assert api.get(PATH).json()["active_model"] == first

    page.get_by_role("button", name="Promote").click()
    page.get_by_role("dialog").get_by_role("button", name="Promote").click()
    expect(page.get_by_text("Active", exact=True)).to_be_visible()
    stream = api.get(PATH).json()
    assert api.get(f"{PATH}/models/{stream['active_model']}").json()["last_sequence"] == 80
    assert stream["movements"] == [{"kind": "height", "between": [0.3, 1.05], "channel": "force"}]

    page.goto("#/streams/press/settings")
    expect(page.get_by_label("Tags that steer")).to_have_value(PRESSURE)
    page.get_by_label("Steer sources by").select_option("auto")
    page.get_by_label("Pinned movements").select_option("")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    stream = api.get(PATH).json()
    assert (stream["causes"], stream["movements"]) == (None, [])

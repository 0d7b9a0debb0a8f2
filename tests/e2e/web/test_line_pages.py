"""The plant, stream and capability pages."""

import re
from datetime import timedelta

import numpy as np
from playwright.sync_api import expect

from tests.integration.alarming import GOOD, Line, fitted
from tests.integration.harness import START

MARKUP = "<img src=x>"
PATH = "/v1/streams/bead"


def send(api, start, stop, shift=0):
    step = Line(None).step(shift)
    scans = [
        {
            "part_id": f"{MARKUP}{n + 1}",
            "measured_at": (START + timedelta(minutes=n)).isoformat(),
            "tags": {"nozzle": [MARKUP, "<b>2</b>"][n % 2]},
            "z": (GOOD[n] + step).tolist(),
        }
        for n in range(start, stop)
    ]
    api.post(f"{PATH}/scans", json={"scans": scans}).raise_for_status()


def promote_a_model(api, path=PATH):
    model = api.post(f"{path}/models", content=fitted().to_bytes()).json()["id"]
    api.post(f"{path}/models/{model}/promote").raise_for_status()


def drag(page, start, end):
    """Across the first panel, between these shares of its width."""
    panel = page.locator(".nsewdrag").first
    panel.scroll_into_view_if_needed()
    box = panel.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=2)
    page.mouse.up()


def test_a_line_is_followed_from_its_first_part_to_new_limits_and_capability(api, page):
    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def choose(name, label):
        page.get_by_role("combobox", name=name, exact=True).select_option(label=label)

    expect(page.get_by_role("link", name="Create a stream")).to_be_visible()
    api.put(PATH, json={"unit": "mm"}).raise_for_status()
    send(api, 0, 40)
    page.goto("#/streams/bead")
    expect(page.get_by_text("40 of 1,000 parts for the baseline")).to_be_visible()
    api.post(f"{PATH}/scans", json={"scans": [{"part_id": "undated", "z": [1, 2]}]})
    expect(page.get_by_text("A scan was rejected: measured_at")).to_be_visible()
    promote_a_model(api)
    chart = page.locator(".plot")
    expect(chart).to_contain_text("Residual")
    send(api, 40, 100, shift=8)
    expect(page.get_by_role("link", name="Open alarm 1")).to_be_visible()
    expect(chart).to_contain_text("Alarm 1")
    expect(page.get_by_text(f"since part {MARKUP}41")).to_have_count(1)
    expect(page.get_by_role("link", name=f"{MARKUP}100", exact=True)).to_be_visible()

    page.goto("#/")
    tile = page.get_by_role("region", name="bead")
    expect(tile).to_contain_text("Alarm")
    expect(tile.locator(".notice")).to_contain_text(f"{MARKUP}41")

    page.goto("#/streams/bead")
    choose("Colour by", "nozzle")
    expect(chart.locator(".legend")).to_contain_text(f"nozzle {MARKUP}")
    choose("Split by", "nozzle")
    expect(chart).to_contain_text("nozzle <b>2</b>: Source 1")
    choose("Chart", "X-bar and R")
    expect(page.get_by_text("The latest 20 points")).to_be_visible()

    page.goto("#/streams/bead")
    expect(chart).to_contain_text("Residual")
    drag(page, 0.5, 0.7)
    expect(page.get_by_text(re.compile(r"of 2\d parts in this range"))).to_be_visible()
    assert re.search(r"first=5\d&last=(69|7\d)", page.url)
    press("Back to live")
    expect(page.get_by_text("of 100 parts in this range")).to_be_visible()
    press("Select")
    drag(page, 0.45, 0.95)
    expect(page.get_by_label("From scan")).to_have_value(re.compile(r"4[56]"))
    press("Clear")
    page.get_by_label("From scan").fill("41")
    page.get_by_label("To scan").click()
    expect(page.get_by_label("To scan")).to_have_value("")
    page.keyboard.type("100\n")
    train = page.get_by_role("link", name="Train on span")
    expect(train).to_have_attribute("href", "#/streams/bead/models?first=41&last=100")
    press("Take new limits…")
    page.get_by_label("Reason").fill("New die")
    press("Take limits")
    expect(page.get_by_text("Ended as accepted: alarm 1.")).to_be_visible()
    expect(page.get_by_text("Alarm, accepted")).to_be_visible()
    press("Log an event")
    assert api.get(f"{PATH}/limits").json()["items"][0]["origin"]["spans"] == [[41, 100]]
    page.get_by_label("Note").fill(MARKUP)
    press("Log event")
    expect(page.get_by_role("row").filter(has_text="Tool change")).to_contain_text(MARKUP)
    expect(page.get_by_role("button", name="Log an event")).to_be_focused()
    send(api, 100, 110, shift=8)
    expect(chart).to_contain_text("New limits")
    press("Pause")
    press("Pause stream")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.evaluate("addEventListener('hashchange', () => (window.went ??= location.hash))")
    chart.locator(".point").first.click(force=True)
    page.wait_for_function("() => window.went === '#/streams/bead/parts/1'")

    page.goto("#/")
    expect(tile).to_contain_text(re.compile(r"Paused.*110.*60 / h"))

    page.goto("#/streams/bead/capability")
    press("Add a specification")
    page.get_by_label("Name").fill("first")
    page.get_by_label("Quantity").select_option("source_1")
    page.get_by_label("High limit (mm)").fill("1000")
    press("Save")
    expect(page.get_by_text("Since the present limits: 10 scans (101 to 110)")).to_be_visible()
    expect(page.get_by_text("Capable", exact=True)).to_be_visible()
    promote_a_model(api)
    page.reload()
    press("Confirm for this model")
    expect(page.get_by_text("Capable", exact=True)).to_be_visible()
    press("Delete")
    press("Delete specification")
    expect(page.get_by_text("No specifications yet")).to_be_visible()
    assert page.locator("#page img").count() == 0


def test_new_limits_that_need_a_new_model_say_so_and_put_it_to_use(api, page):
    path, line = "/v1/streams/reshaped", Line(None)
    api.put(path, json={"unit": "mm"}).raise_for_status()
    promote_a_model(api, path)
    ripples = np.random.default_rng(1).normal(0, 0.04, (60, 1)) * (-1) ** np.arange(GOOD.shape[1])
    api.post(f"{path}/scans", json={"scans": line.messages(60, extra=ripples)}).raise_for_status()
    page.goto("#/streams/reshaped")
    expect(page.locator(".plot")).to_contain_text("Residual")
    page.get_by_label("From scan").fill("1")
    page.get_by_label("To scan").click()
    page.keyboard.type("60\n")
    page.get_by_role("button", name="Take new limits…").click()
    page.get_by_label("Reason").fill("New die")
    page.get_by_role("button", name="Take limits", exact=True).click()
    expect(page.get_by_text("A new model is being trained on these parts.")).to_be_visible()
    expect(page.get_by_text("is trained, and in use with its limits")).to_be_visible()
    expect(page.get_by_text("Alarm, accepted").first).to_be_visible()

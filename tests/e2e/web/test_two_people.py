"""Two people, each with a browser of their own, change one stream."""

import pytest
from playwright.sync_api import expect

from tests.e2e.web.test_setting_up import confirm, press
from tests.integration.harness import BASELINE, SETTINGS, message, messages

LINE = "/v1/streams/line"


@pytest.fixture(scope="module")
def adas_token(api):
    return api.post("/v1/tokens", json={"name": "ada", "role": "engineer"}).json()["token"]


@pytest.fixture
def ada(api, browser, adas_token, page):
    """She is the quicker one, so `page` is refused."""
    page.expected_statuses.add(409)
    with browser.new_context(base_url=str(api.base_url)) as context:
        own = context.new_page()
        own.goto(f"#token={adas_token}")
        own.get_by_role("button", name="Sign out").wait_for()
        yield own


@pytest.fixture
def line(api, page):
    """A stream with a model."""
    if api.put(LINE, json=SETTINGS).status_code == 201:
        api.post(f"{LINE}/scans", json={"scans": messages(0, BASELINE)})
        page.goto("#/streams/line/models")
        expect(page.get_by_role("heading", name="Model 1", exact=True)).to_be_visible()
        expect(page.get_by_text("Active", exact=True)).to_be_visible()


def refusal(page):
    return page.get_by_role("alert").filter(has_text="Nothing was changed")


def test_two_confirm_the_same_rollback_and_the_line_goes_back_once(page, ada, api, line):
    file = api.get(f"{LINE}/models/1/file").content
    for model in 2, 3:
        api.post(f"{LINE}/models", content=file)
        api.post(f"{LINE}/models/{model}/promote").raise_for_status()
    for each in page, ada:
        each.goto("#/streams/line/models")
        press(each, "Roll back to model 2")
    confirm(ada, "Roll back")
    # The page behind the question catches up, but the answer still rests on what was asked.
    expect(page.locator("button", has_text="Roll back to model 1")).to_be_attached()
    press(page.get_by_role("dialog", name="Go back to model 2?"), "Roll back")
    expect(page.get_by_role("dialog", name="Go back to model 2?")).to_be_hidden()
    assert api.get(LINE).json()["active_model"] == 2
    expect(refusal(page)).to_contain_text("ada went back from model 3 to model 2")
    confirm(page, "Close")

    press(page, "Model 3")
    press(page, "Promote")
    confirm(page, "Promote")
    assert api.get(LINE).json()["active_model"] == 3


def test_saving_settings_keeps_a_colleagues_change_and_what_was_typed(page, ada, api):
    def save(who, values):
        for label, value in values.items():
            who.get_by_label(label).fill(value)
        with who.expect_response(lambda reply: reply.request.method == "PUT"):
            press(who, "Save")

    def open_settings():
        for each in page, ada:
            each.goto("#/streams/new/settings")
            each.reload()
            each.get_by_label("Alarm budget").wait_for()

    def stored():
        stream = api.get("/v1/streams/new").json()
        return [stream[name] for name in ("alarm_budget", "expected_pace", "baseline_parts")]

    api.put("/v1/streams/new", json=SETTINGS)
    open_settings()
    save(ada, {"Expected pace": "30"})
    save(page, {"Alarm budget": "500"})
    assert stored() == [500, 30, BASELINE]

    open_settings()
    save(ada, {"Alarm budget": "700", "Expected pace": "45"})
    save(page, {"Alarm budget": "900", "Baseline size": "80"})
    expect(refusal(page)).to_contain_text("ada changed alarm_budget from 500 to 700")
    assert stored() == [700, 45, BASELINE]
    for label, value in {"Alarm budget": "900", "Expected pace": "45", "Baseline": "80"}.items():
        expect(page.get_by_label(label)).to_have_value(value)
    save(page, {})
    assert stored() == [900, 45, 80]

    open_settings()
    ada.locator("[name=level]").select_option("line")
    page.locator("[name=align]").select_option("shape")
    for each in ada, page:
        press(each, "Save the recipe")
        expect(each.get_by_text("The recipe is stored.")).to_be_visible()
    recipe = api.get("/v1/streams/new").json()["recipe"]
    assert (recipe["level"], recipe["align"]) == ("line", "shape")


def test_a_refused_dialog_shows_the_present_and_keeps_what_was_typed(page, api, line):
    page.expected_statuses.add(409)
    dialog, own = page.get_by_role("dialog"), f"{LINE}/specifications/h"
    api.put(own, json={"quantity": "peak_height", "low": 0.5, "high": 0.9})
    page.goto("#/streams/line/capability")
    press(page, "Change")
    page.get_by_label("Low limit").fill("")
    api.put(own, json={"quantity": "peak_height", "low": 0.5, "high": 1.2})
    press(dialog, "Save")
    expect(dialog).to_contain_text("It is now Peak height: 0.5 to 1.2")
    confirm(page, "Save")
    definition = api.get(own).json()["definition"]
    assert (definition["low"], definition["high"]) == (None, 1.2)

    page.goto("#/streams/line/sources")
    press(page, "Rename")
    dialog.get_by_label("Name").fill("tilt")
    api.put(f"{LINE}/sources/1/name", json={"name": "<b>gap"})
    press(dialog, "Save")
    expect(dialog).to_contain_text("Its name is now “<b>gap”")
    confirm(page, "Save")
    assert api.get(f"{LINE}/sources").json()["items"][0]["name"] == "tilt"

    high = [message(n, z=[1.5 * z for z in message(n)["z"]]) for n in range(110, 130)]
    api.post(f"{LINE}/scans", json={"scans": high})
    page.goto("#/streams/line/alarms/1")
    press(page, "Close the alarm")
    dialog.get_by_label("Cause").fill("Worn die")
    dialog.get_by_label("Action").fill("Reground")
    api.post(f"{LINE}/alarms/1/close", json={"cause": "Bent nozzle", "action": "Replaced"})
    press(dialog, "Close it")
    expect(dialog).to_contain_text("Action: Replaced")
    expect(dialog.get_by_label("Cause")).to_have_value("Worn die")
    confirm(page, "Cancel")

    page.goto("#/streams/line")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    page.get_by_label("From scan").fill("1")
    page.get_by_label("To scan").fill(str(BASELINE))
    page.get_by_label("To scan").press("Enter")
    press(page, "Take new limits…")
    dialog.get_by_label("Reason").fill("Mine")
    first = {"baseline": {"last_sequence": BASELINE}, "reason": "Theirs"}
    api.post(f"{LINE}/limits", json=first).raise_for_status()
    press(dialog, "Take limits")
    expect(dialog).to_contain_text("with limits that admin took")
    confirm(page, "Take limits")
    assert api.get(f"{LINE}/limits").json()["items"][0]["origin"]["reason"] == "Mine"

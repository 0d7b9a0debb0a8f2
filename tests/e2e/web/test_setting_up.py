import json
import os
import subprocess
from contextlib import closing
from unittest.mock import ANY

import numpy as np
from playwright.sync_api import expect

from tests.integration.harness import HEIGHTS, SETTINGS, TOKEN, column, message, messages
from tests.integration.presses import long_table, stroke
from tests.integration.receivers import Receiver
from varisource_schemas.wire import decode


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_be_hidden()


def code(page, name):
    return page.get_by_role("group", name=name).last.inner_text()


def test_several_files_start_a_stream_and_its_snippets_run(page, api, monkeypatch):
    def profile(number):
        rows = "".join(f"{x};{z}\n" for x, z in enumerate(HEIGHTS[number]))
        content = f"Prüfung\nx;z\n{rows}".encode("cp1252")
        return {"name": f"<i>ü{number}.csv", "mimeType": "text/csv", "buffer": content}

    page.expected_statuses.add(422)
    page.goto("#/start")
    page.locator("input[multiple]").set_input_files([profile(number) for number in range(3)])
    expect(page.get_by_label("Text encoding")).to_be_focused()
    page.keyboard.type("cp1252")
    page.keyboard.press("Enter")
    expect(page.get_by_text("needs at least 30 scans, and this has 3")).to_be_visible()
    page.get_by_label("Keep x from").fill("10")
    page.get_by_label("Keep x to").fill("19")
    expect(page.get_by_text("10 samples").first).to_be_visible()
    page.locator("[name=name]").fill("rib")
    press(page, "Create and import")
    expect(page.get_by_text("3 of 200 scans")).to_be_visible()
    assert api.get("/v1/streams/rib").json()["recipe"]["crop"] == [10, 19]

    press(page, "Make a token for the line")
    confirm(page, "Make the token")
    token = code(page, "The line's token").partition("=")[2]
    monkeypatch.setenv("VARISOURCE_TOKEN", token)
    press(page, "curl")
    direct = os.environ | {"no_proxy": "127.0.0.1"}
    reply = subprocess.check_output(["sh", "-c", code(page, "Code for the line")], env=direct)
    assert json.loads(reply)["items"][0]["status"] == "waiting"
    press(page, "Python")
    exec(code(page, "Code for the line"), {})
    stored = column(api.get("/v1/streams/rib/parts").json()["items"], "part_id")
    assert stored == ["<i>ü0", "<i>ü1", "<i>ü2", "A17/0042", "A17/0042"]

    page.expected_statuses.add(409)
    page.goto("#/start?empty=1&name=rib")
    press(page, "Create the stream")
    expect(page.get_by_role("alert")).to_contain_text("There is a stream rib already")


def test_a_table_is_read_in_the_zone_and_with_the_codes_that_the_page_shows(page, api):
    page.context.new_cdp_session(page).send(
        "Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"}
    )
    content = "id,time,z1,z2,z3\nb,2025-07-01 08:01,1,-32.768,2\na,2025-07-01 08:00,1,3,2\n"
    page.goto("#/start")
    upload = {"name": "cold.csv", "mimeType": "text/csv", "buffer": content.encode()}
    page.locator("input[multiple]").set_input_files([upload])
    expect(page.get_by_text("are read in Asia/Tokyo")).to_be_visible()
    page.locator("[name=time_zone]").select_option("Europe/Berlin")
    expect(page.get_by_text("are read in Europe/Berlin")).to_be_visible()
    page.get_by_label("Built-in codes").select_option("Are real values")
    expect(page.get_by_text("codes are real values")).to_be_visible()
    press(page, "Create and import")
    expect(page.get_by_text("2 waiting for a model")).to_be_visible()
    parts = api.get("/v1/streams/cold/parts").json()["items"]
    assert column(parts, "measured_at") == ["2025-07-01T06:00:00Z", "2025-07-01T06:01:00Z"]


def test_a_candidate_is_trained_reviewed_promoted_and_rolled_back(page, api):
    route = "/v1/streams/bead"
    api.put(route, json=SETTINGS)
    scans = [message(n, tags={"cavity": n % 4}) for n in range(280)]
    for scan in scans[160:192]:
        scan["z"] = np.roll(scan["z"], 6).tolist()
    api.post(f"{route}/scans", json={"scans": scans})
    page.goto("#/streams/bead/models?first=41&last=280")
    expect(page.get_by_role("heading", name="Model 1", exact=True)).to_be_visible()
    page.get_by_label("From scan").fill("81")
    page.get_by_role("combobox", name="Parts").select_option("without")
    page.get_by_role("combobox", name="Value", exact=True).fill("3")
    press(page, "Start training")
    expect(page.get_by_role("heading", name="Model 2 beside the active model")).to_be_visible()
    second = api.get(f"{route}/models/2").json()
    assert (second["first_sequence"], second["excluded"]["scans"]) == (81, 50)

    press(page, "Train again without these")
    expect(page.get_by_role("heading", name="Model 3 beside the active model")).to_be_visible()
    third = api.get(f"{route}/models/3").json()
    assert third["first_sequence"] == 81
    assert 70 <= third["excluded"]["scans"] <= 80
    press(page, "Promote")
    confirm(page, "Promote")
    expect(page.get_by_role("button", name="Roll back to model 1")).to_be_visible()
    press(page, "Re-score the past")
    confirm(page, "Re-score")
    press(page, "Roll back to model 1")
    confirm(page, "Roll back")
    expect(page.get_by_role("button", name="Roll back to")).to_be_hidden()
    assert api.get(route).json()["active_model"] == 1

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    press(page, "Upload a model")
    page.get_by_label("Model file").set_input_files(download.value.path())
    confirm(page, "Upload")
    expect(page.get_by_text("Matched, over 99.9%")).to_have_count(2)


def test_a_stream_is_changed_archived_replayed_into_and_deleted(page, api):
    route = "/v1/streams/old"
    api.put(route, json=SETTINGS | {"recipe": {"crop": [5, 40], "despike": False}})
    before = api.get(route).json()
    page.goto("#/streams/old/settings")
    page.get_by_label("Expected pace").fill("900")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    press(page, "Save the recipe")
    expect(page.get_by_text("The recipe is stored.")).to_be_visible()
    press(page, "Archive this stream")
    confirm(page, "Archive")
    changed = {"expected_pace": 900, "state": "archived", "revision": ANY}
    assert api.get(route).json() == before | changed

    api.post(f"{route}/scans", json={"scans": messages(0, 1, part_id="<img src=x>")})
    press(page, "Bring it back")
    expect(page.get_by_role("button", name="Archive this stream")).to_be_visible()
    page.get_by_role("link", name="Its rejections").click()
    press(page, "Message")
    expect(page.get_by_role("dialog")).to_contain_text("<img src=x>")
    confirm(page, "Close")
    press(page, "Replay")
    expect(page.get_by_role("heading", name="No open rejections")).to_be_visible()
    assert api.get(route).json()["scans"] == 1

    api.post(f"{route}/archive")
    page.goto("#/streams/old/settings")
    press(page, "Delete this stream")
    page.get_by_label("Type its name").fill("old")
    confirm(page, "Delete for good")
    assert api.get(route).status_code == 404


def test_an_admin_manages_tokens_and_webhooks_and_a_viewer_cannot(page, api):
    page.goto("#/admin?show=webhooks")
    with closing(Receiver()) as receiver:
        press(page, "New webhook")
        page.locator("[name=name]").fill("andon")
        page.get_by_label("Address").fill(f"{receiver.url}/private")
        confirm(page, "Create")
        press(page, "Send a trial")
        expect(page.get_by_role("cell", name="Webhook trial")).to_be_visible()
        press(page, "Delete")
        confirm(page, "Delete")

    page.get_by_role("link", name="Tokens").click()
    secrets = {}
    for name in ("ada", "bob"):
        press(page, "New token")
        page.locator("[name=name]").fill(name)
        confirm(page, "Create")
        secrets[name] = code(page, "The secret")
    press(page.get_by_role("row", name="bob"), "Revoke")
    confirm(page, "Revoke")
    as_bob = {"Authorization": f"Bearer {secrets['bob']}"}
    assert api.get("/v1/whoami", headers=as_bob).status_code == 401
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row", name="Token revoked")).to_contain_text("bob")

    api.put("/v1/streams/seen", json=SETTINGS)
    page.goto(f"#token={secrets['ada']}")
    expect(page.get_by_text("ada · viewer")).to_be_visible()
    for address, title in {
        "admin": "This needs an admin's token",
        "start": "This needs an engineer's token",
        "streams/seen/settings": "Set-up",
        "streams/seen/models": "Collecting the baseline",
    }.items():
        page.goto(f"#/{address}")
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_a_table_of_channels_is_offered_drawn_and_imported(page, api, monkeypatch):
    name = "<i>ram's"
    content = long_table(map(stroke, range(3))).replace("travel", name).encode()
    page.expected_statuses.add(422)
    page.goto("#/start")
    upload = {"name": "press.csv", "mimeType": "text/csv", "buffer": content}
    page.locator("input[multiple]").set_input_files([upload])
    expect(page.get_by_label("Channels")).to_be_focused()
    page.keyboard.type(f"force,{name}")
    page.keyboard.press("Enter")
    page.get_by_label("Channel shown").select_option(label=name)
    expect(page.locator("figure .ytitle").first).to_contain_text("mm")
    expect(page.get_by_text("All of the 3 scans tried can be used.")).to_be_visible()
    press(page, "Create and import")
    expect(page.get_by_text("3 waiting for a model")).to_be_visible()

    monkeypatch.setenv("VARISOURCE_TOKEN", TOKEN)
    press(page, "curl")
    expect(page.get_by_role("group", name="Code for the line")).to_contain_text("channels")
    direct = os.environ | {"no_proxy": "127.0.0.1"}
    subprocess.check_output(["sh", "-c", code(page, "Code for the line")], env=direct)
    press(page, "Python")
    exec(code(page, "Code for the line"), {})
    for sequence in (3, 4, 5):
        stored = decode(api.get(f"/v1/streams/press/scans/{sequence}/message").content).channels
        assert {n: each.unit for n, each in stored.items()} == {"force": "kN", name: "mm"}


def test_an_import_says_what_will_go_wrong_before_it_is_sent(page, api):
    def choose(ids, first):
        rows = [["part_id", "time", *range(HEIGHTS.shape[1])]]
        rows += [[each, "2025-04-01 08:00", *HEIGHTS[first + n]] for n, each in enumerate(ids)]
        content = "".join(",".join(map(str, row)) + "\n" for row in rows).encode()
        file = {"name": "seal.csv", "mimeType": "text/csv", "buffer": content}
        page.locator("input[multiple]").set_input_files([file])

    page.goto("#/start")
    choose(["<b>a"] * 60, 0)
    expect(page.get_by_text("59 of the 60 scans tried can't be used.")).to_be_visible()
    expect(page.get_by_text("59 rejected as conflict, such as part <b>a")).to_be_visible()
    press(page, "Create and import")
    expect(
        page.get_by_text("Imported seal.csv: 1 waiting for a model, 59 rejected")
    ).to_be_visible()
    choose(["<b>a", "b", "c"], 60)
    expect(page.get_by_text("If imported now: 2 waiting for a model, 1 rejected")).to_be_visible()
    assert api.get("/v1/streams/seal").json()["scans"] == 1

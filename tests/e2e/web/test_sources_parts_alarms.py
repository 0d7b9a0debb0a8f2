"""From a slider to a part to a closed alarm, on curved sources and on a surface."""

import re
import time
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.integration import housings
from tests.integration.harness import HEIGHTS, PATH, SETTINGS, message
from tests.unit.spc.test_tolerances import model_file, taller

MARKUP = "<img src=x onerror=alert(1)>/<b>"
BASELINE, CHANGE, END = 120, 200, 300


@pytest.fixture(scope="module")
def model(api):
    """From part 200 on, cavity 2 makes a taller bead."""

    def scan(number):
        cavity = number % 3
        z = HEIGHTS[number] * (1.6 if number >= CHANGE and cavity == 2 else 1)
        name = MARKUP if number == END - 1 else f"p{number}"
        return message(number, part_id=name, z=z.tolist(), tags={"cavity": cavity, "<i>": MARKUP})

    def send(start, stop):
        api.post(f"{PATH}/scans", json={"scans": list(map(scan, range(start, stop)))})

    api.put(
        PATH, json=SETTINGS | {"baseline_parts": BASELINE, "method": "manifold"}
    ).raise_for_status()
    send(0, BASELINE)
    deadline = time.monotonic() + 120
    while not (active := api.get(PATH).json()["active_model"]) and time.monotonic() < deadline:
        time.sleep(0.1)
    send(BASELINE, END)
    return api.get(f"{PATH}/models/{active}").raise_for_status().json()


def move(page, source, sigmas):
    page.get_by_role("slider", name=f"Source {source}").fill(str(sigmas))


def settled(page, expression):
    return page.locator(".stage[aria-busy=false]").evaluate(f"plot => {expression}")


def test_the_sliders_move_one_shape_together(api, page, model):
    def decoded(*sigmas):
        at = [each * source["sigma"] for each, source in zip(sigmas, model["sources"], strict=True)]
        return np.array(api.post(f"{PATH}/decode", json={"coordinates": at}).json()["z"])

    page.goto("#/streams/bead/sources?exaggeration=1")
    move(page, 1, 1.5)
    move(page, 2, -1.5)
    exact = decoded(1.5, -1.5)
    assert np.abs(decoded(1.5, 0) + decoded(0, -1.5) - decoded(0, 0) - exact).max() > 1e-3
    np.testing.assert_allclose(settled(page, "plot.data[1].y"), exact, atol=1e-9)
    expect(page.locator(".words").first).to_contain_text(
        re.compile(r"^Peak (at sample \d+: )?[\d.]+ \w+ ")
    )
    expect(page).to_have_url(re.compile(r"s1=1\.5&s2=-1\.5"))

    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Name").last.fill(MARKUP)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".source h3").first).to_have_text(MARKUP)
    np.testing.assert_allclose(settled(page, "plot.data[1].y"), exact, atol=1e-9)

    # While the service is slow to answer, the shape moves all the same.
    page.get_by_role("button", name="Reset").click()
    settled(page, "true")
    held = []
    page.route("**/decode*", lambda route: held.append(route))
    for sigmas in (0.5, 1, 1.5):
        move(page, 1, sigmas)
    page.wait_for_function(
        "z => document.querySelector('.stage').data[1].y.every((y, n) => Math.abs(y - z[n]) < .01)",
        arg=decoded(1.5, 0).tolist(),
    )
    assert len(held) == 1
    page.unroute("**/decode*")

    page.get_by_role("button", name="Play source 2").click()
    expect(page.get_by_role("slider", name="Source 2")).not_to_have_value("0")
    page.get_by_role("button", name="Play source 2").click()

    page.get_by_label("Colour by").select_option("<i>")
    expect(page.locator(".scatter .legend")).to_contain_text(f"<i> {MARKUP}")
    expect(page.locator(".plot.tall .legend")).to_contain_text("PCA")
    parts = api.get(f"{PATH}/parts", params={"limit": END}).json()["items"]
    lowest = min(parts, key=lambda part: part["coordinates"][0])
    page.locator(".samples a").first.click()
    expect(page.locator("h1")).to_contain_text(f"Part {lowest['part_id']} ")


def test_a_part_is_found_explained_and_tagged(api, page, model):
    page.goto("#/streams/bead/parts")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody a").first).to_have_text("p249")
    page.get_by_role("link", name="Newer").click()
    expect(page.locator("tbody a").first).to_have_text(MARKUP)
    page.get_by_label("Part id").fill(MARKUP)
    page.locator("[name=flag]").select_option("flagged only")
    page.get_by_label("From").fill("2025-03-01T04:00")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    csv = api.get("/" + page.get_by_role("link", name="CSV").get_attribute("href")).text
    assert len(csv.splitlines()) == 2

    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("alert")).to_contain_text("Why it is flagged")
    expect(page.locator(".gauge.beyond").first).to_be_visible()
    expect(page.locator(".contributions .js-plotly-plot")).to_have_count(2)
    page.get_by_role("button", name="Add a tag").click()
    page.get_by_label("Name").fill("hardness")
    page.get_by_label("Kind").select_option("number")
    page.get_by_label("Value").fill("61.50")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("link", name="61.5")).to_be_visible()
    assert api.get(f"{PATH}/scans/{END}").json()["tags"]["hardness"] == 61.5
    page.get_by_role("link", name="Previous").click()
    expect(page.locator("h1")).to_contain_text("Part p298")


def test_an_alarm_is_followed_until_it_is_closed(api, page, model):
    page.goto("#/alarms")
    page.get_by_role("link", name="cavity 2").first.click()
    expect(page.locator(".suspects li").first).to_contain_text("cavity 2")
    expect(page.locator(".pair .legend")).to_contain_text(["after", "cavity 2"])
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".history")).to_contain_text("Acknowledged by")
    page.get_by_role("button", name="Close the alarm").click()
    page.get_by_role("textbox", name="Cause").fill(MARKUP)
    page.get_by_role("textbox", name="Action").fill("Cleaned cavity 2")
    page.get_by_role("button", name="Close it").click()
    expect(page.locator(".notice.good")).to_contain_text(MARKUP)
    (closed,) = api.get("/v1/alarms", params={"state": "closed"}).json()["items"]
    assert (closed["cause"], closed["action"]) == (MARKUP, "Cleaned cavity 2")
    page.goto("#/streams/bead/alarms?state=closed")
    expect(page.locator(".alarms li")).to_contain_text([f"Cause: {MARKUP}"])


def test_the_span_to_train_on_is_checked_and_its_chart_fits_the_window(page, model):
    page.goto(f"#/streams/bead/models?first=1&last={END}")
    warning = page.get_by_text(re.compile("This span holds parts of .*alarm"))
    expect(warning).to_be_visible()
    ticks = page.locator(".xtick")
    expect(ticks).to_have_count(6)
    page.set_viewport_size({"width": 700, "height": 800})
    expect(ticks).to_have_count(3)

    page.get_by_label("To scan").fill("100")
    page.keyboard.press("Enter")
    expect(warning).to_be_hidden()
    page.get_by_label("From scan").fill("150")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose a longer span")


def test_a_surface_moves_under_a_camera_that_stays(api, page):
    api.put(housings.PATH, json=housings.SETTINGS).raise_for_status()
    housing = housings.Housing(api)
    housing.send(housings.packed(housings.frames()[0]))
    page.goto("#/streams/housing/parts/1")
    expect(page.locator(".pictures")).to_contain_text("depth (mm)")
    page.goto("#/streams/housing/sources")
    expect(page.get_by_text("1 of 36 parts")).to_be_visible()

    version = housing.post("/models", content=housings.fitted().to_bytes())
    page.goto(f"#/streams/housing/sources?model={version['id']}")
    expect(page.get_by_text("not active")).to_be_visible()
    eye = "plot._fullLayout.scene._scene.getCamera().eye"
    at_first = settled(page, eye)
    page.locator(".stage").hover()
    page.mouse.down()
    page.mouse.move(300, 400, steps=2)
    page.mouse.up()
    turned = None
    while turned != (turned := settled(page, eye)):  # the camera glides on after the mouse
        page.wait_for_timeout(300)
    assert turned != pytest.approx(at_first, abs=0.05)
    move(page, 1, 1)
    sigma = version["sources"][0]["sigma"]
    expected = np.diff(housings.fitted().decode([[0], [sigma]]), axis=0)[0]
    np.testing.assert_allclose(settled(page, "plot.data[0].intensity"), expected, atol=1e-6)
    assert settled(page, eye) == pytest.approx(turned, abs=0.02)
    page.get_by_role("button", name="Corner").click()
    expect(page.get_by_role("button", name="Corner")).not_to_have_attribute("aria-busy", "true")
    assert settled(page, eye) == pytest.approx(at_first, abs=0.02)

    page.get_by_role("button", name="Score the latest parts").click()
    page.locator(".samples a").first.click()
    expect(page.locator(".pictures")).to_contain_text("residual (mm)")
    assert housing.get()["active_model"] is None


def test_a_tolerance_on_a_zone_is_mapped_for_the_study_and_for_a_part(api, page):
    path = "/v1/streams/plate"
    api.put(path, json={"kind": "surface", "unit": "mm"}).raise_for_status()
    version = api.post(f"{path}/models", content=model_file()).raise_for_status().json()
    api.post(f"{path}/models/{version['id']}/promote").raise_for_status()
    for number, scan in enumerate(taller(0, 0.5, 0.1, -0.1)):
        sent = housings.packed(replace(scan, part_id=f"p{number}"))
        api.post(f"{path}/scans", content=sent).raise_for_status()

    page.goto("#/streams/plate/capability")
    page.get_by_role("button", name="Add a specification").click()
    page.get_by_label("Name").fill("boss")
    page.get_by_label("Quantity").select_option("deviation")
    page.get_by_label("Zone").select_option("disc")
    typed = {"Low limit": -0.3, "High limit": 0.3, "Centre x": 90, "Centre y": 58, "Centre z": 16}
    for label, value in (typed | {"Radius": 12}).items():
        page.get_by_label(label).fill(str(value))
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("within 12 of (90, 58, 16): −0.3 to 0.3 mm")).to_be_visible()
    expect(page.locator(".plot")).to_contain_text("scans out of tolerance (%)")
    (item,) = api.get(f"{path}/capability").json()["items"]
    assert (item["capability"]["above"], set(item["shares_out"])) == (1, {None, 0, 0.25})

    page.goto("#/streams/plate/parts/2")
    expect(page.get_by_text("Out of tolerance", exact=True)).to_be_visible()
    expect(page.get_by_text(re.compile(r"worst place is 0\.[45]\d* mm outside"))).to_be_visible()
    expect(page.get_by_text("out of tolerance", exact=True)).to_be_visible()


def test_datum_regions_are_typed_saved_and_shown_again(api, page):
    api.put("/v1/streams/cover", json={"kind": "surface"}).raise_for_status()
    page.goto("#/streams/cover/settings")
    datum = page.get_by_label("Datum regions")
    save = page.get_by_role("button", name="Save the recipe")
    datum.fill("x=5:1")
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("the lower end first")
    datum.fill("X = −50:-20, y=0:30; x=20:50")
    with page.expect_response(lambda reply: reply.request.method == "PUT"):
        save.click()
    first, second = api.get("/v1/streams/cover").json()["recipe"]["surface"]["datum"]
    assert (first["x"], first["y"], second["x"]) == ([-50, -20], [0, 30], [20, 50])
    page.reload()
    expect(datum).to_have_value("x=-50:-20, y=0:30; x=20:50")
    expect(page.get_by_text("Datum: x=-50:-20, y=0:30; x=20:50; max points")).to_be_visible()

"""What people do without thinking: paste, double click, go back, type early, use a phone."""

import re
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.e2e.web.conftest import signed_in, visiting
from tests.e2e.web.test_line_pages import drag
from tests.integration.alarming import Line
from tests.integration.harness import PATH, Bead
from varisource_services.alarms.silence import SilenceWatch

pytestmark = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture(scope="module")
def line(api, database):
    """Lots A and B come first, and lie beyond the chart's usual 1,000 parts. The last 20 shift."""
    api.put(PATH, json={"unit": "mm", "expected_pace": 1}).raise_for_status()
    line = Line.on(Bead(api, database))
    line.send(3, history=True, shift=8, tags={"lot": "A", "oven": 41.5})
    line.send(2, history=True, tags={"lot": "B"})
    line.send(950, history=True)
    line.send(40, tags={"lot": "C"})
    line.send(20, shift=8, tags={"lot": "C"})
    return line


@pytest.fixture(scope="module")
def page(api, browser):
    """One for all these tests, since loading the workbench takes longer than most of them."""
    with visiting(api, browser) as visitor:
        yield signed_in(visitor)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_a_press_is_a_click_although_the_page_moves_or_is_renewed_under_it(line, page):
    page.goto("#/streams/bead/models?train=1")
    expect(page.get_by_text("This span holds parts of alarm 1")).to_be_visible()
    page.get_by_label("From scan").fill("1")
    page.get_by_label("To scan").fill("20")
    button(page, "Start training").hover()
    page.mouse.down()
    page.evaluate("document.querySelector('main').style.paddingTop = '90px'")
    page.mouse.up()
    expect(page.get_by_text("A model needs at least 30 scans. Choose")).to_be_visible()

    page.goto("#/streams/bead?range=200")
    button(page, "Log an event").hover()
    page.mouse.down()
    line.send(1, shift=8, tags={"lot": "C"})
    expect(page.get_by_role("link", name=f"p{line.sent}", exact=True)).to_be_visible()
    page.mouse.up()
    expect(page.get_by_role("dialog", name="Log an event")).to_be_visible()
    expect(page.get_by_text(f"{line.sent:,} parts · last part")).to_be_visible()
    button(page, "Cancel").hover()
    page.mouse.down()
    page.mouse.move(5, 5, steps=3)
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_be_visible()


def test_filters_find_what_was_meant(line, page):
    def find(tag, value):
        page.get_by_label("Tag", exact=True).fill(tag)
        page.get_by_label("Value").fill(value)
        button(page, "Find").click()

    listed = page.locator("tbody a.name")
    page.goto("#/streams/bead/parts")
    page.get_by_label("Part id").fill("p7 ")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download these as CSV").click()
    (_, row) = download.value.path().read_text().splitlines()
    assert "p7" in row.split(",")
    button(page, "Find").click()
    expect(listed).to_have_text(["p7"])

    page.get_by_label("Part id").fill("")
    find("", "41.50")
    expect(page.get_by_label("Tag", exact=True)).to_be_focused()
    find("oven", "41.50")
    expect(listed).to_have_text(["p3", "p2", "p1"])

    page.goto("#/streams/bead?range=1000")
    button(page, "Tag…").click()
    page.get_by_label("Value").fill("A ")
    button(page, "Show these parts").click()
    expect(page.get_by_text("3 of 3 parts in this range")).to_be_visible()
    page.get_by_role("link", name="All flagged parts").click()
    expect(listed).to_have_text(["p3", "p2", "p1"])
    page.get_by_label("Flag").select_option("")
    find("lot", "B")
    expect(listed).to_have_text(["p5", "p4", "p3", "p2", "p1"])
    expect(page.get_by_text("Parts with lot A or lot B")).to_be_visible()

    page.goto("#/streams/bead/alarms/1/parts")
    page.get_by_label("Tag", exact=True).fill("lot:A")
    button(page, "Scrap…").click()
    expect(page.get_by_text("Press Find first")).to_be_visible()

    page.goto("#/streams/bead?tag=lot:A&tag=lot:B&split=lot")
    expect(page.locator(".plot")).to_contain_text("lot B: Source 1")
    drawn = (
        "plot => [...new Set(plot.data.filter(t => t.text && t.yaxis == 'y2').flatMap(t => t.x))]"
    )
    assert sorted(page.locator(".plot").evaluate(drawn)) == [4, 5]


def test_a_chart_takes_early_typing_the_back_button_a_double_click_and_a_pause(line, api, page):
    held = []
    page.route("**/series?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/series?*"):
        page.goto("#/streams/bead?range=200")
    page.get_by_label("From scan").fill("991")
    page.get_by_label("To scan").fill("1010")
    expect(page.get_by_text("20 scans; limits")).to_be_visible()
    held[0].continue_()
    whole, chart = page.get_by_text("of 200 parts in this range"), page.locator(".plot")
    expect(whole).to_be_visible()
    button(page, "Zoom to span").click()
    expect(page.get_by_text("of 20 parts in this range")).to_be_visible()
    page.go_back()
    expect(whole).to_be_visible()
    expect(chart).to_contain_text("Residual")

    drag(page, 0.5, 0.6)
    expect(button(page, "Back to live")).to_be_visible()
    expect(chart.locator(".point")).not_to_have_count(600)
    chart.locator(".point").nth(5).hover(force=True)
    expect(chart.locator(".hovertext")).to_be_visible()
    chart.locator(".point").nth(5).dblclick(force=True)
    expect(whole).to_be_visible()
    page.evaluate("new Promise(done => setTimeout(done, 400))")  # a single click has acted by then
    assert page.url.endswith("#/streams/bead?range=200")

    for step in "pause", "resume":
        api.post(f"{PATH}/{step}").raise_for_status()
    page.goto("#/streams/bead?type=individuals")
    expect(page.get_by_text(f"The latest {line.sent - 955} points")).to_be_visible()


def test_a_slider_drops_its_words_while_the_network_is_cut_and_then_catches_up(line, page):
    page.expected_statuses.add(503)
    page.goto("#/streams/bead/sources")
    slider, words = page.get_by_role("slider", name="Source 1"), page.locator(".words").first
    slider.press("Home")
    expect(words).not_to_contain_text("typical part")
    down = words.inner_text()
    slider.press("End")
    expect(words).not_to_have_text(down)
    up = words.inner_text()
    page.route("**/v1/**", lambda route: route.fulfill(status=503))
    slider.press("Home")
    expect(words).to_contain_text("could not be fetched")
    page.unroute("**/v1/**")
    expect(words).to_have_text(down)
    assert up != down


def test_a_silent_line_still_shows_its_process_alarm(line, database, page):
    watch, now = SilenceWatch(database), datetime.now(UTC)
    assert sum(watch.check(now + timedelta(seconds=20 * n)) for n in range(5)) == 1
    page.goto("#/")
    tile = page.get_by_role("region", name="bead")
    expect(tile.locator(".badge")).to_have_text(["Silent", "Alarm"])
    expect(tile.locator(".notice")).to_contain_text("Source 1")


def test_a_refused_value_is_named_as_the_page_names_it(line, page):
    page.expected_statuses.add(422)
    page.goto("#/streams/bead/settings")
    page.get_by_label("Accept as normal").select_option("named")
    page.get_by_label("Tags to accept").fill("x" * 300)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_have_text(
        re.compile(r"“Tags to accept” must have at most \d+ characters\.$")
    )
    page.goto("#/streams/bead?first=0")
    expect(page.get_by_text("“First” must be at least 1.")).to_be_visible()


def test_a_new_secret_stays_until_its_own_token_is_revoked(page):
    page.goto("#/admin")
    for name in "day", "night":
        button(page, "New token").click()
        page.get_by_role("dialog").get_by_label("Name").fill(name)
        button(page, "Create").click()
        expect(page.get_by_role("row").filter(has_text=name)).to_be_visible()
    button(page.get_by_role("row").filter(has_text="day"), "Revoke").click()
    button(page.get_by_role("dialog"), "Revoke").click()
    expect(page.get_by_text("It is not shown again")).to_have_text([re.compile("token of night")])


def test_no_page_is_wider_than_a_phone_or_hides_its_stream_and_tab(line, page, request):
    request.addfinalizer(partial(page.set_viewport_size, page.viewport_size))
    page.set_viewport_size({"width": 390, "height": 800})
    signs = {
        "start?empty=1": "Create the stream",
        "streams/bead?range=200": "of 200 parts in this range",
        "streams/bead/sources": "One source up close",
        "streams/bead/parts/9": "Against the limits",
        "streams/bead/alarms/1/parts": "The ticked parts",
        "streams/bead/settings": "Set-up",
    }
    for address, sign in signs.items():
        page.goto(f"#/{address}")
        expect(page.get_by_text(sign)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390, address
        expect(page.locator("main")).not_to_contain_text(re.compile(r"\[object|undefined|NaN"))
    name = page.locator(".tabs strong")
    expect(name).to_be_in_viewport(ratio=1)
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    expect(page.locator(".tabs [aria-current]")).to_be_in_viewport(ratio=0.9)

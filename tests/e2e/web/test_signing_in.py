import re

from playwright.sync_api import expect

from tests.integration.harness import TOKEN


def test_a_token_signs_in_to_the_view_that_was_asked_for(visitor):
    visitor.expected_statuses.add(401)
    visitor.goto("#/nowhere")
    visitor.get_by_label("Token").fill("vs_wrong")
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("alert")).to_contain_text("unknown or revoked")
    visitor.get_by_label("Token").fill(TOKEN)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("heading", name="There is no such page")).to_be_visible()


def test_a_link_signs_in_and_leaves_the_token_where_no_script_can_read_it(page):
    readable = page.evaluate("location.href + document.cookie + JSON.stringify(localStorage)")
    (cookie,) = page.context.cookies()
    assert TOKEN not in readable + cookie["value"]
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", "/v1")
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []


def test_a_page_comes_back_with_the_service_and_a_revoked_token_is_told(visitor, api):
    token = api.post("/v1/tokens", json={"name": "ada", "role": "viewer"}).json()["token"]
    visitor.expected_statuses |= {401, 404, 503}
    visitor.goto(f"#token={token}")
    visitor.get_by_role("heading", name="No streams yet").wait_for()
    visitor.route(re.compile(r"/v1/|\.js$"), lambda route: route.fulfill(status=503))
    visitor.get_by_role("link", name="Rejections").click()
    visitor.get_by_role("heading", name="This page could not be shown").wait_for()
    visitor.unroute_all()
    visitor.get_by_role("heading", name="No open rejections").wait_for()

    visitor.goto("#/streams/gone")
    visitor.get_by_text("There is no stream gone. It may have been deleted.").wait_for()
    api.delete("/v1/tokens/ada").raise_for_status()
    visitor.get_by_role("link", name="Plant", exact=True).click()
    expect(visitor.locator(".sign-in")).to_contain_text("its token was revoked")


def test_a_tab_never_acts_as_whoever_signed_in_in_another(page, api):
    bob, _ = (
        api.post("/v1/tokens", json={"name": name, "role": "admin"}).json()["token"]
        for name in ("bob", "kept")
    )
    page.expected_statuses.add(409)
    page.goto("#/admin")
    page.get_by_role("row", name="kept").get_by_role("button", name="Revoke").click()
    second = page.context.new_page()
    second.goto(f"#token={bob}")
    expect(second.get_by_text("bob · admin")).to_be_visible()

    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    told = re.compile("This tab was signed in as admin.*since been signed in as bob")
    expect(page.locator(".sign-in")).to_contain_text(told)
    assert api.get("/v1/audit", params={"actor": "bob"}).json()["items"] == []
    page.get_by_role("button", name="Go on as the new user").click()
    expect(page.get_by_text("bob · admin")).to_be_visible()
    expect(page.get_by_role("row", name="kept")).to_contain_text("Valid")


def test_a_sign_in_that_ran_out_overnight_is_told_in_plain_words(page):
    page.expected_statuses.add(401)
    page.context.clear_cookies()
    page.reload()
    expect(page.locator(".sign-in")).to_contain_text("the sign-in has ended")

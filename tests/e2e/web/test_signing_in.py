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
    assert TOKEN not in readable
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", "/v1")
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []

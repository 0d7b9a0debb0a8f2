import pytest


@pytest.fixture
def open_report(browser):
    page, problems = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith("http") and problems.append(request))

    def show(path):
        page.goto(path.as_uri())
        page.locator("main:not([aria-busy=true])").wait_for(state="attached")
        return page

    yield show
    page.close()
    assert problems == []

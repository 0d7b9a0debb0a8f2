import pytest

from tests.manual.routes import PAGE, routes, up_to_date, weakest
from varisource_services.api.guard import ADMINISTER, CHANGE, SCORE, SEND, VIEW


def test_the_api_page_lists_the_routes_as_they_are():
    page = PAGE.read_text()
    assert page == up_to_date(page), "run `python -m tests.manual.routes`"


def test_every_route_has_a_short_sentence_for_its_summary():
    assert [r for r in routes() if not r.summary.endswith(".") or len(r.summary) > 50] == []


@pytest.mark.parametrize(
    ("roles", "shown"),
    [
        ((), "none"),
        (SCORE, "line, viewer"),
        (SEND, "line"),
        (VIEW, "viewer"),
        (CHANGE, "engineer"),
        (ADMINISTER, "admin"),
    ],
)
def test_a_route_shows_the_weakest_roles_that_it_admits(roles, shown):
    assert weakest(list(roles)) == shown

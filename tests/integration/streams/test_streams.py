from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.harness import BASELINE, PATH, column, message, messages, on_sqlite
from tests.integration.trainers import audit_log
from varisource import VariationModel


def test_a_new_stream_has_defaults_and_nothing_in_it(http):
    response = http.put(PATH, json={"kind": "profile", "unit": "mm"})
    stream = response.json()
    assert response.status_code == 201
    assert (stream["baseline_parts"], stream["method"], stream["time_zone"]) == (
        1000,
        "auto",
        "UTC",
    )
    assert (stream["scans"], stream["scored"], stream["active_model"]) == (0, 0, None)
    assert http.get(PATH).json() == stream


def test_streams_are_listed_in_pages(http):
    for name in "abc":
        http.put(f"/v1/streams/{name}", json={})
    first = http.get("/v1/streams", params={"limit": 2}).json()
    second = http.get("/v1/streams", params={"cursor": first["next"]}).json()
    assert column(first["items"] + second["items"], "name") == ["a", "b", "c"]
    assert second["next"] is None


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "cloud"},
        {"baseline_parts": 3},
        {"time_zone": "Mars/Olympus"},
        {"time_zone": "Europe"},
        {"method": "magic"},
        {"n_sources": 0},
        {"recipe": {"crop": [2, 1]}},
        {"basline_parts": 100},
    ],
)
def test_a_bad_setting_is_named(bead, change):
    response = bead.set_up(**change)
    assert response.status_code == 422
    assert next(iter(change)) in response.json()["error"]["message"]


@pytest.mark.parametrize("change", [{"unit": "µm"}, {"time_zone": "Europe/Berlin"}])
def test_what_stored_scans_mean_cannot_change(bead, change):
    assert bead.set_up(**change).status_code == 200
    bead.send([message(0)])
    assert bead.set_up(**dict.fromkeys(change)).status_code == 409
    assert bead.get().items() >= change.items()


def test_a_unit_that_was_left_out_can_be_stated_later(bead):
    bead.set_up(unit="")
    bead.send([message(0)])
    assert bead.set_up(unit="mm").json()["unit"] == "mm"


def test_what_a_model_was_fitted_with_cannot_change(trained):
    assert trained.set_up().status_code == 200
    for change in ({"recipe": {"level": "line"}}, {"method": "auto"}, {"n_sources": 3}):
        response = trained.set_up(**change)
        assert response.status_code == 409
        assert next(iter(change)) in response.json()["error"]["message"]


def test_a_smaller_baseline_starts_training_and_a_larger_one_withdraws_it(bead):
    bead.send(messages(0, BASELINE - 10))
    assert bead.set_up(baseline_parts=BASELINE - 10).json()["training"]["state"] == "queued"
    assert bead.set_up().json()["training"] is None
    assert not bead.train()


def test_a_stream_that_many_create_at_once_is_created_once(http, database):
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: http.put(PATH, json={}).status_code, range(4)))
    assert sorted(replies) == [200, 200, 200, 201]
    assert column(audit_log(database), "action") == ["stream.created"]


def test_a_change_is_audited_with_its_old_and_new_values(bead):
    bead.set_up()
    bead.set_up(seed=7)
    _, changed = audit_log(bead.database)
    assert (changed["actor"], changed["action"]) == ("admin", "stream.changed")
    assert changed["detail"] == {"old": {"seed": 0}, "new": {"seed": 7}}


@on_sqlite
def test_a_training_follows_the_flag_rate_and_the_tags_to_accept(bead):
    bead.set_up(flag_rate=0.02, adjust_for=["cavity"]).raise_for_status()
    bead.send([message(n, tags={"cavity": "AB"[n % 2]}) for n in range(BASELINE)])
    assert bead.train()
    model = VariationModel.from_bytes(bead.http.get(f"{PATH}/models/1/file").content)
    assert model.flag_rate == 0.02 and "cavity" in model.accepted_[0]

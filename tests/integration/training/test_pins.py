"""The tags and movements that steer sources, from a request or a setting to later models."""

import numpy as np

from tests.integration.harness import BASELINE, HEIGHTS, PATH, message, on_sqlite
from tests.integration.trainers import audit_log, post, retrain
from varisource import VariationModel

SHIFT = {"kind": "shift", "between": None, "channel": ""}
PLACES = HEIGHTS.clip(0) ** 2 @ np.arange(HEIGHTS.shape[1]) / (HEIGHTS.clip(0) ** 2).sum(axis=1)


def first_model(bead, **settings):
    bead.set_up(**settings).raise_for_status()
    bead.send([message(n, tags={"guide [mm]": PLACES[n]}) for n in range(BASELINE)])
    assert bead.train()
    return bead.get(f"/models/{bead.get()['active_model']}")


def pins(found):
    return found["causes"], found["movements"]


@on_sqlite
def test_a_setting_steers_the_first_model_and_a_request_may_overrule_it(bead):
    version = first_model(bead, causes=["guide [mm]"])
    (source,) = [each for each in version["sources"] if each["steering"]]
    assert source["name"] == "guide [mm]" and "It follows guide" in source["steering_words"]
    coordinates = [source["sigma"] * (n == source["number"]) for n in (1, 2)]
    (move,) = post(bead, f"/models/{version['id']}/moves", coordinates=coordinates)["items"]
    assert ", as if guide were at " in move["words"]
    assert pins(bead.get(f"/models/{retrain(bead)}")) == (["guide [mm]"], [])
    assert pins(bead.get(f"/models/{retrain(bead, causes=None)}")) == (None, [])


@on_sqlite
def test_pins_last_from_their_promotion_to_their_rollback(bead):
    first_model(bead)
    candidate = retrain(bead, movements=[{"kind": "shift"}])
    assert SHIFT in [each["pinned_to"] for each in bead.get(f"/models/{candidate}")["sources"]]
    assert pins(bead.get()) == (None, [])
    bead.set_up(causes=[]).raise_for_status()  # it waits for a later model, and must stay
    post(bead, f"/models/{candidate}/promote")
    assert pins(bead.get()) == pins(bead.get(f"/models/{retrain(bead)}")) == ([], [SHIFT])
    assert pins(post(bead, "/rollback")) == ([], [])
    assert [entry["action"] for entry in audit_log(bead.database)].count("stream.changed") == 3


@on_sqlite
def test_an_upload_whose_causes_no_stream_could_hold_is_refused(bead):
    model = VariationModel(2, "pca", unit="mm").fit(HEIGHTS[:BASELINE]).set_params(causes=[""])
    refused = bead.http.post(f"{PATH}/models", content=model.to_bytes())
    assert refused.is_client_error and "causes" in refused.text

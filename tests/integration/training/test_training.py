import numpy as np
import pytest

from tests.integration.harness import BASELINE, HEIGHTS, PATH, column, message, messages
from tests.integration.trainers import (
    Killed,
    after,
    an_hour_passes,
    assert_all_scored,
    kill,
    take_over,
)
from varisource import VariationModel
from varisource_services.ingest.ingestor import Ingestor
from varisource_services.scoring import Scorer
from varisource_services.store import jobs
from varisource_services.training.backlog import CHUNK_SCANS
from varisource_services.training.trainer import MAX_TAKEOVERS, Trainer


def test_training_waits_for_the_whole_baseline(bead):
    bead.send(messages(0, BASELINE - 1))
    assert not bead.train()
    bead.send([message(BASELINE)])
    assert bead.train()
    assert_all_scored(bead, BASELINE)
    assert bead.get()["training"]["state"] == "done"
    bead.send(messages(100, 200))
    assert not bead.train()


def test_the_model_file_gives_the_stored_coordinates_of_a_long_backlog(bead):
    count = 2 * CHUNK_SCANS
    bead.send(messages(0, count))
    bead.train()
    [version] = bead.items("/models")
    assert (version["first_sequence"], version["last_sequence"]) == (1, BASELINE)
    assert version["active"]
    assert column(version["sources"], "number") == [1, 2]
    model = VariationModel.from_bytes(bead.http.get(f"{PATH}/models/{version['id']}/file").content)
    stored = column(bead.items("/parts", limit=count), "coordinates")
    np.testing.assert_allclose(stored, model.transform(HEIGHTS[:count]), atol=1e-12)


def test_a_small_baseline_makes_the_model_provisional(trained):
    stream = trained.get()
    assert stream["provisional"]
    assert "provisional" in trained.get(f"/models/{stream['active_model']}")["notes"][0]


def test_a_model_belongs_to_its_stream(trained):
    trained.http.put("/v1/streams/other", json={})
    path = f"/v1/streams/other/models/{trained.get()['active_model']}/file"
    assert trained.http.get(path).status_code == 404


def test_odd_scans_are_left_out_of_the_baseline_and_flagged(bead):
    odd = [message(0, z=[None] * 50), message(1, z=[0.5] * 500), message(2, z=[1e200] * 50)]
    bead.send(odd + messages(3, BASELINE))
    bead.train()
    assert_all_scored(bead, BASELINE)
    assert column(bead.items("/models")[0]["left_out"], "part_id") == ["p0", "p1", "p2"]
    assert column(bead.items("/parts", limit=3), "flag") == [True] * 3
    assert "500 points" in bead.get("/parts/p1")["reason"]


def test_a_failure_shows_and_is_retried_when_parts_arrive(bead):
    bead.send(messages(0, BASELINE, z=[0.5] * 50))
    bead.train()
    training = bead.get()["training"]
    assert training["state"] == "failed"
    assert "all the same" in training["error"]
    an_hour_passes(bead)
    assert not bead.train()

    bead.send(messages(BASELINE, 2 * BASELINE))
    assert bead.train()
    assert_all_scored(bead, 2 * BASELINE)
    assert bead.items("/models")[0]["first_sequence"] == BASELINE + 1
    assert bead.get()["training"]["error"] is None


def test_parts_that_came_before_a_failure_count_for_its_retry(bead):
    bead.send(messages(0, BASELINE, z=[0.5] * 50) + messages(BASELINE, 2 * BASELINE))
    bead.train()
    an_hour_passes(bead)
    bead.train()
    assert_all_scored(bead, 2 * BASELINE)


def test_a_crash_in_training_shows_on_the_stream(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, VariationModel, "fit", lambda: 1 / 0)
    bead.train()
    assert "ZeroDivisionError" in bead.get()["training"]["error"]


def test_a_scan_that_was_prepared_before_activation_is_still_scored(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, Ingestor, "_prepare", bead.train)
    assert column(bead.send([message(100)]), "status") == ["scored"]
    assert_all_scored(bead, BASELINE + 1)


def test_a_scan_that_arrives_while_the_backlog_is_scored_is_scored_too(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, Scorer, "score", lambda: bead.send([message(100)]))
    bead.train()
    assert_all_scored(bead, BASELINE + 1)


def test_a_trainer_killed_in_the_backlog_is_taken_over_there(bead, monkeypatch):
    bead.send(messages(0, CHUNK_SCANS + 10))
    after(monkeypatch, Scorer, "score", kill, nth=2)
    with pytest.raises(Killed):
        bead.train()
    assert bead.get()["active_model"] is None
    assert take_over(bead)
    assert_all_scored(bead, CHUNK_SCANS + 10)
    assert len(bead.items("/models")) == 1


def test_a_leased_job_is_not_taken_twice_but_one_handed_back_is_free(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    first, taken = Trainer(bead.database), []

    def meanwhile():
        taken.append(bead.train())
        first.hand_back()
        taken.append(bead.train())

    after(monkeypatch, VariationModel, "fit", meanwhile)
    first.run_one()
    assert taken == [False, True]
    assert len(bead.items("/models")) == 1


def test_a_job_that_keeps_killing_trainers_fails(bead):
    bead.send(messages(0, BASELINE))
    for _ in range(MAX_TAKEOVERS):
        with bead.database.write() as connection:
            assert jobs.claim(connection)
        an_hour_passes(bead)
        assert not bead.train()
        an_hour_passes(bead)
    bead.train()
    assert "trainer died" in bead.get()["training"]["error"]


def test_a_model_fitted_with_old_settings_is_dropped(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, VariationModel, "fit", lambda: bead.set_up(n_sources=3))
    bead.train()
    assert bead.items("/models") == []
    bead.train()
    assert len(bead.get("/parts/p0")["coordinates"]) == 3

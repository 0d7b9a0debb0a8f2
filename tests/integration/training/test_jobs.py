from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.integration.harness import BASELINE, PATH, START, column, message, messages, on_sqlite
from tests.integration.trainers import (
    Killed,
    after,
    an_hour_passes,
    assert_all_scored,
    audit_log,
    kill,
    post,
    retrain,
    rows,
    run_job,
    scored_by,
    shown_models,
    take_over,
)
from varisource import VariationModel
from varisource.errors import FitError
from varisource_services.errors import UnavailableError
from varisource_services.scoring import Scorer
from varisource_services.store import jobs, queries, tables
from varisource_services.training import backlog, fitting, lease, orders
from varisource_services.training.trainer import Trainer

CHUNK = 25
postgresql_only = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setitem(backlog.MOST_IN_A_CHUNK, "profile", CHUNK)
    monkeypatch.setattr(lease, "RETRY_SECONDS", 0.01)


def minute(number):
    return (START + timedelta(minutes=number)).isoformat()


def baseline_of(stream, model):
    return column(stream.items(f"/models/{model}/baseline", limit=1000), "part_id")


def test_a_baseline_is_chosen_by_time_tags_and_exclusions(trained):
    active = trained.get()["active_model"]
    tagged = [message(n, tags={"cavity": n % 3, "lot": f"L{n // 10}"}) for n in range(100, 220)]
    tagged[3]["z"] = [5 * z for z in tagged[3]["z"]]
    trained.send(tagged)
    flagged = column(trained.items("/parts", flag=True), "part_id")
    exclude = {
        "part_ids": ["p106"],
        "ranges": [{"since": minute(120), "until": minute(130)}],
        "tags": {"lot": ["L15", "L17"]},
        "flagged": True,
    }
    choice = {"since": minute(101), "until": minute(210), "tags": {"cavity": [1.0, "2"]}}
    job = post(trained, "/jobs", kind="training", baseline=choice | {"exclude": exclude})
    trained.send([message(300, measured_at=minute(140), tags={"cavity": 1})])
    trained.train()

    wanted = [n for n in range(101, 210) if n % 3 and n != 106 and n // 10 not in (12, 15, 17)]
    expected = [f"p{n}" for n in wanted if f"p{n}" not in flagged]
    assert "p103" in flagged
    assert (job["state"], job["scans"], job["requested_by"]) == ("queued", len(expected), "admin")
    job = trained.get(f"/jobs/{job['id']}")
    assert (job["state"], job["progress"]) == ("done", 1)
    unfit = column(trained.get(f"/models/{job['model']}")["left_out"], "part_id")
    assert sorted(baseline_of(trained, job["model"]) + unfit) == expected
    assert len(unfit) <= 1  # p119 lies 3σ out
    assert trained.get()["active_model"] == active


def test_the_recorded_baseline_lacks_what_the_fit_left_out(trained):
    trained.send([*messages(100, 120), message(120, z=[None] * 50), *messages(121, 140)])
    model = retrain(trained, baseline={"latest": 40})
    assert baseline_of(trained, model) == [f"p{n}" for n in range(100, 140) if n != 120]
    [unfit] = trained.get(f"/models/{model}")["left_out"]
    assert (unfit["part_id"], unfit["sequence"]) == ("p120", BASELINE + 21)


@on_sqlite
def test_settings_default_to_the_streams(trained):
    usual = trained.get(f"/models/{retrain(trained)}")
    assert (usual["method"], usual["n_sources"], usual["seed"]) == ("pca", 2, 0)
    other = retrain(trained, n_sources=None, seed=5, recipe={"level": "offset"})
    other = trained.get(f"/models/{other}")
    assert (other["n_sources"], other["seed"], other["recipe"]["level"]) == (None, 5, "offset")


@on_sqlite
def test_a_request_that_cannot_be_met_is_refused_with_its_cause(trained, monkeypatch):
    monkeypatch.setattr(orders, "MAX_BASELINE_PARTS", 50)
    for body, status, cause in [
        ({"kind": "training"}, 422, "chooses 60 scans, and the most is 50"),
        ({"kind": "training", "baseline": {"until": minute(12)}}, 422, "chooses 12 scans"),
        ({"kind": "training", "baseline": {"tags": {"lot": [None]}}}, 422, "a tag's value"),
        ({"kind": "training", "method": "magic"}, 422, "method: must be one of"),
        ({"kind": "training", "basline": {}}, 422, "basline"),
        ({"kind": "first_model"}, 422, "'training', 'rescoring'"),
        ({"kind": "rescoring", "since": minute(900)}, 422, "0 scans"),
        ({"kind": "rescoring", "model": 10**30}, 404, "no model"),
    ]:
        response = trained.http.post(f"{PATH}/jobs", json=body)
        assert response.status_code == status
        assert cause in response.json()["error"]["message"]
    assert column(trained.items("/jobs"), "kind") == ["first_model"]


def test_the_largest_choice_and_the_longest_queue(trained):
    tags = {f"tag{n}": list(range(100)) for n in range(64)}
    exclude = {"tags": tags, "part_ids": [f"x{n}" for n in range(10_000)]}
    exclude["ranges"] = [{"since": minute(500), "until": minute(501)}] * 100
    post(trained, "/jobs", kind="training", baseline={"exclude": exclude})
    for _ in range(jobs.MAX_OPEN_JOBS - 1):
        post(trained, "/jobs", kind="rescoring")
    assert trained.http.post(f"{PATH}/jobs", json={"kind": "rescoring"}).status_code == 409
    with trained.database.read() as connection:
        counts = jobs.count_by_state(connection)
    assert counts == {"queued": 20, "running": 0, "failed": 0, "done": 1, "cancelled": 0}
    for path in ("jobs", "models"):
        assert trained.http.get(f"{PATH}/{path}/{10**15}").status_code == 404


@on_sqlite
def test_a_failed_training_says_why_and_is_not_retried(trained):
    job = post(trained, "/jobs", kind="training", n_sources=12)
    trained.train()
    assert "support 1 to 6" in trained.get(f"/jobs/{job['id']}")["error"]
    trained.send(messages(100, 110))
    an_hour_passes(trained)
    assert not trained.train()
    assert trained.http.post(f"{PATH}/jobs/{job['id']}/cancel").status_code == 409


def test_a_training_cancelled_while_it_runs_stores_nothing(trained, monkeypatch):
    job = post(trained, "/jobs", kind="training")["id"]
    after(monkeypatch, VariationModel, "fit", lambda: post(trained, f"/jobs/{job}/cancel"))
    trained.train()
    assert post(trained, f"/jobs/{job}/cancel")["state"] == "cancelled"
    assert len(trained.items("/models")) == 1
    assert column(audit_log(trained.database), "action").count("job.cancelled") == 1


def test_a_cancelled_first_training_stays_so_until_the_settings_change(bead):
    bead.send(messages(0, BASELINE))
    post(bead, f"/jobs/{bead.get()['training']['job']}/cancel")
    bead.send(messages(100, 110))
    assert not bead.train()
    assert bead.get()["training"]["state"] == "cancelled"
    bead.set_up(seed=1)
    assert bead.train()
    assert column(bead.items("/jobs"), "state") == ["cancelled", "done"]


def test_rescoring_with_the_active_model_shows_its_scores_and_nothing_else_moves(trained):
    first, second = trained.get()["active_model"], retrain(trained, n_sources=3)
    post(trained, f"/models/{second}/promote")
    trained.send(messages(100, 110))
    untouched = (tables.chart_periods, tables.outbox)
    before = [rows(trained.database, table) for table in untouched]
    scores = rows(trained.database, tables.scores)

    run_job(trained, "rescoring", since=minute(10), until=minute(40))
    assert shown_models(trained) == [first] * 10 + [second] * 30 + [first] * 20 + [second] * 10
    assert run_job(trained, "rescoring")["scans"] == BASELINE + 10
    assert_all_scored(trained, BASELINE + 10)
    assert [rows(trained.database, table) for table in untouched] == before
    now = rows(trained.database, tables.scores)
    assert [score for score in now if score in scores] == scores


def test_rescoring_with_a_candidate_only_adds_scores(trained):
    candidate = retrain(trained)
    run_job(trained, "rescoring", model=candidate)
    assert scored_by(trained.database, candidate) == list(range(1, BASELINE + 1))
    assert_all_scored(trained, BASELINE)


def test_a_model_promoted_during_its_rescoring_is_shown_throughout(trained, monkeypatch):
    candidate = retrain(trained)
    after(monkeypatch, Scorer, "score", lambda: post(trained, f"/models/{candidate}/promote"), 2)
    run_job(trained, "rescoring", model=candidate)
    assert shown_models(trained) == [candidate] * BASELINE


def test_two_rescorings_at_once_store_each_score_once(trained, monkeypatch):
    candidate = retrain(trained)
    post(trained, "/jobs", kind="rescoring", model=candidate)
    post(trained, "/jobs", kind="rescoring", model=candidate)
    after(monkeypatch, Scorer, "score", trained.train)
    trained.train()
    assert set(column(trained.items("/jobs"), "state")) == {"done"}
    assert len(scored_by(trained.database, candidate)) == BASELINE


def test_a_rescoring_goes_on_where_its_trainer_died(trained, monkeypatch):
    candidate = retrain(trained)
    post(trained, "/jobs", kind="rescoring", model=candidate)
    after(monkeypatch, Scorer, "score", kill, nth=2)
    with pytest.raises(Killed):
        trained.train()
    assert len(scored_by(trained.database, candidate)) == CHUNK
    assert take_over(trained)
    assert scored_by(trained.database, candidate) == list(range(1, BASELINE + 1))


def test_a_rescoring_makes_way_for_a_training(trained):
    post(trained, "/jobs", kind="rescoring")
    post(trained, "/jobs", kind="training")
    states = []
    while trained.train():
        states.append(column(trained.items("/jobs"), "state")[1:])
    assert states == [["queued", "queued"], ["queued", "done"], ["done", "done"]]


def test_a_lease_that_ran_out_in_an_outage_stays_with_its_live_trainer(bead):
    bead.send(messages(0, BASELINE))
    with bead.database.write() as connection:
        held = jobs.claim(connection)
    for _ in range(3):
        an_hour_passes(bead)
        assert not bead.train()
        assert bead.get()["training"]["state"] == "running"
        with bead.database.write() as connection:
            jobs.renew(connection, held)
    assert column(rows(bead.database, tables.jobs), "takeovers") == [0]


@postgresql_only
def test_a_finished_fit_outlasts_an_outage_of_the_database(bead, postgres, monkeypatch):
    bead.send(messages(0, BASELINE))
    after(monkeypatch, VariationModel, "fit", postgres.stop)
    after(monkeypatch, VariationModel, "fit", kill, nth=2)
    after(monkeypatch, lease, "sleep", postgres.start, nth=3)
    assert bead.train()
    assert_all_scored(bead, BASELINE)


def test_a_commit_that_went_unheard_is_not_repeated(bead, monkeypatch):
    def drop_the_connection():
        raise UnavailableError("The database is unavailable.")

    bead.send(messages(0, BASELINE))
    after(monkeypatch, fitting, "_store", drop_the_connection)
    after(monkeypatch, backlog, "_step", drop_the_connection)
    bead.train()
    assert len(bead.items("/models")) == 1
    assert_all_scored(bead, BASELINE)


@postgresql_only
def test_a_trainer_whose_clock_is_ahead_takes_no_live_job(bead, monkeypatch):
    bead.send(messages(0, BASELINE))
    with bead.database.write() as connection:
        jobs.claim(connection)
    for hours in (1, 2):
        monkeypatch.setattr(
            queries, "now", lambda hours=hours: tables.now() + timedelta(hours=hours)
        )
        assert not bead.train()


def test_trainers_and_people_at_once_neither_deadlock_nor_share_a_job(trained, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.02)
    candidate = retrain(trained)
    for n_sources in (2, 3, 3):
        post(trained, "/jobs", kind="training", n_sources=n_sources)
        post(trained, "/jobs", kind="rescoring", model=candidate)

    def work():
        while trained.train():
            pass

    with ThreadPoolExecutor(3) as pool:
        trainers = [pool.submit(work) for _ in range(3)]
        for number in range(100, 105):
            post(trained, f"/models/{candidate}/promote")
            trained.send([message(number)])
            post(trained, "/rollback")
        for trainer in trainers:
            trainer.result()
    assert set(column(trained.items("/jobs"), "state")) == {"done"}
    versions = trained.items("/models")
    new = [s["number"] for v in versions[1:] for s in v["sources"] if s["match"]["status"] == "new"]
    assert (len(versions), sorted(new)) == (5, [3, 4])


@on_sqlite
def test_an_interrupted_trainer_hands_its_job_back(bead, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    bead.send(messages(0, BASELINE))
    after(monkeypatch, VariationModel, "fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Trainer(bead.database).run()
    assert bead.get()["training"]["state"] == "queued"


@on_sqlite
def test_the_fit_runs_on_the_trainers_device(bead, monkeypatch):
    with pytest.raises(FitError, match="Unknown device"):
        Trainer(bead.database, "tpu")
    devices, fit = [], VariationModel.fit

    def spy(model, *args, **kwargs):
        devices.append(model.device)
        return fit(model, *args, **kwargs)

    monkeypatch.setattr(VariationModel, "fit", spy)
    bead.send(messages(0, BASELINE))
    Trainer(bead.database, "cpu").run_one()
    assert devices == ["cpu"]

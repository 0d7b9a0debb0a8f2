import io

import pandas as pd
import pytest

from tests.integration.alarming import GOOD, Line
from tests.integration.harness import BASELINE, PATH, column, message, messages, on_sqlite
from tests.integration.trainers import after, post, retrain, run_job
from varisource_services.ingest import ingestor

PEAK = {"quantity": "peak_height", "high": 2.5}


def specify(bead, name, **definition):
    bead.http.put(f"{PATH}/specifications/{name}", json=definition).raise_for_status()


def exported(bead, **query):
    return pd.read_csv(io.BytesIO(bead.http.get(f"{PATH}/parts.csv", params=query).content))


@pytest.fixture
def line(bead):
    return Line.on(bead)


def test_a_verdict_is_stored_with_its_rules_and_stays_when_they_change(line, bead):
    (before,) = line.send(1)
    specify(bead, "peak", **PEAK)
    sent = [*line.messages(1), *line.messages(1, extra=2), *line.messages(1, z=[None] * 24)]
    outcomes = bead.send([*sent, {"part_id": "broken"}])
    assert column([before, *outcomes], "verdict") == ["none", "pass", "fail", "none", "none"]
    (reason,) = outcomes[1]["score"]["verdict_reasons"]
    assert reason["rule"] == "peak" and reason["message"].endswith("above the limit of 2.5 mm.")

    specify(bead, "peak", high=9)
    again = bead.send(sent)
    assert column(again, "score") == column(outcomes[:3], "score")
    assert column(again, "verdict") == ["pass", "fail", "none"]
    tried = bead.http.post(f"{PATH}/score", json={"scans": sent}).json()["items"]
    assert column(tried, "verdict") == ["pass", "pass", "none"]
    assert column(bead.items("/parts"), "rules") == [None, 1, 1, 1]
    for verdict, found in ("pass", [2]), ("fail", [3]), ("none", [1, 4]):
        assert column(bead.items("/parts", verdict=verdict), "sequence") == found
    versions = bead.items("/rules")
    assert [each["specifications"]["peak"]["high"] for each in versions] == [9, 2.5]
    assert column(versions, "first_sequence") == [5, 2]

    bead.http.delete(f"{PATH}/specifications/peak")
    assert column(line.send(1), "verdict") == ["none"]
    assert 'verdicts_total{stream="bead",verdict="fail"} 1.0' in bead.http.get("/metrics").text


def test_rules_that_change_while_a_scan_is_scored_are_the_ones_that_judge_it(line, monkeypatch):
    specify(line.bead, "peak", **PEAK)
    after(monkeypatch, ingestor, "judged", lambda: specify(line.bead, "peak", high=0.5))
    (outcome,) = line.send(1)
    assert (outcome["verdict"], outcome["score"]["rules"]) == ("fail", 2)


@on_sqlite
def test_the_flag_fails_a_part_where_the_stream_says_so_and_part_numbers_follow(line, bead):
    bead.set_up(fail_flagged=True).raise_for_status()
    outcomes = line.send(1) + line.send(1, extra=0.5)
    assert column(outcomes, "verdict") == ["pass", "fail"]
    assert outcomes[1]["score"]["verdict_reasons"][0]["rule"] == "(flag)"

    bead.set_up(part_number_tag="type").raise_for_status()
    line.send(1, tags={"type": "A"})
    bead.set_up(fail_flagged=False).raise_for_status()
    assert column(bead.items(".A/rules"), "fail_flagged") == [False, True]


def test_a_backlog_is_judged_and_a_new_model_neither_rewrites_it_nor_trusts_old_sources(bead):
    specify(bead, "low", quantity="peak_height", high=0.01)
    assert set(column(bead.send(messages(0, BASELINE)), "verdict")) == {"none"}
    assert len(bead.items("/parts", verdict="none")) == BASELINE
    assert bead.train()
    assert len(bead.items("/parts", verdict="fail")) == BASELINE

    bead.http.delete(f"{PATH}/specifications/low")
    specify(bead, "place", quantity="source_1", low=-1e3, high=1e3)
    assert column(bead.send([message(100)]), "verdict") == ["pass"]
    model = retrain(bead)
    post(bead, f"/models/{model}/promote")
    run_job(bead, "rescoring", model=model)
    parts = bead.items("/parts")
    assert set(column(parts, "model")) == {model}
    assert column(parts, "verdict") == ["fail"] * BASELINE + ["pass"]

    (doubted,) = bead.send([message(101)])
    assert doubted["verdict"] == "none"
    assert "Confirm specification place" in doubted["score"]["verdict_reasons"][0]["message"]
    specify(bead, "place")
    assert column(bead.send([message(102)]), "verdict") == ["pass"]


def test_an_export_has_the_verdict_each_quantity_and_the_sources_names(line, bead):
    line.send(2, tags={"verdict": "ok"})
    specify(bead, "peak", quantity="lowest_height", high=9)
    line.send(1)
    specify(bead, "peak", **PEAK)
    specify(bead, "place", quantity="source_1", high=1e3)
    line.send(1, extra=2)
    for number, name in (1, "=Nozzle"), (2, "flag"):
        bead.http.put(f"{PATH}/sources/{number}/name", json={"name": name}).raise_for_status()
    table = exported(bead)
    assert table["verdict"].tolist() == ["none", "none", "pass", "fail"]
    assert table["tag_verdict"][0] == "ok" and "above the limit" in table["verdict_reasons"][3]
    assert (table["spec_peak"] - [0, 0, 0, 2]).tolist() == pytest.approx(GOOD[:4].max(axis=1))
    for name, source in ("spec_place", 1), ("'=Nozzle", 1), ("flag (source_2)", 2):
        assert table[name].equals(table[f"source_{source}"])
    assert exported(bead, verdict="fail")["part_id"].tolist() == ["p4"]
    typed = pd.read_parquet(io.BytesIO(bead.http.get(f"{PATH}/parts.parquet").content))
    assert typed["rules"].tolist()[2:] == [1, 3]


@on_sqlite
def test_a_proposed_envelope_passes_good_parts_and_has_a_capability(line, bead):
    assert bead.http.get(f"{PATH}/envelope?margin=0.1").status_code == 409
    line.send(1, extra=3)
    line.send(200)
    proposed = bead.get("/envelope", margin=0.3)
    assert proposed["first_sequence"] == 2
    specify(bead, "band", **proposed["definition"])
    assert column(line.send(20) + line.send(1, extra=2), "verdict") == ["pass"] * 20 + ["fail"]
    assert bead.items("/capability")[0]["capability"]["above"] == 2
    assert bead.http.get(f"{PATH}/envelope?margin=1&channel=force").status_code == 422

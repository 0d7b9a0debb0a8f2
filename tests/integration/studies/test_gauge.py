from dataclasses import replace

import pytest

from tests.integration.harness import PATH, column, on_sqlite
from tests.integration.trainers import post
from tests.repeats import as_csv, repeats
from varisource import VariationModel
from varisource.spc.gauge_study.study import gauge_study


def upload(bead, scans, **query):
    query = {"name": "repeats.csv"} | query
    return bead.http.post(f"{PATH}/gauge-studies", params=query, content=as_csv(scans))


def test_a_study_is_the_librarys_is_kept_and_touches_no_chart(trained):
    http, scans = trained.http, repeats()
    http.put(f"{PATH}/specifications/top", json={"quantity": "peak_height", "low": 0, "high": 1})
    http.put(f"{PATH}/sources/2/name", json={"name": "Nozzle"}).raise_for_status()
    before = [trained.get(each) for each in ("", "/series", "/parts", "/alarms")]
    reply = upload(trained, scans, note="Scanner 4", tolerance="source_1=2")
    assert reply.status_code == 201, reply.text
    assert [trained.get(each) for each in ("", "/series", "/parts", "/alarms")] == before

    made = reply.json()
    first, second, top = made["study"]["quantities"]
    assert (first["tolerance"], second["label"]) == (2, "Source 2: Nozzle")
    assert (top["label"], top["rating"]) == ("top: the peak height, 0 to 1", "acceptable")
    model = VariationModel.from_bytes(http.get(f"{PATH}/models/{made['model']}/file").content)
    own = gauge_study(model, scans).quantities[0].crossed.components["grr"]
    assert first["crossed"]["components"]["grr"]["sigma"] == pytest.approx(own.sigma)
    assert trained.get(f"/gauge-studies/{made['id']}") == made
    assert column(trained.items("/gauge-studies"), "ratings") == [made["ratings"]]
    [entry] = http.get("/v1/audit?action=gauge_study.made").json()["items"]
    assert entry["detail"]["study"] == made["id"]

    post(trained, "/archive")
    assert upload(trained, scans).status_code == 409
    http.delete(PATH, params={"confirm": "bead"}).raise_for_status()


@on_sqlite
def test_a_stream_with_no_model_takes_no_study(bead):
    assert "no active model" in upload(bead, repeats()).text


@on_sqlite
def test_a_refused_study_leaves_no_record(trained):
    short = [replace(each, z=each.z[:20]) for each in repeats()]
    for scans, words in (repeats()[1:], "unbalanced"), (short, "has 20 points"):
        reply = upload(trained, scans)
        assert reply.status_code == 422 and words in reply.text
    assert trained.items("/gauge-studies") == []
    assert trained.http.get(f"{PATH}/gauge-studies/1").status_code == 404

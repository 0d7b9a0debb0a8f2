from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.integration.harness import BASELINE, PATH, column, message, messages
from varisource_schemas.sizes import MAX_TAGS
from varisource_services.store import parts


def ids(stream, **query):
    return column(stream.items("/parts", **query), "part_id")


def test_cursors_follow_arrival_and_survive_new_scans(bead):
    bead.send([message(5), message(1), message(3)])
    oldest, newest = bead.get("/parts", limit=2), bead.get("/parts", limit=2, order="newest")
    bead.send([message(0)])
    assert column(oldest["items"], "part_id") == ["p5", "p1"]
    assert ids(bead, cursor=oldest["next"]) == ["p3", "p0"]
    assert ids(bead, cursor=newest["next"], order="newest") == ["p5"]


def test_parts_are_filtered_by_time_in_the_streams_zone(bead):
    bead.set_up(time_zone="Europe/Berlin")
    bead.send(messages(0, 5))
    assert ids(bead, since="2025-03-01T01:01:00", until="2025-03-01T00:03:00Z") == ["p1", "p2"]


def test_parts_are_filtered_by_tags_which_keep_their_types(bead):
    tags = {"cavity": 3, "lot": "007", "oven": 180.5, "ok": True, "a:b": "c:d"}
    bead.send([message(0, tags=tags), message(1, tags={"cavity": 3.0, "lot": None}), message(2)])
    assert column(bead.items("/parts"), "tags") == [tags, {"cavity": 3}, {}]
    assert ids(bead, tag="cavity:3") == ["p0", "p1"]
    assert ids(bead, tag=["cavity:3", "lot:007", "oven:180.5", "ok:true", "a:b:c:d"]) == ["p0"]
    assert ids(bead, tag="lot:7") == []


def test_two_values_of_a_tag_mean_either_and_a_number_matches_however_it_is_written(bead):
    values = [41.5, "41.5", "41.50", 3, -0.25]
    bead.send([message(n, tags={"oven": each, "odd": n % 2}) for n, each in enumerate(values)])
    assert ids(bead, tag="oven:41.50") == ["p0", "p2"]
    assert ids(bead, tag=["oven:+3.0", "oven:-.250"]) == ["p3", "p4"]
    assert ids(bead, tag=["oven:41.5", "odd:1", "oven:3"]) == ["p1", "p3"]
    assert ids(bead, tag=f"oven:{'9' * 400}.5") == []


def test_parts_are_filtered_by_flag(trained):
    trained.send([message(100, z=[0.0] * 50)])
    flagged, good = ids(trained, flag=True), ids(trained, flag=False)
    assert "p100" in flagged
    assert sorted(flagged + good) == sorted(ids(trained))


def test_any_filters_page_through_just_the_parts_that_pass(trained, monkeypatch):
    monkeypatch.setattr(parts, "_FEW_SCANS", 15)
    readings = [{"a": "b:c"}, {"a:b": "c"}, {"a": "b:c", "a:b": "c"}, {}]
    trained.send(
        [
            message(n, part_id=f"p{n % 7}", tags={"lot": n // 10} | readings[n % 4])
            | ({"z": [None] * 50} if n % 5 == 0 else {})
            for n in range(139, 99, -1)
        ]
    )
    everything = trained.items("/parts")
    times = st.sampled_from(column(everything, "measured_at"))
    ends = st.sampled_from([("", "0.02"), ("-0.02", ""), ("-5e-2", ".05")])
    ranges = st.builds(lambda n, ends: ":".join((str(n), *ends)), st.integers(1, 3), ends)
    filters = {
        "since": times,
        "until": times,
        "flag": st.booleans(),
        "part_id": st.sampled_from(["p1", "p50", "nobody"]),
        "tag": st.lists(st.sampled_from(["lot:11", "a:b:c", "x:y:z"]), min_size=1, max_size=2),
        "coordinate": st.lists(ranges, min_size=1, max_size=2),
    }
    queries = st.lists(st.sampled_from(list(filters)), max_size=3).flatmap(
        lambda names: st.fixed_dictionaries({name: filters[name] for name in names})
    )

    def inside(item, wanted):
        source, low, high = wanted.split(":")
        value = dict(enumerate(item["coordinates"] or [], 1)).get(int(source))
        return value is not None and float(low or "-inf") <= value <= float(high or "inf")

    def passes(item, query):
        return (
            query.get("since", "0") <= item["measured_at"] < query.get("until", "9")
            and all(query.get(name, item[name]) == item[name] for name in ("flag", "part_id"))
            and set(query.get("tag", [])) <= {f"{k}:{v}" for k, v in item["tags"].items()}
            and all(inside(item, wanted) for wanted in query.get("coordinate", []))
        )

    @given(queries, st.sampled_from([3, 20, 100]), st.sampled_from(["oldest", "newest"]))
    def check(query, limit, order):
        page = trained.get("/parts", **query, limit=limit, order=order)
        found = page["items"]
        while page["next"]:
            page = trained.get("/parts", **query, order=order, cursor=page["next"])
            assert page["items"]
            found += page["items"]
        expected = [item for item in everything if passes(item, query)]
        assert found == (expected if order == "oldest" else expected[::-1])

    check()


def test_another_models_scores_can_be_read_in_place_of_the_shown_ones(trained):
    def run(**job):
        trained.http.post(f"{PATH}/jobs", json=job).raise_for_status()
        assert trained.train()

    run(kind="training", n_sources=3)
    run(kind="rescoring", model=2, until=message(10)["measured_at"])
    part = trained.get("/parts/p0")
    shown, other = part["scores"]
    assert part.items() >= shown.items()
    assert trained.get("/parts/p0", model=2).items() >= other.items()
    assert column(trained.items("/parts", model=2), "model") == [2] * 10 + [None] * (BASELINE - 10)

    newest = f"{len(other['coordinates'])}:-100:100"
    assert (len(ids(trained, coordinate=newest, model=2)), ids(trained, coordinate=newest)) == (
        10,
        [],
    )
    assert trained.get("/scans/1", model=2)["prepared"]["model"] == 2
    trained.http.put("/v1/streams/other", json={})
    assert trained.http.get("/v1/streams/other/parts?model=2").status_code == 404


def test_an_id_may_hold_any_text(bead):
    names = [
        "A/17/3",
        "/",
        "a//b/",
        "50% ?#&+",
        "Dichtung ü 部品",
        "a\nb\n",
        "'; --",
        "..",
    ]
    bead.send([message(0, part_id=name) for name in [*names, 17]])
    for name in [*names, "17"]:
        assert bead.get("/parts/" + quote(name, safe="").replace(".", "%2E"))["part_id"] == name
        assert ids(bead, part_id=name) == [name]
    assert bead.get("/parts/A/17/3")["part_id"] == "A/17/3"


def test_a_part_is_its_latest_scan_with_the_others_listed(bead):
    bead.send([message(number, part_id="reworked") for number in (5, 9, 1)])
    part = bead.get("/parts/reworked")
    assert (part["sequence"], column(part["other_scans"], "sequence")) == (2, [1, 3])
    assert (part["coordinates"], part["flag"]) == (None, None)


def test_of_scans_with_no_real_time_the_last_to_arrive_is_the_latest(bead):
    bead.send([message(n, part_id="p0", measured_at=f"1970-01-01T{n}:00:00Z") for n in (20, 10)])
    assert bead.get("/parts/p0")["sequence"] == 2


def test_late_tags_reach_every_scan_of_the_part(bead):
    bead.send([*messages(0, 2, part_id="a/b", tags={"lot": "A", "cavity": 1}), message(2)])
    update = {"tags": {"leak": 0.02, "lot": "B"}}
    part = bead.http.patch(f"{PATH}/parts/a/b", json=update).json()
    assert part["tags"] == part["other_scans"][0]["tags"] == {"cavity": 1, "leak": 0.02, "lot": "B"}
    assert ids(bead, tag="leak:0.02") == ["a/b", "a/b"]


def test_late_tags_reach_more_scans_than_a_part_lists(bead, monkeypatch):
    monkeypatch.setattr(parts, "MAX_PAGE_ITEMS", 2)
    bead.send(messages(0, 5, part_id="gauge"))
    bead.http.patch(f"{PATH}/parts/gauge", json={"tags": {"master": True}}).raise_for_status()
    assert ids(bead, tag="master:true") == ["gauge"] * 5


@pytest.mark.parametrize(("part_id", "status"), [("p0", 422), ("nobody", 404)])
def test_late_tags_need_a_part_with_room_for_them(bead, part_id, status):
    bead.send([message(0, tags={f"t{n}": n for n in range(MAX_TAGS)})])
    response = bead.http.patch(f"{PATH}/parts/{part_id}", json={"tags": {"one more": 1}})
    assert response.status_code == status


def test_there_are_no_charts_without_a_model(bead):
    bead.send([message(0)])
    assert bead.get("/charts") == {"items": [], "next": None}


def test_charts_hold_the_latest_values_under_limits_that_stay(trained):
    before = trained.items("/charts")
    scores = column(trained.send([message(100), message(101, z=[None] * 50)]), "score")
    page = trained.get("/charts", limit=2)
    charts = page["items"]
    statistics = ["source_1", "source_2", "t2", "residual", "local", "missing"]
    assert column(charts, "statistic") == statistics
    assert column(charts[1]["points"], "value") == [scores[0]["coordinates"][1], None]
    assert column(charts[3]["points"], "value") == [scores[0]["residual"], None]
    assert column(charts[4]["points"], "value") == [scores[0]["local"], None]
    assert charts[0]["low"] < charts[0]["centre"] < charts[0]["high"]
    earlier = trained.items("/charts", cursor=page["next"])
    for name in ("points", "low", "high"):
        assert column(earlier, name) == column(before, name)
    assert (charts[0]["parts"], charts[0]["flagged"]) == (before[0]["parts"] + 2, 1)


def test_history_is_scored_but_stays_off_the_charts(bead):
    bead.send(messages(0, BASELINE), history=True)
    bead.train()
    assert column(bead.send([message(100)], history=True), "status") == ["scored"]
    bead.send([message(101)])
    assert column(bead.items("/charts")[0]["points"], "part_id") == ["p101"]
    assert bead.get("/parts/p100")["history"]

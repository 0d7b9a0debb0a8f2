import gzip
import io
import json
import tempfile
import zipfile

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.integration.harness import HEIGHTS, PATH, column, on_sqlite
from tests.integration.housings import frames
from tests.integration.presses import channels
from varisource.readers import read
from varisource_schemas.wire import encode_json
from varisource_services.api.routes import imports
from varisource_services.client import outgoing
from varisource_services.errors import ServiceError
from varisource_services.importing import unpacking
from varisource_services.importing.uploads import KEPT_FILES, Uploads

X = np.arange(HEIGHTS.shape[1]) / 2


def table(parts=40, **columns):
    named = {"part_id": [f"p{n}" for n in range(parts)], "lot": "<b>A</b>"} | columns
    readings = pd.DataFrame(HEIGHTS[:parts].round(4), columns=X)
    return pd.concat([pd.DataFrame(named), readings], axis=1).to_csv(index=False).encode()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def png(depth):
    Image.fromarray(depth.astype(np.uint16)).save(packed := io.BytesIO(), "png")
    return packed.getvalue()


def curve(number):
    return "x,z\n" + "".join(f"{x},{z}\n" for x, z in zip(X, HEIGHTS[number], strict=True))


def post(http, route, content, name="parts.csv", **query):
    path = route if route.startswith("/") else f"/v1/files/{route}"
    return http.post(path, content=content, params={"name": name, **query})


def refusal(response):
    assert tempfile.gettempdir() not in response.text
    return response.status_code, response.json()["error"]["message"]


@on_sqlite
def test_a_reading_says_what_the_file_holds_and_follows_the_options(bead):
    content = table(time=[f"01/02/2025 08:{n:02}" for n in range(40)])
    status, message = refusal(post(bead.http, "reading", content))
    assert (status, message[:9], "--day-first" in message) == (422, "parts.csv", True)

    found = post(bead.http, "reading", content, day_first=True).json()
    assert (found["kind"], found["parts"], found["most_points"]) == ("profile", 40, len(X))
    assert (found["first_time"], found["undated"]) == ("2025-02-01T08:00:00", 0)
    assert found["tags"] == [{"name": "lot", "values": 1, "examples": ["<b>A</b>"]}]
    assert found["curves"][0]["x"] == X.tolist()
    np.testing.assert_allclose(found["curves"][0]["z"], HEIGHTS[0], atol=1e-4)


def test_a_zip_of_newest_first_tables_is_imported_oldest_first_in_steps(bead):
    def day(number, ids):
        return table(4, part_id=list(ids), time=[f"2025-03-0{number} 08:0{n}" for n in "1100"])

    content = zipped({"today.csv": day(2, "hgfe"), "yesterday.csv": day(1, "dcba")})
    found = post(bead.http, "reading", content, "days.zip").json()
    assert (found["first_time"], found["last_time"]) == (
        "2025-03-01T08:00:00",
        "2025-03-02T08:01:00",
    )
    assert found["zoneless"] == 8
    for start in (0, 3, 6):
        post(bead.http, f"{PATH}/imports", content, "days.zip", start=start, limit=3)
    assert column(bead.items("/parts"), "part_id") == list("abcdefgh")


@on_sqlite
def test_a_streams_recipe_decides_whether_a_code_is_a_reading(bead):
    content, recipe = b"id,z1,z2,z3\na,-32.7,-32.768,-32.8\n", {"builtin_codes": False}
    shown = post(bead.http, "preview", content, recipe=json.dumps(recipe)).json()
    assert shown["rows"][0]["panels"][1]["figure"]["z"][1] == -32.768
    bead.http.put("/v1/streams/cold", json={"recipe": recipe})
    status, message = refusal(post(bead.http, "/v1/streams/cold/imports", content))
    assert (status, "builtin_codes=false" in message) == (409, True)
    assert post(bead.http, "/v1/streams/cold/imports", content, **recipe).json()["waiting"] == 1


def test_corrected_tags_are_counted_and_audited_as_the_importers(bead):
    post(bead.http, f"{PATH}/imports", table(3, lot="A"))
    again = post(bead.http, f"{PATH}/imports", table(3, lot=list("ABB"))).json()
    assert (again["duplicate"], again["retagged"]) == (3, 2)
    assert len(set(column(bead.http.get("/v1/audit").json()["items"], "actor"))) == 1


@on_sqlite
def test_a_long_curve_is_thinned_and_keeps_its_spike(bead):
    z = np.zeros((2, 9_000))
    z[0, 4_321] = 7
    np.save(packed := io.BytesIO(), z)
    drawn = post(bead.http, "reading", packed.getvalue(), "z.npy").json()["curves"][0]
    assert len(drawn["x"]) <= 1_000
    assert drawn["z"][drawn["x"].index(4_321)] == 7


@on_sqlite
def test_a_preview_shows_the_raw_scan_beside_the_prepared_one(bead):
    recipe = json.dumps({"crop": [2, 10]})
    shown = post(bead.http, "preview", table(), recipe=recipe, unit="mm").json()
    raw, prepared = column(shown["rows"][0]["panels"], "figure")
    assert (shown["tried"], shown["failed"], raw["x"]) == (40, 0, X.tolist())
    assert (prepared["x"][0], prepared["x"][-1], prepared["units"]["z"]) == (2, 10, "mm")
    for wrong in ('{"crop": [9000, 9001]}', '{"level": "flat"}', "{"):
        assert post(bead.http, "preview", table(), recipe=wrong).status_code == 422


@on_sqlite
def test_a_kept_file_is_not_sent_again_and_any_other_process_asks_for_it(bead, monkeypatch):
    def parts(content=b"", key="first-file", **query):
        response = post(bead.http, "reading", content, key=key, **query)
        return response.json()["parts"] if response.status_code == 200 else response.status_code

    assert (parts(table()), parts(), parts(id_column="lot")) == (40, 40, 1)
    other = bead.http.post("/v1/tokens", json={"name": "ada", "role": "engineer"}).json()["token"]
    as_other = {"Authorization": f"Bearer {other}"}
    query = {"name": "parts.csv", "key": "first-file"}
    assert bead.http.post("/v1/files/reading", params=query, headers=as_other).status_code == 204
    monkeypatch.setattr(imports, "uploads", Uploads())
    assert (parts(), parts(table(35)), parts()) == (204, 35, 35)
    for number in range(KEPT_FILES):
        parts(table(), key=f"later-file-{number}")
    assert parts() == 204


def test_an_import_stores_what_send_would_and_adds_nothing_twice(bead, tmp_path):
    files = {f"Monday/cavity 1/p{n}.csv": curve(n) for n in range(5)}
    content, route = zipped(files | {"__MACOSX/._Monday": "x"}), f"{PATH}/imports"
    first = post(bead.http, route, content, "Monday.zip", limit=3, history=True).json()
    rest = post(bead.http, route, content, "Monday.zip", start=2).json()
    assert (first["scans"], first["waiting"], first["next"]) == (5, 3, 3)
    assert (rest["waiting"], rest["duplicate"], rest["next"]) == (2, 1, None)
    assert column(bead.items("/parts"), "history") == [True] * 3 + [False] * 2

    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path)
    sent = [json.loads(encode_json(outgoing(scan))) for scan in read(tmp_path / "Monday")]
    assert column(bead.send(sent), "status") == ["duplicate"] * 5


def test_an_import_is_scored_and_tells_of_rejections(trained):
    rows = pd.DataFrame(HEIGHTS[100:103]).add_prefix("z")
    rows.insert(0, "part_id", ["a", "b", "b"])
    rows.insert(1, "time", "2025-04-01T08:00:00Z")
    done = post(trained.http, f"{PATH}/imports", rows.to_csv(index=False).encode()).json()
    assert (done["scored"], done["rejected"]) == (2, 1)
    assert "conflict, such as part b" in done["problems"][0]
    trained.http.post(f"{PATH}/archive")
    assert post(trained.http, f"{PATH}/imports", table()).status_code == 409
    assert post(trained.http, "/v1/streams/other/imports", table()).status_code == 404


@on_sqlite
def test_depth_images_are_previewed_and_imported_as_surfaces(bead):
    views = [scan.views[0] for scan in frames()[:3]]
    content = zipped({f"h{n}.png": png(np.nan_to_num(v.depth)) for n, v in enumerate(views)})
    assert "--" in refusal(post(bead.http, "reading", content, "h.zip"))[1]
    lens = views[0].intrinsics
    camera = {"depth_unit": "mm", "intrinsics": f"{lens.fx},{lens.fy},{lens.cx},{lens.cy}"}
    shown = post(bead.http, "preview", content, "h.zip", **camera).json()
    assert column(shown["rows"][0]["panels"], "title")[::3] == ["Raw", "Reindexed"]

    status, message = refusal(post(bead.http, f"{PATH}/imports", content, "h.zip", **camera))
    assert (status, "holds surfaces" in message, bead.items("/rejections")) == (409, True, [])
    bead.set_up(kind="surface")
    assert foreseen_and_done(bead.http, content, name="h.zip", **camera)["waiting"] == 3
    assert column(bead.items("/parts"), "part_id") == ["h0", "h1", "h2"]


@on_sqlite
def test_bad_files_get_a_cause_and_no_path_of_the_server(bead, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(unpacking, "MAX_ZIPPED_FILES", 5)
    blank, zeros = png(np.zeros((400, 400))), bytes(2**20 + 1)
    pd.DataFrame({"z": np.zeros(2**18)}).to_parquet(columns := io.BytesIO())
    for name, content, status, cause in [
        ("a.csv", b"", 422, "a.csv: is empty"),
        ("C:\\scans\\a.docx", b"words", 422, "a.docx: is not of a known type"),
        ("a" * 300 + ".csv", table(), 422, "can't be used"),
        ("a.zip", zipped({"a.csv": table()})[:-30], 422, "a.zip: is no zip"),
        ("a.zip", zipped({"photo.jpg": "x"}), 422, "a.zip: no file here"),
        ("a.zip", zipped({"a.csv": curve(0), "b/c.ply": "ply"}), 422, "b/c.ply"),
        ("a.zip", zipped({"../a.csv": curve(0)}), 422, "within a folder"),
        ("a.zip", zipped({"a/b.csv": "1", "a\\b.csv": "2"}), 422, "comes twice"),
        ("a.zip", zipped({"a.csv": curve(0)}, zipfile.ZIP_BZIP2), 422, "unusual compression"),
        ("a.zip", zipped({f"{n}.csv": "1" for n in range(6)}), 413, "over 5 files"),
        ("a.zip", zipped({"a.csv": zeros}), 413, "1 MiB unpacked"),
        ("a.zip", zipped({"a.png": blank, "b.png": blank}), 413, "1 MiB unpacked"),
        ("a.npz", zipped({"a.npy": zeros}), 413, "1 MiB unpacked"),
        ("a.csv.gz", gzip.compress(zeros), 413, "1 MiB unpacked"),
        ("a.parquet", columns.getvalue(), 413, "1 MiB unpacked"),
    ]:
        found, message = refusal(post(bead.http, "reading", content, name))
        assert (found, cause in message) == (status, True), message


PIECES = st.sampled_from(["..", ".", "/", "\\", "a", "C:", "~", "é", " ", "*", ".csv"])
NAMES = st.lists(PIECES, min_size=1, max_size=6).map("".join)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(NAMES, st.booleans(), st.none() | st.tuples(st.integers(0, 90), st.integers(0, 255)))
def test_no_name_and_no_damage_writes_outside_the_folder(tmp_path_factory, name, in_zip, damage):
    outer = tmp_path_factory.mktemp("outer")
    (folder := outer / "a" / "b" / "c").mkdir(parents=True)
    content = bytearray(zipped({name: "1"}))
    if damage:
        content[-1 - damage[0]] = damage[1]
    try:
        found = unpacking.unpack("a.zip" if in_zip else name, bytes(content), folder)
    except ServiceError:
        found = folder
    written = [path for path in outer.rglob("*") if path.is_file()]
    assert all(path.resolve().is_relative_to(folder) for path in [found, *written])


@on_sqlite
def test_a_zip_of_a_file_for_each_channel_is_shown_and_previewed_by_channel(bead):
    def wide(name, parts):
        rows = {f"p{n}": pd.Series((c := channels(n)[name]).z, c.x) for n in range(parts)}
        return pd.DataFrame(rows).T.to_csv(index_label="part_id")

    content = zipped({"force [kN].csv": wide("force", 40), "travel.csv": wide("travel", 38)})
    found = post(bead.http, "reading", content, "press.zip").json()
    assert (found["kind"], found["scans"], found["missing"]) == ("profile", 40, 0)
    held = [(each["name"], each["unit"], each["scans"]) for each in found["channels"]]
    assert held == [("force", "kN", 40), ("travel", "", 38)]
    first = next(each for each in found["curves"] if each["channel"] == "travel")
    np.testing.assert_allclose(first["z"], channels(0)["travel"].z, rtol=1e-4)
    assert post(bead.http, "preview", content, "press.zip").json()["tried"] == 40


def at_one_time(parts, **columns):
    return table(parts, time="2025-04-01T08:00:00Z", **columns)


@on_sqlite
def test_a_reading_and_a_preview_tell_of_conflicts_within_the_file(bead):
    content = at_one_time(60, part_id=["gasket"] * 60)
    found, shown = (post(bead.http, route, content).json() for route in ("reading", "preview"))
    assert (found["rejected"], shown["tried"], shown["failed"]) == (59, 60, 59)
    assert found["problems"][0].startswith("59 rejected as conflict, such as part gasket")
    assert "conflict" in shown["rows"][-1]["failure"]
    assert post(bead.http, f"{PATH}/imports", content).json()["rejected"] == 59


@on_sqlite
def test_a_reading_tells_of_a_malformed_scan_but_not_of_a_repeated_one(bead):
    content = at_one_time(3, part_id=["a", "b" * 300, "c"])
    content += content.splitlines(True)[1]
    found = post(bead.http, "reading", content).json()
    assert (found["rejected"], "malformed" in found["problems"][0]) == (1, True)
    done = post(bead.http, f"{PATH}/imports", content).json()
    assert (done["rejected"], done["duplicate"]) == (1, 1)


def foreseen_and_done(http, content, path=PATH, name="parts.csv", **query):
    def stored():
        streams = column(http.get("/v1/streams").json()["items"], "scans")
        return streams, http.get("/v1/audit").json(), http.get(f"{path}/rejections").json()

    before = stored()
    foreseen = post(http, f"{path}/imports", content, name, dry_run=True, **query).json()
    assert stored() == before
    assert post(http, f"{path}/imports", content, name, **query).json() == foreseen
    return foreseen


def test_a_dry_run_says_what_the_import_then_does_and_stores_nothing(trained):
    def rows(part_id, number, lot="A"):
        return "".join(
            f"{part_id},2025-04-01T08:00:00Z,{lot},{x},{z}\n" for x, z in enumerate(HEIGHTS[number])
        )

    head = "part_id,time,lot,x,z\n"
    post(trained.http, f"{PATH}/imports", head + rows("old", 100) + rows("taken", 101))
    content = head + rows("old", 100, "B") + rows("taken", 102) + rows("new", 103)
    done = foreseen_and_done(trained.http, content)
    counts = [done[name] for name in ("scored", "duplicate", "retagged", "rejected")]
    assert counts == [1, 1, 1, 1]


@on_sqlite
def test_a_dry_run_in_steps_finds_a_conflict_with_an_earlier_step(bead):
    content = at_one_time(4, part_id=list("abca"))
    later = post(bead.http, f"{PATH}/imports", content, dry_run=True, start=2).json()
    assert (later["waiting"], later["rejected"], bead.get()["scans"]) == (1, 1, 0)


@on_sqlite
def test_parts_outside_the_models_x_are_not_counted_as_scored(bead):
    post(bead.http, f"{PATH}/imports", table(60))
    assert bead.train()
    moved = pd.DataFrame(HEIGHTS[100:105], columns=X + 1000).to_csv(index_label="part_id")
    done = foreseen_and_done(bead.http, moved)
    assert (done["scored"], done["flagged"], done["unscored"]) == (0, 0, 5)
    assert done["problems"][0].startswith("5 flagged, such as part 0: not scored")
    assert "outside the baseline's range of x" in done["problems"][0]


@on_sqlite
def test_a_dry_run_at_a_station_starts_no_part_number(bead):
    bead.http.put("/v1/streams/press", json={"part_number_tag": "lot", "max_part_numbers": 2})
    post(bead.http, "/v1/streams/press/imports", table(1, lot="A"))
    done = foreseen_and_done(bead.http, table(5, lot=[*"AABC", ""]), "/v1/streams/press")
    assert (done["duplicate"], done["waiting"], done["rejected"]) == (1, 2, 2)


@on_sqlite
def test_a_reading_has_the_units_that_the_file_states(bead):
    found = post(bead.http, "reading", curve(0).replace("x,z", "x [s],z [kN]")).json()
    assert (found["x_unit"], found["unit"]) == ("s", "kN")

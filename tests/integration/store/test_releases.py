"""What earlier releases wrote must open, and what later ones wrote must be left alone."""

import gzip
import hashlib
import json
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from scipy.stats import spearmanr, theilslopes

from tests.integration import housings
from tests.integration.harness import PATH, Bead, column, message
from tests.integration.trainers import post, retrain, rows
from tests.releases.make import LINES, SECRET_KEY
from varisource import VariationModel, load, model_file
from varisource_schemas.wire import BINARY_MEDIA_TYPE
from varisource_services.backup import restoring
from varisource_services.cli import stopping
from varisource_services.cli.main import main
from varisource_services.settings import Settings
from varisource_services.store import tables
from varisource_services.store.database import Database

RELEASES = sorted(path.parent for path in Path(__file__).parents[2].glob("releases/*/backup.tar"))
only_0_1_0 = pytest.mark.parametrize("release", RELEASES[:1], ids=["0.1.0"])


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))


@pytest.fixture(params=["data folder", "backup to sqlite", "backup to postgresql"])
def database(request, release, tmp_path):
    on_server = request.param.endswith("postgresql")
    url = request.getfixturevalue("postgres").new_database() if on_server else None
    settings = Settings(
        data_dir=tmp_path, database_url=url, blob_url=str(tmp_path / "blobs"), secret_key=SECRET_KEY
    )
    with closing(Database.from_settings(settings)) as opened:
        if request.param == "data folder":
            content = gzip.decompress((release / "varisource.db.gz").read_bytes())
            (tmp_path / "varisource.db").write_bytes(content)
            shutil.copytree(release / "blobs", tmp_path / "blobs")
        else:
            restoring.restore(opened, restoring.examine(release / "backup.tar"), "tester")
        opened.migrate()
        yield opened


def assert_holds(found, expected, where=""):
    """A later release may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{where}.{name}")
    elif isinstance(expected, list):
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}[{at}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-5), where
    else:
        assert found == expected, where


def test_a_model_file_scores_as_it_did(release, expected):
    model = load(release / "bead.model")
    assert model.method == "auto"
    # None of these parts has a dent. The release saw one in a part that lies far out.
    reasons = [re.sub(r"a dent .*?; ", "", reason) for reason in expected["scores"]["reason"]]
    found = model.assess(expected["unsent"]).to_dict("list")
    assert_holds(found, expected["scores"] | {"reason": reasons})


def test_a_database_shows_what_it_did_and_goes_on(http, database, expected):
    for route, reply in expected["replies"].items():
        whole = {"limit": 1000} if "items" in reply else {}
        assert_holds(http.get(route, params=whole).json(), reply, route)
    for name, status in ("viewer", 200), ("revoked", 401):
        header = {"Authorization": f"Bearer {expected['tokens'][name]}"}
        assert http.get(PATH, headers=header).status_code == status
    assert http.get("/v1/webhooks/andon").json()["receiver"] == "https://andon.example"
    surface = http.get(f"{housings.PATH}/scans/1/message").content
    assert hashlib.sha256(surface).hexdigest() == rows(database, tables.surfaces)[0]["blob_sha256"]
    assert http.get(f"{housings.PATH}/scans/2").json()["raw"]

    bead, first = Bead(http, database), expected["replies"][f"{PATH}/scans/1"]
    assert column(bead.send([message(0, z=first["raw"]["z"])]), "status") == ["duplicate"]
    new = bead.send([message(900 + n, z=z) for n, z in enumerate(expected["unsent"])])
    found = [outcome["score"]["coordinates"][0] for outcome in new]
    assert_holds(found, expected["scores"]["source_1"])
    (name,) = bead.get("/rules/1")["specifications"]
    assert [(each["score"]["rules"], *each["score"]["quantities"]) for each in new[:1]] == [
        (1, name)
    ]
    assert "pass" in column(new, "verdict")
    assert (bead.get("/scans/1")["verdict"], bead.get("/scans/1")["rules"]) == ("none", None)
    assert bead.items("/capability")[0]["capability"]["indices"]
    assert retrain(bead, method="pca") == len(rows(database, tables.models))


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
@pytest.mark.parametrize("database", ["data folder"], indirect=True)
@pytest.mark.parametrize("line", LINES)
def test_models_of_channels_and_of_cavities_score_as_they_did(http, expected, line):
    path = f"/v1/streams/{line}"
    parts = expected["replies"][f"{path}/parts"]["items"]
    assert parts
    for part in parts:
        scan = http.get(f"{path}/scans/{part['sequence']}/message").content
        reply = http.post(
            f"{path}/score", content=scan, headers={"Content-Type": BINARY_MEDIA_TYPE}
        )
        names = "coordinates", "adjusted", "t2", "residual", "severity", "flag"
        assert_holds(reply.json()["items"][0]["score"], {name: part[name] for name in names})


@only_0_1_0
@pytest.mark.parametrize("database", ["data folder", "backup to postgresql"], indirect=True)
def test_no_part_that_was_not_flagged_lies_beyond_the_limit_that_is_shown(http, database):
    bead = Bead(http, database)
    plain = bead.items("/limits", order="oldest")[0]["limits"]
    passed = bead.items("/parts", flag=False, limit=1000)
    assert any(part["residual"] > plain["residual"] for part in passed)
    for name in "t2", "residual":
        assert all(part[name] <= (part[f"{name}_limit"] or plain[name]) for part in passed)


@only_0_1_0
@pytest.mark.parametrize("database", ["data folder"], indirect=True)
def test_a_retrained_source_keeps_the_scale_of_its_number(http, database, release, expected):
    bead, old = Bead(http, database), load(release / "bead.model")
    assert old.source_units_ == {1: "mm", 2: "mm"}
    limits = {"quantity": "source_1", "low": -0.3, "high": 0.3}
    http.put(f"{PATH}/specifications/place", json=limits).raise_for_status()
    post(bead, f"/models/{retrain(bead, method='pca', baseline={'last_sequence': 200})}/promote")

    new = VariationModel.from_bytes(http.get(f"{PATH}/models/2/file").content)
    # By itself, this source would count the samples that the bead moves.
    assert new.sources_[0].readouts[0].amount > 5 * new.sources_[0].sigma
    assert new.sources_[0].name == old.sources_[0].name
    ours, theirs = (each.transform(expected["unsent"])[:, 0] for each in (new, old))
    # Each counts from the typical part of its own baseline.
    assert theilslopes(ours, theirs).slope == pytest.approx(1, abs=0.1)
    assert [each["sources"][0]["unit"] for each in bead.items("/models")] == ["mm", "mm"]
    assert bead.get("/series")["statistics"][0]["unit"] == "mm"
    place = bead.items("/capability")[1]
    assert (place["unit"], place["confirmed"], place["capability"]) == ("mm", False, None)


@pytest.mark.slow
def test_sources_keep_their_numbers_under_the_rebuilt_default_method(
    http, database, release, expected
):
    bead, old = Bead(http, database), load(release / "bead.model")
    version = retrain(bead, method="auto", baseline={"last_sequence": 200})
    post(bead, f"/models/{version}/promote")

    new = VariationModel.from_bytes(http.get(f"{PATH}/models/{version}/file").content)
    assert new.source_numbers_ == old.source_numbers_
    ours, theirs = (each.transform(expected["unsent"]).T for each in (new, old))
    assert spearmanr(ours, theirs, axis=1).statistic.diagonal(len(ours)).min() > 0.8


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Run a command that must fail, and return what it says."""
    monkeypatch.setattr(stopping, "SIGNALS", ())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["varisource", *map(str, arguments)])
        with pytest.raises(SystemExit, match="1"):
            main()
        return capsys.readouterr().err.splitlines()[-1]

    return run


@pytest.mark.parametrize("database", ["data folder", "backup to postgresql"], indirect=True)
@only_0_1_0
def test_every_command_refuses_a_newer_database(database, release, refusal, tmp_path, monkeypatch):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = [rows(database, table) for table in tables.metadata.sorted_tables]
    others = {"VARISOURCE_DATA_DIR": str(tmp_path), "VARISOURCE_PORT": "0"}
    others |= {"VARISOURCE_KAFKA_BOOTSTRAP": "127.0.0.1:9"}  # the refusal comes before its use
    for name, value in (database.as_environment() | others).items():
        monkeypatch.setenv(name, value)
    commands = ["serve", "api", "ingest", "trainer", "migrate", "tokens list", "tokens revoke wall"]
    for command in (
        *map(str.split, commands),
        ["restore", release / "backup.tar"],
        ["backup", tmp_path],
    ):
        assert "is from a newer release" in refusal(*command)
    assert [rows(database, table) for table in tables.metadata.sorted_tables] == before
    assert list(tmp_path.glob("*.tar")) == []


@pytest.mark.parametrize("database", ["data folder"], indirect=True)
@only_0_1_0
def test_a_newer_model_file_is_refused_everywhere(http, release, refusal, tmp_path):
    header, groups = model_file.unpack((release / "bead.model").read_bytes())
    content = model_file.pack(header.model_copy(update={"format_version": 99}), groups)
    (file := tmp_path / "new.model").write_bytes(content)
    (parts := tmp_path / "parts.csv").write_text("1,2,3\n4,5,6\n")
    for command in "score", "report":
        assert "Upgrade varisource" in refusal(command, file, parts, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    upload = http.post(f"{PATH}/models", content=content)
    assert upload.status_code == 422 and "Upgrade varisource" in upload.json()["error"]["message"]
    assert len(http.get(f"{PATH}/models").json()["items"]) == 1

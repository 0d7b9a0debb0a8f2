import gzip
import shutil
import stat
import tarfile
import tracemalloc
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import inspect

from tests.integration import housings
from tests.integration.alarming import Line, assert_charts_equal_a_replay
from tests.integration.harness import Bead, column, on_sqlite
from tests.integration.housings import Housing, frames, packed
from tests.integration.one_app import app_on
from tests.integration.presses import stroke
from tests.integration.trainers import after, post, rows
from varisource_schemas.wire import encode_binary
from varisource_services.backup import archive, restoring
from varisource_services.backup.saving import back_up
from varisource_services.errors import ServiceError
from varisource_services.settings import Settings
from varisource_services.store import backups, jobs, revisions, tables
from varisource_services.store.database import Database

KEPT_BACKUP = Path(__file__).parents[2] / "releases" / "0.1.0" / "backup.tar"
UNUSED_PORT = {"url": "http://127.0.0.1:9/in"}  # no courier runs here
KINDS = ["sqlite", "postgresql"]


@pytest.fixture
def new_database(request, tmp_path):
    """Each has a blob store of its own, and no tables yet."""

    def make(kind="sqlite", name="copy", blobs=None):
        (folder := tmp_path / name).mkdir()
        url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
        settings = Settings(data_dir=folder, database_url=url, blob_url=blobs or f"{folder}/blobs")
        return stack.enter_context(closing(Database.from_settings(settings)))

    with ExitStack() as stack:
        yield make


@pytest.fixture(params=KINDS)
def database(request, new_database):
    original = new_database(request.param, "original")
    original.migrate()
    return original


@pytest.fixture
def line(bead):
    """With an alarm, whose webhook message is pending, two surfaces and a scan of channels."""
    bead.http.put("/v1/webhooks/andon", json=UNUSED_PORT).raise_for_status()
    bead.http.put(housings.PATH, json=housings.SETTINGS).raise_for_status()
    for frame in frames()[:2]:
        Housing(bead.http).send(packed(frame))
    line = Line.on(bead)
    line.send(40, tags={"lot": "Ü\\\t'", "cavity": 3})
    line.send(10, shift=6)
    bead.http.put("/v1/streams/press", json={}).raise_for_status()
    bead.http.post("/v1/streams/press/scans", content=encode_binary(stroke(0))).raise_for_status()
    return line


@pytest.fixture
def file(tmp_path):
    return tmp_path / "plant.tar"


def restore(target, file, **options):
    return restoring.restore(target, restoring.examine(file), "tester", **options)


def served(http, database):
    """The same app, from now on with this database."""
    app_on(database)
    return Bead(http, database)


def everything(database, but=("audit", "blob_store", "deliveries")):
    return {n: rows(database, t) for n, t in tables.metadata.tables.items() if n not in but}


def blobs_of(database):
    root = Path(database.blobs.url)
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.vsb")}


def tables_of(database):
    with database.read() as connection:
        return inspect(connection).get_table_names()


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_written_during_a_backup_is_wholly_left_out(
    line, database, new_database, kind, file, monkeypatch
):
    http, later = line.bead.http, iter(frames()[2:5])
    before, blobs, add_rows = everything(database), blobs_of(database), archive.Writer.add_rows

    def busily(writer, table, chunk):
        if frame := next(later, None):
            line.promote_a_model()
            line.send(5, shift=9)
            Housing(http).send(packed(frame))
        add_rows(writer, table, chunk)

    monkeypatch.setattr(archive.Writer, "add_rows", busily)
    monkeypatch.setattr(backups, "CHUNK_ROWS", 40)
    back_up(database, file)
    assert len(rows(database, tables.alarms)) > len(before["alarms"]) > 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    restore(copy := new_database(kind), file)
    assert everything(copy) == before
    assert blobs_of(copy) == blobs != {}
    assert rows(copy, tables.blob_store) != rows(database, tables.blob_store)

    going_on = Line(served(http, copy), sent=49)
    assert column(going_on.send(1, shift=6) + going_on.send(60), "sequence") == [*range(50, 111)]
    assert_charts_equal_a_replay(going_on)
    assert Housing(http).send(packed(frames()[2]))["sequence"] == 3
    assert http.get(f"{housings.PATH}/scans/1/message").content == packed(frames()[0])


@pytest.mark.parametrize(("database", "kind"), [KINDS, KINDS[::-1]], indirect=["database"])
def test_a_restore_frees_jobs_holds_webhooks_back_and_gives_no_id_twice(
    line, database, new_database, kind, file
):
    http = line.bead.http
    gone = http.put("/v1/streams/gone", json={}).raise_for_status()
    last_id = rows(database, tables.streams)[-1]["id"]
    http.post(f"{gone.url}/archive").raise_for_status()
    http.delete(gone.url, params={"confirm": "gone"}).raise_for_status()
    job = post(line.bead, "/jobs", kind="training")
    with database.write() as connection:
        assert jobs.claim(connection)
    back_up(database, file)

    copy = new_database(kind)
    assert restore(copy, file) == 1
    bead = served(http, copy)
    (held,) = http.get("/v1/webhooks/andon/deliveries").json()["items"]
    assert (held["state"], held["error"]) == ("failed", restoring.HELD_BACK)
    http.post(f"/v1/webhooks/andon/deliveries/{held['id']}/redeliver").raise_for_status()
    assert bead.train() and bead.get(f"/jobs/{job['id']}")["state"] == "done"
    http.put("/v1/streams/new", json={}).raise_for_status()
    assert rows(copy, tables.streams)[-1]["id"] == last_id + 1
    assert "backup.restored" in column(rows(copy, tables.audit), "action")


def test_a_trial_copy_can_do_without_the_webhooks(new_database):
    restore(copy := new_database(), KEPT_BACKUP, webhooks=False)
    assert rows(copy, tables.webhooks) == rows(copy, tables.deliveries) == []


def test_a_target_that_holds_data_is_left_alone(bead, database):
    before = everything(database, but=())
    with pytest.raises(ServiceError, match="holds data"):
        restore(database, KEPT_BACKUP)
    assert (everything(database, but=()), blobs_of(database)) == (before, {})


def test_an_older_backup_is_migrated_even_where_the_tables_are_newer(database, new_database, file):
    old = new_database(name="old")
    first = gzip.decompress(KEPT_BACKUP.with_name("varisource.db.gz").read_bytes())
    Path(str(old)).write_bytes(first)
    shutil.copytree(KEPT_BACKUP.with_name("blobs"), old.blobs.url, dirs_exist_ok=True)
    back_up(old, file)
    assert old.revision() == "0007"
    restore(database, file)
    assert database.revision() == revisions.known()[-1]
    old.migrate()
    for table in tables.scores, tables.measurements, tables.model_files, tables.tags:
        assert rows(database, table) == rows(old, table) != []


@pytest.mark.parametrize("kind", KINDS)
def test_a_restore_that_fails_leaves_nothing_and_can_be_repeated(new_database, kind, monkeypatch):
    def fail():
        raise KeyboardInterrupt

    copy = new_database(kind)
    after(monkeypatch, restoring, "_settle", fail)
    with pytest.raises(KeyboardInterrupt):
        restore(copy, KEPT_BACKUP)
    assert (tables_of(copy), blobs_of(copy)) == ([], {})
    restore(copy, KEPT_BACKUP)
    assert blobs_of(copy)


@on_sqlite
def test_a_blob_store_in_use_is_taken_over_only_if_asked(line, database, new_database, file):
    back_up(database, file)
    with pytest.raises(ServiceError, match="--same-blobs"):
        restore(copy := new_database(blobs=database.blobs.url), file)
    with pytest.raises(ServiceError, match="another database"):
        restore(copy, KEPT_BACKUP)
    with pytest.raises(ServiceError, match="Set VARISOURCE_BLOB_URL"):
        restore(Database(copy.url), file)
    restore(copy, file, same_blobs=True)
    assert rows(copy, tables.blob_store) == rows(database, tables.blob_store)


@on_sqlite
def test_a_rejected_reference_keeps_its_blob_and_a_lost_one_stops_nothing(
    line, database, new_database, file
):
    http, lost = line.bead.http, min(blobs_of(database))
    Path(database.blobs.url, lost).unlink()
    post_to = Housing(http).post
    address = post_to("/blobs", content=packed(frames()[5]))
    post_to("/archive")
    assert Housing(http).send({"part_id": "h5", "blob": address})["status"] == "rejected"
    manifest = back_up(database, file)
    assert (manifest.blobs, manifest.lost_blobs) == (2, 1)

    restore(copy := new_database(), file)
    served(http, copy)
    post_to("/resume")
    assert post_to("/rejections/replay", json={})["stored"] == 1


@on_sqlite
def test_a_backup_that_cannot_be_whole_leaves_no_file(line, database, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    with pytest.raises(ServiceError, match="Set VARISOURCE_BLOB_URL"):
        back_up(Database(database.url), folder / "a.tar")
    with pytest.raises(ServiceError, match="can't be written"):
        back_up(database, folder / "missing" / "a.tar")
    with pytest.raises(ServiceError, match="replaces nothing"):
        back_up(database, Path(str(database)))
    with pytest.raises(ServiceError, match="holds no varisource data"):
        back_up(Database(database.url.set(database=f"{folder}/mistyped.db")), folder / "a.tar")
    shutil.rmtree(database.blobs.url)  # as a share that isn't mounted
    with pytest.raises(ServiceError, match="blob store is unavailable"):
        back_up(database, folder / "a.tar")
    assert list(folder.iterdir()) == []


def test_memory_does_not_grow_with_the_data(bead, database, new_database, file, monkeypatch):
    monkeypatch.setattr(backups, "CHUNK_BYTES", 2**18)
    random, size = np.random.default_rng(0), 2**16
    revisions.table_names(database.revision())

    def peak_with(rows):
        with database.write() as connection:
            for n in rows:
                refused = {"key": str(n), "cause": "malformed", "message": "", "sequence": 1}
                refused |= {"stream": "bead", "payload": random.bytes(size + 1)}
                connection.execute(tables.rejections.insert().values(refused))
        copy = new_database("sqlite" if database.on_sqlite else "postgresql", f"copy{rows.stop}")
        file.unlink(missing_ok=True)
        tracemalloc.start()
        back_up(database, file)
        restore(copy, file)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    # Making the tables takes some megabytes, whatever they hold.
    few, many = peak_with(range(100)), peak_with(range(100, 400))
    assert many - few < file.stat().st_size / 20


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "backup.tar"


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_is_refused_unless_it_changes_nothing(scratch, share, flip):
    content = bytearray(KEPT_BACKUP.read_bytes())
    at = int(share * len(content))
    content[at] ^= flip
    scratch.write_bytes(content if flip else content[:at])
    try:
        found = restoring.examine(scratch)
    except ServiceError as error:
        assert "damaged" in str(error)
    else:  # the padding between members was hit
        assert found.header == archive.read_header(KEPT_BACKUP)
        assert list(archive.contents(scratch)) == list(archive.contents(KEPT_BACKUP))


def test_a_backup_that_lacks_a_member_is_refused(file):
    with tarfile.open(KEPT_BACKUP) as whole, tarfile.open(file, "w") as thinned:
        for member in whole:
            if not member.name.startswith("tables/tags/"):
                thinned.addfile(member, whole.extractfile(member))
    with pytest.raises(ServiceError, match="checksum of 'tables/tags'"):
        restoring.examine(file)


@pytest.mark.parametrize("change", [{"revision": "9999"}, {"format": 99}])
def test_a_backup_from_a_newer_release_is_refused(file, change):
    header = archive.read_header(KEPT_BACKUP).model_copy(update=change | {"release": "7.0"})
    with file.open("wb") as opened:
        archive.Writer(opened, header).finish(0)
    with pytest.raises(ServiceError, match=r"newer release, 7\.0"):
        restoring.examine(file)

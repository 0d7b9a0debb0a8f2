"""A worker goes on from what its database holds, whatever the group has committed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.processes import eventually, succeed
from tests.integration.harness import messages
from tests.plant import running_plant
from varisource_services.backup import archive, restoring
from varisource_services.backup.saving import back_up
from varisource_services.settings import Settings
from varisource_services.store.database import Database

KEPT_BACKUP = Path(__file__).parents[2] / "releases" / "0.1.0" / "backup.tar"
on_both = pytest.mark.parametrize("kind", ["sqlite", "postgresql"])


@pytest.fixture
def new_url(postgres, tmp_path):
    def make(kind, name):
        return postgres.new_database() if kind == "postgresql" else f"sqlite:///{tmp_path}/{name}"

    return make


def produce(plant, start, stop):
    plant.produce([("bead", each) for each in messages(start, stop)])


def ids(start, stop):
    return [f"p{n}" for n in range(start, stop)]


def read_to_the_end(plant):
    """Return how many messages a new worker read."""
    worker = plant.start("ingest")
    eventually(lambda: worker.metric("varisource_scans_total"))
    plant.drain()
    count = worker.metric("varisource_scans_total")
    assert worker.stop() == 0
    return count


def restore(url, file, blob_url=None):
    with closing(Database.from_settings(Settings(database_url=url, blob_url=blob_url))) as copy:
        restoring.restore(copy, restoring.examine(file), "tester")


def copy_of(plant, url):
    """On the same topics, and in the same group."""
    return running_plant(plant.kafka, **plant.settings | {"database_url": url})


def topic_id(plant):
    with plant.kafka.admin() as admin:
        return str(admin.describe_topics([plant.topic])[0]["topic_id"])


@on_both
def test_a_restored_copy_skips_nothing_and_nor_does_its_original(
    kind, kafka, new_url, model, tmp_path
):
    with running_plant(kafka, new_url(kind, "original")) as plant:
        plant.add_stream("bead", model)
        produce(plant, 0, 20)
        read_to_the_end(plant)
        produce(plant, 20, 30)  # older than the backup, and not in it
        back_up(plant.database, file := tmp_path / "plant.tar")
        produce(plant, 30, 45)
        read_to_the_end(plant)

        restore(url := new_url(kind, "copy"), file)
        with copy_of(plant, url) as copy:
            produce(plant, 45, 50)
            assert read_to_the_end(copy) == 30
            assert copy.part_ids() == ids(0, 50)
        produce(plant, 50, 51)
        assert read_to_the_end(plant) == 6
        assert (plant.part_ids(), plant.losses()) == (ids(0, 51), [])
        results = {(each["id"], each["part_id"]) for each in plant.results()}
        assert len(dict(results)) == len(results) == 51  # though both have sent some


def test_a_database_that_is_put_back_under_a_running_worker_is_filled_again(kafka, model, tmp_path):
    def copy(source, target):
        with (
            closing(sqlite3.connect(tmp_path / source)) as old,
            closing(sqlite3.connect(tmp_path / target)) as new,
        ):
            old.backup(new)

    with running_plant(kafka, f"sqlite:///{tmp_path}/live") as plant:
        plant.add_stream("bead", model)
        copy("live", "before any worker")
        plant.start("ingest")
        produce(plant, 0, 10)
        plant.drain()
        copy("live", "later")
        produce(plant, 10, 20)
        plant.drain()

        copy("later", "live")
        produce(plant, 20, 25)  # it mustn't vouch for the ten before
        eventually(lambda: set(plant.part_ids()) == set(ids(0, 25)))
        plant.drain()
        copy("before any worker", "live")
        eventually(lambda: plant.part_ids() == ids(0, 25))
        assert plant.losses() == []


def test_a_reset_goes_back_and_an_expired_commit_is_no_loss(plant):
    produce(plant, 0, 20)
    read_to_the_end(plant)
    plant.delete_before(10)
    for commit, count in [(15, 5), (3, 10)]:
        plant.set_commit(commit)
        assert read_to_the_end(plant) == count
    plant.set_commit(None)
    produce(plant, 20, 21)
    assert read_to_the_end(plant) == 1
    plant.settings["kafka_group"] += "-new"
    assert read_to_the_end(plant) == 11
    assert plant.losses() == []


@pytest.mark.parametrize(("commit", "rewind", "count"), [(8, 0, 2), (None, 0, 6), (8, 1, 6)])
def test_a_database_of_0_1_0_goes_on_from_its_workers_commit(plant, commit, rewind, count):
    """Its tables are as they are here: with scans, and no checkpoint."""
    plant.http.post("/v1/streams/bead/scans", json={"scans": messages(0, 8)})
    produce(plant, 0, 10)
    plant.delete_before(4)
    if commit:
        plant.set_commit(commit, topic_id(plant))
    if rewind:
        succeed("rewind", KEPT_BACKUP, **plant.settings)
    assert read_to_the_end(plant) == count
    assert (plant.part_ids(), plant.losses()) == (ids(0, 10), [])


@pytest.mark.parametrize(
    ("kind", "noted", "count", "losses"),
    [("sqlite", None, 6, []), ("postgresql", 7, 3, []), ("sqlite", 1, 6, [(1, 4)])],
)
def test_a_backup_of_0_1_0_needs_no_rewind(plant, new_url, tmp_path, kind, noted, count, losses):
    produce(plant, 0, 10)
    plant.delete_before(4)
    plant.set_commit(10, topic_id(plant))
    offsets = {"group": "any", "topic_id": topic_id(plant), "by_partition": {0: noted}}
    file = with_offsets(tmp_path / "old.tar", offsets) if noted else KEPT_BACKUP
    restore(url := new_url(kind, "copy"), file, str(tmp_path / "blobs"))
    with copy_of(plant, url) as copy:
        assert (read_to_the_end(copy), copy.losses()) == (count, losses)


def with_offsets(path, offsets):
    fields = archive.read_header(KEPT_BACKUP).model_dump(mode="json") | {"offsets": offsets}
    with path.open("wb") as file:
        writer = archive.Writer(file, archive.Header.model_validate_json(json.dumps(fields)))
        for each in archive.contents(KEPT_BACKUP):
            if isinstance(each, archive.Blob):
                writer.add_blob(each.address, each.content)
            else:
                writer.add_rows(each.table, each.rows)
        writer.finish(0)
    return path


def test_a_topic_that_was_made_anew_while_no_worker_ran_is_read_from_its_start(plant):
    produce(plant, 0, 5)
    read_to_the_end(plant)
    with plant.kafka.admin() as admin:
        admin.delete_topics([plant.topic])
        eventually(lambda: plant.topic not in admin.list_topics())
        admin.create_topics({plant.topic: {"num_partitions": 1}}, wait_for_metadata=True)
    produce(plant, 5, 15)
    read_to_the_end(plant)
    assert (plant.part_ids(), plant.losses()) == (ids(0, 15), [(5, 0)])

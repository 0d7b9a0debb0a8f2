from dataclasses import replace

import numpy as np
import pytest

from tests.e2e.processes import eventually
from tests.integration.harness import TOKEN, message
from tests.integration.housings import assert_as_in_the_library, fitted, frames, packed
from tests.plant import running_plant
from varisource.readers import ReadOptions
from varisource_schemas.client import (
    DeliveryError,
    HttpSender,
    KafkaSender,
    KafkaSettings,
    over_http,
)
from varisource_schemas.views import Cloud
from varisource_services.cli.send import _send_once
from varisource_services.client import outgoing
from varisource_services.sending.destinations import ToKafka, open_destination

NOISE = np.random.default_rng(0).normal(size=(100_000, 3)).astype("<f4")


def write_ply(path, xyz):
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(xyz)}"]
    lines += [*(f"property float {axis}" for axis in "xyz"), "end_header", ""]
    path.write_bytes("\n".join(lines).encode() + xyz.tobytes())


def test_frames_and_large_clouds_go_from_a_line_through_kafka_to_the_store(
    kafka, postgres, tmp_path, capsys, monkeypatch
):
    store, folder = str(tmp_path / "blobs"), tmp_path / "exports"
    with running_plant(kafka, postgres.new_database()) as plant:
        settings = KafkaSettings(bootstrap=kafka.bootstrap, scans_topic=plant.topic)
        large = replace(frames()[0], views=(Cloud(NOISE),))
        with KafkaSender(settings, "housing", blob_url=store) as line:
            with pytest.raises(DeliveryError, match="isn't mounted"):
                line.send([outgoing(large)])
            api = plant.start("api", blob_url=store)
            eventually(lambda: api.status("/readyz") == 200)
            plant.add_stream("housing", fitted(), kind="surface")
            line.send(map(outgoing, [*frames()[-3:], large]))

        folder.mkdir()
        write_ply(folder / "small.ply", NOISE[:500])
        over_api, no_units = open_destination("clouds", api.url, None, TOKEN, {}, False), ("", None)
        _send_once(str(folder), ReadOptions(), over_api, no_units)
        write_ply(folder / "large.ply", NOISE)
        over_kafka = ToKafka(settings, "clouds", False, api.url, TOKEN)
        _send_once(str(folder), ReadOptions(), over_kafka, no_units)
        assert "Created stream clouds" in capsys.readouterr().out

        monkeypatch.setattr(over_http, "MAX_BODY_BYTES", 10**6)
        with HttpSender(api.url, TOKEN, "clouds") as line:
            assert line.send([outgoing(large)])[0].status == "waiting"

        plant.start("ingest", blob_url=store)
        plant.drain()
        *scored, noise = plant.results()
        assert_as_in_the_library(scored, fitted(), frames()[-3:])
        assert plant.items("streams/housing/parts")[0]["pose"] == scored[0]["pose"]
        assert (noise["flag"], noise["reason"][:11]) == (True, "not scored:")
        assert [part["part_id"] for part in plant.items("streams/clouds/parts")] == [
            "small",
            "h0",
            "large",
        ]
        assert plant.items("rejections") == []
        assert max(len(record.value) for record in kafka.records(plant.topic)) < 100_000


def test_a_stream_whose_folder_cannot_be_used_holds_up_no_other(plant, tmp_path):
    (tmp_path / "housing").write_bytes(b"where its folder belongs")
    plant.add_stream("housing", kind="surface")
    plant.produce([("housing", packed(frames()[0])), ("bead", message(0))])
    plant.start("ingest", blob_url=tmp_path)
    plant.drain()
    [rejection] = plant.items("streams/housing/rejections")
    assert (plant.part_ids(), rejection["cause"]) == (["p0"], "blob")
    assert plant.http.post("/v1/streams/housing/rejections/replay").json()["stored"] == 1

"""The Kinect frames again, from a line through Kafka to stored coordinates."""

import tempfile
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from tests.benchmarks.harness import print_table
from tests.benchmarks.measures import weakest_match
from tests.benchmarks.surfaces.kinect import BASELINE, UNSEEN, pose_share
from tests.e2e.processes import eventually
from tests.plant import running_plant
from tests.servers.kafka import running_kafka
from tests.servers.postgres import running_postgres
from varisource.simulate.kinect import KinectLine
from varisource_schemas.client import KafkaSender, KafkaSettings
from varisource_services.client import outgoing


def messages(name, scans):
    return [outgoing(replace(scan, part_id=f"{name}-{n}")) for n, scan in enumerate(scans)]


def main():
    line = KinectLine()
    with (
        running_kafka() as kafka,
        running_postgres() as postgres,
        running_plant(kafka, postgres.new_database()) as plant,
        tempfile.TemporaryDirectory() as blobs,
        KafkaSender(
            KafkaSettings(bootstrap=kafka.bootstrap, scans_topic=plant.topic), "h"
        ) as sender,
    ):
        plant.add_stream("h", kind="surface", baseline_parts=BASELINE)
        worker = plant.start("ingest", blob_url=blobs)
        plant.start("trainer", blob_url=blobs)
        sender.send(messages("baseline", line.sample(BASELINE, seed=0).scans))
        eventually(lambda: plant.get("streams/h")["active_model"])
        worker.stop()

        unseen = line.sample(UNSEEN, seed=1)
        sender.send(messages("unseen", unseen.scans))
        plant.start("ingest", blob_url=blobs)
        warm = eventually(lambda: plant.get("streams/h")["scans"] - BASELINE)
        started = time.perf_counter()
        eventually(lambda: plant.get("streams/h")["scans"] == BASELINE + UNSEEN)
        rate = (UNSEEN - warm) / (time.perf_counter() - started)
        parts = pd.DataFrame(plant.items("streams/h/parts")[BASELINE:])

    registered = parts.coordinates.notna().to_numpy()
    coordinates = np.array(parts.coordinates[registered].tolist())
    print_table(
        "Kinect frames through Kafka, with the stream's own first model",
        ["registered", "weakest match", "explained by pose", "flagged", "frames a second"],
        [
            [
                f"{registered.mean():.1%}",
                f"{weakest_match(coordinates, unseen.sources[registered]):.3f}",
                f"{pose_share(coordinates, unseen.placements[registered]):.1%}",
                f"{parts.flag.mean():.1%}",
                f"{rate:.0f}",
            ]
        ],
    )

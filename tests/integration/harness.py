"""A stream on an API and a trainer that run inside the test, so that it can order their steps."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from starlette.testclient import TestClient

from varisource.simulate.shapes import SHAPES
from varisource_services.store.database import Database
from varisource_services.training.trainer import Trainer

TOKEN = "test-token-5f2c9e71b04d"
PATH = "/v1/streams/bead"
BASELINE = 60
SETTINGS = {"unit": "mm", "baseline_parts": BASELINE, "method": "pca", "n_sources": 2}
START = datetime(2025, 3, 1, tzinfo=UTC)
HEIGHTS = SHAPES["gasket"].sample(1000, distribution="normal").scans

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def message(number, **changes):
    """Part p<number>, measured that many minutes after START."""
    time = START + timedelta(minutes=number)
    usual = {"part_id": f"p{number}", "measured_at": time.isoformat()}
    return usual | {"z": HEIGHTS[number].tolist()} | changes


def messages(start, stop, **changes):
    return [message(number, **changes) for number in range(start, stop)]


def column(items, name):
    return [item[name] for item in items]


@dataclass
class Bead:
    http: TestClient
    database: Database

    def set_up(self, **changes):
        return self.http.put(PATH, json=SETTINGS | changes)

    def send(self, scans, **envelope):
        response = self.http.post(f"{PATH}/scans", json={"scans": scans, **envelope})
        return response.raise_for_status().json()["items"]

    def get(self, path="", **query):
        return self.http.get(PATH + path, params=query).raise_for_status().json()

    def items(self, path, **query):
        return self.get(path, **query)["items"]

    def replay(self, **request):
        return self.http.post(f"{PATH}/rejections/replay", json=request).raise_for_status().json()

    def train(self):
        return Trainer(self.database).run_one()

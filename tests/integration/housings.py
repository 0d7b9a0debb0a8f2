"""Small simulated depth frames, and a stream of them."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache

import numpy as np
from starlette.testclient import TestClient

from tests.integration.harness import START
from varisource import VariationModel
from varisource.scoring.assessment import SPOT_COLUMNS
from varisource.simulate.kinect import KinectLine
from varisource_schemas.wire import encode_binary
from varisource_services.client import outgoing

PATH = "/v1/streams/housing"
BASELINE = 36
SETTINGS = {"kind": "surface", "baseline_parts": BASELINE, "method": "pca", "n_sources": 1}
POSE_COLUMNS = ["pose_x", "pose_y", "pose_z", "pose_turn", "pose_tilt_x", "pose_tilt_y"]


@cache
def frames():
    """Only one source varies, so that a small baseline can't mistake it."""
    line, rng = KinectLine(200, 150), np.random.default_rng(0)
    scans = [line.scan(np.array([size, 0, 0]), rng) for size in rng.uniform(-1, 1, BASELINE + 4)]
    return [
        replace(scan, part_id=f"h{n}", measured_at=START + timedelta(minutes=n))
        for n, scan in enumerate(scans)
    ]


@cache
def fitted():
    return VariationModel(1, "pca").fit(frames()[:BASELINE])


def packed(scan):
    return encode_binary(outgoing(scan), compress=True)


def assert_as_in_the_library(items, model, scans):
    stored = [[*i["coordinates"], *i["pose"].values(), *i["spot"].values()] for i in items]
    expected = model.assess(scans)[[*model.get_feature_names_out(), *POSE_COLUMNS, *SPOT_COLUMNS]]
    np.testing.assert_allclose(
        np.array(stored, float), expected.astype(float), rtol=1e-6, atol=1e-9
    )


@dataclass
class Housing:
    http: TestClient

    def send(self, message):
        """One binary message, or one as a dict."""
        body = {"json": {"scans": [message]}} if isinstance(message, dict) else {"content": message}
        (outcome,) = self.http.post(f"{PATH}/scans", **body).raise_for_status().json()["items"]
        return outcome

    def get(self, path=""):
        return self.http.get(PATH + path).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(PATH + path, **body).raise_for_status().json()

    def promote(self, model):
        version = self.post("/models", content=model.to_bytes())
        self.post(f"/models/{version['id']}/promote")
        return version

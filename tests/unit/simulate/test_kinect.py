import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from varisource.simulate import housing
from varisource.simulate.kinect import Dent, KinectLine

LINE = KinectLine(320, 240)
PLACE = np.array([15.0, -8.0, 2.0])


def in_part_frame(scan):
    points = scan.views[0].points().reshape(-1, 3)
    points = points[~np.isnan(points[:, 2])] @ LINE.camera[:3, :3].T + LINE.camera[:3, 3]
    return Rotation.from_euler("z", -PLACE[2]).apply(points - [*PLACE[:2], 0])


def test_a_frame_shows_the_part_where_it_was_put_with_the_stated_noise():
    sources = np.array([0.8, -0.5, 0.6])
    x, y, z = in_part_frame(LINE.scan(sources, np.random.default_rng(0), PLACE)).T
    errors = (z - housing.heights(x, y, sources))[(np.abs(x) < 65) & (np.abs(y) < 35)]
    assert abs(errors.mean()) < 0.06
    assert errors.std() == pytest.approx(np.hypot(LINE.noise_mm, 12**-0.5), rel=0.15)


def test_a_seed_gives_the_same_frames():
    first, second = (LINE.sample(2, seed=4).scans[1].views[0].depth for _ in range(2))
    assert first.dtype == np.uint16
    assert np.array_equal(first, second)


def test_planted_faults_have_the_place_and_size_asked_for():
    def points(**fault):
        return in_part_frame(LINE.scan(np.zeros(3), np.random.default_rng(0), PLACE, **fault))

    x, y, z = points(dent=Dent(0, -15, 24, 6)).T
    assert z[np.hypot(x, y + 15) < 4].mean() == pytest.approx(24 - 6, abs=1)
    whole, rest = ((points(missing=share)[:, 2] > 4).sum() for share in (None, 0.2))
    assert rest / whole == pytest.approx(0.8, abs=0.03)

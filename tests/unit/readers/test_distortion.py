import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.readers.surface_files import DEPTH, by_pillow, ply
from varisource import read
from varisource.prepare.surfaces.fusing import Fuser
from varisource.scans import Scan
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import DepthFrame, Intrinsics

CAMERA = {"fx": 10, "fy": 11, "cx": 4, "cy": 3, "depth_unit": "mm"}
TERMS = [-0.2, 0.05, 0.001, -0.002, 0.01]
BY_NAME = dict(zip(("k1", "k2", "p1", "p2", "k3"), TERMS, strict=True))


def pixels_of(points, camera):
    """The projection in OpenCV's manual."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*camera.distortion, *[0] * 8)[:8]
    x, y = points[..., 0] / points[..., 2], points[..., 1] / points[..., 2]
    r2 = x**2 + y**2
    gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    across = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x**2)
    down = y * gain + p1 * (r2 + 2 * y**2) + 2 * p2 * x * y
    return np.stack([down * camera.fy + camera.cy, across * camera.fx + camera.cx])


def up_to(size):
    return st.floats(-size, size)


@pytest.fixture
def with_side_car(tmp_path):
    def write(**keys):
        (tmp_path / "a.json").write_text(json.dumps(keys))

    return write


@given(st.tuples(up_to(0.2), up_to(0.05), up_to(0.005), up_to(0.005), *[up_to(0.02)] * 4))
def test_each_point_projects_back_onto_its_pixel(terms):
    frame = DepthFrame(np.full((24, 32), 700), Intrinsics(40, 41, 15, 12, terms), 1e-3)
    assert_allclose(pixels_of(frame.points(), frame.intrinsics), np.indices((24, 32)), atol=1e-4)


def test_a_recipe_gets_the_corrected_points_and_finds_a_table_among_them():
    frame = DepthFrame(np.full((24, 32), 700), Intrinsics(30, 30, 15, 12, TERMS), 1e-3)
    fuser, scan, points = Fuser(RecipeOptions(), "mm"), Scan(views=[frame]), frame.points()
    assert_allclose(fuser.raw(scan), points.reshape(-1, 3))
    above, _ = fuser.above(scan, np.array([1, 0, 0, -352.0]))
    assert_allclose(above, points[points[..., 0] > 352])


def test_pixels_beyond_the_turn_of_the_polynomial_are_no_readings(read_text, with_side_car):
    with_side_car(**CAMERA, k1=-0.8)  # r - 0.8 r³ is at most 0.43
    reading = read_text(by_pillow(), "a.png")
    rows, columns = np.indices(DEPTH.shape)
    reached = np.hypot((columns - 4) / 10, (rows - 3) / 11) < 0.43
    assert_array_equal(reading[0].views[0].valid, reached)
    assert f"{(~reached).sum()} pixels beyond the lens's calibration" in " ".join(reading.notes)


@pytest.mark.parametrize(
    "lens",
    [
        {"model": "Brown Conrady", "coeffs": TERMS},
        {"model": "distortion.brown_conrady", "coeffs": TERMS},
        {"model": 4, "coeffs": TERMS},
        {"distortion_model": "plumb_bob", "D": TERMS, "model": "D435"},
        {"distortion_coefficients": {"rows": 1, "cols": 5, "data": TERMS}},
        {"distCoeffs": [[*TERMS, *[0] * 9]]},
        {"distortion": {"type": "radtan", "parameters": TERMS}},
        {"distortion": BY_NAME},
        {"lens": BY_NAME | {"serial": 17}},
        BY_NAME | {"lens": "8 mm"},
    ],
)
def test_distortion_is_found_as_calibration_programs_write_it(read_text, with_side_car, lens):
    with_side_car(**CAMERA, **lens)
    reading = read_text(by_pillow(), "a.png")
    assert reading[0].views[0].intrinsics == Intrinsics(10, 11, 4, 3, TERMS)
    assert "lens distortion, corrected: k1 -0.2, k2 0.05, p1 0.001" in " ".join(reading.notes)


@pytest.mark.parametrize(
    "lens",
    [
        {"model": "Inverse Brown Conrady", "coeffs": TERMS},
        {"model": "None", "coeffs": TERMS},
        {"model": "Kannala Brandt4", "coeffs": [0] * 5},
        {"D": TERMS[:4]},
        {"k1": 0.1, "k2": 0.1, "k3": 0.1, "k4": 0.1},
        {"coeffs": [*TERMS, 0, 0, 0, 0.1, 0, 0, 0]},
        {"radial_distortion": [0.1, 0.2], "tangential_distortion": [0, 0]},
        {"radial": [0.1, 0.2], "tangential": [0, 0]},
        {"coeffs": TERMS, "k1": 0.3},
        {"coeffs": "0.1 0.2 0 0 0"},
        {"coeffs": [-90, 0, 0, 0, 0]},
    ],
)
def test_other_distortion_is_refused_unless_no_camera_is_needed(
    refusal, read_text, with_side_car, lens
):
    with_side_car(**CAMERA, **lens)
    assert "lens distortion" in refusal(by_pillow(), "a.png")
    assert read_text(ply(), "a.ply").layout == "cloud"


def test_realsenses_keys_and_terms_of_zero_give_a_pinhole_camera(read_text, with_side_car):
    with_side_car(Fx=10, Fy=11, ppx=4, ppy=3, model="Inverse Brown Conrady", coeffs=[0] * 5)
    (frame,) = read_text(by_pillow(), "a.png", depth_unit="mm")[0].views
    assert frame.intrinsics == Intrinsics(10, 11, 4, 3)


def test_realsenses_keys_may_lie_under_one_name(read_text, with_side_car):
    camera = {"fx": 10, "fy": 11, "ppx": 4, "ppy": 3, "model": "Brown Conrady", "coeffs": TERMS}
    with_side_car(intrinsics=camera, depth_unit="mm", width="8", height="6")
    assert read_text(by_pillow(), "a.png")[0].views[0].intrinsics == Intrinsics(10, 11, 4, 3, TERMS)


def test_a_view_has_the_lens_of_its_entry_or_else_of_its_side_car(tmp_path):
    (folder := tmp_path / "p.views").mkdir()
    for name in "ab":
        (folder / f"{name}.png").write_bytes(by_pillow())
    (folder / "sensor.json").write_text('{"k1": 0.1}')
    entry = CAMERA | {"pose": np.eye(4).tolist()}
    views = [entry | {"file": "a.png", "coeffs": TERMS}, entry | {"file": "b.png"}]
    (folder / "views.json").write_text(json.dumps({"pose_unit": "mm", "views": views}))
    assert [view.intrinsics.distortion for view in read(folder)[0].views] == [(*TERMS,), (0.1,)]

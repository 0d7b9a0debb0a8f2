import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.unit.readers.surface_files import CAMERA, DEPTH, XYZ, by_pillow, ply, tiff
from varisource.errors import ReadError
from varisource.readers import ReadOptions, read
from varisource_schemas.views import Intrinsics

SIDE_CAR = {"fx": 10, "fy": 11, "cx": 4, "cy": 3, "depth_unit": "mm"}
SHIFTED = [[0, -1, 0, 100], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.png", by_pillow()),
        ("a.tif", tiff(byteorder=">")),
        ("a.tif", tiff(compression="zlib", predictor=True, tile=(16, 16))),
        ("a.tiff", by_pillow(form="TIFF", compression="tiff_lzw")),
    ],
    ids=["png", "big-endian", "deflate", "lzw"],
)
def test_a_depth_frame_keeps_its_16_bits(read_text, name, content):
    (frame,) = read_text(content, name, **CAMERA)[0].views
    assert_array_equal(frame.depth, DEPTH, strict=True)
    assert (frame.intrinsics, frame.metres) == (Intrinsics(10, 11, 4, 3), 0.001)


@pytest.mark.parametrize(("unit", "metres"), [("m", 1), ("1/5000 m", 2e-4), ("0.25mm", 2.5e-4)])
def test_the_depth_unit_is_a_length(read_text, unit, metres):
    reading = read_text(by_pillow(), "a.png", **CAMERA | {"depth_unit": unit})
    assert reading[0].views[0].metres == pytest.approx(metres)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no intrinsics and no depth unit"),
        ({"depth_unit": "mm"}, "has no intrinsics. Pass --intrinsics"),
        ({"intrinsics": (1, 1, 0, 0)}, "has no depth unit. Pass --depth-unit"),
        ({"layout": "grid"}, "has no depth unit"),
        (CAMERA | {"depth_unit": "1000"}, "--depth-unit: '1000' is not a length"),
        (CAMERA | {"intrinsics": (0, 1, 0, 0)}, "--intrinsics, fx"),
    ],
)
def test_a_camera_is_never_guessed(read_text, options, message):
    with pytest.raises(ReadError, match=message):
        read_text(by_pillow(), "a.png", **options)


def test_options_win_over_a_frames_side_car_and_that_over_the_folders(tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_bytes(by_pillow())
    (tmp_path / "sensor.json").write_text(json.dumps(SIDE_CAR), "utf-8-sig")
    (tmp_path / "b.json").write_text('{"intrinsic_matrix": [20, 0, 0, 0, 21, 0, 2, 1, 1]}')
    a, b = (scan.views[0] for scan in read(tmp_path, ReadOptions(depth_unit="m")))
    assert (a.intrinsics, b.intrinsics) == (Intrinsics(10, 11, 4, 3), Intrinsics(20, 21, 2, 1))
    assert a.metres == b.metres == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(SIDE_CAR)[:-3], "not valid JSON"),
        (json.dumps(SIDE_CAR | {"fx": "wide"}), "a.json: fx"),
        (json.dumps(SIDE_CAR | {"width": 640, "height": 480}), "are for 640 × 480"),
    ],
)
def test_a_wrong_side_car_is_refused(tmp_path, read_text, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ReadError, match=message):
        read_text(by_pillow(), "a.png")


def test_empty_frames_and_stacks_are_refused(refusal):
    assert "empty frame" in refusal(by_pillow(DEPTH * 0), "a.png", **CAMERA)
    assert "several images" in refusal(tiff(np.stack([DEPTH] * 2)), "a.tif", **CAMERA)


def test_a_photo_is_no_scan_and_a_folder_leaves_it_out(tmp_path, refusal):
    assert "is a picture" in refusal(by_pillow(np.zeros((4, 4, 3), np.uint8)), "a.png")
    (tmp_path / "b.csv").write_text("x,z\n0,1\n1,2\n")
    assert "files left out: a.png" in read(tmp_path).describe()


def test_a_side_car_that_is_used_is_not_said_to_be_left_out(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.png").write_bytes(by_pillow())
    for name in ("sensor", "b", "unrelated"):
        (tmp_path / f"{name}.json").write_text(json.dumps(SIDE_CAR))
    assert "files left out: unrelated.json" in read(tmp_path).describe()


def test_a_rig_s_poses_and_side_car_are_not_said_to_be_left_out(tmp_path):
    (tmp_path / "a.views").mkdir()
    (tmp_path / "a.views" / "top.png").write_bytes(by_pillow())
    poses = {"pose_unit": "mm", "views": [{"file": "top.png", "pose": np.eye(4).tolist()}]}
    (tmp_path / "views.json").write_text(json.dumps(poses))
    (tmp_path / "sensor.json").write_text(json.dumps(SIDE_CAR))
    assert not any("left out" in note for note in read(tmp_path).describe())


def test_a_float_tiff_is_a_height_map(read_text):
    z = np.array([[1.5, -32768, 3], [np.inf, 0, -3.4e38]], np.float32)
    (grid,) = read_text(tiff(z), "a.tif", x_step=0.5, y_step=2)[0].views
    assert_array_equal(grid.z, np.float32([[1.5, np.nan, 3], [np.nan, 0, np.nan]]), strict=True)
    assert (grid.x.tolist(), grid.y.tolist(), grid.metres) == ([0, 0.5, 1], [0, 2], None)


def test_codes_are_masked_before_counts_are_scaled(read_text):
    counts = np.array([[-32768, 100], [0, -50]], np.int16)
    (grid,) = read_text(tiff(counts), "a.tif", layout="grid", depth_unit="2 um")[0].views
    assert_allclose(grid.z * grid.metres, [[np.nan, 2e-4], [0, -1e-4]], rtol=1e-6)


@pytest.fixture
def rig(tmp_path):
    def rig(**changes):
        for part in ("p1.views", "p2.views"):
            (tmp_path / part).mkdir()
            (tmp_path / part / "top.png").write_bytes(by_pillow())
            (tmp_path / part / "side.ply").write_bytes(ply())
        top = {"file": "top.png", "pose": SHIFTED, **SIDE_CAR}
        side = {"file": "side.ply", "pose": SHIFTED, "length_unit": "cm"} | changes
        (tmp_path / "views.json").write_text(json.dumps({"pose_unit": "mm", "views": [top, side]}))
        return tmp_path

    return rig


def test_the_views_of_a_part_make_one_scan(rig):
    root = rig()
    reading = read(root)
    assert [scan.part_id for scan in reading] == ["p1", "p2"]
    frame, cloud = reading[1].views
    assert_array_equal(cloud.xyz, XYZ)
    assert_allclose([frame.pose[0], cloud.pose[0]], [[0, -1, 0, 0.1], [0, -1, 0, 10]])
    assert len(read(root / "p1.views")[0].views) == len(read(root / "*2.views")[0].views) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"file": "back.ply"}, "lacks the view 'back.ply'"),
        ({"file": "../p2.views/side.ply"}, "views.1.file"),
        ({"pose": np.diag([2, 2, 2, 1]).tolist()}, "without scaling"),
        ({"pose": np.transpose(SHIFTED).tolist()}, "the last 0, 0, 0, 1"),
        ({"length_unit": None}, "State its length_unit"),
    ],
)
def test_a_part_is_never_made_of_doubtful_views(rig, changes, message):
    with pytest.raises(ReadError, match=message):
        read(rig(**changes))


def test_a_real_kinect_frame_back_projects_to_pcls_cloud(shared_data):
    stem = shared_data / "kinect" / "frame_20121214T142255.814212"
    (frame,), (cloud,) = (read(f"{stem}{end}")[0].views for end in ("_depth.tiff", ".pcd"))
    assert frame.valid.sum() == 271_575
    assert_allclose(frame.points() * frame.metres, cloud.xyz, rtol=0, atol=1e-6)
    recording = read(shared_data / "kinect" / "*.tiff")
    assert [scan.views[0].intrinsics for scan in recording] == [frame.intrinsics] * 3


def points_on_a_grid():
    y, x = np.mgrid[:20, :24].astype(np.float32)
    return np.stack([x - 5, y + 1, 500 + np.sin(x * y)], axis=2)


@pytest.mark.parametrize("no_reading", [0, np.nan])
@pytest.mark.parametrize(
    "saved",
    [{}, {"byteorder": ">"}, {"compression": "zlib", "tile": (16, 16)}, {"planarconfig": 2}],
)
def test_three_channels_of_floats_are_an_organised_cloud(read_text, saved, no_reading):
    written, expected = points_on_a_grid(), points_on_a_grid()
    written[3:6, :9], expected[3:6, :9] = no_reading, np.nan
    written = np.moveaxis(written, 2, 0) if "planarconfig" in saved else written
    content = tiff(written, photometric="rgb", **saved)
    (cloud,) = read_text(content, "a.tiff", length_unit="m")[0].views
    assert_array_equal(cloud.xyz, expected, strict=True)
    assert cloud.metres == 1


def test_a_folder_of_such_clouds_leaves_out_photos_even_in_floats(tmp_path):
    photo = np.random.default_rng(0).random((20, 24, 3), np.float32)
    for name, values in {"a": points_on_a_grid(), "b": points_on_a_grid(), "rgb": photo}.items():
        (tmp_path / f"{name}.tiff").write_bytes(tiff(values, photometric="rgb"))
    reading = read(tmp_path)
    assert [scan.part_id for scan in reading] == ["a", "b"]
    assert "files left out: rgb.tiff" in reading.describe()


@pytest.mark.parametrize("depth", [DEPTH, DEPTH[..., None], DEPTH.astype(">u2"), DEPTH / 1.0])
def test_an_array_with_a_camera_is_a_depth_frame(tmp_path, depth):
    np.save(tmp_path / "a.npy", depth)
    with pytest.raises(ReadError, match="has no intrinsics"):
        read(tmp_path / "a.npy", ReadOptions(depth_unit="mm"))
    (tmp_path / "a.json").write_text(json.dumps(SIDE_CAR))
    (frame,) = read(tmp_path / "a.npy")[0].views
    assert_array_equal(frame.depth, DEPTH)
    assert (frame.intrinsics, frame.metres) == (Intrinsics(10, 11, 4, 3), 0.001)
    assert len(read(tmp_path / "a.npy", ReadOptions(layout="wide"))) == len(DEPTH)


def test_an_array_of_counts_with_steps_is_a_height_map_in_mm(tmp_path):
    np.save(tmp_path / "a.npy", DEPTH)
    (view,) = read(tmp_path, ReadOptions(depth_unit="2 um", x_step=1, y_step=1))[0].views
    assert_allclose(view.z, DEPTH * 0.002, rtol=1e-6)

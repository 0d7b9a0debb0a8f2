import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from tests.unit.prepare.surfaces.recipes import set_up
from varisource.errors import FitError, ScanMismatchError
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.setup import set_up_surface_recipe
from varisource.scans import Scan
from varisource.simulate import housing
from varisource.simulate.kinect import Dent, KinectLine
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import Cloud, DepthFrame

LINE = KinectLine(320, 240)
TYPICAL = np.zeros(3)


def frame(placement=None, sources=TYPICAL, line=LINE, **faults):
    return line.scan(sources, np.random.default_rng(1), placement, **faults)


def with_depth(scan, change):
    depth = scan.views[0].depth.copy()
    change(depth)
    return Scan(views=(replace(scan.views[0], depth=depth),))


def apart(a, b):
    return np.sqrt(np.nanmean((a - b) ** 2))


def faces(recipe):
    """Not the walls, whose heights are mostly noise until the fit weighs them."""
    return recipe.sampler.normals[recipe.used, 2] > np.cos(np.radians(65))


def add_clutter(depth):
    depth[20:110, 15:85] -= 40


@pytest.fixture(scope="module")
def frames():
    return LINE.sample(24, seed=0)


@pytest.fixture(scope="module")
def recipe(frames):
    return set_up(frames.scans)


@pytest.fixture(scope="module")
def typical(recipe):
    return recipe.stages(frame(np.zeros(3)))


def test_the_table_goes_and_heights_are_measured_from_it(recipe, typical):
    assert recipe.unit == "mm"
    assert (recipe.normals == [0, 0, 1]).all()
    deck = np.abs(recipe.samples[:, :2]).max(axis=1) < 12
    assert np.nanmean(typical.vector[deck]) == pytest.approx(24, abs=0.3)
    assert np.ptp(recipe.samples, axis=0) == pytest.approx([168, 102, 0], abs=12)
    assert len(typical.cropped) < len(typical.raw) / 20


@given(st.floats(-20, 20), st.floats(-20, 20), st.floats(-np.pi, np.pi))
def test_placement_goes_to_the_pose_and_not_to_the_vector(recipe, typical, x, y, angle):
    stages = recipe.stages(frame(np.array([x, y, angle])))
    turn = stages.pose[3] - typical.pose[3] - np.degrees(angle)
    assert abs((turn + 180) % 360 - 180) < 0.5
    assert apart(stages.vector[faces(recipe)], typical.vector[faces(recipe)]) < 0.8
    assert np.isnan(stages.vector).mean() < 0.01


def test_each_source_can_be_read_from_the_vectors(recipe, frames):
    vectors = recipe.prepare(frames.scans).vectors[:, faces(recipe)]
    scores = np.linalg.svd(np.nan_to_num(vectors - np.nanmean(vectors, 0)), False)[0][:, :3]
    sources = frames.sources - frames.sources.mean(axis=0)
    assert (np.linalg.lstsq(scores, sources)[1] < 0.02 * (sources**2).sum(axis=0)).all()


def test_a_scan_gets_the_same_numbers_alone_in_a_batch_and_after_saving(recipe, frames):
    fields, arrays = recipe.state()
    loaded = SurfaceRecipe.from_state(json.loads(json.dumps(fields)), arrays)
    batch, alone = recipe.prepare(frames.scans[:4]), loaded.prepare(frames.scans[3:4])
    np.testing.assert_array_equal(batch.vectors[3], alone.vectors[0])
    np.testing.assert_array_equal(batch.poses[3], alone.poses[0])


def test_a_damaged_recipe_is_refused(recipe):
    fields, arrays = recipe.state()
    for name, array in arrays.items():
        for damaged in (array[None], np.full(array.shape, np.nan)):
            with pytest.raises(ValueError, match=name):
                SurfaceRecipe.from_state(fields, arrays | {name: damaged})
    with pytest.raises(ValueError, match="too large"):
        SurfaceRecipe.from_state(fields, arrays | {"sampler_pitch": np.full(2, 1e-9)})


def test_missing_surface_is_masked_and_the_rest_stays_in_place(recipe, typical):
    rng = np.random.default_rng(0)
    for _ in range(12):
        stages = recipe.stages(LINE.scan(TYPICAL, rng, missing=0.2))
        gaps = KDTree(stages.registered[:, :2]).query(recipe.samples[:, :2])[0] / recipe.step
        masked = np.isnan(stages.vector)
        assert (gaps > 2.2).any()
        assert masked[gaps > 2.2].all()
        assert masked[gaps < 1].mean() < 0.01
        assert apart(stages.vector[faces(recipe)], typical.vector[faces(recipe)]) < 1


def test_a_part_that_a_gap_cuts_in_two_keeps_both_halves(recipe, typical):
    vector = recipe.stages(with_depth(frame(np.zeros(3)), lambda d: d[:, 166:174].fill(0))).vector
    assert np.isnan(vector).mean() < 0.15
    assert apart(vector, typical.vector) < 0.5


def test_a_dent_keeps_its_depth(recipe, typical):
    vector = recipe.stages(frame(np.zeros(3), dent=Dent(width=24, depth=5))).vector
    assert np.nanmin(vector - typical.vector) == pytest.approx(-5, abs=0.7)


def test_what_is_not_the_part_fails_with_a_reason(recipe):
    def block(depth):
        depth[95:145, 135:185] -= 70

    empty = frame(np.array([2000.0, 0, 0]))
    blind = with_depth(empty, lambda depth: depth.fill(0))
    scans = [empty, blind, with_depth(empty, block), frame(missing=0.85), frame()]
    prepared = recipe.prepare(scans)
    assert prepared.failures[0] == prepared.failures[1] == "no part was found on the table"
    assert "won't register" in prepared.failures[2]
    assert "won't register" in prepared.failures[3]
    assert np.isnan(prepared.vectors).all(axis=1).tolist() == [True] * 4 + [False]
    assert np.isnan(prepared.poses[:4]).all()


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 99), st.sampled_from([1, 1e3, 1e38]))
def test_a_scan_of_nonsense_fails_without_raising(recipe, rows, columns, seed, scale):
    values = np.random.default_rng(seed).random((rows, columns, 3)) * scale
    views = Cloud(values), DepthFrame(values[..., 0], LINE.intrinsics, 1e-3)
    assert len(recipe.prepare([Scan(views=(view,)) for view in views]).failures) == 2


def test_a_moved_camera_changes_nothing(recipe, typical):
    stages = recipe.stages(frame(line=KinectLine(320, 240, tilt=(-4, 5))))
    assert apart(stages.vector[faces(recipe)], typical.vector[faces(recipe)]) < 0.8


def test_larger_clutter_and_an_odd_first_part_do_not_become_the_reference(frames, recipe):
    scans = [with_depth(scan, add_clutter) for scan in [frame(missing=0.5), *frames.scans[:9]]]
    cluttered = set_up(scans)
    assert cluttered.reference.size == pytest.approx(recipe.reference.size, rel=0.05)
    assert not cluttered.prepare(scans[1:]).failures


def test_views_fuse_by_their_poses(recipe, typical):
    other = KinectLine(320, 240, tilt=(-15, 10))
    pose = np.linalg.inv(LINE.camera) @ other.camera
    pose[:3, 3] /= 1000
    left = with_depth(frame(np.zeros(3)), lambda depth: depth[:, 165:].fill(0))
    right = with_depth(frame(np.zeros(3), line=other), lambda depth: depth[:, :155].fill(0))
    fused = recipe.stages(Scan(views=(*left.views, replace(right.views[0], pose=pose))))
    assert np.isnan(fused.vector).mean() < 0.02
    assert apart(fused.vector, typical.vector) < 0.7


def test_clouds_of_the_scene_in_metres_give_the_same_part(frames):
    clouds = [Scan(views=(Cloud(s.views[0].points() / 1000),)) for s in frames.scans[:8]]
    recipe = set_up(clouds)
    assert recipe.unit == ""
    assert np.nanmedian(recipe.prepare(clouds).vectors) == pytest.approx(0.024, abs=0.001)


def test_without_registration_position_is_in_the_vector():
    scans = [frame(np.array([x, 0, 0])) for x in np.linspace(-2, 2, 6)]
    prepared = set_up(scans, "cm", registration=False).prepare(scans)
    assert apart(prepared.vectors[0], prepared.vectors[-1]) > 0.15
    assert np.nanmedian(prepared.vectors) == pytest.approx(2.4, abs=0.05)
    assert not prepared.poses.any()


def test_against_a_nominal_mesh_the_vector_is_the_deviation_from_it(frames):
    x, y = np.mgrid[-90:91:1.5, -58:59:1.5]
    vertices = np.stack([x, y, housing.heights(x, y, TYPICAL)], axis=2).reshape(-1, 3)
    index = np.arange(x.size).reshape(x.shape)
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=2)
    faces = trimesh.geometry.triangulate_quads(quads.reshape(-1, 4))
    recipe = set_up(frames.scans[:10], nominal=Cloud(vertices, faces=faces))
    plain, grown = recipe.prepare([frame(), frame(sources=np.array([0, 1, 0]))]).vectors
    assert apart(plain, 0) < 0.6
    assert recipe.samples[np.nanargmax(grown), :2] == pytest.approx([40, 12], abs=8)
    with pytest.raises(FitError, match="in this unit"):
        set_up(frames.scans[:5], nominal=Cloud(vertices / 25.4, faces=faces))


def test_options_and_scans_that_do_not_apply_are_refused(frames, recipe):
    with pytest.raises(FitError, match="level is for profiles"):
        set_up_surface_recipe(frames.scans, RecipeOptions(level="line"), "")
    with pytest.raises(FitError, match="can't be converted to 'N'"):
        set_up(frames.scans, "N")
    with pytest.raises(FitError, match="crop"):
        set_up(frames.scans[:2], crop_z=(0.5, 0.9))
    with pytest.raises(ScanMismatchError, match="is a profile"):
        recipe.prepare([Scan(np.ones(5))])


def test_importing_the_recipe_does_not_load_open3d():
    code = "import sys, varisource.prepare.surfaces.setup; sys.exit('open3d' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

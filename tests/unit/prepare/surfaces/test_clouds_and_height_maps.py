import tracemalloc

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.unit.prepare.surfaces.recipes import set_up
from varisource.errors import FitError
from varisource.scans import Scan
from varisource.simulate import housing
from varisource_schemas.views import Cloud, HeightMap


def tossed(points, rng, noise=0.1, scale=1.0):
    points = Rotation.from_quat(rng.normal(size=4)).apply(rng.normal(points, noise))
    return Scan(views=(Cloud(scale * (points + rng.uniform(-500, 500, 3))),))


def egg(rng, bump=0.0, count=3000):
    """Closed, with no symmetry, and a bump of the given height at +x."""
    way = rng.normal(size=(count, 3))
    way /= np.linalg.norm(way, axis=1, keepdims=True)
    x, y, z = way.T
    radius = 1 + 0.5 * x * y * z + 0.2 * z**3 + 0.2 * y**3 + 0.2 * x * z * z
    return way * [40, 30, 22] * radius[:, None] + bump * way * np.exp(10 * (x - 1))[:, None]


def housing_top(rng, count=4000):
    x, y = rng.uniform([-84, -55], [88, 55], (count, 2)).T
    points = np.column_stack([x, y, housing.heights(x, y, rng.normal(0, 0.2, 3))])
    return points[points[:, 2] > 1]


def height_maps(surface, count=8, size=60):
    axis, rng = np.linspace(-30, 30, size), np.random.default_rng(0)
    maps = [rng.normal(surface(axis, axis[:, None], rng), 0.02) for _ in range(count)]
    return [Scan(views=(HeightMap(z, axis, axis),)) for z in maps]


def block(x, y, rng):
    """40 by 24, with walls that can't be seen from above."""
    angle, (right, up) = rng.uniform(0, 2 * np.pi), rng.uniform(-3, 3, 2)
    place = (x - right + 1j * (y - up)) * np.exp(-1j * angle)
    return 8.0 * ((np.abs(place.real) < 20) & (np.abs(place.imag) < 12))


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_a_closed_part_is_measured_outward_along_its_normals_at_any_scale(scale):
    rng = np.random.default_rng(0)
    recipe = set_up([tossed(egg(rng), rng, scale=scale) for _ in range(8)])
    plain, bumped = recipe.prepare([tossed(egg(rng, b), rng, scale=scale) for b in (0, 3)]).vectors
    assert "along the surface's normals" in recipe.describe()
    assert np.nanstd(plain) / scale < 0.15
    assert np.nanmax(bumped) / scale == pytest.approx(3, abs=0.5)
    a, b, c = (recipe.samples - recipe.samples.mean(axis=0))[recipe.faces].swapaxes(0, 1)
    volume = (np.cross(a, b) * c).sum() / 6 / scale**3
    assert volume == pytest.approx(4 / 3 * np.pi * 40 * 30 * 22, rel=0.2)


def test_a_cloud_of_the_part_alone_keeps_its_flat_top_and_registers_in_part():
    rng = np.random.default_rng(0)
    recipe = set_up([tossed(housing_top(rng), rng) for _ in range(8)])
    assert "no table is removed" in recipe.describe()
    tops = [housing_top(rng) for _ in range(4)]
    prepared = recipe.prepare([tossed(top[top[:, 0] + top[:, 1] > -25], rng) for top in tops])
    whole = recipe.stages(tossed(housing_top(rng), rng)).vector
    assert not prepared.failures
    assert np.nanstd(prepared.vectors - whole, axis=1).max() < 1
    assert "won't register" in recipe.stages(tossed(2 * egg(rng), rng)).failure
    assert "check the part and the unit" in recipe.stages(tossed(tops[0], rng, scale=1e3)).failure


def test_a_symmetric_part_registers():
    rng = np.random.default_rng(0)

    def tube():
        angle, z = rng.uniform([0, -30], [2 * np.pi, 30], (2500, 2)).T
        return tossed(np.column_stack([15 * np.cos(angle), 15 * np.sin(angle), z]), rng)

    prepared = set_up([tube() for _ in range(6)]).prepare([tube() for _ in range(4)])
    assert not prepared.failures
    assert np.nanstd(prepared.vectors) < 0.15
    assert np.isnan(prepared.vectors).mean() < 0.02


def test_a_real_carton_registers_in_any_pose(shared_data):
    from tests.benchmarks.surfaces.carton import cartons

    scans = [Scan(views=(Cloud(cloud),)) for cloud in cartons(14, 0, shared_data)[0]]
    prepared = set_up(scans[:8], max_points=3000).prepare(scans[8:])
    assert not prepared.failures
    assert prepared.vectors.shape[1] <= 3000
    assert np.nanstd(prepared.vectors - np.nanmean(prepared.vectors, axis=0)) < 0.001


def test_scans_of_unrelated_things_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(FitError, match="register to one another"):
        set_up([tossed(egg(rng, count=500) * 2**size, rng) for size in range(5)])


@pytest.mark.parametrize(
    "surface",
    [
        lambda x, y, rng: 3 * np.exp(-((x - rng.normal(0, 2)) ** 2 + y**2) / 40),
        lambda x, y, rng: rng.normal(5, 0.2) * (np.hypot(x, y) < 10),
    ],
)
def test_a_height_map_that_is_all_part_comes_through_unchanged_with_its_holes(surface):
    scans = height_maps(surface)
    recipe = set_up(scans)
    heights = scans[0].views[0].z
    heights[7, 9] = np.nan
    np.testing.assert_allclose(recipe.stages(scans[0]).vector, heights.T.ravel(), atol=1e-5)
    assert "parts stay put" in recipe.describe()


def test_a_large_height_map_is_averaged_in_blocks_and_can_be_cropped():
    scans = height_maps(lambda x, y, rng: 0.1 * x + 0 * y, size=120)
    recipe = set_up(scans, max_points=1000, crop_x=(0, 30))
    assert 600 < len(recipe.samples) <= 1000
    assert recipe.samples[:, 0].min() > 0
    np.testing.assert_allclose(recipe.stages(scans[0]).vector, recipe.samples[:, 0] / 10, atol=0.06)


def test_a_flat_topped_part_on_a_table_is_placed_by_its_outline():
    scans = height_maps(block, count=16, size=100)
    recipe = set_up(scans[:8])
    prepared = recipe.prepare(scans[8:])
    assert "the table is removed" in recipe.describe()
    assert np.ptp(recipe.samples, axis=0) == pytest.approx([39, 23, 0], abs=2)
    assert np.isnan(prepared.vectors).mean() < 0.005
    assert np.nanmax(np.abs(prepared.vectors - 8)) < 0.1


def test_a_large_cloud_needs_under_50_bytes_a_point_and_gets_the_numbers_of_a_small_one():
    rng = np.random.default_rng(0)
    recipe = set_up([Scan(views=(Cloud(housing_top(rng)),)) for _ in range(5)])
    points = np.vstack([housing_top(rng, 500_000), [[400, 0, 0]]]).astype(np.float32)
    small = recipe.prepare([Scan(views=(Cloud(points[:10_000]),))]).vectors
    tracemalloc.start()
    large = recipe.prepare([Scan(views=(Cloud(points),))]).vectors
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / len(points) < 50
    assert np.nanmedian(np.abs(large - small)) < 0.05

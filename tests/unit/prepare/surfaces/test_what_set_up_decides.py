import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.unit.prepare.surfaces.recipes import set_up
from varisource.errors import FitError
from varisource.prepare.surfaces.fusing import Fuser
from varisource.prepare.surfaces.scene_setup import set_up_scene
from varisource.scans import Scan
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, Intrinsics

FUSER = Fuser(RecipeOptions(), "mm")
AXIS = np.arange(-50, 50) * 2.0
X, Y = np.meshgrid(AXIS, AXIS)
ASKEW = Rotation.from_rotvec([0.3, 0.2, 0.1])
VIEWS = {
    "frame": lambda z: DepthFrame(700 - z, Intrinsics(350, 350, 49.5, 49.5), 1e-3),
    "map": lambda z: HeightMap(z, AXIS, AXIS),
    "cloud": lambda z: Cloud(np.column_stack([X.ravel(), Y.ravel(), z.ravel()])),
    "turned cloud": lambda z: Cloud(ASKEW.apply(VIEWS["cloud"](z).xyz)),
}


def scans_of(heights, kind):
    return [Scan(views=(VIEWS[kind](z),)) for z in heights]


def block(angle=0.0, right=0.0):
    place = (X - right + 1j * Y) * np.exp(-1j * angle)
    return 25.0 * ((np.abs(place.real) < 40) & (np.abs(place.imag) < 20))


def boss(right=0.0, height=10.0):
    return height / (1 + np.exp((np.hypot(X - right, Y) - 30) / 2))


@pytest.mark.parametrize("kind", VIEWS)
@pytest.mark.parametrize("noise", [0.3, 0.6])
def test_a_table_whose_readings_mostly_round_to_one_value_is_removed(kind, noise):
    rng = np.random.default_rng(0)
    scans = scans_of([rng.normal(block(angle), noise).round() for angle in range(3)], kind)
    scene = set_up_scene(scans, FUSER)
    assert max(1.4, 3.5 * noise) < scene.clearance < 4
    assert scene.part_points == pytest.approx(800, rel=0.05)


@pytest.mark.parametrize("kind", ["frame", "map"])
def test_rounding_coarser_than_the_spacing_still_averages_to_the_true_height(kind):
    rng = np.random.default_rng(0)
    heights = [rng.normal(block(angle) * 0.612, 0.3).round() * 2 for angle in range(8)]
    axis, lens = AXIS / 2, Intrinsics(700, 700, 49.5, 49.5)
    views = [
        DepthFrame(700 - z, lens, 1e-3) if kind == "frame" else HeightMap(z, axis, axis)
        for z in heights
    ]
    scans = [Scan(views=(view,)) for view in views]
    vectors = set_up(scans, sampling="grid").prepare(scans).vectors
    assert np.isnan(vectors).mean() < 0.02
    assert np.nanmean(vectors) == pytest.approx(30.6, abs=0.1)


def test_a_part_that_takes_in_an_uneven_table_is_refused():
    rng = np.random.default_rng(0)
    ridges = 0.22 * ((X % 40 == 0) | (Y % 40 == 0))
    heights = [rng.normal(np.maximum(boss(x), ridges), 0.02) for x in (-9, 0, 9)]
    with pytest.raises(FitError, match="can't be told from the table"):
        set_up(scans_of(heights, "map"), table=True)


@pytest.mark.parametrize("kind", ["map", "cloud"])
def test_a_fixtured_plate_keeps_its_face_and_the_shift_of_its_boss(kind):
    rng = np.random.default_rng(0)
    recipe = set_up(scans_of([rng.normal(boss(x), 0.05) for x in rng.normal(0, 3, 9)], kind))
    assert "no table is removed; parts stay put" in recipe.describe()
    dent = 0.6 * (np.hypot(X - 70, Y - 70) < 8)
    plain, shifted, dented = recipe.prepare(
        scans_of([boss(), boss(3), boss() - dent], kind)
    ).vectors
    assert np.nanmax(shifted - plain) > 2
    assert np.nanmin(dented - plain) == pytest.approx(-0.6, abs=0.05)


@pytest.mark.parametrize("kind", ["map", "cloud"])
@pytest.mark.parametrize(
    ("thing", "table"),
    [
        (lambda sign: block(angle=0.08 * sign), True),
        (lambda sign: boss(15 * sign), True),
        (lambda sign: block(right=3 * sign), False),
    ],
)
def test_a_plane_is_a_table_if_the_thing_on_it_turns_or_moves_far(kind, thing, table):
    rng = np.random.default_rng(0)
    scans = scans_of([rng.normal(thing(sign), 0.05) for sign in (1, -1, 1, -1)], kind)
    assert set_up_scene(scans, FUSER).has_table == table


def test_sites_form_one_sheet_where_a_source_moves_the_surface_far():
    rng = np.random.default_rng(0)

    def scans(heights):
        return scans_of(
            [rng.normal(h * np.exp(-(X**2 + Y**2) / 1800), 0.1) for h in heights], "map"
        )

    recipe = set_up(scans(np.linspace(4, 16, 12)), sampling="normals")
    top = np.hypot(*recipe.samples[:, :2].T) < 10
    x, y, z = recipe.samples[top].T
    np.testing.assert_allclose(z, 10 * np.exp(-(x**2 + y**2) / 1800), atol=0.3)
    assert recipe.normals[top, 2].min() > 0.97
    low, high = recipe.prepare(scans([7, 13])).vectors[:, top]
    assert np.mean(high - low) == pytest.approx(5.8, abs=0.2)

"""A plate of 100 × 60 mm with two bosses that stay put, and a rib that shifts."""

import json

import numpy as np
import pytest

from tests.benchmarks.measures import pair_sources
from tests.unit.prepare.surfaces.recipes import set_up
from varisource import VariationModel
from varisource.calibration.baseline import choose_baseline
from varisource.errors import FitError
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.progress import silent
from varisource.scans import Scan
from varisource.simulate.surface_family import draw_part
from varisource_schemas.recipe import Region
from varisource_schemas.views import Cloud
from varisource_services.cli import recipes

BOSSES = (-30 + 10j, 32 - 12j)


def plates(count, scatter=(1.0, 2.0), bosses=BOSSES, seed=0):
    """Clouds of the plate alone, the shifts of its rib, and where it lay along x."""
    rng = np.random.default_rng(seed)
    shifts, (xs, ys), scans = rng.normal(0, 0.6, count), rng.normal(0, scatter[0], (2, count)), []
    for shift, x, y in zip(shifts, xs, ys, strict=True):
        place = rng.uniform([-50, -30], [50, 30], (2500, 2)) @ [1, 1j]
        rib = (place.real - 4 - shift) + 1j * (np.abs(place.imag) - 18).clip(0)
        z = 4 * np.exp(-((np.abs(rib) / 5) ** 2))
        z += sum(3 * np.exp(-((np.abs(place - boss) / 6) ** 2)) for boss in bosses)
        z += rng.normal(0, 0.1) * (place.real / 50) ** 2 + rng.normal(0, 0.03, len(z))
        place = place * np.exp(1j * np.radians(rng.normal(0, scatter[1]))) + x + 1j * y
        scans.append(Scan(views=(Cloud(np.column_stack([place.real, place.imag, z])),)))
    return scans, shifts, xs


def followed(recipe, scans, shifts, xs):
    """The share of the rib's shift that the pose takes up."""
    return np.polyfit(shifts, recipe.prepare(scans).poses[:, 0] - xs, 1)[0]


@pytest.mark.parametrize(
    ("scatter", "bosses"), [((1, 2), BOSSES), ((0.5, 1), BOSSES), ((1, 2), ())]
)
def test_the_plate_is_the_datum_and_not_its_rib(scatter, bosses):
    recipe = set_up(plates(16, scatter, bosses)[0])
    assert "parts are registered" in recipe.describe()
    fields, arrays = recipe.state()
    loaded = SurfaceRecipe.from_state(json.loads(json.dumps(fields)), arrays)
    assert abs(followed(loaded, *plates(40, scatter, bosses, seed=1))) < 0.1


def test_a_user_can_make_the_rib_the_datum():
    recipe = set_up(plates(12)[0], datum=[{"x": (-6, 14)}])
    assert "by 1 datum region" in recipe.describe()
    assert followed(recipe, *plates(12, seed=1)) == pytest.approx(1, abs=0.1)


def test_the_command_line_takes_regions_as_ranges():
    options = recipes._choices({"datum": ["x=-50:-20, y=0:30", "z=1:2"]}).options
    assert options.surface.datum == (Region(x=(-50, -20), y=(0, 30)), Region(z=(1, 2)))
    for text in "x=1", "x=1:2,x=3:4", "x=2:1", "x=a:b":
        with pytest.raises(FitError, match="--datum: "):
            recipes._choices({"datum": [text]})


def test_a_datum_that_cannot_be_used_is_refused():
    scans = plates(3)[0]
    with pytest.raises(FitError, match=r"Datum region 2 .* spans x -\d\d.* to \d\d"):
        set_up(scans, datum=[{"x": (0, 20)}, {"y": (200, 300)}])
    with pytest.raises(FitError, match="Turn registration on"):
        set_up(scans, datum=[{"x": (0, 20)}], registration=False)


@pytest.mark.parametrize("scatter", [(1, 2), (0, 0)])
def test_odd_scans_do_not_touch_the_recipe_and_are_named(scatter):
    scans = plates(33, scatter)[0]
    xyz = scans[0].views[0].xyz
    dome = np.column_stack([xyz[:, :2], 25 * np.cos(xyz[:, 0] / 20)])
    odd = [Scan(views=(Cloud(each),)) for each in (xyz / 25.4, xyz * 1000, dome)]
    clean, recipe = set_up(scans[:12]), set_up([*odd, *scans[:12]])
    assert recipe.describe().split(";")[1:] == clean.describe().split(";")[1:]
    assert len(recipe.samples) == pytest.approx(len(clean.samples), rel=0.03)
    assert np.ptp(recipe.sampler.sites[:, 2]) == pytest.approx(4, abs=0.4)
    baseline = choose_baseline([*odd, *scans], recipe, np.random.default_rng(0), silent)
    inches, metres, other = (part.reason for part in baseline.left_out)
    assert "as if it were in inches" in inches
    assert "times the size of the baseline's scans; check the part and the unit" in metres
    assert ("may be another part" if recipe.reference else "a gross outlier") in other


@pytest.mark.slow
def test_a_boss_with_steep_flanks_that_widens_is_a_source():
    part = draw_part(12)
    (size,) = (n for n, cause in enumerate(part.causes) if cause.movement == "size")
    model, unseen = VariationModel(3).fit(part.sample(100, 0).scans), part.sample(40, 1)
    assert pair_sources(model.transform(unseen.scans), unseen.sources)[1][size] > 0.95

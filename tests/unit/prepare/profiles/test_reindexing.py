import numpy as np
import pytest

from tests.benchmarks.measures import squared_error, weakest_match
from varisource import VariationModel
from varisource.errors import FitError
from varisource.prepare.profiles.change_points import find_change_points
from varisource.prepare.profiles.reindexing import Reindexing
from varisource.scans import Scan
from varisource.simulate.shapes import SHAPES, Shape

GASKET = SHAPES["gasket"]
BASELINE, UNSEEN = GASKET.sample(300), GASKET.sample(200, seed=1)


def fit(scans, method="pca", n_sources=2, **recipe):
    return VariationModel(n_sources, method, recipe={"reindex": True} | recipe).fit(scans)


@pytest.fixture(scope="module")
def model():
    return fit(BASELINE.scans)


@pytest.mark.parametrize("n_points", [50, 2000])
def test_change_points_are_where_the_bead_meets_a_tilted_base(n_points):
    shape = Shape(GASKET.formula, 2, n_points, GASKET.noise)
    parts = shape.sample(100)
    flatten, shift = parts.sources.T[:, :, None]
    true = 0.5 + 0.09 * shift + (0.3 + 0.085 * flatten) * [-1, 1]
    base = 2 + 0.3 * shape.x
    np.testing.assert_allclose(find_change_points(shape.x, parts.clean + base), true, atol=0.002)
    assert np.abs(find_change_points(shape.x, parts.scans + base) - true).mean() < 0.01


def test_points_lie_at_equal_steps_along_the_bead():
    shape = Shape(GASKET.formula, 2, 200, 0)
    reindexing = Reindexing(10 * shape.x, np.array([0.0, 1.0]))
    clean = shape.clean(np.zeros((1, 2)))
    heights, positions, flanks = np.split(reindexing.forward(clean)[0], [200, 400])
    # The parabola 0.8 (1 − (u / 0.3)²) has slopes up to 16/3.
    slope = 16 / 3
    length = 0.3 * (np.hypot(1, slope) + np.arcsinh(slope) / slope)
    steps = np.hypot(np.diff(heights), np.diff(positions))
    np.testing.assert_allclose(steps[1:-1], length / 199, rtol=0.01)
    np.testing.assert_allclose(positions[[0, -1]], [0.2, 0.8], atol=1e-3)
    np.testing.assert_allclose(flanks, 0, atol=1e-3)
    np.testing.assert_allclose(reindexing.backward(reindexing.forward(clean)), clean, atol=0.01)


@pytest.mark.parametrize("method", ["pca", "manifold"])
def test_any_method_gives_back_heights_on_the_grid(method):
    plain = fit(BASELINE.scans, reindex=False)
    assert squared_error(fit(BASELINE.scans, method), UNSEEN) < 0.5 * squared_error(plain, UNSEEN)


def test_readouts_are_measured_on_the_scans_own_x(model):
    coordinates = model.transform(UNSEEN.scans)
    assert weakest_match(coordinates, UNSEEN.sources) > 0.95
    index = np.abs(np.corrcoef(coordinates.T, UNSEEN.sources[:, 1])[-1, :2]).argmax()
    leading = model.sources_[index].readouts[0]
    assert leading.kind == "shift"
    assert leading.amount == pytest.approx(0.09 * 49 / np.sqrt(3), rel=0.2)


@pytest.mark.parametrize("gap", [slice(0, 5), slice(20, 30), slice(0, 50, 10), slice(20, 50)])
def test_the_missing_share_is_that_of_the_scan(model, gap):
    gappy = UNSEEN.scans[:5].copy()
    gappy[:, gap] = np.nan
    assessed = model.assess(gappy)
    np.testing.assert_allclose(assessed.missing, np.isnan(gappy).mean(), atol=0.005)


def test_empty_and_flat_parts_are_flagged(model):
    parts = np.full((3, 50), np.nan)
    parts[1, 7], parts[2] = 0.5, 0
    assert model.assess(parts).flag.all()


def test_a_fault_beside_the_bead_is_still_seen(model):
    dented = UNSEEN.scans[:20].copy()
    dented[:, :3] -= 0.6
    assert model.assess(dented).flag.mean() > 0.9


def test_a_saved_model_scores_each_part_alike_by_itself(model):
    loaded = VariationModel.from_bytes(model.to_bytes())
    singly = np.vstack([loaded.transform(scan[None]) for scan in UNSEEN.scans[:10]])
    np.testing.assert_allclose(singly, model.transform(UNSEEN.scans)[:10], atol=1e-9)


def test_curves_of_varying_length_keep_their_lengths():
    ends = np.random.default_rng(0).integers(0, 30, len(BASELINE.scans))
    scans = [Scan(np.append(z, np.zeros(n))) for z, n in zip(BASELINE.scans, ends, strict=True)]
    recipe = fit(scans, n_sources=3).recipe_
    vectors = recipe.prepare(scans).vectors
    np.testing.assert_allclose(recipe.lengths(vectors), 49 + ends)
    curves = recipe.curves(vectors)
    np.testing.assert_array_equal((~np.isnan(curves)).sum(axis=1), 50 + ends)
    assert np.abs(curves[:, :50] - BASELINE.scans).mean() < 0.02


def test_too_few_points_are_refused():
    with pytest.raises(FitError, match="at least 12 points"):
        fit(BASELINE.scans[:, 20:28])

import numpy as np
import pytest
from scipy.stats import kurtosis, skew

from tests.benchmarks.family import figures, recover_drawn
from varisource.simulate.family import (
    DEVELOPMENT_SEEDS,
    REPORT_SEEDS,
    DrawnShape,
    Feature,
    draw_shape,
)

BEAD = Feature("bead", place=0.3, size=0.5, width=0.05)
STEP = Feature("step", place=0.7, size=1.0, width=0.02)


@pytest.fixture(scope="module")
def shapes():
    return [draw_shape(seed) for seed in DEVELOPMENT_SEEDS[:60]]


def plain(*causes, **more):
    return DrawnShape(1001, (0.0, 0.0), (BEAD, STEP), causes, **more)


def test_no_reported_shape_is_one_to_develop_on():
    assert len(REPORT_SEEDS) == 60
    assert not set(REPORT_SEEDS) & set(DEVELOPMENT_SEEDS)


def test_a_seed_gives_the_same_shape_and_parts():
    assert draw_shape(3) == draw_shape(3) != draw_shape(4)
    np.testing.assert_array_equal(*(draw_shape(3).sample(5, seed=1).scans for _ in range(2)))


def test_a_part_too_plain_for_its_causes_gives_way_to_another():
    assert draw_shape(990).n_sources >= 2


def test_the_family_spans_what_it_says(shapes):
    assert {len(shape.features) for shape in shapes} == {2, 3, 4, 5}
    assert {shape.n_sources for shape in shapes} == {2, 3, 4, 5, 6}
    assert len({feature.kind for shape in shapes for feature in shape.features}) == 10
    assert all(100 <= shape.n_points <= 400 for shape in shapes)
    assert sum(shape.textured for shape in shapes) == 30
    assert 30 < sum(shape.distribution == "normal" for shape in shapes) < 55
    assert 0.1 < np.mean([len(cause) == 2 for shape in shapes for cause in shape.causes]) < 0.3
    sizes = [np.linalg.norm(shape.effects(), axis=1) for shape in shapes]
    assert 20 < max(each.max() / each.min() for each in sizes) < 30


def test_every_cause_can_be_read_through_the_noise(shapes):
    for shape in shapes:
        parts = shape.measure(np.zeros((300, shape.n_sources)), np.random.default_rng(0))
        misread = (parts.scans - parts.clean) @ np.linalg.pinv(shape.effects())
        assert misread.std(axis=0).max() < 0.125


def test_a_features_cause_moves_that_feature_alone():
    shape = plain({(0, "place"): 0.1}, {(0, "size"): 0.2, (0, "width"): -0.2})
    typical, moved, narrowed = shape.clean(np.array([[0.0, 0], [1, 0], [0, 1]]))
    assert shape.x[moved[:600].argmax()] == pytest.approx(0.4)
    assert narrowed[:600].max() == pytest.approx(0.6)
    assert narrowed[:600].sum() == pytest.approx(1.2 * 0.8 * typical[:600].sum())
    np.testing.assert_allclose(moved[650:], typical[650:], atol=1e-9)


def test_the_whole_parts_causes_move_every_feature():
    shape = plain({(None, "shift"): 0.05}, {(None, "gain"): 0.1}, {(None, "tilt"): 0.2})
    typical, shifted, gained, tilted = shape.clean(np.vstack([np.zeros(3), np.eye(3)]))
    np.testing.assert_allclose(shifted[50:], typical[:-50], atol=1e-9)
    np.testing.assert_allclose(gained, 1.1 * typical)
    np.testing.assert_allclose(tilted - typical, np.linspace(-0.1, 0.1, 1001), atol=1e-9)


@pytest.mark.parametrize(
    ("distribution", "skewness", "excess"),
    [("normal", 0, 0), ("skewed", 1, 1.5), ("uniform", 0, -1.2)],
)
def test_sources_are_standardised(distribution, skewness, excess):
    shape = DrawnShape(2, (0.0, 0.0), (), ({(None, "level"): 1.0},), distribution)
    sources = shape.sample(100_000).sources[:, 0]
    moments = sources.mean(), sources.std(), skew(sources), kurtosis(sources)
    assert moments == pytest.approx((0, 1, skewness, excess), rel=0.1, abs=0.03)


def test_texture_is_shared_by_ten_neighbours_and_thrice_as_large_on_a_flank():
    parts = plain({}, noise=0.01, textured=True).sample(4000)
    noise = parts.scans - parts.clean
    assert noise[:, 700].std() / noise[:, 900].std() == pytest.approx(3, rel=0.07)
    covariances = noise[:, 880:921].T @ noise[:, 900] / len(noise) / 0.01**2
    assert covariances.sum() == pytest.approx(1 + 10, rel=0.15)


def test_the_benchmark_counts_a_lost_source(monkeypatch):
    level, hidden = {(None, "level"): 0.1}, {(None, "tilt"): 0.0}
    shape = DrawnShape(100, (0.0, 0.0), (BEAD,), (level, hidden), noise=0.01)
    monkeypatch.setattr("tests.benchmarks.family.draw_shape", lambda seed: shape)
    reached = {measure: value for measure, (_, value) in figures(recover_drawn("pca", 0)).items()}
    assert reached["Weakest match, median"] == "0.000"
    assert reached["Right count"] == "0% (0 of 1)"
    assert reached["Sources below 0.9 that are not called uncertain"] == "100% (1 of 1)"
    assert reached["Sources whose 6σ move reads right"] == "50% (1 of 2)"

import numpy as np
import pytest

from tests.unit.models.fitted import UNSEEN, fit
from varisource.errors import VarisourceError
from varisource.measures import mean_squared_tvcs, midpoint_tvcs, reflected_tvcs, tangents, vss
from varisource.models.compute import to_tensor


class Surface:
    """Stands in for a fitted model with two sources, whose parts are given as coordinates."""

    n_sources_ = 2
    x_ = np.arange(3)
    recipe_ = type("Recipe", (), {"points": x_})

    def __init__(self, formula):
        self.formula = formula
        self.sources_ = [type("Source", (), {"sigma": sigma}) for sigma in (1, 3)]

    def transform(self, X):
        return np.array(X, dtype=float)

    def inverse_transform(self, V):
        return np.column_stack(self.formula(*V.T))


# Its tangents are (1, 0, 0) and (2b, 1, 0).
BENT = Surface(lambda a, b: (a + b**2, b, 0 * a))


def test_midpoint_tvcs_is_the_absolute_cosine_at_the_middle_of_the_range():
    # The middle is b = −3/8, where the second tangent is (−3/4, 1, 0).
    assert midpoint_tvcs(BENT, [[0, -0.75], [0, 0], [1, 0]]) == pytest.approx(3 / 5)


def test_mean_squared_tvcs_averages_over_the_parts_that_can_be_scored():
    parts = [[0, 0], [0, 0.5], [5, 1], [np.nan, np.nan]]
    assert mean_squared_tvcs(BENT, parts) == pytest.approx((0 + 1 / 2 + 4 / 5) / 3)


def test_reflection_exposes_orthogonal_mixes_of_a_rise_and_a_shift():
    separate = Surface(lambda a, b: (a - b, a, a + b))
    mixed = Surface(lambda a, b: (a, 0 * a, b))
    assert reflected_tvcs(separate, [[0, 0]]) == pytest.approx(0, abs=1e-9)
    assert midpoint_tvcs(mixed, [[0, 0]]) == pytest.approx(0, abs=1e-9)
    assert reflected_tvcs(mixed, [[0, 0]]) == pytest.approx(1)
    assert reflected_tvcs(mixed, [[0, 0]], mirror=[1, 0, 2]) == pytest.approx(0, abs=1e-9)


def test_reflected_tvcs_is_never_below_the_plain_one():
    assert reflected_tvcs(BENT, [[0, 0.5]]) == pytest.approx(0.5**0.5)


def test_vss_is_in_degrees_under_the_best_pairing_and_ignores_signs():
    true = np.tile([[0, -2, 0], [3, 0, 0]], (2, 1, 1))
    assert vss(BENT, [[0, 0], [0, 0.5]], true) == pytest.approx((0 + 0 + 0 + 45) / 4, abs=1e-4)


def test_inputs_of_the_wrong_shape_are_refused():
    with pytest.raises(VarisourceError, match=r"\(1, 2, 3\), got \(1, 1, 3\)"):
        vss(BENT, [[0, 0]], np.ones((1, 1, 3)))
    with pytest.raises(VarisourceError, match="each of the 3 points once"):
        reflected_tvcs(BENT, [[0, 0]], mirror=[0, 0, 1])


def test_principal_components_are_orthogonal():
    assert mean_squared_tvcs(fit("pca"), UNSEEN.scans) == pytest.approx(0, abs=1e-12)


def test_a_networks_tangents_point_along_its_exact_ones():
    model = fit("nlpca", updates=300)
    coordinates = model.transform(UNSEEN.scans[:20])
    codes = to_tensor(model.scale_.codes(coordinates))
    exact = model.autoencoder_.decoder.with_tangents(codes)[1].numpy()[:, model.scale_.order]
    assert vss(model, UNSEEN.scans[:20], exact) < 0.01
    assert tangents(model, coordinates).shape == (20, 2, 50)

import numpy as np
import pytest
from sklearn.decomposition import PCA

from varisource import VariationModel
from varisource.simulate.shapes import SHAPES

HEIGHTS = SHAPES["gasket"].sample(600, distribution="normal").scans


@pytest.fixture(scope="module")
def summary():
    return VariationModel(2, "pca").fit(HEIGHTS[:300]).summary_


def test_the_curve_is_what_another_pca_leaves_of_fresh_parts(summary):
    fresh = HEIGHTS[300:]
    for count, share in enumerate(summary.pca_curve, 1):
        pca = PCA(count).fit(HEIGHTS[:300])
        left = np.mean((fresh - pca.inverse_transform(pca.transform(fresh))) ** 2)
        assert share == pytest.approx(left / fresh.var(axis=0).mean(), rel=0.2)
    assert len(summary.pca_curve) == 6


@pytest.mark.parametrize("dropouts", [0, 0.1])
def test_a_pca_model_lies_on_the_curve(dropouts):
    lost = np.random.default_rng(0).random(HEIGHTS[:200].shape) < dropouts
    summary = VariationModel(2, "pca").fit(np.where(lost, np.nan, HEIGHTS[:200])).summary_
    assert summary.pca_curve[1] == pytest.approx(summary.unexplained, rel=0.05)


def test_scans_of_few_points_get_a_short_curve():
    summary = VariationModel(1, "pca").fit(HEIGHTS[:60, 15:35:5]).summary_
    assert len(summary.pca_curve) == 3
    assert summary.pca_curve == sorted(summary.pca_curve, reverse=True)

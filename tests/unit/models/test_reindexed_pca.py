import numpy as np
import pytest

from tests.benchmarks.measures import weakest_match
from tests.unit.models.fitted import BASELINE, UNSEEN, fit, share_of_pca_error
from varisource import VariationModel
from varisource.errors import FitError


@pytest.fixture(scope="module")
def model():
    return fit("reindexed-pca")


def test_reindexing_makes_the_gasket_nearly_linear(model):
    assert share_of_pca_error(model) < 0.35
    assert weakest_match(model.transform(UNSEEN.scans), UNSEEN.sources) > 0.95


def test_a_gap_over_a_change_point_is_filled_first(model):
    gappy = UNSEEN.scans.copy()
    gappy[:, 7:13] = np.nan
    assert weakest_match(model.transform(gappy), UNSEEN.sources) > 0.93


def test_three_points_are_too_few():
    with pytest.raises(FitError, match="at least 12 points, and these have 3"):
        fit("reindexed-pca", BASELINE.scans[:, 20:23])


def test_scans_are_not_reindexed_twice():
    with pytest.raises(FitError, match="Use the method pca"):
        VariationModel(2, "reindexed-pca", recipe={"reindex": True}).fit(BASELINE.scans)


def test_it_has_no_options():
    with pytest.raises(FitError, match="takes none"):
        fit("reindexed-pca", updates=5)

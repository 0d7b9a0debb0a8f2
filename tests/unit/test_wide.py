"""Vectors of many thousands of points, which are condensed before any method sees them."""

import tracemalloc

import numpy as np
import pytest

from tests.benchmarks.measures import weakest_match
from varisource import Scan, VariationModel
from varisource.errors import ScanMismatchError
from varisource.numerics.batching import WIDE_FEATURES, Rows, point_variances

X = np.linspace(0, 1, WIDE_FEATURES + 8)

pytestmark = pytest.mark.slow


def beads(count, seed, dropouts=0.0):
    rng = np.random.default_rng(seed)
    shift, height = sources = rng.uniform(-1, 1, (2, count, 1))
    clean = (1 + 0.15 * height) * np.exp(-(((X - 0.5 - 0.1 * shift) / 0.1) ** 2))
    scans = (clean + rng.normal(0, 0.05, clean.shape)).astype(np.float32)
    scans[rng.random(scans.shape) < dropouts] = np.nan
    return scans, sources[:, :, 0].T


@pytest.fixture(scope="module")
def model():
    return VariationModel().fit(beads(500, 0, dropouts=0.03)[0])


def test_noise_among_many_points_is_not_taken_for_a_source(model):
    scans, sources = beads(300, 1, dropouts=0.03)
    assert model.n_sources_ == 2
    assert weakest_match(model.transform(scans), sources) >= 0.97


def test_the_limit_on_so_steady_a_residual_holds_for_new_parts(model):
    assert model.assess(beads(1000, 2, dropouts=0.03)[0]).flag.mean() <= 0.006


def test_a_saved_model_scores_each_part_the_same_alone(model):
    scans = beads(3, 3, dropouts=0.1)[0]
    again = VariationModel.from_bytes(model.to_bytes())
    alone = np.vstack([again.transform(scan[None]) for scan in scans])
    np.testing.assert_allclose(alone, model.transform(scans), atol=1e-9)


def test_a_fit_does_not_copy_the_table():
    """Batches and samples take a fixed amount, so it is the growth that shows a copy."""

    def peak(scans):
        tracemalloc.start()
        try:
            VariationModel(2, "pca").fit(scans)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    scans = beads(2400, 0)[0]
    assert peak(scans) - peak(scans[:1200]) < 0.5 * scans[1200:].nbytes


def test_variances_by_batches_are_numpys():
    table = 1e6 + beads(600, 0, dropouts=0.2)[0].astype(float)
    found = point_variances(Rows(table, np.arange(600)))
    np.testing.assert_allclose(found, np.nanvar(table, axis=0, ddof=1), rtol=1e-6)


def test_a_scan_of_another_layout_is_named_by_its_row_among_all(model):
    scans = [Scan(np.zeros(len(X)))] * 40 + [Scan(np.zeros(len(X) + 1))]
    with pytest.raises(ScanMismatchError, match="Part 41 has"):
        model.assess(scans)

import numpy as np
import pytest
import torch

from tests.unit.models.fitted import BASELINE, UNSEEN, fit, share_of_pca_error, split, training
from varisource.errors import FitError
from varisource.models.nlpca import FiveLayers


@pytest.fixture(scope="module")
def model():
    return fit("nlpca", updates=1500)


def test_it_follows_the_curved_surface_that_pca_cuts_across(model):
    assert share_of_pca_error(model) < 0.15


def test_a_gap_barely_moves_the_coordinates(model):
    gappy = UNSEEN.scans.copy()
    gappy[:, 20:26] = np.nan
    whole = model.transform(UNSEEN.scans)
    assert ((model.transform(gappy) - whole).std(axis=0) < 0.1 * whole.std(axis=0)).all()


def test_the_error_is_the_sum_of_squares_over_the_total_variance():
    parts = split()
    network = FiveLayers.start(parts, 2, 5, training().rng)
    model = network.model.for_scoring()
    residuals = UNSEEN.scans - model.decode(model.encode(UNSEEN.scans))
    expected = (residuals**2).sum(axis=1).mean() / BASELINE.scans.var(axis=0, ddof=1).sum()
    assert float(network.error(network.watched)) == pytest.approx(expected, rel=1e-4)


def test_the_unit_of_the_scans_changes_nothing():
    millimetres, micrometres = (fit("nlpca", k * BASELINE.scans, updates=50) for k in (1, 1000))
    # Both sources move along x, so they count in samples.
    np.testing.assert_allclose(
        micrometres.transform(1000 * UNSEEN.scans), millimetres.transform(UNSEEN.scans), atol=1e-4
    )
    np.testing.assert_allclose(
        micrometres.inverse_transform(micrometres.transform(1000 * UNSEEN.scans)),
        1000 * millimetres.inverse_transform(millimetres.transform(UNSEEN.scans)),
        atol=0.1,
    )


def test_it_finds_the_number_of_sources_when_not_told():
    model = fit("nlpca", n_sources=None, updates=100)
    assert model.n_sources_ == 2
    one, two, three = model.summary_.error_curve[:3]
    assert one - two > 5 * abs(two - three)


def test_limits_come_from_parts_that_the_weights_never_saw():
    noise = np.random.default_rng(0).normal(size=(30, 200))
    assert fit("nlpca", noise, updates=300).summary_.unexplained > 0.95


@pytest.mark.parametrize("method", ["nlpca", "deep"])
def test_the_global_random_state_is_left_alone(method):
    before = torch.get_rng_state()
    fit(method, updates=40)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden": 5}, "Unknown method option 'hiden'. This method takes .*hidden"),
        ({"hidden": 0}, "'hidden' can't be used: .* greater than 0"),
        ({"learning_rate": float("nan")}, "'learning_rate' can't be used"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(FitError, match=message):
        fit("nlpca", **options)

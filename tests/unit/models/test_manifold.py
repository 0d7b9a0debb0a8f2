import numpy as np
import pytest

from tests.benchmarks.measures import weakest_match
from tests.unit.models.fitted import UNSEEN, fit, share_of_pca_error
from varisource.errors import FitError
from varisource.simulate.shapes import SHAPES


def test_it_places_and_rebuilds_parts_that_isomap_never_saw():
    model = fit("manifold")
    assert weakest_match(model.transform(UNSEEN.scans), UNSEEN.sources) > 0.93
    assert share_of_pca_error(model) < 0.1


def test_it_unrolls_the_roll():
    roll = SHAPES["roll"]
    model, unseen = fit("manifold", roll.sample(1500).scans, units=60), roll.sample(300, seed=1)
    assert weakest_match(model.transform(unseen.scans), unseen.sources) > 0.95


def test_ica_turns_two_equal_sources_onto_the_axes():
    rng = np.random.default_rng(0)
    sources = rng.uniform(-1, 1, (600, 2))
    sources = sources @ np.linalg.inv(np.linalg.cholesky(np.cov(sources.T))).T
    scans = sources @ np.linalg.qr(rng.normal(size=(20, 2))).Q.T + rng.normal(0, 0.01, (600, 20))
    assert weakest_match(fit("manifold", scans, units=20).transform(scans), sources) > 0.98


@pytest.mark.parametrize("method", ["manifold", "tied"])
def test_more_sources_than_the_parts_have_are_refused(method):
    scans = np.linspace(0, 1, 60)[:, None] * np.arange(8)
    with pytest.raises(FitError, match="Ask for fewer"):
        fit(method, scans)

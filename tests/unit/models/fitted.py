"""Small seeded fits for the tests of the published methods."""

import numpy as np

from tests.benchmarks.measures import squared_error
from varisource import VariationModel
from varisource.models.base import Training
from varisource.models.compute import to_tensor
from varisource.models.held_out import Split
from varisource.models.principal_components import fit_basis
from varisource.simulate.shapes import SHAPES

GASKET = SHAPES["gasket"]
BASELINE = GASKET.sample(500, seed=1)
UNSEEN = GASKET.sample(300, seed=2)


def fit(method, scans=BASELINE.scans, n_sources=2, **options):
    return VariationModel(n_sources, method, method_options=options).fit(scans)


def share_of_pca_error(model):
    return squared_error(model, UNSEEN) / squared_error(fit("pca"), UNSEEN)


def training(seed=0):
    return Training(None, np.random.default_rng(seed), GASKET.x)


def split():
    basis, seen = fit_basis(to_tensor(BASELINE.scans), np.random.default_rng(0))
    return Split(basis, seen, to_tensor(UNSEEN.scans))

"""What every method promises, whatever it does inside."""

import numpy as np
import pytest
from sklearn.base import clone

from varisource import Scan, VariationModel, load
from varisource.errors import FitError
from varisource.models.methods import METHODS
from varisource.simulate.shapes import SHAPES

GASKET = SHAPES["gasket"]
SEEN, UNSEEN = (GASKET.sample(200, seed).scans for seed in (0, 1))
QUICK = {name: {"updates": 600} for name in ("nlpca", "alternating", "regularized", "deep")}


@pytest.fixture(scope="module", params=METHODS)
def model(request):
    return VariationModel(2, request.param, method_options=QUICK.get(request.param)).fit(SEEN)


def test_it_explains_most_of_unseen_parts(model):
    rebuilt = model.inverse_transform(model.transform(UNSEEN))
    assert rebuilt.shape == UNSEEN.shape
    assert ((rebuilt - UNSEEN) ** 2).mean() < 0.25 * UNSEEN.var(axis=0).mean()
    residuals = np.sqrt(((rebuilt - UNSEEN) ** 2).mean(axis=1))
    np.testing.assert_allclose(model.assess(UNSEEN).residual, residuals, rtol=0.01)


def test_coordinates_are_centred_scaled_arc_lengths_ordered_by_size(model):
    def travelled(start, end):
        path = model.inverse_transform(np.linspace(start, end, 100))
        return np.sqrt((np.diff(path, axis=0) ** 2).mean(axis=1)).sum()

    coordinates = model.transform(SEEN)
    np.testing.assert_allclose(coordinates.mean(axis=0), 0, atol=1e-9)
    amounts = [source.readouts[0].amount for source in model.sources_]
    np.testing.assert_allclose(coordinates.std(axis=0, ddof=1), amounts, rtol=0.02)
    first, second = np.diag(amounts)
    assert travelled(-first, first) >= travelled(-second, second)
    assert travelled(-first, first) == pytest.approx(2 * travelled(0 * first, first), rel=0.1)


def test_a_part_scores_the_same_alone_in_a_batch_and_as_a_scan(model):
    batch = UNSEEN[:20].copy()
    batch[::2, 10:12] = np.nan
    together = model.transform(batch)
    alone = np.vstack([model.transform([Scan(z)]) for z in batch])
    np.testing.assert_allclose(alone, together, atol=1e-7)


def test_a_few_dropouts_barely_move_a_part(model):
    gappy = UNSEEN.copy()
    gappy[:, [7, 31]] = np.nan
    moved = np.abs(model.transform(gappy) - model.transform(UNSEEN))
    assert np.median(moved) < 0.05 * model.sources_[1].sigma


def test_good_parts_pass_and_a_part_without_its_bead_does_not(model):
    assert model.assess(UNSEEN).flag.mean() <= 0.03
    unread = np.where(np.abs(GASKET.x - 0.5) < 0.2, np.nan, UNSEEN[0])
    assert model.assess(np.stack([np.zeros(50), unread])).flag.all()


def test_a_saved_model_loads_to_the_same_scores(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.assess(UNSEEN).equals(model.assess(UNSEEN))
    assert loaded.get_params() == model.get_params()


@pytest.mark.slow
def test_the_same_seed_gives_the_same_model(model):
    assert clone(model).fit(SEEN).to_bytes() == model.to_bytes()


def test_an_unknown_option_is_refused(model):
    with pytest.raises(FitError, match="Unknown method option 'colour'"):
        clone(model).set_params(method_options={"colour": 1}).fit(SEEN)

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.dissertation.data import Roll, roll_tangents
from tests.unit.models.fitted import UNSEEN, fit, share_of_pca_error, split, training
from varisource.errors import FitError
from varisource.measures import vss
from varisource.models import regularized
from varisource.models.nlpca import FiveLayers
from varisource.models.penalties import correlation_penalty, kurtosis_penalty, tangent_penalty
from varisource.models.regularized import RegularizedOptions, objective


def test_each_penalty_enters_the_objective_with_its_own_weight():
    network = FiveLayers.start(split(), 3, 5, training().rng)
    codes = network.model.encoder(network.seen)
    expected = (
        network.error(network.seen)
        + 2 * tangent_penalty(network.model.decoder.with_tangents(codes)[1])
        + 3 * correlation_penalty(codes)
        + 5 * kurtosis_penalty(codes)
    )
    options = RegularizedOptions(tangent=2, correlation=3, kurtosis=5)
    assert float(objective(network, options, network.seen)) == pytest.approx(float(expected))


def test_with_no_weight_on_any_penalty_it_is_nlpca():
    plain = fit("regularized", updates=50, tangent=0, correlation=0, kurtosis=0)
    expected = fit("nlpca", updates=50).transform(UNSEEN.scans)
    np.testing.assert_array_equal(plain.transform(UNSEEN.scans), expected)


@pytest.mark.slow
def test_the_penalties_separate_the_small_rolls_sources():
    roll = Roll().sample(np.random.default_rng(0), side=40)
    plain, penalised = (
        vss(fit(method, roll.scans, updates=2500), roll.scans, roll_tangents(roll.sources))
        for method in ("nlpca", "regularized")
    )
    assert penalised < min(5, plain / 2)


@pytest.mark.slow
def test_it_can_train_in_turns():
    assert share_of_pca_error(fit("regularized", updates=2000, alternate=True)) < 0.5
    with pytest.raises(FitError, match="first turns"):
        fit("regularized", updates=100, alternate=True, lead_epochs=50)
    with pytest.raises(FitError, match="unless 'alternate'"):
        fit("regularized", lead_epochs=5)


def search_with(monkeypatch, judge, **search):
    """Run the search with `judge(options)` as each trial's error and penalties."""
    trials, train = [], regularized._try

    def judged(options, *rest):
        error, penalties = judge(options)
        trials.append(replace(train(options, *rest), error=error, penalties=penalties))
        return trials[-1]

    monkeypatch.setattr(regularized, "_try", judged)
    model = fit("regularized", updates=5, search=search or True)
    (chosen,) = (trial.options for trial in trials if trial.model is model.autoencoder_)
    return chosen, [trial.options for trial in trials]


def test_the_search_takes_the_lowest_error_under_the_thresholds(monkeypatch):
    def judge(options):
        error = options.tangent + options.correlation + options.kurtosis
        return error, (0.005 / options.tangent, 0, 0)

    chosen, tried = search_with(monkeypatch, judge, rounds=1)
    assert len(tried) == 8
    assert (chosen.tangent, chosen.correlation, chosen.kurtosis) == (0.1, 0.01, 0.001)


def test_the_search_strengthens_the_weights_when_nothing_passes(monkeypatch):
    chosen, _ = search_with(monkeypatch, lambda o: (o.tangent, (0.05 / o.tangent, 0, 0)))
    assert chosen.tangent == pytest.approx(1)


def test_the_search_goes_beyond_the_end_of_a_range(monkeypatch):
    levels = {"tangent": [1], "correlation": [1], "kurtosis": [1], "hidden": [4, 8]}
    chosen, tried = search_with(
        monkeypatch, lambda o: (abs(o.hidden - 18), (0, 0, 0)), rounds=5, **levels
    )
    assert [options.hidden for options in tried] == [4, 8, 16, 32]
    assert chosen.hidden == 16


def test_a_search_ends_with_uncorrelated_codes_or_says_why_not():
    search = {"tangent": [0.1], "correlation": [0, 1], "kurtosis": [0.1], "rounds": 1}
    model = fit("regularized", updates=300, search=search | {"thresholds": [0.1, 0.01, 0.1]})
    assert abs(np.corrcoef(model.transform(UNSEEN.scans).T)[0, 1]) < 0.2
    with pytest.raises(FitError, match="None of 2 settings"):
        fit("regularized", updates=5, search=search | {"thresholds": [1e-9] * 3})

from dataclasses import fields

import numpy as np
import pytest
from scipy import stats

from varisource.calibration.in_control import InControl
from varisource.calibration.limits import Limits
from varisource.numerics.tails import shared_rate, upper_limit
from varisource.scoring.statistics import Scores
from varisource_schemas.sizes import DEFAULT_FLAG_RATE


@pytest.mark.parametrize("count", [30, 200, 3000])
@pytest.mark.parametrize("statistic", [stats.chi2(2), stats.chi2(50), stats.lognorm(0.3)])
def test_the_limit_keeps_near_its_rate_for_any_size_of_baseline(count, statistic):
    rng = np.random.default_rng(0)
    limits = [upper_limit(statistic.rvs(count, random_state=rng), 0.00135) for _ in range(120)]
    rate = statistic.sf(limits).mean()
    assert rate < 0.002
    assert rate > 0.0003 or count < 200  # a tiny baseline is meant to get wide limits


def test_a_heavy_tail_gets_a_limit_further_out():
    rng, statistic = np.random.default_rng(0), stats.gengamma(2, 0.5)  # a skewed source, squared
    limits = [upper_limit(statistic.rvs(1000, random_state=rng), 0.001) for _ in range(60)]
    assert statistic.sf(limits).mean() < 0.002


def test_statistics_that_rise_together_share_their_false_flags():
    one, other = np.random.default_rng(0).normal(size=(2, 3000))
    assert shared_rate([one, 2 * one], 0.002) == pytest.approx(0.002)
    assert shared_rate([one, other], 0.002) == pytest.approx(0.001, rel=0.05)


def fitted(coordinates, rng):
    count = len(coordinates)
    blank = {each.name: np.zeros(count) for each in fields(Scores)}
    residual, local = rng.random((2, count))
    own = {"coordinates": coordinates, "straight": coordinates, "blur": None}
    own |= {"standardised": residual, "local": local, "strays": np.full((count, 5), np.nan)}
    scores = Scores(**blank | own)
    return Limits.fit(scores, scores, coordinates, False, DEFAULT_FLAG_RATE, InControl(sources=[]))


def test_t2_allows_for_a_covariance_from_few_parts():
    rng = np.random.default_rng(0)
    new = rng.normal(size=(5000, 3))
    all_limits = [fitted(rng.normal(size=(60, 3)), rng) for _ in range(60)]
    assert np.mean([(each.t2_of(new) > each.t2).mean() for each in all_limits]) < DEFAULT_FLAG_RATE


def test_a_skewed_source_gets_skewed_chart_limits():
    rng = np.random.default_rng(0)
    ((low, high),) = fitted(rng.gamma(2, size=(3000, 1)), rng).sources
    assert -0.5 < low < 0.2
    assert 7 < high < 11

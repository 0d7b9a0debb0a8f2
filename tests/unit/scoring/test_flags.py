import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from varisource import Scan, VariationModel, find_alarms
from varisource.calibration.limits import Limits
from varisource.errors import FitError, RetrainingNeededError, VarisourceError
from varisource.scoring.local_on_profiles import ProfileLocalResidual
from varisource.scoring.variance_inflation import VarianceInflation
from varisource.validation import validate
from varisource_schemas.views import HeightMap

X = np.linspace(0, 1, 120)
BEAD, TILT = np.exp(-(((X - 0.5) / 0.2) ** 2)), X - 0.5
NOISE = 0.01


def beads(count, seed, noise=NOISE, height=1.0):
    rng = np.random.default_rng(seed)
    heights, tilts = rng.normal([[height], [0]], [[0.1], [0.05]], (2, count))[:, :, None]
    return heights * BEAD + tilts * TILT + noise * rng.normal(size=(count, len(X)))


def as_scans(table):
    return [Scan(z, X[: len(z)]) for z in table]


def dent(at, width, depth):
    return -depth * np.exp(-(((X - at) / width) ** 2))


def fit(table):
    return VariationModel(2, "pca", unit="mm").fit(as_scans(table))


def dents_in(assessed):
    found = [re.search(r"a dent (\S+) mm deep at x = ([\d.]+)", r) for r in assessed.reason]
    return np.array([each.groups() for each in found if each], dtype=float)


@pytest.fixture(scope="module")
def model():
    return fit(beads(1000, 0))


@pytest.mark.parametrize(("width", "depth"), [(0.012, 0.06), (0.03, 0.04)])
def test_a_dent_is_flagged_with_its_place_and_depth(model, width, depth):
    assessed = model.assess(beads(200, 1) + dent(0.81, width, depth))
    dents = dents_in(assessed)
    assert len(dents) > 190
    assert np.median(dents[:, 0]) == pytest.approx(depth, rel=0.3)
    assert np.median(np.abs(dents[:, 1] - 0.81)) < width
    assert len(dents) == (assessed.local > model.limits_.local).sum()
    assert (assessed.residual > model.limits_.residual).mean() < 0.9


def test_a_dent_that_a_source_would_follow_has_its_whole_depth(model):
    dents = dents_in(model.assess(beads(50, 1) + dent(0.5, 0.06, 0.3)))
    assert len(dents) >= 48
    assert np.median(dents[:, 0]) == pytest.approx(0.3, rel=0.1)


def test_a_dent_is_found_among_dropouts(model):
    table = beads(200, 1) + dent(0.81, 0.03, 0.06)
    table[np.random.default_rng(0).random(table.shape) < 0.3] = np.nan
    dents = dents_in(model.assess(table))
    assert len(dents) > 190
    assert np.median(dents[:, 0]) == pytest.approx(0.06, rel=0.3)


def test_statistics_that_see_nothing_do_not_bury_a_faint_dent(model):
    assessed = model.assess(np.vstack([beads(1000, 1), beads(1000, 2) + dent(0.81, 0.012, 0.04)]))
    dented = np.arange(2000) >= 1000
    best = roc_auc_score(dented, assessed.local)
    assert 0.9 < best < 0.99
    assert roc_auc_score(dented, assessed.severity) > best - 0.03
    # Three statistics, each within 1σ on 68% of good parts, and with its limit at 3.3σ.
    assert (assessed.severity[~dented] < 1 / 3.3).mean() == pytest.approx(0.68**3, abs=0.06)


def test_severity_keeps_rising_far_beyond_the_limit(model):
    depths = np.geomspace(0.05, 5000, 9)[:, None]
    assert (np.diff(model.assess(beads(1, 1) + dent(0.81, 0.02, depths)).severity) > 0).all()


def test_each_place_is_judged_by_its_own_noise():
    noise = np.where(X < 0.2, 5 * NOISE, NOISE)
    model = fit(beads(600, 0, noise))
    assert model.assess(beads(3000, 1, noise)).flag.mean() < 0.008
    assert model.assess(beads(100, 2, noise) + dent(0.81, 0.02, 0.06)).flag.mean() > 0.95


def test_noise_that_neighbours_share_is_no_dent():
    def smooth(count, seed):
        white = np.random.default_rng(seed + 9).normal(0, NOISE, (count, len(X) + 5))
        return beads(count, seed, 0) + sum(white[:, n : n + len(X)] for n in range(6)) / 2

    assert fit(smooth(600, 0)).assess(smooth(3000, 1)).flag.mean() < 0.008


def test_what_continues_a_short_curve_is_no_dent():
    def cut(table):
        return [z[: 100 + n % 21] for n, z in enumerate(table)]

    assessed = fit(cut(beads(300, 0))).assess(
        as_scans([beads(1, 1)[0, :100] + dent(0.83, 0.01, 1)[:100]])
    )
    assert dents_in(assessed)[0, 1] <= X[99] + 1e-3


def test_dropouts_do_not_make_a_good_part_look_worse(model):
    table = beads(4000, 1)
    table[np.random.default_rng(0).random(table.shape) < 0.4] = np.nan
    allowing = model.limits_.model_copy(update={"missing": 0.7, "gap": 0.9})
    assessed = model.with_limits(allowing).assess(table)
    blamed = assessed.reason.str.contains("don't explain").sum()
    assert 2 * blamed < (assessed.residual > allowing.residual).sum()
    assert assessed.flag.mean() < 0.006


def test_a_source_that_a_gap_hides_is_not_held_against_the_part():
    def bumps(count, seed):
        rng = np.random.default_rng(seed)
        size = rng.normal(0, 0.02, (count, 1))
        return (
            rng.normal(1, 0.1, (count, 1)) * BEAD
            + size * dent(0.9, 0.03, 1)
            + rng.normal(0, NOISE, (count, len(X)))
        )

    model, table = fit(bumps(600, 0)), bumps(1000, 1)
    table[:, np.abs(X - 0.9) < 0.065] = np.nan
    assessed = model.assess(table)
    assert (assessed.t2 > model.limits_.t2).mean() > 0.03
    assert assessed.reason.str.contains("unusual coordinates").mean() < 0.01


def test_variance_inflation_follows_a_misfit_on_one_side_of_one_source():
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(3000, 2))
    misfit = np.sqrt(1 + 0.5 * (codes[:, 0] - 1).clip(0) ** 4) * rng.normal(1, 0.05, 3000)
    inflation = VarianceInflation.fit(codes, misfit[None])[0](
        np.array([[0, 0], [2.5, 0], [-2.5, 0], [0, 9]])
    )
    np.testing.assert_allclose(inflation[0], [1, 1.88, 1, 3], rtol=0.05)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(3, 70), st.sampled_from([1e-20, 1, 1e20]), st.floats(0, 0.3))
def test_a_strength_depends_on_neither_the_unit_nor_the_other_parts(points, unit, lost):
    rng = np.random.default_rng(points)
    residuals = np.where(rng.random((40, points)) < lost, np.nan, rng.normal(size=(40, points)))
    together = ProfileLocalResidual.fit(lambda: [residuals], 1)[0].strengths(residuals)
    scaled = ProfileLocalResidual.fit(lambda: np.split(unit * residuals, 2), unit)[0]
    alone = [scaled.strengths(unit * part[None])[0] for part in residuals]
    np.testing.assert_allclose(alone, together, rtol=1e-4)


def test_new_limits_follow_a_deliberate_change(model):
    before = model.limits_
    chosen, later = (beads(n, n, 1.3 * NOISE, height=1.25) for n in (500, 3000))
    moved = model.with_limits(model.take_limits(chosen))
    validate(moved)
    assert model.limits_ is before
    assert model.assess(later).flag.mean() > 0.5
    assert moved.assess(later).flag.mean() < 0.008
    assert moved.limits_.reference.sources[0].mean == pytest.approx(moved.limits_.centre[0])
    assert moved.limits_.residual == pytest.approx(1.3 * before.residual, rel=0.1)


def test_new_limits_learn_the_new_shape_and_still_find_dents(model):
    def after(count, seed):
        return beads(count, seed, height=1.6) + dent(0.3, 0.1, 0.1)

    limits = Limits.model_validate(model.take_limits(after(300, 1)).model_dump(mode="json"))
    moved = VariationModel.from_bytes(model.with_limits(limits).to_bytes())
    assert moved.assess(after(2000, 2)).flag.mean() < 0.008
    dents = dents_in(moved.assess(after(100, 3) + dent(0.81, 0.03, 0.04)))
    assert len(dents) >= 95
    assert np.median(dents, axis=0) == pytest.approx([0.04, 0.81], abs=0.01)
    back = moved.with_limits(model.limits_)
    assert back.assess(beads(50, 4)).equals(model.assess(beads(50, 4)))


def test_a_new_source_of_variation_gets_a_new_model_in_one_step():
    def after(count, seed):
        sizes = np.random.default_rng(seed + 9).normal(size=count)
        return beads(count, seed) + np.outer(sizes, dent(0.15, 0.05, 0.03))

    old = VariationModel().fit(beads(300, 0))
    with pytest.raises(RetrainingNeededError):
        old.take_limits(after(300, 1))
    new = old.rebaseline(after(300, 1))
    assert (old.source_numbers_, new.source_numbers_) == ([1, 2], [1, 2, 3])
    assert new.assess(after(100, 2) + dent(0.81, 0.03, 0.04)).flag.mean() > 0.95


@pytest.mark.parametrize("rate", [0.0005, 0.02])
def test_the_flag_rate_is_a_setting(rate):
    model = VariationModel(2, "pca", flag_rate=rate).fit(beads(3000, 0))
    assert model.assess(beads(20_000, 1)).flag.mean() == pytest.approx(rate, abs=rate / 4 + 3e-4)


@pytest.mark.parametrize("rate", [0, 0.5, "1%", np.nan])
def test_a_flag_rate_out_of_range_is_refused(rate):
    with pytest.raises(FitError, match=r"from 0\.00001 to 0\.05"):
        VariationModel(flag_rate=rate).fit(beads(40, 0))


def test_only_a_flagged_part_lies_above_the_limit_that_was_applied(model):
    table = beads(3000, 1, 1.15 * NOISE, height=1.15)
    table[::2, 40:60] = np.nan
    assessed = model.with_limits(
        model.limits_.model_copy(update={"gap": 1.0, "missing": 0.5})
    ).assess(table)
    above = (assessed.t2 > assessed.t2_limit) | (assessed.residual > assessed.residual_limit)
    above |= assessed.local > model.limits_.local
    assert above.equals(assessed.flag)
    assert (assessed.residual[~assessed.flag] > model.limits_.residual).any()


def test_a_part_far_out_on_a_source_gets_no_dent_that_it_does_not_have():
    def shifted(count, seed, mean=0.0):
        rng = np.random.default_rng(seed)
        places = 0.5 + 0.01 * rng.normal(mean, 1, (count, 1))
        return np.exp(-(((X - places) / 0.15) ** 2)) + rng.normal(0, NOISE / 2, (count, len(X)))

    model = VariationModel(1, "pca", unit="mm").fit(as_scans(shifted(500, 0)))
    assessed = model.assess(shifted(100, 1, mean=8))
    assert (assessed.local > model.limits_.local).mean() > 0.9
    assert assessed.reason.str.contains("unusual coordinates").all()
    assert not assessed.reason.str.contains("dent|bump").any()


def test_new_limits_leave_out_unscored_parts_and_gross_outliers(model):
    chosen = beads(200, 1)
    spoilt = np.vstack([chosen, np.full(len(X), np.nan), 5 * BEAD, BEAD + dent(0.3, 0.05, 0.5)])
    assert model.take_limits(spoilt).t2 == pytest.approx(model.take_limits(chosen).t2)
    assert model.take_limits(spoilt).local == pytest.approx(model.take_limits(chosen).local)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (beads(20, 1), "Too few parts: 20"),
        (beads(0, 1), "Too few parts: 0"),
        (np.repeat(beads(2, 1), 30, axis=0), "Too few parts: 2 after leaving out 58"),
        (
            beads(60, 1) + np.outer(np.sin(range(60)), dent(0.3, 0.05, 0.3)),
            "no longer describes.*retrain",
        ),
        (beads(60, 1) * np.nan, "Too few parts: 0 after leaving out 60 .* no readings"),
        (np.vstack([beads(40, 1), beads(60, 1) * np.nan]), "can score only 40 of these 100"),
    ],
)
def test_new_limits_are_refused_with_the_cause(model, parts, cause):
    with pytest.raises(FitError, match=cause):
        model.take_limits(parts)


def test_limits_for_other_sources_are_refused(model):
    with pytest.raises(VarisourceError, match="for 1 sources"):
        model.with_limits(VariationModel(1, "pca").fit(beads(40, 0)).limits_)


def test_a_surface_takes_new_limits_and_keeps_its_spot():
    across = np.linspace(-1, 1, 24)
    boss = np.exp(-4 * (across[:, None] ** 2 + across**2))

    def plates(count, seed, dented=0.0):
        rng = np.random.default_rng(seed)
        heights = rng.normal(3, 0.2, (count, 1, 1)) * boss + rng.normal(0, 0.02, (count, 24, 24))
        heights[:, 4:7, 4:7] -= dented
        return [Scan(views=(HeightMap(z, 12 * across, 12 * across),)) for z in heights]

    model = VariationModel(1, "pca").fit(plates(120, 0))
    model = VariationModel.from_bytes(
        model.with_limits(model.take_limits(plates(60, 1))).to_bytes()
    )
    validate(model)
    assert model.assess(plates(100, 2)).flag.mean() <= 0.02
    assessed = model.assess(plates(10, 3, dented=0.2))
    assert assessed.reason.str.contains("a dent .* y = ").all()
    assert assessed.spot_depth.median() == pytest.approx(-0.2, rel=0.15)


def test_a_gross_part_is_flagged_where_the_fit_turns_back_on_itself():
    x, rng = np.linspace(0, 12, 60), np.random.default_rng(1)

    def ridges(count, taller=0):
        place, height, depth = rng.normal(size=(3, count, 1)) * [[[0.08]], [[0.05]], [[0.04]]]
        ridge = (1.5 + height + taller) * np.exp(-0.5 * ((x - 4 - place) / 0.9) ** 2)
        groove = (0.8 + depth) * np.exp(-0.5 * ((x - 9) / 0.6) ** 2)
        return ridge - groove + rng.normal(0, 0.004, (count, len(x)))

    model = VariationModel(3, "pca").fit(ridges(500))
    blind = model.limits_.model_copy(update={"t2": 1e9, "residual": 1e9, "local": 1e9})
    model = VariationModel.from_bytes(model.with_limits(blind).to_bytes())
    gross = ridges(50, taller=0.5)
    gross[::2, 20:23] = np.nan
    assert set(model.assess(gross).reason.str.split("; ").str[0]) == {
        "a shape far outside the baseline's range"
    }
    assert model.assess(ridges(5000)).flag.mean() <= 0.001


def test_a_line_that_always_has_some_empty_scans_raises_no_alarm_for_them():
    def with_empty(table, seed):
        table[np.random.default_rng(seed).random(len(table)) < 0.08] = np.nan
        return as_scans(table)

    model, scans = (
        VariationModel(2, "pca").fit(with_empty(beads(500, 0), 0)),
        with_empty(beads(3000, 1), 1),
    )
    kinds = [each.finding.diagnosis.kind for each in find_alarms(model, scans, model.assess(scans))]
    assert "unscored" not in kinds

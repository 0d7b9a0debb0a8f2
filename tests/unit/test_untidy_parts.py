"""Baselines and tables as they really come must not give wrong results in silence."""

import numpy as np
import pandas as pd
import pytest

from varisource import RecipeOptions, Scan, VariationModel, VarisourceError

X = np.linspace(-4, 4, 81)


def beads(count, seed, x=X):
    rng = np.random.default_rng(seed)
    shift, height = rng.normal([0, 2], [0.12, 0.05], (count, 2)).T[:, :, None]
    return height * np.exp(-((x - shift) ** 2) / 2) + rng.normal(0, 0.005, (count, np.shape(x)[-1]))


@pytest.mark.parametrize("share", [0.03, 0.3])
@pytest.mark.slow
def test_spikes_in_the_baseline_do_not_hide_a_dent(share):
    rng, baseline = np.random.default_rng(0), beads(200, 0)
    rows = np.arange(round(200 * share))
    baseline[rows, rng.integers(81, size=len(rows))] += rng.choice([-1.5, 1.5], len(rows))
    model = VariationModel().fit(baseline)
    assert [source.name for source in model.sources_] == ["Peak further right", "Peak higher"]
    assert model.assess(beads(20, 1) - 0.3 * np.exp(-((X / 0.3) ** 2))).flag.all()


def test_a_narrow_feature_of_the_part_is_not_taken_for_spikes():
    with_pin = beads(200, 0) + (np.arange(81) == 10)
    assert not VariationModel(method="pca").fit(with_pin).recipe_.options.despike


@pytest.mark.slow
def test_copied_rows_do_not_tighten_the_limits():
    model = VariationModel().fit(np.repeat(beads(100, 0), 5, axis=0))
    assert model.summary_.baseline_parts == 100
    assert model.assess(beads(500, 1)).flag.mean() <= 0.02


def test_a_gap_over_the_bead_is_flagged_though_dropouts_are_common():
    rng = np.random.default_rng(0)

    def scans(count, seed, hole):
        x = X + rng.uniform(-0.04, 0.04, (count, 81))
        z = np.where(
            (rng.random(x.shape) < 0.05) | (np.abs(x) < hole), np.nan, beads(count, seed, x)
        )
        return [Scan(*each) for each in zip(z, x, strict=True)]

    model = VariationModel(2, "pca").fit(scans(200, 0, hole=0))
    assert model.assess(scans(50, 1, hole=1.2)).reason.str.contains("one gap hides").all()
    assert model.assess(scans(300, 2, hole=0)).flag.mean() <= 0.02


def test_a_tilted_pose_does_not_leak_into_the_alignment():
    rng = np.random.default_rng(0)
    scans = [Scan(z + rng.normal(0, 0.05) * X, X + rng.normal(0, 0.3)) for z in beads(200, 0)]
    recipe = RecipeOptions(align="shape", level="line", crop=(-3, 3))
    first = VariationModel(method="pca", recipe=recipe).fit(scans).sources_[0]
    assert first.name == "Peak higher"
    assert first.share > 0.9


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(beads(100, 0), columns=[f"{x:.1f}" for x in X])


@pytest.fixture(scope="module")
def model(frame):
    return VariationModel(2, "pca", unit="mm").fit(frame)


def test_a_frames_headers_are_its_positions(model, frame):
    np.testing.assert_allclose(model.x_, X, atol=1e-9)
    np.testing.assert_allclose(model.transform(frame.iloc[:, ::-1]), model.transform(frame))
    assert model.assess(frame.set_axis(X + 1, axis=1)).flag.all()


@pytest.mark.parametrize("prefix", ["", "z", "z-"])
def test_a_tag_in_a_frame_is_never_a_sample(prefix):
    frame = pd.DataFrame(beads(50, 0)).add_prefix(prefix).assign(cavity=2)
    with pytest.raises(VarisourceError, match="'cavity' is not a sample"):
        VariationModel().fit(frame)


def test_every_kind_of_missing_value_is_a_dropout(model, frame):
    hidden = np.arange(81) == 40
    expected = model.transform(np.where(hidden, np.nan, frame))
    masked = np.ma.array(frame.to_numpy(), mask=np.tile(hidden, (100, 1)))
    for table in (masked, list(masked), frame.astype("Float64").mask(masked.mask)):
        np.testing.assert_allclose(model.transform(table), expected)

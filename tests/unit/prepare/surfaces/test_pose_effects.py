from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import diags_array

from varisource import VariationModel
from varisource.numerics.dropouts import noise_weights, principal_patterns, scores_on
from varisource.prepare.surfaces.pose_effects import PoseEffects
from varisource.scans import Scan
from varisource_schemas.views import HeightMap

X = np.linspace(-1, 1, 600)
KERNEL = diags_array([1.0] * 5, offsets=range(-2, 3), shape=(600, 600), format="csr")
RIGID = np.sin(20 * X)[:, None]


def vectors(count, strength, seed):
    """With a source ten times the bias, and samples that half of the turns hide."""
    rng = np.random.default_rng(seed)
    turn = rng.uniform(-np.pi, np.pi, (count, 1))
    inputs = np.hstack(
        [0.3 * np.cos(turn), 0.3 * np.sin(turn), turn, rng.normal(0, 0.1, (count, 2))]
    )
    bias = strength * np.cos(2 * turn + 3 * X)
    values = rng.normal(0, 10, (count, 1)) * X**2 + bias + rng.normal(0, 0.2, (count, len(X)))
    return inputs, np.where((turn > 0) & (X > 0.8), np.nan, values), bias


def test_the_bias_is_learnt_without_the_source_and_limits_see_it_as_new_parts_do():
    inputs, values, bias = vectors(200, 1.0, 0)
    effects, unseen = PoseEffects.fit(inputs, values, KERNEL, RIGID)
    new_inputs, new_values, new_bias = vectors(200, 1.0, 1)
    old, new = unseen - bias, effects.bias(new_inputs, new_values) - new_bias
    assert (
        np.corrcoef(effects.bias(inputs, values)[:, 0] - bias[:, 0], values[:, 0])[0, 1] ** 2 < 0.1
    )
    # Along the source's own pattern, so small a bias can't be told from chance.
    source = X[:500] ** 2 / np.linalg.norm(X[:500] ** 2)
    old, new = (np.std(e[:, :500] - np.outer(e[:, :500] @ source, source)) for e in (old, new))
    assert new < 0.1
    assert old > 0.9 * new


def test_nothing_is_learnt_where_the_pose_has_no_effect_or_hardly_varies():
    assert PoseEffects.fit(*vectors(200, 0.0, 0)[:2], KERNEL, RIGID) is None
    inputs, values, _ = vectors(200, 1.0, 0)
    assert PoseEffects.fit(inputs / 1000, values, KERNEL, RIGID) is None


def test_a_sensor_that_reads_slopes_high_from_one_side_gives_no_source():
    rng, axis = np.random.default_rng(0), np.linspace(-30, 30, 61)
    turns, heights, scans = rng.uniform(-np.pi, np.pi, 80), rng.normal(4, 0.2, 80), []
    for turn, height in zip(turns, heights, strict=True):
        place = (axis + 1j * axis[:, None]) * np.exp(-1j * turn)
        z = (
            8
            + 3 * np.exp(-(np.abs(place + 9) ** 2) / 40)
            + height * np.exp(-(np.abs(place - 8) ** 2) / 20)
        )
        z += 1.5 * np.gradient(z, axis=1).clip(0) ** 2 + rng.normal(0, 0.02, z.shape)
        z = np.where(
            (np.abs(place.real) < 20) & (np.abs(place.imag) < 12),
            z,
            z * 0 + rng.normal(0, 0.02, z.shape),
        )
        scans.append(Scan(views=(HeightMap(z, axis, axis),)))
    model = VariationModel(1, "pca").fit(scans[:60])
    recipe = VariationModel.from_bytes(model.to_bytes()).recipe_
    assert "the way a part lies" in recipe.describe()

    def left(recipe):
        design = np.column_stack([np.ones(20), heights[60:]])
        return np.linalg.lstsq(design, np.nan_to_num(recipe.prepare(scans[60:]).vectors))[1]

    assert np.quantile(left(recipe), 0.95) < 0.3 * np.quantile(
        left(replace(recipe, pose_effects=None)), 0.95
    )


def leading_variances(values):
    return np.linalg.svd(values - values.mean(axis=0), compute_uv=False)[:4] ** 2 / len(values)


def test_jitter_and_a_sources_look_from_each_side_go_and_a_real_movement_stays():
    rng, slope, inputs = np.random.default_rng(0), RIGID.T, vectors(300, 0.0, 0)[0]
    (source, jitter), side = rng.normal(size=(2, 300, 1)), 5 * inputs[:, :1]
    values = source * X**2 + 0.2 * source * side * np.cos(9 * X) + 0.03 * jitter * slope
    values += rng.normal(0, 0.02, values.shape)
    found = PoseEffects.fit(inputs[:150], values[:150], KERNEL, RIGID)[0]
    before, after = values[150:], values[150:] - found.bias(inputs[150:], values[150:])
    assert leading_variances(before)[2] > 20 * leading_variances(before)[3]
    assert leading_variances(after)[1] < leading_variances(before)[1] / 50
    assert leading_variances(after)[2] < 2 * leading_variances(before)[3]
    assert leading_variances(after)[0] == pytest.approx(leading_variances(before)[0], rel=0.02)
    assert np.abs(found.bias(inputs[:1], slope)).max() < 0.2


def test_samples_that_are_often_hidden_make_no_pattern_of_their_own():
    _, values, _ = vectors(100, 0.0, 0)
    centred = values - np.nanmean(values[:, :1]) * X**2
    scores = scores_on(principal_patterns(centred, 4), centred)
    assert scores[:, 1].var() < 2 * scores[:, 3].var()


def test_a_faint_source_stays_whole_beside_a_larger_ones_look_of_the_same_size():
    rng, inputs = np.random.default_rng(0), vectors(400, 0.0, 0)[0]
    large, faint = rng.normal(size=(2, 400, 1))
    values = large * (X < 0) * (1 + inputs[:, :1] * np.cos(9 * X)) + 0.15 * faint * (X > 0)
    values += rng.normal(0, 0.02, values.shape)
    found = PoseEffects.fit(inputs[:200], values[:200], KERNEL, RIGID)[0]
    after = values[200:] - found.bias(inputs[200:], values[200:])
    assert np.corrcoef(after[:, X > 0].mean(axis=1), faint[200:, 0])[0, 1] > 0.999
    assert leading_variances(after)[2] < leading_variances(after)[1] / 50


def test_noisy_flanks_are_weighed_down_and_a_small_source_is_not():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 600)) * np.where(X < -0.5, 30, 1)
    values[:, -60:] += 4 * rng.normal(size=(100, 1))
    weights = noise_weights(values)
    assert weights[:100].max() < 0.06
    assert weights[-60:].min() > 0.8

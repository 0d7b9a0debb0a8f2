"""The default method on surfaces: a template that moves in the plane."""

import dataclasses

import numpy as np
import pytest
import torch
from scipy.special import expit

from tests.benchmarks.measures import pair_sources
from varisource import Scan, VariationModel
from varisource.models.relief.autoencoder import ReliefAutoencoder
from varisource.models.relief.fitting import without_echoes
from varisource.models.relief.template import Relief
from varisource.simulate.kinect import KinectLine
from varisource_schemas.views import HeightMap

Y, X = np.mgrid[:36, :60].astype(float)
NOISE = 0.04


def plates(causes, seed):
    """A rib shifts by 1 mm a σ and a boss widens, on a plate that bows and twists as much."""
    shift, size, bow, twist = np.asarray(causes, float).T[:, :, None, None]
    rib = 4 * np.exp(-(((X - 36 - shift) / 3) ** 2)) * expit(13 - np.abs(Y - 18))
    boss = 3 * expit((6 + 0.3 * size - np.hypot(X - 13, Y - 15)) / 0.8)
    warp = 0.2 * bow * ((X / 30 - 1) ** 2 - 1 / 3) + 0.18 * twist * (X / 30 - 1) * (Y / 18 - 1)
    heights = np.random.default_rng(seed).normal(rib + boss + warp, NOISE)
    return [Scan(views=(HeightMap(z, X[0], Y[:, 0]),)) for z in heights]


CAUSES = np.random.default_rng(0).normal(size=(300, 4))
NEW = plates(CAUSES[200:], 1)


@pytest.fixture(scope="module")
def model():
    return VariationModel(unit="mm").fit(plates(CAUSES[:200], 0))


def test_each_plain_movement_is_a_source_and_is_named(model):
    pairs, matches = pair_sources(model.transform(NEW), CAUSES[200:])
    assert isinstance(model.autoencoder_, ReliefAutoencoder)
    assert model.n_sources_ == 4 and matches.min() > 0.98
    shift, size, bow, twist = (model.sources_[n].readouts[0] for n in pairs)
    assert (shift.kind, size.kind[:4], bow.kind, twist.kind) == ("move_x", "size", "bow_x", "twist")
    assert [*shift.at, *size.at] == pytest.approx([36, 18, 13, 15], abs=2)


def test_a_shift_far_beyond_the_baseline_reads_true_and_leaves_only_noise(model):
    column = pair_sources(model.transform(NEW), CAUSES[200:])[0][0]
    usual, moved = (model.assess(plates([[shift, 0, 0, 0]] * 3, 2)) for shift in (0, 7))
    assert (moved.iloc[:, column] - usual.iloc[:, column]).abs().tolist() == pytest.approx(
        [7] * 3, rel=0.05
    )
    assert moved.residual.max() < 1.2 * NOISE


def test_it_is_saved_whole_and_reads_a_part_with_a_gap(model):
    loaded = VariationModel.from_bytes(model.to_bytes())
    assert loaded.assess(NEW[:5]).equals(model.assess(NEW[:5]))
    vectors = model.recipe_.prepare(NEW[:5]).vectors
    gappy = np.where(model.x_[:, 1] > 26, np.nan, vectors)
    assert model.autoencoder_.encode(gappy) == pytest.approx(
        model.autoencoder_.encode(vectors), abs=0.1
    )


def test_its_tangents_are_its_slopes_in_numpy_and_in_pytorch(model):
    relief, codes = model.autoencoder_.relief, CAUSES[:3]
    shapes, tangents = relief.with_tangents(codes)
    slopes = np.stack([relief(codes + step) - relief(codes - step) for step in 0.05 * np.eye(4)], 1)
    assert np.linalg.norm(tangents - slopes / 0.1) < 0.05 * np.linalg.norm(tangents)
    fields = [getattr(relief, each.name) for each in dataclasses.fields(Relief)]
    again = Relief(*map(torch.as_tensor, fields)).with_tangents(torch.as_tensor(codes))
    assert np.allclose(again[0], shapes) and np.allclose(again[1], tangents)


def test_a_boss_that_only_grows_taller_is_kept_apart_from_a_rib_that_shifts():
    frames = KinectLine(320, 240).sample(120, seed=3)
    model = VariationModel(3).fit(frames.scans)
    assert pair_sources(model.transform(frames.scans), frames.sources)[1].min() > 0.98


def test_a_code_that_is_a_square_of_another_is_no_source():
    codes = np.column_stack([CAUSES[:, :2], CAUSES[:, 0] ** 2 + 0.3 * CAUSES[:, 2]])
    assert without_echoes(codes) == [0, 1]

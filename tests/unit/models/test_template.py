"""The parts of the default method's template, each alone."""

import numpy as np
import pytest
import torch

from varisource.models.auto.registration import register
from varisource.models.auto.template import (
    KNOTS,
    Template,
    Templates,
    interpolate,
    positions,
    project,
)
from varisource.models.optimise import minimise

SAMPLES = torch.arange(100).double()
PLACES, AT_KNOTS = (positions(100, count, SAMPLES) for count in (520, KNOTS))


def bead(x):
    return torch.exp(-(((x - 50) / 8) ** 2))


# A shift, a stretch about the middle, and a height; g holds the product of the first and the last.
TEMPLATE = Template(
    100,
    torch.stack([bead(PLACES), 0 * PLACES, 0 * PLACES, 0.1 * bead(PLACES), 0.3 + 0 * PLACES]),
    torch.stack([3 + 0 * AT_KNOTS, 0.1 * (AT_KNOTS - 50), 0 * AT_KNOTS]),
    torch.tensor([[0, 2, 3]]),
)
CODES = torch.tensor(np.random.default_rng(0).normal(size=(20, 3)))


def test_interpolation_is_exact_for_a_parabola():
    at = torch.tensor([[2.0, 2.25, 96.9]]).double()
    torch.testing.assert_close(interpolate(SAMPLES[None] ** 2, at), at**2)


def test_a_shift_and_a_stretch_are_exact_far_out():
    (scan,) = TEMPLATE(torch.tensor([[6.0, -5, 0]]).double())
    torch.testing.assert_close(scan, bead(50 + (SAMPLES - 68) / 0.5), atol=1e-4, rtol=0)


def test_the_tangents_are_the_decoders():
    steps = 1e-5 * torch.eye(3).double()
    expected = torch.stack([TEMPLATE(CODES + h) - TEMPLATE(CODES - h) for h in steps], 1) / 2e-5
    torch.testing.assert_close(TEMPLATE.with_tangents(CODES)[1], expected, atol=3e-3, rtol=0)


def test_numpy_scores_what_pytorch_trained():
    fields = (each.numpy() for each in (TEMPLATE.heights, TEMPLATE.moves, TEMPLATE.factors))
    found = Template(100, *fields).with_tangents(CODES.numpy())
    for ours, theirs in zip(found, TEMPLATE.with_tangents(CODES), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_projection_finds_the_codes_from_the_valid_points():
    scans = TEMPLATE(CODES)
    scans[:, 45:52] = torch.nan
    codes, residuals = project(Templates([TEMPLATE]), scans, 0 * CODES, steps=20)
    torch.testing.assert_close(codes, CODES, atol=1e-4, rtol=0)
    assert residuals.isnan().equal(scans.isnan())


def test_registration_follows_each_of_two_features_whatever_the_level():
    first, second, level = (2 * CODES).T[:, :, None]
    moves = register((bead(SAMPLES + 25 - first) - bead(SAMPLES - 25 - second) + level)[None])
    for place, shifts in ((25, first[:, 0]), (75, second[:, 0])):
        found = moves[:, (AT_KNOTS - place).abs().argmin()]
        assert found.tolist() == pytest.approx((shifts - shifts.mean()).tolist(), abs=0.3)


def test_a_loss_that_is_not_a_number_does_not_crash_the_search():
    weights = torch.ones(2, requires_grad=True)
    minimise(lambda: weights.sum() + torch.nan, [weights], steps=5)
    assert weights.isfinite().all()

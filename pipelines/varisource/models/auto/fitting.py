"""The default method: a template that moves, or a free-form surface where that fits better."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from varisource.models.auto.checks import are_distinct, neighbours, patterns
from varisource.models.auto.free_form import fit_free_form
from varisource.models.auto.separation import FEWEST_PROFILE_POINTS
from varisource.models.auto.template_search import fit_template
from varisource.models.base import Fit, Training, Unseen
from varisource.models.basis import MAX_COMPONENTS
from varisource.models.compute import one_thread, to_tensor
from varisource.models.options import Options
from varisource.models.principal_components import fit_basis
from varisource.numerics.batching import sample_size
from varisource.progress import portion
from varisource.scans import Array

_MOST_PARTS = 4000
_LIKE_PARTS = 0.15  # the overshoot that counts as none
_JUDGED_PARTS = 1000
_TEMPLATE_SHARE = 0.25  # of the work, if both decoders are fitted
_SOURCE_COST = 4.0  # in patterns of the noise
_LONE_PATTERN = 2.5  # the variance of the residuals' first pattern over their third


class UnlikePartsError(Exception):
    """Every decoder's sliders show shapes unlike the parts."""

    def __init__(self, n_sources: int | None) -> None:
        self.n_sources = n_sources  # the most that one of them found


def fit_auto(vectors: Array, training: Training) -> Fit:
    """`vectors` are in random order, so that any leading share of them is a fair sample."""
    Options.read(training.options)
    training.progress(0, "Finding the patterns above the noise")
    # A fit holds several copies of these.
    raw = to_tensor(vectors[: sample_size(2 * vectors.shape[1], _MOST_PARTS)], training.device)
    wide, filled = fit_basis(raw, training.rng, MAX_COMPONENTS)
    wide.require_directions(training.n_sources or 1)

    steps = [(fit_template, 0.0, _TEMPLATE_SHARE), (fit_free_form, _TEMPLATE_SHARE, 1.0)]
    if min(training.widths) < FEWEST_PROFILE_POINTS:
        steps = [(fit_free_form, 0.0, 1.0)]
    fits, count = [], training.n_sources
    for fit_decoder, start, end in steps:
        stage = replace(training, progress=portion(training.progress, start, end))
        # Parts that a decoder can't describe may leave it with codes that repeat one another.
        with one_thread(), suppress(torch.linalg.LinAlgError):  # type: ignore[attr-defined]
            fit = fit_decoder(wide, raw, filled, stage)
            count = max(count or 0, fit.unseen.codes.shape[1])
            if (overshoot := _overshoot(fit, vectors)) < 1:
                fits.append((max(overshoot, _LIKE_PARTS), fit))
            if overshoot <= _LIKE_PARTS and _leaves_only_noise(fit.unseen, training.device):
                break
    if not fits:
        raise UnlikePartsError(count)
    least = min(overshoot for overshoot, _ in fits)
    return _choose([fit for overshoot, fit in fits if overshoot == least], training.device)


def _overshoot(fit: Fit, vectors: Array) -> float:
    """How far a slider takes any point beyond its readings, as a share of their widest range."""
    codes = fit.unseen.codes
    middle, ends = np.median(codes, axis=0), np.quantile(codes, [0.005, 0.995], axis=0)
    steps = np.linspace(ends[0] - middle, ends[1] - middle, 33)[:, :, None] * np.eye(len(middle))
    shapes = fit.autoencoder.decode(middle + steps.reshape(-1, len(middle)))
    low, high = np.fmin.reduce(vectors), np.fmax.reduce(vectors)
    return float(np.maximum(low - shapes, shapes - high).max() / (high - low).max())


def _leaves_only_noise(unseen: Unseen, device: torch.device | str) -> bool:
    """What parts with like codes share of their residuals is the decoder's error. That must be
    no more than the noise in the codes makes, and no one pattern may stand out."""
    some = slice(_JUDGED_PARTS)
    residuals = to_tensor(unseen.residuals[some], device).nan_to_num()
    codes = to_tensor(unseen.codes[some], device)
    shared = (residuals * residuals[neighbours(codes)]).sum(dim=1) / residuals.square().mean()
    chance = 2 * shared.std() / len(shared) ** 0.5
    leading = patterns(residuals / residuals.std(dim=0))[:3]
    is_noise = shared.mean() < codes.shape[1] + chance and leading[0] < _LONE_PATTERN * leading[-1]
    return bool(is_noise) and are_distinct(codes)


def _choose(fits: list[Fit], device: torch.device | str) -> Fit:
    """The least held-out error, where each source must pay for itself."""
    if len(fits) == 1:
        return fits[0]
    residuals = [to_tensor(fit.unseen.residuals[:], device) for fit in fits]
    price = _SOURCE_COST * min(float(patterns(each)[-1]) / each.shape[1] for each in residuals)
    return min(fits, key=lambda fit: fit.unseen.errors.mean() + price * fit.unseen.codes.shape[1])

"""Fitting a surface, or a very long profile: condensed, and by default as a relief if that fits."""

from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.separation import separate
from varisource.models.base import Fit, Method, Training, mean_square
from varisource.models.compute import one_thread, to_array
from varisource.models.condensed import Condensed
from varisource.models.condensed_fit import explained, fit_condensed, split
from varisource.models.relief.fitting import DOUBTFUL, fit_relief, has_a_grid, without_echoes
from varisource.numerics.batching import Rows, per_part, sample_size
from varisource.progress import portion

_STAGES = (0, 0.7), (0.7, 1)
_MOST_PARTS = 600
_PROBES = 20
_PRICE = 1.02  # a relief may leave so much more, since it holds far beyond the baseline


def fit_wide(method: Method, vectors: Rows, training: Training, is_default: bool) -> Fit:
    first, last = (replace(training, progress=portion(training.progress, *n)) for n in _STAGES)
    fit = fit_condensed(method, vectors, first)
    return with_a_relief(fit, vectors, last) if is_default else fit


def with_a_relief(free: Fit, vectors: Rows, training: Training) -> Fit:
    """`free` is the free-form fit, whose sources start the relief's. Those that follow tags stay as
    they are, since the tags say more than the relief would."""
    if free.steering or not (training.surface and has_a_grid(training.surface)):
        return free
    weights = cast(Condensed, free.autoencoder).condensing.weights
    training, (seen, unseen) = replace(training, weights=weights), split(vectors)
    sample = seen[: sample_size(seen.shape[1], _MOST_PARTS)]
    codes = free.autoencoder.encode(sample)
    codes = codes if training.n_sources else codes[:, without_echoes(codes)]
    training.progress(0, "Moving a template")
    with one_thread():
        first = fit_relief(sample, codes, training)

        def with_tangents(codes: Tensor) -> tuple[Tensor, Tensor]:
            shapes, tangents = first.relief.with_tangents(to_array(codes[:_PROBES]))
            return torch.as_tensor(shapes / weights), torch.as_tensor(tangents / weights)

        found, left = map(torch.as_tensor, first.explain(sample))
        sources = separate(
            found,
            left * torch.as_tensor(weights),
            with_tangents,
            replace(training, times=seen.order),
        )
        training.progress(0.5, "Moving a template")
        relief = fit_relief(sample, to_array(found @ sources.readers), training)

    def error(fit: Fit) -> float:
        return float(np.mean(per_part(lambda e: mean_square(e * weights), fit.unseen.residuals)))

    allowed = _PRICE * error(free)
    # One that fits even its own parts badly would be slow to try on the others.
    if relief.doubtful_misfit / DOUBTFUL > allowed:
        return free
    fit = Fit(
        relief, explained(relief, unseen), free.error_curve, sources.stability, sources.rivals
    )
    return fit if error(fit) < allowed else free

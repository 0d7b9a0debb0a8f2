"""The default method on a surface: a relief that moves, unless the free-form fit is better."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.separation import separate
from varisource.models.base import Fit, Training
from varisource.models.compute import one_thread, to_array
from varisource.models.condensed import explained, split
from varisource.models.relief.fitting import fit_relief, has_a_grid, without_echoes
from varisource.numerics.batching import Rows, sample_size

_MOST_PARTS = 600
_PROBES = 20
_PRICE = 1.02  # a relief may leave so much more, since it holds far beyond the baseline


def with_a_relief(free: Fit, vectors: Rows, training: Training) -> Fit:
    """`free` is the free-form fit, whose sources start the relief's. Those that follow tags stay as
    they are, since the tags say more than the relief would."""
    if free.steering or not (training.surface and has_a_grid(training.surface)):
        return free
    seen, unseen = split(vectors)
    sample = seen[: sample_size(seen.shape[1], _MOST_PARTS)]
    codes = free.autoencoder.encode(sample)
    codes = codes if training.n_sources else codes[:, without_echoes(codes)]
    training.progress(0, "Moving a template")
    with one_thread():
        first = fit_relief(sample, codes, training)

        def with_tangents(codes: Tensor) -> tuple[Tensor, Tensor]:
            shapes, tangents = first.relief.with_tangents(to_array(codes[:_PROBES]))
            return torch.as_tensor(shapes), torch.as_tensor(tangents)

        found, left = map(torch.as_tensor, first.explain(sample))
        sources = separate(found, left, with_tangents, replace(training, times=seen.order))
        training.progress(0.5, "Moving a template")
        relief = fit_relief(sample, to_array(found @ sources.readers), training)
    fit = Fit(
        relief, explained(relief, unseen), free.error_curve, sources.stability, sources.rivals
    )
    errors = [np.mean(each.unseen.errors) for each in (fit, free)]
    return fit if errors[0] < _PRICE * errors[1] else free

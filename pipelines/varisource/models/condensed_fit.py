"""Any method, on vectors of many thousands of points.

The vectors are streamed a few times to find their leading principal components, and the method
works on those scores. The weakest of them are noise, at the height that noise reaches among so
many points, so the method takes for a source only what stands out from that.
"""

from dataclasses import replace

import numpy as np
import torch

from varisource.models.base import (
    Autoencoder,
    Fit,
    Method,
    Training,
    Unseen,
)
from varisource.models.basis import MAX_COMPONENTS
from varisource.models.compute import to_array, to_tensor
from varisource.models.condensed import Condensed, Condensing
from varisource.numerics.batching import (
    Rows,
    SpilledTable,
    batches,
    per_part,
    sample_size,
)
from varisource.numerics.dropouts import noise_weights, often_missing, principal_patterns, scores_on
from varisource.progress import portion
from varisource.scans import Array

_PASSES = 5
_SPARE_COMPONENTS = 16
_PARTS_PER_COMPONENT = 3
_HELD_OUT_SHARE = 0.2
_HELD_OUT_PARTS = (10, 1000)
_FILLING_PARTS, _FILLING_PATTERNS = 400, 12


def split(vectors: Rows) -> tuple[Rows, Rows]:
    """The parts to fit on, and those held out. Over so many points a residual varies so little
    that limits must come from parts which not even the components have seen."""
    cut = int(np.clip(round(_HELD_OUT_SHARE * len(vectors)), *_HELD_OUT_PARTS))
    return vectors.only(slice(cut, None)), vectors.only(slice(cut))


def fit_condensed(method: Method, vectors: Rows, training: Training) -> Fit:
    seen, unseen = split(vectors)
    finding = replace(training, progress=portion(training.progress, 0, 0.3))
    condensing, beyond = _condense(seen, finding)
    n_features, n_components = condensing.components.shape
    inner = replace(training, x=np.empty(0), channels=(), beyond=beyond)
    inner = replace(
        inner,
        condensing=(condensing.mean, condensing.components / condensing.weights[..., None]),
        weights=condensing.weights,
    )
    times, tags = (
        None if each is None else each[len(unseen) :] for each in (training.times, training.tags)
    )
    inner = replace(inner, times=times, tags=tags, progress=portion(training.progress, 0.3, 1))
    fit = method.fit(per_part(condensing.scores, seen), inner)
    whole = Condensed(condensing, fit.autoencoder)
    curve = [
        (error * n_components + beyond * np.mean(condensing.weights**-2)) / n_features
        for error in fit.error_curve
    ]
    return replace(fit, autoencoder=whole, unseen=explained(whole, unseen), error_curve=curve)


def explained(autoencoder: Autoencoder, unseen: Rows) -> Unseen:
    """`unseen` are the first rows of the baseline."""
    codes, residuals, rows = [], SpilledTable(unseen.shape[1]), np.arange(len(unseen))
    for batch in batches(*unseen.shape):
        some_codes, some_residuals = autoencoder.explain(unseen[batch])
        codes.append(some_codes)
        residuals.append(some_residuals)
    return Unseen(rows, np.vstack(codes), Rows(residuals, rows))


def _condense(vectors: Rows, training: Training) -> tuple[Condensing, float]:
    """Subspace iteration, which fills the dropouts better with each pass. Also returns the
    variance that the components leave."""
    n_parts, n_features = vectors.shape
    count = min(MAX_COMPONENTS, n_features, n_parts // _PARTS_PER_COMPONENT)
    width = min(count + _SPARE_COMPONENTS, n_features, n_parts)
    mean, scale = _mean_and_scale(vectors)
    weights = noise_weights(vectors) if training.surface else np.ones(())

    def weighed(some: Array) -> Array:
        return np.asarray((some - mean) * (weights / scale))

    def single(values: Array) -> torch.Tensor:
        return to_tensor(values.astype(np.float32), training.device)

    product = single(training.rng.normal(size=(n_features, width)))
    known, patterns = product.new_zeros(n_parts, 0), product[:, :0]
    sample = weighed(vectors[: sample_size(n_features, _FILLING_PARTS)])
    if often_missing(np.isnan(sample)).any():
        first = principal_patterns(sample, min(count, _FILLING_PATTERNS))
        known = single(per_part(lambda some: scores_on(first, weighed(some)), vectors))
        patterns = single(first.T)
    del sample
    for done in range(_PASSES):
        training.progress(done / _PASSES, "Finding the patterns above the noise")
        span, total = torch.linalg.qr(product).Q, 0.0
        product, scores = torch.zeros_like(span), span.new_empty(n_parts, width)
        for rows in batches(n_parts, n_features):
            block = single(weighed(vectors[rows]))
            if (gaps := block.isnan()).any():
                block = torch.where(gaps, known[rows] @ patterns.T, block)
            scores[rows] = block @ span
            product.addmm_(block.T, scores[rows])
            total += float(block.square().sum())
        squares, turn = torch.linalg.eigh(scores.double().T @ scores.double())
        squares, turn = squares.flip(0), turn.flip(1).float()
        # Weak components would only echo what they had been filled with.
        if done:
            strong = turn[:, squares > 3 * squares[-1]]
            known, patterns = scores @ strong, span @ strong

    variances = to_array(squares[:count]).clip(min=1e-12 * total)
    left = max(total - variances.sum(), 0)
    ridges = (left / max(n_features - count, 1) / variances).clip(min=1e-5)
    components = to_array(span @ turn[:, :count])
    return Condensing(
        mean, components, ridges, variances * scale**2, weights
    ), left * scale**2 / n_parts


def _mean_and_scale(vectors: Rows) -> tuple[Array, float]:
    """The scale keeps any unit within the range of float32."""
    sums, counts = np.zeros((2, vectors.shape[1]))
    for rows in batches(*vectors.shape):
        block = vectors[rows]
        valid = ~np.isnan(block)
        sums += block.sum(axis=0, where=valid)
        counts += valid.sum(axis=0)
    mean = sums / counts.clip(1)
    return mean, float(np.nanmax(np.abs(vectors[:10] - mean))) or 1.0

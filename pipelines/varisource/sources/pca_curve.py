"""What PCA would leave unexplained, to set beside a fit's own error."""

from functools import partial

import numpy as np

from varisource.models.base import Fit, folds, mean_square
from varisource.models.compute import to_tensor
from varisource.models.condensed import Condensed
from varisource.models.condensed_fit import split
from varisource.models.pca import Pca
from varisource.models.principal_components import fit_basis
from varisource.numerics.batching import Rows, batches, per_part, sample_size
from varisource.scans import Array

_FEWEST_COUNTS = 6
_MOST_PARTS = 5_000


def pca_errors(fit: Fit, vectors: Rows, n_sources: int) -> list[float]:
    """The mean squared residual with 1, 2, ... components, on the parts that the fit held out."""
    most = max(n_sources + 2, len(fit.error_curve), _FEWEST_COUNTS)
    if isinstance(fit.autoencoder, Condensed):
        return _of_condensed(fit.autoencoder, split(vectors)[1], most)
    rng, kept = np.random.default_rng(0), sample_size(vectors.shape[1], _MOST_PARTS)
    others = np.setdiff1d(np.arange(len(vectors)), fit.unseen.rows)
    # A method that refits has held out every part in turn.
    splits = [(others, fit.unseen.rows)] if len(others) else folds(len(vectors), rng)
    most = min(most, vectors.shape[1] - 1, min(len(seen) for seen, _ in splits) - 1)
    errors = []
    for seen, unseen in splits:
        basis, _ = fit_basis(to_tensor(vectors.only(seen[:kept])[:]), rng, most)
        counts = range(1, min(most, len(basis.components)) + 1)
        measures = [partial(_errors, Pca(basis.first(count))) for count in counts]
        errors.append([per_part(measure, vectors.only(unseen[:kept])) for measure in measures])
    return [float(np.mean(np.concatenate(pieces))) for pieces in zip(*errors, strict=False)]


def _errors(pca: Pca, vectors: Array) -> Array:
    return mean_square(pca.explain(vectors)[1])


def _of_condensed(whole: Condensed, unseen: Rows, most: int) -> list[float]:
    """Its condensing is a PCA already. Each error is inflated as the fit's own is."""
    condensing = whole.condensing
    totals = np.zeros(min(most, len(condensing.squares)))
    for rows in batches(*unseen.shape):
        vectors = unseen[rows]
        scores, left = condensing.scores(vectors), vectors - condensing.mean
        taken = np.zeros_like(scores)
        for count in range(len(totals)):
            taken[:, count] = scores[:, count]
            left -= np.outer(scores[:, count], condensing.components[:, count])
            totals[count] += (mean_square(left) / condensing.inflation(taken) ** 2).sum()
    return list(map(float, totals / len(unseen)))

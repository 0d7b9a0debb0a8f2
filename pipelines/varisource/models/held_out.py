"""The two ways in which a method is judged on parts that it was not fitted on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from varisource.models.base import Autoencoder, Fit, Training, Unseen, folds
from varisource.models.basis import Basis
from varisource.models.compute import one_thread, to_tensor
from varisource.models.counting import count_sources
from varisource.models.principal_components import fit_basis
from varisource.scans import Array

_HELD_OUT_SHARE = 0.2
_WATCHED_PARTS = 1000


@dataclass(frozen=True)
class Split:
    """Vectors (parts, features) on the training device, with their dropouts filled."""

    basis: Basis  # of `seen`
    seen: Tensor
    watched: Tensor  # held-out parts, for deciding when to stop


def fit_with_split(
    train: Callable[[Split, int, Training], Autoencoder], vectors: Array, training: Training
) -> Fit:
    """For a network: train once, on four fifths of the parts, and hold out the rest."""
    count, error_curve, training = count_sources(vectors, training)
    cut = round(_HELD_OUT_SHARE * len(vectors))
    unseen = vectors[:cut]
    basis, seen = fit_basis(to_tensor(vectors[cut:], training.device), training.rng, count)
    basis.require_directions(count)
    watched = basis.fill(to_tensor(unseen[:_WATCHED_PARTS], training.device))
    with one_thread():
        autoencoder = train(Split(basis, seen, watched), count, training)
    return Fit(autoencoder, Unseen(np.arange(cut), *autoencoder.explain(unseen)), error_curve)


def fit_with_refits(
    fit_on: Callable[[Array, int, Training], Autoencoder], vectors: Array, training: Training
) -> Fit:
    """For a quick method: fit on all the parts, and once more without each fold."""
    count, error_curve, training = count_sources(vectors, training)
    training.progress(0, "Fitting all the parts")
    autoencoder = fit_on(vectors, count, training)
    pieces = []
    for done, (seen, unseen) in enumerate(splits := folds(len(vectors), training.rng), start=1):
        training.progress(done / (len(splits) + 1), "Setting limits on held-out parts")
        refit = fit_on(vectors[seen], count, training)
        rebuilt = refit.decode(refit.encode(vectors[unseen]))
        # A refit has codes of its own, so its reconstruction is what carries over.
        pieces.append((unseen, autoencoder.encode(rebuilt), vectors[unseen] - rebuilt))
    return Fit(autoencoder, Unseen.joined(pieces), error_curve)

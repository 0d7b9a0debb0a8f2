"""The number of sources, for the methods that must be told it before they start."""

from dataclasses import replace

from varisource.models.auto.search import search
from varisource.models.base import Training
from varisource.models.basis import MAX_COMPONENTS
from varisource.models.compute import one_thread, to_tensor
from varisource.models.principal_components import fit_basis
from varisource.progress import portion
from varisource.scans import Array

_SHARE_OF_WORK = 0.2


def count_sources(vectors: Array, training: Training) -> tuple[int, list[float], Training]:
    """The number, the held-out errors behind it, and `training` with the progress that is left.

    Section 3.6.2's rule is run on the default method's quick surfaces, since a network for
    each number would be slow, and one that is stuck would ask for too many.
    """
    if training.n_sources:
        return training.n_sources, [], training
    raw = to_tensor(vectors, training.device)
    basis, filled = fit_basis(raw, training.rng, MAX_COMPONENTS)
    searching = replace(training, progress=portion(training.progress, 0, _SHARE_OF_WORK))
    with one_thread():
        found = search(basis, raw, filled, searching)
    return (
        found.best.codes.shape[1],
        found.errors,
        replace(training, progress=portion(training.progress, _SHARE_OF_WORK, 1)),
    )

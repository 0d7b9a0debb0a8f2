"""The method `auto`, with principal components standing in where neither decoder will do."""

from dataclasses import replace

import numpy as np

from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.fitting import UnlikePartsError, fit_auto
from varisource.models.base import Autoencoder, Fit, State, Training
from varisource.models.pca import Pca, fit_pca
from varisource.progress import silent
from varisource.scans import Array


def fit_default(vectors: Array, training: Training) -> Fit:
    try:
        return fit_auto(vectors, training)
    except UnlikePartsError as error:
        # They always show shapes like the parts, but they are seldom causes.
        straight = fit_pca(vectors, replace(training, n_sources=error.n_sources, progress=silent))
        return replace(straight, stability=np.zeros(straight.unseen.codes.shape[1]))


def load_default(state: State) -> Autoencoder:
    """Where it is no template."""
    return (ProjectingAutoencoder if "anchors" in state else Pca).from_state(state)

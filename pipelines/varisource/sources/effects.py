"""How far each source moves a part, and how unlike the others it does so."""

import numpy as np

from varisource.models.base import Autoencoder
from varisource.numerics.batching import batches
from varisource.scans import Array


def distinctness(autoencoder: Autoencoder, codes: Array) -> Array:
    """(sources,): the sine of the angle between a source's tangent and the others' span."""
    count = np.clip(2**22 // autoencoder.decode(codes[:1]).size // codes.shape[1], 10, 100)
    sample = codes[:: max(1, len(codes) // count)]
    steps = np.diag(1e-3 * codes.std(axis=0))
    tangents = np.stack(
        [autoencoder.decode(sample + step) - autoencoder.decode(sample - step) for step in steps], 1
    )
    tangents = normalised(tangents)
    inverse = np.linalg.inv(tangents @ tangents.mT + 1e-9 * np.eye(len(steps)))
    return np.asarray((np.diagonal(inverse, axis1=1, axis2=2) ** -0.5).mean(axis=0).clip(0, 1))


def effect_sizes(autoencoder: Autoencoder, codes: Array) -> Array:
    """(sources,): how far parts move when they swap one code, Jansen's total-effect estimate.

    The coordinates' variances would overrate a curved source, whose arcs exceed its chords.
    """
    # Few parts are paired several times over, or the shares would hang on one pairing.
    rng, n_features = np.random.default_rng(0), autoencoder.decode(codes[:1]).size
    pairs = int(np.clip(2**25 // n_features, 500, 4000))
    own = np.resize(np.arange(len(codes)), pairs)
    other = rng.permutation(own)
    totals = np.zeros(codes.shape[1])
    for rows in batches(pairs, n_features):
        sample, swapped = codes[own[rows]], codes[other[rows]]
        shapes = autoencoder.decode(sample)
        for source, one in enumerate(np.eye(len(totals), dtype=bool)):
            moved = autoencoder.decode(np.where(one, swapped, sample)) - shapes
            totals[source] += np.einsum("nm,nm->", moved, moved)
    return totals / (pairs * n_features)


def normalised(vectors: Array) -> Array:
    """Of length 1 along the last axis. A vector of zeros stays as it is."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-300))

"""Regression on series that wander. Two slow series always look related, but under the cosine
transform such noise is uncorrelated, which makes an honest test a weighted regression."""

import numpy as np
from scipy.fft import dct

from varisource.scans import Array

_BANDS = 48
_MEMORIES = np.array([0.5, 0.8, 0.95, 0.99, 1.0])[:, None, None]
_STRENGTHS = np.append(0, np.geomspace(1e-5, 100, 15))[:, None]


def regress(values: Array, design: Array, prior: float = 1.0) -> tuple[Array, Array]:
    """Coefficients (terms, sources) and marginal deviances (sources,), each source under the noise
    that suits it best: white, plus an autoregression. `prior` is a coefficient's variance over
    that of the white noise."""
    count, terms = design.shape
    waves = dct(np.hstack([design, values]), norm="ortho", axis=0)
    edges = np.unique(np.geomspace(1, count, _BANDS).round().astype(int))
    grams = np.array([band.T @ band for band in np.split(waves, edges)[1:-1]])
    angles = np.pi * (edges[:-1] + edges[1:] - 1) / 2 / count
    spectra = 1 + _STRENGTHS / (1 + _MEMORIES**2 - 2 * _MEMORIES * np.cos(angles))
    spectra = spectra.reshape(-1, len(angles))
    weighed = np.tensordot(1 / spectra, grams, 1)
    own, shared = weighed[:, :terms, :terms], weighed[:, :terms, terms:]
    own = own + np.eye(terms) / prior
    coefficients = np.linalg.solve(own, shared)
    totals = weighed.diagonal(axis1=1, axis2=2)[:, terms:]
    left = (totals - (coefficients * shared).sum(axis=1)).clip(min=1e-9 * totals)
    volumes = np.log(spectra) @ np.diff(edges) + np.linalg.slogdet(prior * own)[1]
    deviances = (count - 1) * np.log(left) + volumes[:, None]
    best, sources = deviances.argmin(axis=0), np.arange(values.shape[1])
    return coefficients[best, :, sources].T, deviances[best, sources]

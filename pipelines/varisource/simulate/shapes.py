"""Shapes whose sources are known, for demos, tests and benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from varisource.scans import Array

Distribution = Literal["uniform", "normal"]
NORMAL_SIGMA = 0.4


@dataclass(frozen=True)
class Parts:
    sources: Array  # (parts, sources)
    clean: Array  # (parts, points)
    scans: Array  # (parts, points): clean plus noise


@dataclass(frozen=True)
class Shape:
    """`formula` takes x (points,) in [0, 1], then one (parts, 1) column per source."""

    formula: Callable[..., Array]
    n_sources: int
    n_points: int
    noise: float

    @property
    def x(self) -> Array:
        return np.linspace(0, 1, self.n_points)

    @property
    def floor(self) -> float:
        """The squared error that projecting on the true surface leaves."""
        return self.n_sources * self.noise**2

    def clean(self, sources: Array) -> Array:
        return self.formula(self.x, *sources.T[:, :, None])

    def measure(
        self, sources: Array, rng: np.random.Generator, autocorrelation: float = 0.0
    ) -> Parts:
        """Add noise w[j] = autocorrelation · w[j − 1] + N(0, noise²) along each scan."""
        clean = self.clean(sources)
        noise = rng.normal(0, self.noise, clean.shape)
        if autocorrelation:
            for point in range(1, noise.shape[1]):
                noise[:, point] += autocorrelation * noise[:, point - 1]
        return Parts(sources, clean, clean + noise)

    def sample(self, n_parts: int, seed: int = 0, distribution: Distribution = "uniform") -> Parts:
        rng = np.random.default_rng(seed)
        size = (n_parts, self.n_sources)
        if distribution == "uniform":
            return self.measure(rng.uniform(-1, 1, size), rng)
        return self.measure(rng.normal(0, NORMAL_SIGMA, size), rng)


def _gasket(x: Array, flatten: Array, shift: Array) -> Array:
    across = (x - 0.5 - 0.09 * shift) / (0.3 + 0.085 * flatten)
    bead: Array = (0.8 - 0.2 * flatten) * np.maximum(0, 1 - across**2)
    return bead


def _thread(x: Array, phase: Array, burr: Array) -> Array:
    turns = 0.5 * np.sin(2 * np.pi * (4 * x + 0.3 * phase))
    thread: Array = turns + 0.4 * np.exp(-(((x - 0.5 - 0.1 * burr) / 0.05) ** 2))
    return thread


def _rib(x: Array, shift: Array, height: Array, tilt: Array) -> Array:
    peak = (0.8 + 0.08 * height) / (1 + ((x - 0.5 - 0.12 * shift) / 0.06) ** 2)
    rib: Array = peak + 0.03 * tilt * (2 * x - 1)
    return rib


def _oblique(x: Array, flatten: Array, shift: Array, tilt: Array, groove: Array) -> Array:
    across = (x - 0.5 - 0.03 * shift) / (0.22 + 0.025 * flatten)
    bead = (0.8 - 0.08 * flatten) * np.exp(-1.5 * across**2)
    dip = 0.09 * (1 + 0.5 * groove) * np.exp(-((across / 0.18) ** 2))
    profile: Array = bead + 0.05 * tilt * (2 * x - 1) - dip
    return profile


def _roll(x: Array, turn: Array, depth: Array) -> Array:
    angle = 3 * np.pi + 1.5 * np.pi * turn
    return np.hstack([angle * np.cos(angle), 15 + 15 * depth, angle * np.sin(angle)])


SHAPES = {
    "gasket": Shape(_gasket, n_sources=2, n_points=50, noise=0.025),
    "thread": Shape(_thread, n_sources=2, n_points=100, noise=0.02),
    "rib": Shape(_rib, n_sources=3, n_points=200, noise=0.01),
    "oblique": Shape(_oblique, n_sources=4, n_points=200, noise=0.01),
    "roll": Shape(_roll, n_sources=2, n_points=3, noise=0.05),
}

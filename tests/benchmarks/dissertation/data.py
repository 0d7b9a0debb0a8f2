"""The dissertation's data sets. The gasket and the bowl are reconstructions from its figures."""

from dataclasses import dataclass, replace

import numpy as np

from tests.benchmarks.harness import SHARED_DATA
from varisource.simulate.shapes import SHAPES, Parts, Shape

MNIST = SHARED_DATA / "mnist" / "mnist_0_3.npz"
_SIDE = 50
_LEVELS = np.linspace(-1, 1, 6)


def _bowl(_, flatten, shift):
    y, x = np.meshgrid(*[np.linspace(0, 1, _SIDE)] * 2, indexing="ij")
    squared = (x.ravel() - 0.5 - 0.1 * shift) ** 2 + (y.ravel() - 0.5) ** 2
    return (0.8 - 0.2 * flatten) * np.maximum(0, 1 - squared / (0.3 + 0.08 * flatten) ** 2)


BOWL = Shape(_bowl, n_sources=2, n_points=_SIDE**2, noise=0.025)
BOWL_MIRROR = np.arange(_SIDE**2).reshape(_SIDE, _SIDE)[:, ::-1].ravel()


@dataclass(frozen=True)
class Beads:
    """Each source is on six "levels", "uniform", or "fixed" at zero."""

    shape: Shape
    draws: tuple[str, str]
    autocorrelation: float = 0.0

    @property
    def n_sources(self):
        return 2 - self.draws.count("fixed")

    def sample(self, n_parts, rng):
        draw = {
            "levels": lambda: rng.choice(_LEVELS, n_parts),
            "uniform": lambda: rng.uniform(-1, 1, n_parts),
            "fixed": lambda: np.zeros(n_parts),
        }
        sources = np.column_stack([draw[kind]() for kind in self.draws])
        return self.shape.measure(sources, rng, self.autocorrelation)


def gasket(flatten, shift, noise=0.025):
    return Beads(replace(SHAPES["gasket"], noise=noise), (flatten, shift), autocorrelation=0.25)


@dataclass(frozen=True)
class Roll:
    """Section 5.5.2: an even grid over both ranges, or normal with a sixth of each as its σ."""

    turn: tuple[float, float] = (1.5 * np.pi, 2 * np.pi)
    depth: tuple[float, float] = (0, 6)
    noise: float = 0.05
    normal: bool = False

    def sample(self, rng, side=100):
        ranges = np.array([self.turn, self.depth])
        if self.normal:
            sources = rng.normal(ranges.mean(axis=1), np.ptp(ranges, axis=1) / 6, (side**2, 2))
        else:
            axes = np.meshgrid(*np.linspace(*ranges.T, side, axis=1))
            sources = np.column_stack([axis.ravel() for axis in axes])
        turn, depth = sources.T
        clean = np.column_stack([turn * np.cos(turn), depth, turn * np.sin(turn)])
        return Parts(sources, clean, clean + rng.normal(0, self.noise, clean.shape))


def roll_tangents(sources):
    """Eq. 5.11: (parts, 2, 3)."""
    turn = sources[:, 0]
    tangents = np.zeros((len(sources), 2, 3))
    tangents[:, 0, 0] = np.cos(turn) - turn * np.sin(turn)
    tangents[:, 0, 2] = np.sin(turn) + turn * np.cos(turn)
    tangents[:, 1, 1] = 1
    return tangents


def digits(digit, test_share):
    """MNIST's training images of one digit in [0, 1]: those to fit on, and those to test on."""
    with np.load(MNIST) as data:
        images = data["x_train"][data["y_train"] == digit].reshape(-1, 28 * 28) / 255
    images = images[np.random.default_rng(0).permutation(len(images))]
    cut = round(test_share * len(images))
    return images[cut:], images[:cut]

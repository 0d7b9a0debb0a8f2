"""Harder baselines and further shapes, beyond the source-recovery suite."""

import numpy as np

from varisource.simulate.shapes import SHAPES, Shape

GASKET = SHAPES["gasket"]


def with_outliers(scans, rng, share=0.02):
    """Spoil the first parts in turn: no bead, a reflection, a wrong height, a noisy sensor."""
    spoiled = scans.copy()
    for row in range(round(share * len(scans))):
        scan = spoiled[row]
        match row % 4:
            case 0:
                scan[:] = rng.normal(0, GASKET.noise, len(scan))
            case 1:
                scan[rng.integers(len(scan))] += 3
            case 2:
                scan += rng.choice([-1, 1]) * rng.uniform(0.5, 2)
            case 3:
                scan += rng.normal(0, 0.3, len(scan))
    return spoiled


def with_dropouts(scans, rng, share=0.1):
    return np.where(rng.random(scans.shape) < share, np.nan, scans)


def with_gaps(scans, rng, share=0.2):
    width = round(share * scans.shape[1])
    along = np.arange(scans.shape[1]) - rng.integers(
        scans.shape[1] - width + 1, size=(len(scans), 1)
    )
    return np.where((along >= 0) & (along < width), np.nan, scans)


def from_cavities(n_parts, rng):
    """Four cavities, each with its own offset on both sources."""
    offsets = np.array([[-0.7, -0.5], [-0.5, 0.7], [0.6, -0.7], [0.7, 0.5]])
    sources = offsets[rng.integers(4, size=n_parts)] + rng.normal(0, 0.12, (n_parts, 2))
    return GASKET.measure(sources, rng)


def at_levels(n_parts, n_stepped, rng):
    """The first sources take only six settings, as in a designed experiment."""
    sources = rng.uniform(-1, 1, (n_parts, 2))
    sources[:, :n_stepped] = rng.choice(np.linspace(-1, 1, 6), (n_parts, n_stepped))
    return GASKET.measure(sources, rng)


def _bump(x, centre, width):
    return np.exp(-(((x - centre) / width) ** 2))


def _edge(x, position, radius, burr):
    across = (x - 0.5 - 0.25 * position) / (0.03 + 0.008 * radius)
    return np.tanh(across) / 2 + 0.06 * (1 + burr) * _bump(across, 3, 1.5)


def _ripple(x, flatten, shift, ripple):
    return GASKET.formula(x, flatten, shift) + 0.02 * ripple * np.sin(14 * np.pi * x)


def _ringing(x, frequency, damping, amplitude):
    decay = np.exp(-(2.5 + 0.6 * damping) * x)
    return (1 + 0.1 * amplitude) * decay * np.sin(2 * np.pi * (4 + 0.7 * frequency) * x)


def _twins(x, left, right):
    return (1 + 0.1 * left) * _bump(x, 0.43, 0.12) + (1 + 0.1 * right) * _bump(x, 0.57, 0.12)


def _runout(x, angle, bow):
    return 0.3 * np.sin(4 * np.pi * x + np.pi * angle) + 0.3 * bow * (x - 0.5) ** 2


def _straight(x, *sources):
    return sum(0.2 / k * s * np.sin(np.pi * k * x) for k, s in enumerate(sources, start=1))


FURTHER_SHAPES = {
    "edge": Shape(_edge, n_sources=3, n_points=200, noise=0.01),
    "ripple": Shape(_ripple, n_sources=3, n_points=200, noise=0.025),
    "ringing": Shape(_ringing, n_sources=3, n_points=150, noise=0.01),
    "twins": Shape(_twins, n_sources=2, n_points=100, noise=0.01),
    "runout": Shape(_runout, n_sources=2, n_points=100, noise=0.01),
    "straight": Shape(_straight, n_sources=3, n_points=100, noise=0.01),
}

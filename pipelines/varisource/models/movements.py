"""The simple ways in which a profile can move, and how much of a change each one accounts for."""

from dataclasses import dataclass

import numpy as np

from varisource.scans import Array

KINDS = ("shift", "height", "width", "tilt", "level")


@dataclass(frozen=True)
class Movements:
    amounts: Array  # (shapes, changes, kinds), in the unit of x or of the height
    sizes: Array  # (shapes, changes, kinds): the same, as signed lengths of the change
    rest: Array  # (shapes, changes, points): what no simple movement accounts for


def decompose(x: Array, shapes: Array, changes: Array) -> Movements:
    """Regress small `changes` (shapes, changes, points) of `shapes` (shapes, points)."""
    effects = _effects(x, shapes)
    norms = np.linalg.norm(effects, axis=2, keepdims=True).clip(min=1e-150)
    effects /= norms
    # The ridge settles an effect that only repeats another, as on a straight profile.
    gram = effects @ effects.mT + 1e-4 * np.eye(len(KINDS))
    sizes = np.linalg.solve(gram, effects @ changes.mT)
    return Movements((sizes / norms).mT, sizes.mT, changes - sizes.mT @ effects)


def _effects(x: Array, shapes: Array) -> Array:
    """(shapes, kinds, points): the change for one unit of each kind.

    Height is the peak's above the line through the ends, width is taken at half that height,
    and tilt is the right end against the left.
    """
    ends = max(1, len(x) // 20)
    left, right = (shapes[:, at].mean(axis=1)[:, None] for at in (slice(ends), slice(-ends, None)))
    along = (x - x[:ends].mean()) / (x[-ends:].mean() - x[:ends].mean())
    features = shapes - left - (right - left) * along
    peaks = np.take_along_axis(features, np.abs(features).argmax(axis=1)[:, None], axis=1)
    peaks[peaks == 0] = 1
    slopes = np.gradient(features, x, axis=1)
    widths = ((np.abs(features / peaks) >= 0.5) @ np.gradient(x)).clip(min=1e-150)[:, None]
    centres = (slopes**2 @ x / (slopes**2).sum(axis=1).clip(min=1e-300))[:, None]
    tilt = (x - x.mean()) / np.ptp(x)
    effects = (
        -np.gradient(shapes, x, axis=1),
        features / peaks,
        (centres - x) * slopes / widths,
        tilt,
        np.ones(1),
    )
    return np.stack(np.broadcast_arrays(*effects), axis=1)

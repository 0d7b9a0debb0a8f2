"""Made-up parts that carry a travelling feature on past the baseline's range.

Straight continuation is wrong within a fraction of the feature's width, and the error would be
blamed on the small sources just when the large one has drifted. A feature that travels at the
speed v has a tangent that travels too, T(u + δ)(x) = T(u)(x − vδ), whatever stands still behind it.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar
from torch import Tensor

from varisource.models.auto.candidate import Candidate
from varisource.models.auto.outline import FEWEST_PROFILE_POINTS
from varisource.models.basis import Basis
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

_FURTHER_SIGMAS = 1.75
_PARTS_PER_SIDE = (20, 300)
_PROBES = 40
_MENDING_RIDGE = 0.02
# Travelling must leave at most this share of the error of going straight on.
_ERROR_SHARE = 0.25
_EXACT_SHARE = 0.01


@dataclass(frozen=True)
class _Departure:
    """Some parts, all set to one value of one code."""

    x: Array
    vectors: Array  # (parts, features)
    tangents: Array  # (parts, features)

    def travel(self, steps: Array, speed: float) -> Array:
        """The vectors once that code has grown by `steps` (parts,)."""
        points = len(self.x)
        vectors: Array = self.vectors + steps[:, None] * self.tangents
        if speed:
            swept = cumulative_trapezoid(self.tangents[:, :points], self.x, initial=0)
            origins = (self.x - speed * steps[:, None]).clip(self.x[0], self.x[-1])
            passed = [CubicSpline(self.x, row)(at) for row, at in zip(swept, origins, strict=True)]
            vectors[:, :points] = self.vectors[:, :points] + (swept - passed) / speed
        return vectors


def continue_travel(
    candidate: Candidate, basis: Basis, x: Array, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Codes (parts, sources) and vectors (parts, features); no parts if no source travels."""
    known = to_array(candidate.codes)

    def depart(source: int, value: float, count: int) -> tuple[Array, _Departure]:
        codes = np.resize(known, (count, known.shape[1]))
        codes[:, source] = value
        points, tangents = candidate.surface.with_tangents(to_tensor(codes, basis.mean.device))
        slopes = basis.scale * tangents[:, source] @ basis.components
        return codes, _Departure(x, to_array(basis.expand(points)), to_array(slopes))

    per_side = int(np.clip(len(known) // 10, *_PARTS_PER_SIDE))
    all_codes, all_vectors = [known[:0]], [np.empty((0, len(basis.mean)))]
    for source, values in enumerate(known.T if len(x) >= FEWEST_PROFILE_POINTS else ()):
        for side in (-1, 1):
            inner, start, edge = side * np.quantile(side * values, [0.6, 0.97, 0.997])
            goal = edge + side * _FURTHER_SIGMAS * values.std()
            probes = depart(source, inner, _PROBES)[1], depart(source, start, _PROBES)[1]
            speed, error_share = _travel_speed(*probes, start - inner)
            if error_share < _EXACT_SHARE:
                # The crowded middle knows the feature better than the few parts in the tail.
                start, edge = inner, start
            if error_share < _ERROR_SHARE:
                codes, departure = depart(source, start, per_side)
                codes[:, source] = edge + (goal - edge) * rng.random(len(codes))
                vectors = departure.travel(codes[:, source] - start, speed)
                origins = x - speed * (goal - start)
                entering = np.flatnonzero((origins < x[0]) | (origins > x[-1]))
                motion = (departure.tangents**2).mean(axis=0)
                if motion[entering].sum() > 0.25 * len(entering) * motion.mean():
                    _mend(vectors, entering, basis)
                all_codes.append(codes)
                all_vectors.append(vectors)
    device = basis.mean.device
    return to_tensor(np.vstack(all_codes), device), to_tensor(np.vstack(all_vectors), device)


def _mend(vectors: Array, entering: Array, basis: Basis) -> None:
    """What travels in from beyond the scan's edge is unknown. Where the pattern runs on past the
    edge, as on a thread, change those points in place until the vectors fit the patterns."""
    patterns = to_array(basis.components[: basis.above_noise])
    centred = vectors - to_array(basis.mean)
    misfit = (centred - centred @ patterns.T @ patterns)[:, entering]
    there = patterns[:, entering]
    inner = (1 + _MENDING_RIDGE) * np.eye(len(there)) - there @ there.T
    vectors[:, entering] -= (misfit + misfit @ there.T @ np.linalg.solve(inner, there)) / (
        1 + _MENDING_RIDGE
    )


def _travel_speed(before: _Departure, after: _Departure, step: float) -> tuple[float, float]:
    """The speed that best leads from `before` to `after`, and its error over going straight on."""
    x, points = before.x, len(before.x)
    slopes = np.gradient((before.tangents + after.tangents)[:, :points] / 2, x, axis=1)
    turn = (after.tangents - before.tangents)[:, :points]
    with np.errstate(all="ignore"):
        guess = -(turn * slopes).sum() / (slopes**2).sum() / step
    if not np.isfinite(guess) or abs(guess * step) < 0.1 * np.ptp(x) / points:
        return 0.0, 1.0

    def error(speed: float) -> float:
        arrived = before.travel(np.full(len(turn), step), speed)
        return float(((arrived - after.vectors) ** 2).sum())

    # The slope's guess falls short once a step is as long as the feature is wide.
    factors = 2 ** np.arange(-1, 4.5, 0.5)
    factor = min(factors, key=lambda factor: error(factor * guess))
    best = minimize_scalar(
        lambda scale: error(scale * guess),
        bounds=(factor / 1.5, factor * 1.5),
        options={"xatol": 1e-3},
    )
    return float(best.x * guess), float(best.fun) / max(error(0), 1e-300)


def widen(basis: Basis, vectors: Tensor) -> Basis:
    """`basis` with the further components that it takes to hold `vectors`."""
    rest = (vectors - basis.expand(basis.scores(vectors))) / basis.scale
    _, singular, directions = torch.linalg.svd(rest, full_matrices=False)
    variances = singular**2 / max(len(vectors), 1)
    count = min(int((variances > 0.1 * basis.noise).sum()), len(basis.components))
    return replace(
        basis,
        components=torch.cat([basis.components, directions[:count]]),
        variances=torch.cat([basis.variances, variances[:count]]),
    )

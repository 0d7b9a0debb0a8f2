"""Fitting the decoder to fixed codes, in closed form."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.surface import Surface, radial_units
from varisource.models.compute import to_array

_RIDGES = np.logspace(-11, 3, 43)
# Plain cross-validation undersmooths here, because the codes were fitted to the same noise.
FREEDOM_COST = 1.4
# And far more so on condensed vectors, whose components were fitted to that noise as well.
CONDENSED_FREEDOM_COST = 3.0
_MOST_SWING = 100.0  # the variance that a ridge expects of a component, over what it has


@dataclass(frozen=True)
class Smoothed:
    surface: Surface
    error: float  # generalised cross-validation, summed over the components


def smooth(
    codes: Tensor, scores: Tensor, reach: Tensor, n_units: int, cost: float = FREEDOM_COST
) -> Smoothed:
    """Kernel ridge regression of `scores` on radial units of the width `reach`.

    Each component gets its own ridge, so that a weak one is not fitted to its noise, and a
    straight one stays straight.
    """
    n_parts = len(codes)
    centres = spread_out(codes / reach, min(n_units, n_parts // 2))
    among = radial_units(centres, centres)
    among.diagonal().add_(1e-9)
    root = torch.linalg.cholesky(among)
    units = radial_units(codes / reach, centres)

    line = torch.cat([torch.ones_like(codes[:, :1]), codes], dim=1)
    solver = torch.linalg.pinv(line.T @ line, hermitian=True) @ line.T
    unit_trend, score_trend = solver @ units, solver @ scores
    units.addmm_(line, unit_trend, alpha=-1)
    bends = scores - line @ score_trend

    # Whitening before the product keeps the weakest modes above rounding error.
    units = torch.linalg.solve_triangular(root.T, units, upper=True, left=False)
    strengths, modes = torch.linalg.eigh(units.T @ units)
    strengths = strengths.clamp(min=1e-14 * float(strengths[-1]) + 1e-18)
    loads = modes.T @ (units.T @ bends)
    modes = torch.linalg.solve_triangular(root.T, modes, upper=True)

    ridges = codes.new_tensor(_RIDGES)[:, None] * strengths[-1]
    kept = strengths / (strengths + ridges)
    left = (bends**2).sum(dim=0) - (kept * (2 - kept) / strengths) @ loads**2
    freedom = (cost * kept.sum(dim=1, keepdim=True) + line.shape[1]) / n_parts
    errors = left.clamp(min=1e-18) / n_parts / (1 - freedom).clamp(min=1e-6) ** 2
    # Between clusters nothing but the ridge keeps the surface from swinging far out.
    swing = left / n_parts * strengths.sum() / ridges
    errors[:-1][(swing > _MOST_SWING * (bends**2).sum(dim=0))[:-1]] = torch.inf
    error, choice = errors.min(dim=0)

    weights = modes @ (loads / (strengths[:, None] + ridges[choice, 0]))
    trend = score_trend - unit_trend @ weights
    box = codes.amin(dim=0), codes.amax(dim=0)
    return Smoothed(Surface(reach, centres, weights, trend[1:], trend[0], *box), float(error.sum()))


def spread_out(points: Tensor, count: int) -> Tensor:
    """`count` of the points, each the farthest from those before, so that tails are covered."""
    columns = to_array(points).T.copy()
    distance = np.full(len(points), np.inf)
    chosen = [int((columns**2).sum(axis=0).argmin())]
    for _ in range(min(count, len(points)) - 1):
        latest = ((columns - columns[:, chosen[-1], None]) ** 2).sum(axis=0)
        chosen.append(int(np.minimum(distance, latest, out=distance).argmax()))
    return points[chosen]


def tune_reach(codes: Tensor, scores: Tensor, n_units: int, cost: float) -> Tensor:
    """Search the units' width along each code: narrow where the surface bends, wide elsewhere."""
    spread = codes.std(dim=0)
    n_sources = len(spread)

    @cache
    def error_at(doublings: tuple[int, ...]) -> float:
        if min(doublings) < -3 or max(doublings) > 6:
            return np.inf
        reach = spread * 2 ** codes.new_tensor(doublings)
        return smooth(codes, scores, reach, n_units, cost).error

    single = np.eye(n_sources, dtype=int)
    # Widening all the others lets a source that bends alone draw the units to itself.
    moves = [*(1 - single), *single, *-single, -single.sum(axis=0), single.sum(axis=0)]
    best = np.ones(n_sources, dtype=int)
    for _ in range(3):
        before = best
        for move in moves:
            while error_at(tuple(best + move)) < 0.998 * error_at(tuple(best)):
                best = best + move
        if best is before:
            break
    return spread * 2 ** codes.new_tensor(best)

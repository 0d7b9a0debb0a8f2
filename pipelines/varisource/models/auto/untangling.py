"""Separating the sources of the best candidates, and testing how firm the result is."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata
from torch import Tensor

from varisource.models.auto.candidate import Candidate, alternate
from varisource.models.auto.search import Found
from varisource.models.auto.separation import FIRM_TANGENTS, LOOSE_TANGENTS, Geometry, Separation
from varisource.models.basis import Basis
from varisource.models.compute import to_array, to_tensor
from varisource.movements import decompose
from varisource.progress import Progress
from varisource.scans import Array

_FINALISTS = 3
_ERROR_WEIGHT = 3.0
_MORE_ROUNDS = 2
_OUTLINE_POINTS = 256
_FEWEST_PROFILE_POINTS = 16
_REFITS = 4
_SLANT = 0.4


class Outline:
    """The basis on a coarse grid, which is enough to tell a shift from a change of height."""

    def __init__(self, basis: Basis, x: Array) -> None:
        starts = np.arange(0, len(x), -(-len(x) // _OUTLINE_POINTS))
        sizes = np.diff(starts, append=len(x))
        rows = np.vstack([x, to_array(basis.mean / basis.scale)[: len(x)]])
        self._x, self._mean = np.add.reduceat(rows, starts, axis=1) / sizes
        components = to_array(basis.components)[:, : len(x)]
        self._components = np.add.reduceat(components, starts, axis=1) / sizes
        self._gain = np.sqrt(sizes.mean())

    def geometry(self, candidate: Candidate) -> Geometry:
        points, tangents = candidate.surface.with_tangents(candidate.codes)
        metric = tangents @ tangents.mT
        if len(self._x) < _FEWEST_PROFILE_POINTS:
            return Geometry(candidate.codes, metric, None)
        shapes = self._mean + to_array(points) @ self._components
        found = decompose(self._x, shapes, self._gain * to_array(tangents) @ self._components)
        squares, directions = np.linalg.eigh(found.rest @ found.rest.mT)
        moves = np.concatenate([found.sizes, directions * np.sqrt(squares.clip(0))[:, None]], 2)
        return Geometry(candidate.codes, metric, to_tensor(moves, metric.device))


@dataclass(frozen=True)
class Untangled:
    candidate: Candidate
    tangent_weight: float
    cost: float


def untangle(found: Found, outline: Outline, progress: Progress) -> Untangled:
    """The lowest error is often a tangled surface's, so candidates are judged on both counts."""
    trial = found.trial

    def judged(candidate: Candidate, tangent_weight: float = FIRM_TANGENTS) -> Untangled:
        tangle = Separation(outline.geometry(candidate)).tangle()
        cost = tangle + _ERROR_WEIGHT * np.log(trial.error(candidate))
        return Untangled(candidate, tangent_weight, cost if np.isfinite(cost) else np.inf)

    def separated(before: Untangled) -> Untangled:
        codes, tangent_weight = _separate(outline.geometry(before.candidate))
        after = judged(trial.fit(codes, rounds=3), tangent_weight)
        # A map that folded shows only now, once the surface has been fitted to its codes.
        return after if after.cost < before.cost + 0.25 else before

    ranked = sorted(map(judged, found.candidates), key=lambda each: each.cost)[:_FINALISTS]
    finalists = []
    for done, each in enumerate(ranked):
        progress(done / (_FINALISTS + _MORE_ROUNDS), "Separating the sources")
        if each.cost < ranked[0].cost + 2:
            finalists.append(separated(each))
    best = min(finalists or ranked, key=lambda each: each.cost)
    for done in range(_FINALISTS, _FINALISTS + _MORE_ROUNDS):
        progress(done / (_FINALISTS + _MORE_ROUNDS), "Separating the sources")
        best = separated(best)
    return best


def _separate(geometry: Geometry) -> tuple[Tensor, float]:
    """Keep the tangents orthogonal unless the codes are clearly more independent without that."""
    separation = Separation(geometry)
    start = separation.principal_axes()
    firm, loose = separation.run(start, FIRM_TANGENTS), separation.run(start, LOOSE_TANGENTS)
    gain = firm.dependence - loose.dependence
    if gain.mean() > 0.01 + 3 * gain.std() / np.sqrt(len(gain)):
        return loose.codes, LOOSE_TANGENTS
    return firm.codes, FIRM_TANGENTS


def stability(
    untangled: Untangled, found: Found, outline: Outline, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each source's worst rank correlation with refits, and the source that it then mixes with.

    A refit resamples the parts, and also supposes the causes' effects to be oblique. Without
    that, an answer that rests on orthogonality alone would come out the same each time and look
    certain. The scanner's noise in each coordinate is counted too.
    """
    candidate, trial = untangled.candidate, found.trial
    n_parts, n_sources = candidate.codes.shape
    noise_share = torch.linalg.inv_ex(outline.geometry(candidate).metric)[0]
    noise_share = noise * noise_share.diagonal(dim1=1, dim2=2).median(dim=0).values
    precision = np.sqrt(to_array(1 - noise_share / candidate.codes.var(dim=0)).clip(0, 1))

    worst, mixing = np.ones(n_sources), np.zeros((n_sources, n_sources))
    slant = candidate.codes.new_zeros(n_sources * (n_sources - 1) // 2)
    for refit in range(_REFITS if n_sources > 1 else 0):
        rows = to_tensor(rng.integers(n_parts, size=n_parts), trial.seen.device)
        reach = candidate.surface.reach
        again = alternate(candidate.codes[rows], trial.seen[rows], trial.noise, 1, reach=reach)
        slant = -slant if refit % 2 else slant.new_tensor(rng.choice([-_SLANT, _SLANT], len(slant)))
        start = torch.diag(torch.ones_like(reach))
        codes = (
            Separation(outline.geometry(again)).run(start, untangled.tangent_weight, slant).codes
        )
        ranks = rankdata(to_array(torch.cat([candidate.codes[rows], codes], dim=1)), axis=0)
        agreement = np.nan_to_num(np.corrcoef(ranks, rowvar=False)[:n_sources, n_sources:])
        agreement = np.abs(agreement[:, linear_sum_assignment(-np.abs(agreement))[1]])
        worst = np.minimum(worst, agreement.diagonal())
        mixing = np.maximum(mixing, agreement * (1 - np.eye(n_sources)))
    rivals = np.where(mixing.max(axis=1) > 0.15, mixing.argmax(axis=1), np.arange(n_sources))
    return worst * precision, rivals

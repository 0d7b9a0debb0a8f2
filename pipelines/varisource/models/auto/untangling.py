"""Separating the sources of the best candidates, and choosing among them."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from varisource.models.auto.candidate import Candidate, alternate, grow_outwards
from varisource.models.auto.clusters import detour
from varisource.models.auto.search import Found
from varisource.models.auto.separation import (
    AMONG_CLUSTERS,
    INDEPENDENT,
    ORTHOGONAL,
    PLAIN,
    Balance,
    Geometry,
    Separated,
    Separation,
)
from varisource.models.auto.smoothing import smooth
from varisource.models.auto.warps import even_pace
from varisource.progress import Progress

_FINALISTS = 3
_ERROR_WEIGHT = 3.0
_DETOUR_WEIGHT = 0.3
_FEW_HELD_OUT = 60
_MORE_ROUNDS = 2
_TREND_UNITS = 16


@dataclass(frozen=True)
class Untangled:
    candidate: Candidate
    balance: Balance
    cost: float


def untangle(found: Found, progress: Progress) -> Untangled:
    """The lowest error is often a tangled surface's, so candidates are judged on both counts."""
    trial, outline = found.trial, found.outline
    # The less the data can decide, the more is left to simplicity.
    few = len(trial.unseen) < _FEW_HELD_OUT
    standardisation = AMONG_CLUSTERS if trial.clustered else PLAIN if few else INDEPENDENT
    error_weight = _ERROR_WEIGHT * len(trial.unseen) / (len(trial.unseen) + _FEW_HELD_OUT)

    def judged(candidate: Candidate, balance: Balance = ORTHOGONAL) -> Untangled:
        cost = (
            Separation(outline.geometry(candidate)).tangle(standardisation)
            + error_weight * np.log(trial.error(candidate))
            + (1 if trial.clustered or few else _DETOUR_WEIGHT) * np.log(detour(candidate))
        )
        return Untangled(candidate, balance, cost if np.isfinite(cost) else np.inf)

    def separated(before: Untangled) -> Untangled:
        result = _separate(outline.geometry(before.candidate), trial.clustered)
        after = judged(trial.fit(result.codes, rounds=3), result.balance)
        # A map that folded shows only now, once the surface has been fitted to its codes.
        if after.cost < before.cost + 0.25:
            return after
        if trial.clustered or result.codes.shape[1] == 1:
            return before
        return min(before, separated_gently(before), key=lambda each: each.cost)

    def separated_gently(before: Untangled) -> Untangled:
        """Leave alone the code that the surface bends most along. Blended into others, it would
        need narrow units along them all, and the fit would suffer."""
        codes, reach = before.candidate.codes, before.candidate.surface.reach
        held = int((reach / codes.std(dim=0)).argmin())
        level = judged(trial.fit(_without_trend(codes, held), rounds=1), before.balance)
        result = _separate(outline.geometry(level.candidate), False, held)
        after = judged(trial.fit(result.codes, rounds=1), result.balance)
        return min(level, after, key=lambda each: each.cost)

    ranked = sorted(map(judged, found.candidates), key=lambda each: each.cost)[:_FINALISTS]
    finalists = []
    for done, each in enumerate(ranked):
        progress(done / (_FINALISTS + _MORE_ROUNDS), "Separating the sources")
        if each.cost < ranked[0].cost + 2:
            finalists.append(separated(each))
    best = min(finalists or ranked, key=lambda each: each.cost)
    if not trial.clustered:
        best = judged(grow_outwards(best.candidate, trial.seen), best.balance)
    for done in range(_FINALISTS, _FINALISTS + _MORE_ROUNDS):
        progress(done / (_FINALISTS + _MORE_ROUNDS), "Separating the sources")
        again = separated(best)
        # Each round may bend the codes afresh, so one without a clear gain only adds bias.
        if again.cost > best.cost - 0.02:
            break
        best = again
    if trial.clustered:  # no part tells the pace across a gap
        return best
    grown = grow_outwards(best.candidate, trial.seen)
    speeds = grown.surface.with_tangents(grown.codes)[1].norm(dim=2)
    paced = alternate(even_pace(grown.codes, speeds), trial.seen, rounds=2)
    return replace(best, candidate=paced)


def _without_trend(codes: Tensor, held: int) -> Tensor:
    """Take from each other code what the code `held` predicts of it."""
    guide = codes[:, [held]]
    trends = smooth(guide, codes, guide.std(dim=0), _TREND_UNITS).surface(guide)
    trends[:, held] = 0
    return codes - trends


def _separate(geometry: Geometry, clustered: bool, held: int | None = None) -> Separated:
    """Keep as many assumptions as the data allow."""
    separation = Separation(geometry, held)
    starts = separation.starts()
    if clustered:
        return separation.run(starts, AMONG_CLUSTERS)
    independent = separation.run(starts, INDEPENDENT)
    # That causes on a surface are local is likely enough to outweigh a gain that is mere fitting.
    chance = 0 if geometry.maps is None else separation.weights_per_part
    for balance in (PLAIN, ORTHOGONAL):
        each = separation.run(starts, balance)
        cost = each.strain - independent.strain
        if cost.mean() < 0.01 + chance + 3 * cost.std() / np.sqrt(len(cost)):
            return each
    return independent

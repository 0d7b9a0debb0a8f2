"""Separating the sources of the best candidates, and choosing among them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from varisource.models.auto.candidate import Candidate, grow_outwards
from varisource.models.auto.outline import Outline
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
from varisource.models.compute import to_array
from varisource.progress import Progress
from varisource.scans import Array

_FINALISTS = 3
_ERROR_WEIGHT = 3.0
_MORE_ROUNDS = 2


@dataclass(frozen=True)
class Untangled:
    candidate: Candidate
    balance: Balance
    cost: float


def untangle(found: Found, outline: Outline, progress: Progress) -> Untangled:
    """The lowest error is often a tangled surface's, so candidates are judged on both counts."""
    trial = found.trial
    clustered = _in_clusters(to_array(trial.seen))

    def judged(candidate: Candidate, balance: Balance = ORTHOGONAL) -> Untangled:
        tangle = Separation(outline.geometry(candidate)).tangle()
        cost = tangle + _ERROR_WEIGHT * np.log(trial.error(candidate))
        return Untangled(candidate, balance, cost if np.isfinite(cost) else np.inf)

    def separated(before: Untangled) -> Untangled:
        result = _separate(outline.geometry(before.candidate), clustered)
        after = judged(trial.fit(result.codes, rounds=3), result.balance)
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
    return replace(best, candidate=grow_outwards(best.candidate, trial.seen, trial.noise))


def _separate(geometry: Geometry, clustered: bool) -> Separated:
    """Keep as many assumptions as the data allow."""
    separation = Separation(geometry)
    starts = separation.starts()
    if clustered:
        return separation.run(starts, AMONG_CLUSTERS)
    independent = separation.run(starts, INDEPENDENT)
    for balance in (PLAIN, ORTHOGONAL):
        each = separation.run(starts, balance)
        cost = each.strain - independent.strain
        if cost.mean() < 0.01 + 3 * cost.std() / np.sqrt(len(cost)):
            return each
    return independent


def _in_clusters(scores: Array) -> bool:
    """Whether the parts fall into separate groups, once the stragglers between are set aside."""
    neighbours = int(np.clip(len(scores) // 15, 5, 30))
    reach = NearestNeighbors(n_neighbors=neighbours).fit(scores).kneighbors()[0][:, -1]
    crowded = scores[reach <= np.quantile(reach, 0.85)]
    labels = connected_components(kneighbors_graph(crowded, neighbours), directed=False)[1]
    return bool(np.bincount(labels).max() < 0.85 * len(labels))

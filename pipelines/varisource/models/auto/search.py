"""How many sources there are, and which starts lead to a good surface."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.candidate import (
    SEARCH_UNITS,
    Candidate,
    Sample,
    alternate,
    isolation_rank,
)
from varisource.models.auto.clusters import detour, find_groups, without_noise
from varisource.models.auto.growing import grow, leftovers
from varisource.models.auto.outline import Outline
from varisource.models.auto.smoothing import CONDENSED_FREEDOM_COST, FREEDOM_COST
from varisource.models.base import MAX_FOUND_SOURCES, Training
from varisource.models.basis import Basis, View
from varisource.models.compute import to_array, to_tensor
from varisource.models.isomap import isomap
from varisource.scans import Array

_FEWEST_COMPONENTS = 12
_SEARCH_PARTS = 3000
_HELD_OUT_SHARE = 0.2
_UNITS_PER_SOURCE = 48
_CROWDED_SHARE = 0.99
_PARTS_PER_FOUND_SOURCE = 15
# A source must remove several times the noise of one direction, and a least share of all.
_ABOVE_NOISE = 5.0
_LEAST_SHARE = 2e-4
# Real scans have no clean floor, so it must also remove a fair share of the pattern that was
# left, unless its share of all the variation is ample.
_SHARE_OF_REST = 0.15
_AMPLE_SHARE = 0.02
# Among very many points, traces of how a part lay or was lit stand above the noise too.
_SHARE_OF_BEYOND = 0.05
# There, and among clusters, it may instead shorten the ways between parts by this factor.
_SHORTCUT = 1.4
_WINDING = 2.0  # a detour below this is mere curvature, which one more code always flattens


@dataclass(frozen=True)
class Trial:
    """The scores to fit candidates on, and those to judge them on."""

    seen: Sample
    unseen: Tensor
    unseen_gram: Tensor | None  # with dropouts, so that only real readings are judged
    clustered: bool

    def fit(self, codes: Tensor, rounds: int = 4) -> Candidate:
        # With more units, a curve that is free to move would snake through a second source.
        units = min(SEARCH_UNITS, _UNITS_PER_SOURCE * codes.shape[1]) if rounds else SEARCH_UNITS
        return alternate(codes, self.seen, rounds, units)

    def error(self, candidate: Candidate) -> float:
        """Held-out misfit, capped so that a few parts beyond the fitted range can't decide."""
        view = View(self.unseen, self.unseen_gram)
        weighed = view.weigh(self.unseen[:, None])[:, 0]
        misfits = candidate.place(replace(view, scores=weighed), self.seen.noise)[1]
        if view.gram is not None:
            misfits += (weighed * self.unseen).sum(dim=1)
        return float(misfits.clamp(0, float(misfits.quantile(0.97))).mean()) + 1e-15


@dataclass(frozen=True)
class Found:
    basis: Basis  # the components that were searched in
    outline: Outline
    trial: Trial
    groups: Array | None  # (parts,), where the parts fall into clusters
    candidates: list[Candidate]  # with the chosen number of sources, the best fitting first
    errors: list[float]  # for 1, 2, ... sources, as a share of all the variation

    @property
    def mean_squares(self) -> list[float]:
        """The errors per point, in the scan's unit."""
        variance = float(self.basis.scale**2) / len(self.basis.mean)
        return [error * variance for error in self.errors]


def search(wide: Basis, raw: Tensor, filled: Tensor, training: Training) -> Found:
    """Add sources until one more explains little more than noise (section 3.6.2).

    `raw` (parts, features) is in random order, and `filled` is the same without dropouts.
    """
    basis = wide.first(max(wide.above_noise + 2, _FEWEST_COMPONENTS, training.n_sources or 0))
    scores, outline = basis.scores(filled), Outline(basis, training.x, training.places)
    beyond_basis = max(1 - float(basis.variances.sum()), 0)
    beyond_features = training.beyond / float(basis.scale) ** 2
    groups = find_groups(to_array(scores))
    sample = sample_of(basis, scores, groups, training)[:_SEARCH_PARTS]
    scores = sample.scores
    cut = len(scores) - round(_HELD_OUT_SHARE * len(scores))
    n_features, n_components = len(basis.mean), scores.shape[1]
    # The most isolated parts would bridge folds in a start. They are placed at the end.
    crowded = isolation_rank(scores[:cut]) < _CROWDED_SHARE * cut
    valid = (~raw[cut : len(scores)].isnan()).to(scores.dtype)
    gram = None if valid.all() else basis.grams(valid) / valid.mean()
    trial = Trial(sample[:cut][crowded], scores[cut:], gram, clustered=groups is not None)
    most = training.n_sources or min(
        MAX_FOUND_SOURCES,
        n_features - 1,
        basis.above_rounding,
        len(scores) // _PARTS_PER_FOUND_SOURCE,
    )
    starts = _Starts(trial, outline, most, training.rng)

    # A small baseline leaves more misfit, which one more code would soak up. Condensed
    # vectors allow for that already, since their noise grows as the parts get fewer.
    caution = 1 if training.beyond else 1 + 200 / len(scores)
    chosen: list[Candidate] = []
    errors: list[float] = []
    detours: list[float] = []
    for count in range(1, most + 1):
        training.progress(count / (count + 3), f"Trying {count} source{'s' * (count > 1)}")
        candidates = [
            trial.fit(codes) for codes in starts.of(count, *chosen[:1]) if _all_vary(codes)
        ]
        ranked = sorted((trial.error(each), index) for index, each in enumerate(candidates))
        errors.append(ranked[0][0])
        as_good = [index for error, index in ranked if error < 1.25 * errors[-1]]
        detours.append(min(detour(candidates[index]) for index in as_good))
        if count > 1 and not training.n_sources:
            noise = min(float(basis.noise), (errors[-1] + beyond_basis) / (n_features - count))
            pattern = errors[-2] - (n_components - count + 1) * noise
            least = caution * max(_ABOVE_NOISE * noise, _LEAST_SHARE)
            least = max(least, min(_SHARE_OF_BEYOND * beyond_features, _AMPLE_SHARE))
            needed = max(least, min(_SHARE_OF_REST * pattern, _AMPLE_SHARE))
            may_wind = trial.clustered or training.beyond > 0
            shortcut = may_wind and detours[-2] > max(_SHORTCUT * detours[-1], _WINDING)
            if errors[-2] - errors[-1] < needed and not shortcut:
                break
        chosen = [candidates[index] for _, index in ranked]
    return Found(basis, outline, trial, groups, chosen, [error + beyond_basis for error in errors])


def sample_of(basis: Basis, scores: Tensor, groups: Array | None, training: Training) -> Sample:
    # With very few points, the basis mistakes signal for noise.
    noise = float(basis.noise.clamp(1e-9, 1e-4))
    cost = CONDENSED_FREEDOM_COST if training.beyond else FREEDOM_COST
    return Sample(scores, without_noise(scores, groups), noise, cost)


def _all_vary(codes: Tensor) -> bool:
    spread = codes.std(dim=0)
    return bool(spread.min() > 1e-9 * spread.max())


class _Starts:
    """From random weights an autoencoder spends its second code on the first one's curvature,
    and no penalty repairs that. Each of these starts avoids it for another kind of surface."""

    def __init__(self, trial: Trial, outline: Outline, most: int, rng: np.random.Generator) -> None:
        self._trial, self._outline = trial, outline
        neighbours = int(np.clip(len(trial.seen.guide) // 15, 5, 10))
        unrolled = isomap(to_array(trial.seen.guide), most, neighbours, rng)
        self._unrolled = to_tensor(unrolled, trial.unseen.device)
        # No alternating here: a surface with too few codes would snake through the other sources.
        self._spine = trial.fit(self._unrolled[:, :1], rounds=0)

    def of(self, count: int, smaller: Candidate | None = None) -> Iterator[Tensor]:
        scores = self._trial.seen.guide
        yield scores[:, :count]
        yield self._unrolled[:, :count]
        if smaller is not None:
            yield grow(self._spine, scores, count - 1)
            yield grow(smaller, scores, 1)
        if smaller is not None and self._outline.is_profile:
            carried = self._outline.carry(self._spine, leftovers(self._spine, scores), count - 1)
            yield torch.cat([self._spine.codes, carried], dim=1)
        if count > 2 and _all_vary(self._unrolled[:, :2]):
            sheet = self._trial.fit(self._unrolled[:, :2], rounds=0)
            yield grow(sheet, scores, count - 2)

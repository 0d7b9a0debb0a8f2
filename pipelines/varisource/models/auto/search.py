"""How many sources a free-form surface has, and which start leads to a good one."""

from collections.abc import Iterator
from dataclasses import dataclass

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
from varisource.models.auto.checks import (
    FAINT,
    PARTS_PER_FOUND_SOURCE,
    are_distinct,
    is_clustered,
    noise_ceiling,
    patterns,
)
from varisource.models.auto.growing import grow
from varisource.models.auto.smoothing import CONDENSED_FREEDOM_COST, FREEDOM_COST
from varisource.models.base import MAX_FOUND_SOURCES, Training
from varisource.models.basis import Basis
from varisource.models.compute import to_array, to_tensor
from varisource.models.isomap import isomap

_FEWEST_COMPONENTS = 12
_SEARCH_PARTS = 2000
_HELD_OUT_SHARE = 0.2
_UNITS_PER_SOURCE = 48
_CROWDED_SHARE = 0.99
_ERROR_WEIGHT = 3.0
_SHORTCUT = 1.4
_WINDING = 1.4  # a detour below this is mere curvature, which one more code always flattens


@dataclass(frozen=True)
class Found:
    basis: Basis  # the components that were searched in
    best: Candidate
    errors: list[float]  # held-out mean squares, for 1, 2, ... sources


@dataclass(frozen=True)
class _Trial:
    cost: float  # of error and tangle together
    error: float  # the held-out parts' sum of squares
    candidate: Candidate


def search(wide: Basis, raw: Tensor, filled: Tensor, training: Training) -> Found:
    """Add sources until one more explains little more than noise (section 3.6.2).

    `raw` (parts, features) is in random order, and `filled` is the same without dropouts.
    """
    basis = wide.first(max(wide.above_noise + 2, _FEWEST_COMPONENTS, training.n_sources or 0))
    n_parts, n_features = raw[:_SEARCH_PARTS].shape
    cut = n_parts - round(_HELD_OUT_SHARE * n_parts)
    sample = sample_of(basis, filled[:cut], training)
    # The most isolated parts would bridge folds in a start. They are placed at the end.
    sample = sample[isolation_rank(sample.scores) < _CROWDED_SHARE * cut]
    most = training.n_sources or min(
        MAX_FOUND_SOURCES, n_features - 1, basis.above_rounding, n_parts // PARTS_PER_FOUND_SOURCE
    )
    neighbours = int(np.clip(cut // 15, 5, 10))
    unrolled = to_tensor(
        isomap(to_array(sample.scores), most, neighbours, training.rng), raw.device
    )
    # No alternating here: a surface with too few codes would snake through the other sources.
    spine = alternate(unrolled[:, :1], sample, rounds=0)

    def starts(count: int) -> Iterator[Tensor]:
        """From random weights an autoencoder spends its second code on the first one's curvature,
        and no penalty repairs that. Each of these avoids it for another kind of surface."""
        yield sample.scores[:, :count]
        yield unrolled[:, :count]
        if count > 1:
            yield grow(spine, sample.scores, count - 1)
            yield grow(chosen[-1], sample.scores, 1)

    def tried(codes: Tensor) -> _Trial:
        # With more units, a curve that is free to move would snake through a second source.
        units = min(SEARCH_UNITS, _UNITS_PER_SOURCE * codes.shape[1])
        candidate = alternate(codes, sample, 3, units)
        error = float(left_by(candidate, slice(cut, n_parts)).square().nanmean()) * n_features
        within = max(error - beyond_basis, 0.05 * error, 1e-15 * float(basis.scale**2))
        return _Trial(candidate.volume() + _ERROR_WEIGHT * np.log(within), error, candidate)

    def left_by(candidate: Candidate, rows: slice) -> Tensor:
        """The residuals, capped so that a few parts beyond the fitted range can't decide."""
        residuals = candidate.explain(basis, raw[rows], sample.noise)[1]
        sizes = residuals.square().nanmean(dim=1, keepdim=True)
        return residuals * (sizes.quantile(0.97) / sizes).nan_to_num(1).clamp(max=1).sqrt()

    beyond_basis = float(basis.scale**2 * (1 - basis.variances.sum()))
    usual_variation = (filled - filled.median(dim=0).values).square().sum(dim=1).median()
    chosen: list[Candidate] = []
    errors: list[float] = []
    for count in range(1, most + 1):
        training.progress(count / (count + 3), f"Trying {count} source{'s' * (count > 1)}")
        trials = [tried(codes) for codes in starts(count) if _all_vary(codes)]
        best = min(trials, key=lambda trial: trial.cost).candidate
        errors.append(min(trial.error for trial in trials))
        if chosen and not training.n_sources:
            # Among very few points, the residuals have no weak patterns to tell the noise by.
            noise = patterns(left_by(best, slice(n_parts))).clamp(errors[-1] / (n_features - count))
            gain = errors[-2] - errors[-1]
            is_echo = gain < FAINT * usual_variation and not are_distinct(best.codes)
            gains = gain > noise_ceiling(noise) and not is_echo
            if not gains and not _is_shortcut(best, chosen[-1], sample):
                break
        chosen.append(best)
    return Found(basis, chosen[-1], [error / n_features for error in errors])


def sample_of(basis: Basis, vectors: Tensor, training: Training) -> Sample:
    # With very few points, the basis mistakes signal for noise.
    noise = float(basis.noise.clamp(1e-9, 1e-4))
    cost = CONDENSED_FREEDOM_COST if training.beyond else FREEDOM_COST
    return Sample(basis.scores(vectors), noise, cost)


def _is_shortcut(candidate: Candidate, smaller: Candidate, sample: Sample) -> bool:
    """A curve that visits clusters in turn fits as well as the surface that they lie on."""
    return is_clustered(sample.scores) and (
        _detour(smaller) > _SHORTCUT * max(_detour(candidate), _WINDING)
    )


def _detour(candidate: Candidate) -> float:
    """How much longer the way between two parts is on the surface than straight across."""
    codes = candidate.codes[:200]
    ways = [codes.lerp(codes.roll(1, 0), share) for share in np.linspace(0, 1, 40)]
    path = torch.stack([candidate.surface(way) for way in ways])
    return float(path.diff(dim=0).norm(dim=2).sum() / (path[-1] - path[0]).norm(dim=1).sum())


def _all_vary(codes: Tensor) -> bool:
    spread = codes.std(dim=0)
    return bool(spread.min() > 1e-9 * spread.max())

"""Which of a new model's sources are an older model's.

Two sources are the same if they put the same scans in the same order, and also change those scans
in the same way. Order alone would pair a source with any cause that leaks into it or drifts with
it. A wrong match would mislead whoever knows a source by its number, so doubt means no match.
Sources that follow the same tag are the same by that alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from varisource.prepare.recipe import RecipeKind
from varisource.scans import Array, Scan
from varisource.sources import comparing
from varisource.sources.comparing import Change
from varisource.sources.effects import normalised
from varisource.sources.source import Source, WithSources

GOOD_MATCH = 0.8  # what is left of a source that has turned 26° towards another
_CLEAR_LEAD = 0.3
_CONTRADICTION = 0.5
_EFFECT_SCANS = 40
_FEWEST_SCANS = 30
# For two recipes, each with its typical vector: how to compare their changes, if they overlap.
_COMPARISONS: dict[RecipeKind, Callable[[Any, Array, Any, Array], tuple[Change, Change] | None]] = {
    "profile": comparing.profiles,
    "channels": comparing.channels,
    "surface": comparing.surfaces,
}


@dataclass(frozen=True)
class Match:
    source: Source | None = None  # the old model's, if the match is good
    sign: int = 1
    strength: float = 0.0  # from 0 to 1; without a match, that of the closest old source
    ratio: float = 1.0  # of the old coordinate's spread to the new one's, on the same scans


def match_sources(
    new: WithSources, old: WithSources, samples: Sequence[Sequence[Scan]]
) -> list[Match]:
    """A match for each source of `new`, one to one.

    Each of `samples`, such as each model's baseline, is judged by itself. Pooled, a step from one
    to the other would make all sources that it moves look alike.
    """
    views = [view for scans in samples for view in _views(new, old, scans)]
    if not views:
        return [Match()] * len(new.sources_)
    agreements = np.stack(
        [
            _agreement(_rank_correlations(ours, theirs), _effect_cosines(new, ours, old, theirs))
            for ours, theirs in views
        ]
    )
    tags = [[e.steering and e.steering.tag.casefold() for e in m.sources_] for m in (new, old)]
    for row, column in ((n, tags[1].index(t)) for n, t in enumerate(tags[0]) if t and t in tags[1]):
        own = np.array([_rank_correlations(*view)[row, column] for view in views])
        agreements[:, row], agreements[:, :, column] = 0, 0
        best = np.abs(own).argmax()
        agreements[best, row, column] = np.copysign(max(abs(own[best]), GOOD_MATCH), own[best])
    alike, opposed = agreements.max(axis=0).clip(0), (-agreements).max(axis=0).clip(0)
    contradicted = np.minimum(alike, opposed) > _CONTRADICTION
    strengths = np.where(contradicted, np.abs(alike - opposed), np.maximum(alike, opposed))

    matches = []
    for row, column in enumerate(strengths.argmax(axis=1)):
        strength = float(strengths[row, column])
        # A lead over every rival, in both models, also makes the matches one to one.
        rivals = np.append(np.delete(strengths[row], column), np.delete(strengths[:, column], row))
        if strength >= max(GOOD_MATCH, rivals.max(initial=0) + _CLEAR_LEAD):
            sign = 1 if alike[row, column] > opposed[row, column] else -1
            ours, theirs = views[(sign * agreements[:, row, column]).argmax()]
            ratio = _spread(theirs[:, column]) / _spread(ours[:, row])
            matches.append(Match(old.sources_[column], sign, strength, ratio))
        else:
            matches.append(Match(strength=strength))
    return matches


def _views(
    new: WithSources, old: WithSources, scans: Sequence[Scan]
) -> Iterator[tuple[Array, Array]]:
    """Both models' coordinates (scans, sources): of all scans, and of those within both baselines.

    Where a source's range has moved, each model only guesses about the other's far end.
    """
    fitting = [scan for scan in scans if not (new.mismatch(scan) or old.mismatch(scan))]
    if len(fitting) < _FEWEST_SCANS:
        return
    ours, theirs = new.transform(fitting), old.transform(fitting)
    scored = np.isfinite(ours).all(axis=1) & np.isfinite(theirs).all(axis=1)
    for rows in (scored, _within_baseline(new, ours) & _within_baseline(old, theirs)):
        if rows.sum() >= _FEWEST_SCANS:
            yield ours[rows], theirs[rows]


def _spread(values: Array) -> float:
    """Less the tails, where a wild part would set it, unless the rest are all alike."""
    return float(np.ptp(np.quantile(values, [0.1, 0.9])) or np.ptp(values))


def _within_baseline(model: WithSources, coordinates: Array) -> Array:
    low, high = np.array([source.span for source in model.sources_]).T
    return np.asarray(((low <= coordinates) & (coordinates <= high)).all(axis=1))


def _agreement(correlations: Array, cosines: Array) -> Array:
    """Their product, with the sign that they share; 0 where their signs differ."""
    return np.asarray(np.sign(correlations) * (correlations * cosines).clip(0, 1))


def _rank_correlations(ours: Array, theirs: Array) -> Array:
    """(new sources, old sources)."""
    ranks = [
        normalised((rankdata(each, axis=0) - (len(each) + 1) / 2).T) for each in (ours, theirs)
    ]
    return np.asarray(ranks[0] @ ranks[1].T)


def _effect_cosines(new: WithSources, ours: Array, old: WithSources, theirs: Array) -> Array:
    """(new sources, old sources): how alike their effects on one scan are, for the median scan."""
    rows = np.linspace(0, len(ours) - 1, _EFFECT_SCANS).astype(int)
    ours, theirs = ours[rows], theirs[rows]
    changes = _COMPARISONS[new.recipe_.kind](
        new.recipe_, new.decode(ours).mean(axis=0), old.recipe_, old.decode(theirs).mean(axis=0)
    )
    if changes is None:
        return np.zeros((len(new.sources_), len(old.sources_)))
    cosines = _effects(new, ours, changes[0]) @ _effects(old, theirs, changes[1]).mT
    return np.asarray(np.median(np.nan_to_num(cosines), axis=0))


def _effects(model: WithSources, coordinates: Array, change: Change) -> Array:
    """(scans, sources, places), of length 1: from a little down each source to a little up it."""
    changes = [
        change(model.decode(coordinates + step), model.decode(coordinates - step))
        for step in np.diag([source.sigma / 2 for source in model.sources_])
    ]
    return normalised(np.stack(changes, axis=1))

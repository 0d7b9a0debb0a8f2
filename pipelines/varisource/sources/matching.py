"""Which of a new model's sources are an older model's.

Two sources are the same if they put the same scans in the same order, and also change those scans
in the same way. Order alone would pair a source with any cause that leaks into it or drifts with
it. A wrong match would mislead whoever knows a source by its number, so doubt means no match.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from varisource.baseline import MIN_PARTS
from varisource.model import VariationModel
from varisource.prepare import steps
from varisource.scans import Array, Scan
from varisource.sources.summary import Source

GOOD_MATCH = 0.8  # what is left of a source that has turned 26° towards another
_CLEAR_LEAD = 0.3
_CONTRADICTION = 0.5
_EFFECT_SCANS = 40
_EFFECT_POINTS = 2000


@dataclass(frozen=True)
class Match:
    source: Source | None = None  # the old model's, if the match is good
    sign: int = 1
    strength: float = 0.0  # from 0 to 1; without a match, that of the closest old source


def match_sources(
    new: VariationModel, old: VariationModel, samples: Sequence[Sequence[Scan]]
) -> list[Match]:
    """A match for each source of `new`, one to one.

    Each of `samples`, such as each model's baseline, is judged by itself. Pooled, a step from one
    to the other would make all sources that it moves look alike.
    """
    views = [view for scans in samples for view in _views(new, old, scans)]
    if not views:
        return [Match()] * new.n_sources_
    agreements = np.stack(
        [
            _agreement(_rank_correlations(ours, theirs), _effect_cosines(new, ours, old, theirs))
            for ours, theirs in views
        ]
    )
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
            matches.append(Match(old.sources_[column], sign, strength))
        else:
            matches.append(Match(strength=strength))
    return matches


def _views(
    new: VariationModel, old: VariationModel, scans: Sequence[Scan]
) -> Iterator[tuple[Array, Array]]:
    """Both models' coordinates (scans, sources): of all scans, and of those within both baselines.

    Where a source's range has moved, each model only guesses about the other's far end.
    """
    fitting = [scan for scan in scans if not (new.mismatch(scan) or old.mismatch(scan))]
    if len(fitting) < MIN_PARTS:
        return
    ours, theirs = new.transform(fitting), old.transform(fitting)
    scored = np.isfinite(ours).all(axis=1) & np.isfinite(theirs).all(axis=1)
    for rows in (scored, _within_baseline(new, ours) & _within_baseline(old, theirs)):
        if rows.sum() >= MIN_PARTS:
            yield ours[rows], theirs[rows]


def _within_baseline(model: VariationModel, coordinates: Array) -> Array:
    low, high = np.array([source.span for source in model.sources_]).T
    return np.asarray(((low <= coordinates) & (coordinates <= high)).all(axis=1))


def _agreement(correlations: Array, cosines: Array) -> Array:
    """Their product, with the sign that they share; 0 where their signs differ."""
    return np.asarray(np.sign(correlations) * (correlations * cosines).clip(0, 1))


def _rank_correlations(ours: Array, theirs: Array) -> Array:
    """(new sources, old sources)."""
    ranks = [_unit((rankdata(each, axis=0) - (len(each) + 1) / 2).T) for each in (ours, theirs)]
    return np.asarray(ranks[0] @ ranks[1].T)


def _effect_cosines(new: VariationModel, ours: Array, old: VariationModel, theirs: Array) -> Array:
    """(new sources, old sources): how alike their effects on one scan are, for the median scan."""
    rows = np.linspace(0, len(ours) - 1, _EFFECT_SCANS).astype(int)
    x_new, x_old = _positions(new, old), _positions(old, new)
    shared = x_new[(x_old[0] <= x_new) & (x_new <= x_old[-1])]
    if len(shared) < 2:
        return np.zeros((new.n_sources_, old.n_sources_))
    shared = shared[:: -(-len(shared) // _EFFECT_POINTS)]
    # What either recipe removes can't count against a match.
    level = max((m.recipe_.options.level for m in (new, old)), key=["none", "offset", "line"].index)
    length_weight = min(new.recipe_.length_weight, old.recipe_.length_weight)

    def effects(model: VariationModel, x: Array, coordinates: Array) -> Array:
        """(scans, sources, points + 1): unit changes of the heights and the length."""
        recipe, changes = model.recipe_, []
        for step in np.diag([source.sigma / 2 for source in model.sources_]):
            up, down = model.decode(coordinates + step), model.decode(coordinates - step)
            heights = [
                steps.level(shared, np.interp(shared, x, change), level)
                for change in recipe.heights_at_x(up) - recipe.heights_at_x(down)
            ]
            lengths = length_weight * (recipe.lengths(up) - recipe.lengths(down))
            changes.append(np.column_stack([heights, lengths]))
        return _unit(np.stack(changes, axis=1))

    cosines = effects(new, x_new, ours[rows]) @ effects(old, x_old, theirs[rows]).mT
    return np.asarray(np.median(np.nan_to_num(cosines), axis=0))


def _positions(model: VariationModel, other: VariationModel) -> Array:
    """Sample numbers stand in for x unless both models know it."""
    recipe = model.recipe_
    if recipe.has_positions and not other.recipe_.has_positions:
        return np.asarray(np.interp(recipe.x, recipe.sample_x, np.arange(len(recipe.sample_x))))
    return recipe.x


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-300))

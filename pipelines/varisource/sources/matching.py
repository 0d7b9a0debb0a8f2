"""Which of a new model's sources are an older model's.

Two sources are the same if they put the same scans in the same order, and also change those scans
in the same way. Order alone would pair a source with any cause that leaks into it or drifts with
it. A wrong match would mislead whoever knows a source by its number, so doubt means no match.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from varisource.calibration.baseline import MIN_PARTS
from varisource.model import VariationModel
from varisource.prepare.profiles import steps
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array, Scan
from varisource.sources import surface_matching
from varisource.sources.effects import normalised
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
    ranks = [
        normalised((rankdata(each, axis=0) - (len(each) + 1) / 2).T) for each in (ours, theirs)
    ]
    return np.asarray(ranks[0] @ ranks[1].T)


def _effect_cosines(new: VariationModel, ours: Array, old: VariationModel, theirs: Array) -> Array:
    """(new sources, old sources): how alike their effects on one scan are, for the median scan."""
    rows = np.linspace(0, len(ours) - 1, _EFFECT_SCANS).astype(int)
    effects = _profile_effects if new.kind_ == "profile" else _surface_effects
    if not (found := effects(new, ours[rows], old, theirs[rows])):
        return np.zeros((new.n_sources_, old.n_sources_))
    return np.asarray(
        np.median(np.nan_to_num(normalised(found[0]) @ normalised(found[1]).mT), axis=0)
    )


def _nudged(model: VariationModel, coordinates: Array) -> Iterator[tuple[Array, Array]]:
    """For each source, the vectors a little up and down it."""
    for step in np.diag([source.sigma / 2 for source in model.sources_]):
        yield model.decode(coordinates + step), model.decode(coordinates - step)


def _surface_effects(
    new: VariationModel, ours: Array, old: VariationModel, theirs: Array
) -> tuple[Array, Array] | None:
    """Each model's (scans, sources, places)."""
    our_recipe, their_recipe = new.recipe_, old.recipe_
    assert isinstance(our_recipe, SurfaceRecipe) and isinstance(their_recipe, SurfaceRecipe)
    places = surface_matching.shared_places(
        our_recipe, new.decode(ours).mean(axis=0), their_recipe, old.decode(theirs).mean(axis=0)
    )
    if places is None:
        return None

    def effects(model: VariationModel, recipe: SurfaceRecipe, at: Array, samples: Array) -> Array:
        changes = (up - down for up, down in _nudged(model, at))
        return np.stack([surface_matching.movement(recipe, c, samples) for c in changes], axis=1)

    return effects(new, our_recipe, ours, places[0]), effects(old, their_recipe, theirs, places[1])


def _profile_effects(
    new: VariationModel, ours: Array, old: VariationModel, theirs: Array
) -> tuple[Array, Array] | None:
    """Each model's (scans, sources, points + 1): changes of the heights and the length."""
    our_recipe, their_recipe = new.recipe_, old.recipe_
    assert isinstance(our_recipe, ProfileRecipe) and isinstance(their_recipe, ProfileRecipe)
    x_new, x_old = _positions(our_recipe, their_recipe), _positions(their_recipe, our_recipe)
    shared = x_new[(x_old[0] <= x_new) & (x_new <= x_old[-1])]
    if len(shared) < 2:
        return None
    shared = shared[:: -(-len(shared) // _EFFECT_POINTS)]
    # What either recipe removes can't count against a match.
    level = max(
        our_recipe.options.level, their_recipe.options.level, key=["none", "offset", "line"].index
    )
    length_weight = min(our_recipe.length_weight, their_recipe.length_weight)

    def effects(
        model: VariationModel, recipe: ProfileRecipe, x: Array, coordinates: Array
    ) -> Array:
        changes = []
        for up, down in _nudged(model, coordinates):
            heights = [
                steps.level(shared, np.interp(shared, x, change), level)
                for change in recipe.heights_at_x(up) - recipe.heights_at_x(down)
            ]
            lengths = length_weight * (recipe.lengths(up) - recipe.lengths(down))
            changes.append(np.column_stack([heights, lengths]))
        return np.stack(changes, axis=1)

    return effects(new, our_recipe, x_new, ours), effects(old, their_recipe, x_old, theirs)


def _positions(recipe: ProfileRecipe, other: ProfileRecipe) -> Array:
    """Sample numbers stand in for x unless both models know it."""
    if recipe.has_positions and not other.has_positions:
        return np.asarray(np.interp(recipe.x, recipe.sample_x, np.arange(len(recipe.sample_x))))
    return recipe.x

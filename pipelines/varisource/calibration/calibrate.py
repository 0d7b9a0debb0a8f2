"""Setting a model's limits: from its baseline, or from chosen parts after a deliberate change."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varisource.calibration.baseline import MIN_PARTS, Baseline, too_sparse
from varisource.calibration.in_control import InControl
from varisource.calibration.limits import Limits
from varisource.errors import FitError
from varisource.models.base import Fit
from varisource.numerics.batching import batches
from varisource.numerics.tails import far_limit
from varisource.ordering import time_order
from varisource.prepare.inputs import Parts
from varisource.prepare.profiles.spikes import largest_usual
from varisource.prepare.recipe import Prepared, Recipe
from varisource.scans import Array
from varisource.scoring import linear_projection
from varisource.scoring.readings import Readings
from varisource.scoring.scorer import Scoring, point_weights
from varisource.scoring.standardisation import Noise, ResidualStandardisation
from varisource.scoring.statistics import Scores
from varisource.sources.arc_length import ArcLengthScale

_GROSS_RATE = 1e-9
_PARTS_PER_SOURCE = 5
_UNDESCRIBED = 1.5  # times the residual's limit, for the median part
_MOST_OPTIMISM = 1.25


def calibrate(
    parts: Parts,
    baseline: Baseline,
    recipe: Recipe,
    fit: Fit,
    codes: Array,
    arc_lengths: ArcLengthScale,
    least: float,
) -> tuple[Scoring, Limits, Scores]:
    """With the scores of the baseline's vectors. A residual below `least` is rounding."""
    vectors, unseen = baseline.vectors, fit.unseen
    standardisation, measured = ResidualStandardisation.fit(
        recipe, fit.autoencoder, vectors, unseen, least
    )
    weights, directions = point_weights(vectors), linear_projection.fit_directions(vectors, codes)
    scoring = Scoring(recipe, fit.autoencoder, arc_lengths, weights, standardisation, directions)
    blocks = (vectors[rows] for rows in batches(*vectors.shape))
    scores = Scores.joined(
        [scoring.score_prepared(Prepared(block, np.zeros(len(block)))) for block in blocks]
    )
    if baseline.bare is not None and baseline.strays is not None:
        scores = replace(scores, bare=baseline.bare, strays=baseline.strays)
    held_out = replace(
        scores.only(unseen.rows),
        coordinates=arc_lengths.coordinates(unseen.codes),
        residual=measured.residual,
        adjusted=measured.adjusted,
        local=measured.local,
    )
    places = np.argsort(time_order(parts))[baseline.rows]
    limits = _limits(
        scores.only(np.argsort(places)),
        np.sort(places),
        held_out,
        baseline.unscorable / len(parts),
        recipe.lengths_vary,
        None if fit.more_codes is None else arc_lengths.coordinates(fit.more_codes),
    )
    return scoring, limits, scores


def take_limits(scores: Scores, old: Limits, noise: Noise, unit: str) -> Limits:
    """From good parts in time order, less those that are unscored, repeated or gross outliers."""
    given, needed = len(scores.residual), max(MIN_PARTS, _PARTS_PER_SOURCE * len(old.centre))
    places = np.flatnonzero(scores.scored)
    if 2 * len(places) < given:
        raise FitError(
            f"The model can score only {len(places):,} of these {given:,} parts. "
            "Check the scanner, or retrain on them."
        )
    places = places[~pd.DataFrame(scores.coordinates[places]).astype("f4").duplicated().to_numpy()]
    if len(places) >= needed:
        places = places[~_gross(scores.only(places))]
    if len(places) < needed:
        unusable = f" after leaving out {given - len(places)} unusable ones" * (given > len(places))
        raise FitError(
            f"Too few parts: {len(places)}{unusable}. New limits need at least {needed}."
        )
    good = scores.only(places)
    usual = float(np.median(good.adjusted))
    if usual > _UNDESCRIBED * old.residual:
        raise FitError(
            f"The model no longer describes these parts: their usual residual is "
            f"{f'{usual:.2g} {unit}'.strip()}, and its limit {old.residual:.2g}. Limits that wide "
            "would hide faults, so retrain on them instead."
        )
    whitened = np.linalg.solve(np.linalg.cholesky(old.covariance), good.coordinates.T)
    if np.linalg.eigvalsh(np.atleast_2d(np.cov(whitened))).min() < 1e-8:
        raise FitError(
            "These parts don't vary in every source. Check that the scanner was measuring, "
            "or retrain on them."
        )
    # Parts of the baseline itself fit a little better than new ones will.
    optimism = float(noise.usual) / max(usual, 1e-300)
    scale = optimism if 1 < optimism < _MOST_OPTIMISM else 1
    as_new = replace(
        good,
        residual=good.residual * scale,
        adjusted=(good.adjusted * scale).clip(min=1e-6 * old.residual),
        local=good.local * scale,
    )
    return _limits(good, places, as_new, 1 - scores.scored.mean(), old.length is not None)


def _gross(scores: Scores) -> Array:
    """(parts,) bool: far beyond the others in any one statistic."""
    sides = scores.coordinates - np.median(scores.coordinates, axis=0)
    statistics = [*sides.T, scores.adjusted, np.nan_to_num(scores.local)]
    beyond = [each**2 > 2 * far_limit(each**2, _GROSS_RATE) for each in statistics]
    return np.asarray(np.any(beyond, axis=0) | too_sparse(scores.missing))


def _limits(
    in_order: Scores,
    places: Array,
    unseen: Scores,
    unscored: float,
    lengths_vary: bool,
    more: Array | None = None,
) -> Limits:
    """`places` are those in time. `more` are the coordinates of further unseen parts."""
    readings = Readings(
        places + 1, in_order.coordinates, in_order.residual, in_order.local, in_order.missing
    )
    local = None if np.isnan(unseen.local).any() else unseen.local
    reference = InControl.fit(readings, unseen.residual, local)
    limits = Limits.fit(
        in_order.coordinates,
        unseen.coordinates if more is None else np.vstack([unseen.coordinates, more]),
        unseen.adjusted,
        in_order.missing,
        in_order.gap,
        in_order.length if lengths_vary else None,
        local,
        None if np.isnan(in_order.bare).any() else in_order.bare,
        blur=unseen.blur,
        reference=reference.model_copy(update={"unscored": float(unscored)}),
    )
    more_limits: dict[str, object] = {"straight": linear_projection.bounds(in_order.straight)}
    if not np.isnan(strays := in_order.strays[:, 0]).any():
        more_limits["strays"] = max(largest_usual(strays[strays > 0], len(strays)), 1.0)
    return limits.model_copy(update=more_limits)

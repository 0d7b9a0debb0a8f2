"""Limits for a fitted model, from good parts after a deliberate change."""

from dataclasses import replace

import numpy as np
import torch

from varisource.calibration.accepting import Accepted
from varisource.calibration.baseline import MIN_PARTS, choose_baseline, require_parts
from varisource.calibration.calibrate import Wishes, calibrate, score_baseline
from varisource.calibration.limits import Limits
from varisource.errors import FitError, RetrainingNeededError
from varisource.models.auto.checks import noise_ceiling, patterns
from varisource.models.misfit import fit_correction
from varisource.numerics.batching import Vectors, sample_size
from varisource.numerics.packing import pack_arrays
from varisource.numerics.tails import far_limit
from varisource.prepare.inputs import Parts
from varisource.progress import Progress
from varisource.scans import Array
from varisource.scoring.scorer import Scoring
from varisource.scoring.standardisation import ResidualStandardisation
from varisource.scoring.statistics import Scores

_GROSS_RATE = 1e-9
_PARTS_PER_SOURCE = 5
# The most that the usual residual may grow. A new model would learn a pattern, and not noise.
_WITH_A_PATTERN, _WITH_MORE_NOISE = 1.05, 1.5


def take_limits(
    parts: Parts, own: Scoring, old: Limits, wishes: Wishes, progress: Progress
) -> Limits:
    """`own` is the model's scoring with the limits of its own baseline."""
    require_parts(len(parts))
    baseline = choose_baseline(parts, own.recipe, np.random.default_rng(0), progress)
    if 2 * baseline.unscorable > len(parts):
        raise FitError(
            f"The model can score only {len(parts) - baseline.unscorable:,} of these "
            f"{len(parts):,} parts. Check the scanner, or retrain on them."
        )
    baseline = baseline.only(np.argsort(baseline.rows))
    scores = score_baseline(replace(own, worth_locating=np.inf), baseline)
    good = ~_gross(scores)
    baseline, coordinates = baseline.only(good), scores.coordinates[good]
    if good.sum() < (needed := _PARTS_PER_SOURCE * len(old.centre)):
        raise FitError(
            f"Too few parts: {good.sum()}. New limits need at least {max(needed, MIN_PARTS)}."
        )
    whitened = np.linalg.solve(np.linalg.cholesky(old.covariance), coordinates.T)
    if np.linalg.eigvalsh(np.atleast_2d(np.cov(whitened))).min() < 1e-8:
        raise RetrainingNeededError(
            "A source of the model can't tell these parts apart. Retrain on them instead."
        )

    fit = fit_correction(own.autoencoder, baseline.vectors, own.scale.codes(coordinates))
    standardisation, measured = ResidualStandardisation.fit(
        own.recipe,
        fit.autoencoder,
        baseline.vectors,
        fit.unseen,
        wishes.flag_rate,
        baseline.sight,
    )
    ratio = standardisation.noise.usual / own.standardisation.noise.usual
    if ratio > (_WITH_A_PATTERN if _has_pattern(fit.unseen.residuals) else _WITH_MORE_NOISE):
        raise RetrainingNeededError(
            f"The model no longer describes these parts: their residual is {ratio:.2f} times the "
            "usual. Limits that wide would hide faults, so retrain on them instead."
        )
    scoring = replace(own, autoencoder=fit.autoencoder, standardisation=standardisation)
    # A short run can't show what a whole tool's life or several lots do.
    is_short = 2 * len(coordinates) < old.reference.sources[0].parts
    in_turn = [each.tag for each in old.reference.groups if each.in_turn]
    kept = Accepted(old.accepted, old.reference.lots, in_turn) if is_short else None
    limits = calibrate(parts, baseline, scoring, fit, measured, wishes, kept)[0]
    groups = standardisation.state() | {"correction": fit.autoencoder.state()}
    return limits.model_copy(update={"arrays": pack_arrays(groups)})


def _has_pattern(residuals: Vectors) -> bool:
    variances = patterns(torch.as_tensor(residuals[: sample_size(residuals.shape[1], 1000)]))
    return float(variances[0]) > noise_ceiling(variances)


def _gross(scores: Scores) -> Array:
    """(parts,) bool: far beyond the others in any one statistic."""
    sides = scores.coordinates - np.median(scores.coordinates, axis=0)
    statistics = [*sides.T, scores.standardised, scores.local]
    beyond = [each**2 > 2 * far_limit(each**2, _GROSS_RATE) for each in statistics]
    return np.asarray(np.any(beyond, axis=0))

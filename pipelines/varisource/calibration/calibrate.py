"""Setting limits from a baseline, and from what a fit made of the parts that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from varisource.calibration.accepting import Accepted, accept
from varisource.calibration.baseline import Baseline
from varisource.calibration.groups import Groups
from varisource.calibration.in_control import InControl
from varisource.calibration.limits import Limits
from varisource.errors import FitError
from varisource.models.base import Fit
from varisource.numerics.batching import batches
from varisource.ordering import time_order
from varisource.prepare.inputs import Parts
from varisource.prepare.recipe import Prepared
from varisource.scoring.adjustment import lack, value_codes
from varisource.scoring.readings import Readings, labels_of
from varisource.scoring.scorer import Scoring
from varisource.scoring.standardisation import Measured
from varisource.scoring.statistics import Scores
from varisource_schemas.sizes import FLAG_RATE_RANGE


@dataclass(frozen=True)
class Wishes:
    flag_rate: float
    adjust_for: Sequence[str] | None

    def __post_init__(self) -> None:
        low, high = FLAG_RATE_RANGE
        if not (isinstance(self.flag_rate, float) and low <= self.flag_rate <= high):
            raise FitError(
                f"The flag rate {self.flag_rate!r} can't be used. Give the share of good parts to "
                f"flag, from {low:.5f} to {high}."
            )
        if isinstance(self.adjust_for, str):
            raise FitError(f"Give the tags to adjust for as a list, such as [{self.adjust_for!r}].")


def score_baseline(scoring: Scoring, baseline: Baseline) -> Scores:
    def prepared(rows: slice) -> Prepared:
        block = Prepared(vectors := baseline.vectors[rows], np.zeros(len(vectors)))
        if sight := baseline.sight:
            return replace(block, viewpoints=sight.viewpoints[rows], coverage=sight.coverage[rows])
        return block

    pieces = batches(*baseline.vectors.shape)
    scores = Scores.joined([scoring.score_prepared(prepared(rows)) for rows in pieces])
    if baseline.bare is None or baseline.strays is None:
        return scores
    return replace(scores, bare=baseline.bare, strays=baseline.strays)


def calibrate(
    parts: Parts,
    baseline: Baseline,
    scoring: Scoring,
    fit: Fit,
    measured: Measured,
    wishes: Wishes,
    kept: Accepted | None = None,
) -> tuple[Limits, Scores]:
    """With the scores of the baseline's vectors. `measured` is of the held-out parts, and `kept`
    was accepted as normal on an earlier, longer baseline."""
    # Sizing up a spot takes time, and only those of the review's wild parts are wanted.
    scoring = replace(scoring, worth_locating=max(1.0, np.quantile(measured.local, 0.95)))
    scores, tags = score_baseline(scoring, baseline), labels_of(parts)[1][baseline.rows]
    places = np.argsort(time_order(parts))[baseline.rows]
    order = np.argsort(places)
    accepted = accept(scores.coordinates[order], tags[order], wishes.adjust_for, kept)
    adjusted = accepted.adjusted(scores.coordinates, tags)
    in_order, held_out = replace(scores, coordinates=adjusted).only(order), fit.unseen.rows
    unseen = replace(
        scores.only(held_out),
        residual=measured.residual,
        standardised=measured.standardised,
        local=measured.local[: len(held_out)],
    )
    shifts = (adjusted - scores.coordinates)[held_out]
    to_come = scoring.scale.coordinates(fit.unseen.codes) + shifts
    to_come = np.vstack([to_come, np.delete(adjusted, held_out, axis=0)])
    if accepted.lots:
        to_come = accepted.lots.to_come(adjusted, tags)

    statistics = in_order.coordinates, in_order.residual, in_order.local, in_order.missing
    readings = Readings(places[order] + 1, *statistics, tags=tags[order])
    residuals = np.full((2, len(order)), np.nan)
    judged = fit.unseen.rows_first(len(order))[: len(measured.local)]
    residuals[0, held_out], residuals[1, judged] = unseen.residual, measured.local
    as_new = replace(readings, residual=residuals[0, order], local=residuals[1, order])
    groups = _groups(readings, accepted, with_cycle=wishes.adjust_for is None)
    reference = InControl.fit(readings, as_new, accepted.lots, groups).model_copy(
        update={
            "unscored": baseline.unscorable / len(parts),
            "untagged": float(lack(accepted.adjustments, tags).mean()),
            "slow_terms": accepted.slow_terms,
            "ids_name_parts": baseline.ids_name_parts,
        }
    )
    lengths_vary = scoring.recipe.lengths_vary
    limits = Limits.fit(
        in_order,
        replace(unseen, local=measured.local),
        to_come,
        lengths_vary,
        wishes.flag_rate,
        reference,
        len(scoring.recipe.channels),
    )
    return limits.model_copy(update={"accepted": accepted.adjustments}), scores


def _groups(in_order: Readings, accepted: Accepted, with_cycle: bool) -> list[Groups]:
    groups, statistics = [], in_order.statistics
    for each in accepted.adjustments:
        codes = value_codes(in_order.tags, each.tag, each.values)
        # New limits may rest on a run in which some part numbers weren't made.
        if each.values and np.bincount(codes + 1, minlength=len(each.values) + 1)[1:].min() > 1:
            in_turn = each.tag in accepted.in_turn
            groups.append(Groups.fit(each.tag, each.values, in_turn, codes, statistics))
            statistics = groups[-1].evened(statistics, codes)
    cycle = with_cycle and not groups and Groups.of_cycle(in_order)
    return [cycle] if cycle else groups

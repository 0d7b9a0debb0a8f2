"""Setting limits from a baseline, and from what a fit made of the parts that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from varisource.calibration.accepting import Accepted, accept
from varisource.calibration.baseline import Baseline, fully_seen
from varisource.calibration.groups import Groups
from varisource.calibration.in_control import InControl
from varisource.calibration.limits import Limits
from varisource.calibration.settings import FEWEST_RUNS, hold_of, is_quantity
from varisource.errors import FitError
from varisource.models.base import Fit
from varisource.numerics.batching import batches
from varisource.ordering import time_order
from varisource.prepare.inputs import Parts
from varisource.prepare.recipe import Prepared
from varisource.scans import Array
from varisource.scoring.adjustment import lack, value_codes
from varisource.scoring.readings import Readings, labels_of
from varisource.scoring.scorer import Scoring
from varisource.scoring.standardisation import Measured
from varisource.scoring.statistics import Scores
from varisource.tags import tag_columns
from varisource_schemas.sizes import FLAG_RATE_RANGE

_DRAWS = 20_000


@dataclass(frozen=True)
class Wishes:
    flag_rate: float
    adjust_for: Sequence[str] | None
    steering: Sequence[str] = ()  # for each source, the tag that steers it, or ""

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
    seen = _fully_seen(scores) if scoring.recipe.channels else np.ones(len(order), dtype=bool)
    sure, held_out = order[seen[order]], fit.unseen.rows
    accepted = accept(
        scores.coordinates[sure], tags[sure], wishes.adjust_for, kept, wishes.steering
    )
    adjusted = np.full_like(scores.coordinates, np.nan)
    adjusted[seen] = accepted.adjusted(scores.coordinates[seen], tags[seen])
    in_order = replace(scores, coordinates=adjusted).only(order)
    unseen = replace(
        scores.only(held_out),
        residual=measured.residual,
        standardised=measured.standardised,
        local=measured.local[: len(held_out)],
    )
    shifts = (adjusted - scores.coordinates)[held_out]
    to_come = scoring.scale.coordinates(fit.unseen.codes) + shifts
    to_come = np.vstack([to_come, np.delete(adjusted, held_out, axis=0)])
    guessed = np.isnan(to_come[:, 0])
    to_come[guessed] = np.resize(to_come[~guessed], to_come[guessed].shape)
    if accepted.lots:
        to_come = accepted.lots.to_come(adjusted[seen], tags[seen])

    statistics = in_order.coordinates, in_order.residual, in_order.local, in_order.missing
    readings = Readings(places[order] + 1, *statistics, tags=tags[order])
    residuals = np.full((2, len(order)), np.nan)
    judged = fit.unseen.rows_first(len(order))[: len(measured.local)]
    residuals[0, held_out], residuals[1, judged] = unseen.residual, measured.local
    as_new = replace(readings, residual=residuals[0, order], local=residuals[1, order])
    readings, as_new = readings[seen[order]], as_new[seen[order]]
    groups = _groups(readings, accepted, with_cycle=wishes.adjust_for is None)
    holds = _holds(readings, wishes.steering, accepted)
    reference = InControl.fit(readings, as_new, accepted.lots, groups, holds).model_copy(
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
        _with_runs_to_come(to_come, reference),
        lengths_vary,
        wishes.flag_rate,
        reference,
        len(scoring.recipe.channels),
    )
    return limits.model_copy(update={"accepted": accepted.adjustments}), scores


def _fully_seen(scores: Scores) -> Array:
    """How much a source varies is told by the parts that show it best."""
    blurs = np.einsum("nii->ni", scores.blur)
    clear = blurs <= np.quantile(blurs, 0.2, axis=0)
    return fully_seen(scores.guessed(scores.coordinates.var(axis=0, where=clear)))


def _holds(
    in_order: Readings, steering: Sequence[str], accepted: Accepted
) -> dict[int, tuple[str, float]]:
    """By source: the setting that steers it in runs, unless that is accepted, and their length."""
    wanted, holds = set(steering) - set(accepted.tags), {}
    for column in tag_columns([{n: t[n] for n in wanted if n in t} for t in in_order.tags]):
        if len(column.changes) + 1 >= FEWEST_RUNS and is_quantity(column, in_order.coordinates):
            holds[steering.index(column.name)] = column.name, hold_of(column)
    return {source: each for source, each in holds.items() if each[1]}


def _with_runs_to_come(to_come: Array, reference: InControl) -> Array:
    """A few runs of a setting tell their spread only roughly, so new ones follow Student's t."""
    rng = np.random.default_rng(0)
    for column, each in enumerate(reference.sources):
        if each.hold:
            runs = each.parts / each.hold
            to_come = np.resize(to_come, (max(len(to_come), _DRAWS), to_come.shape[1]))
            levels = rng.standard_t(runs - 1, len(to_come)) * np.sqrt(1 + 1 / runs)
            to_come[:, column] = each.mean + each.overall * levels
    return to_come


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

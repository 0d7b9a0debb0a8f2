"""Which statistic an alarm is about, of all those that stirred."""

from dataclasses import dataclass

import numpy as np

from varisource.calibration.in_control import Behaviour, InControl
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.spc.causes.earlier import Earlier
from varisource.spc.causes.onset import Onset, locate
from varisource.spc.watch.steps import standardised, tamed
from varisource_schemas.diagnoses import AlarmKind

CLEAR = 9.0  # log likelihood
_BEYOND_DOUBT = 30.0
_SCATTER_MEAN, _SCATTER_SIGMA = 0.798, 0.603  # of |z|


@dataclass(frozen=True)
class Lead:
    kind: AlarmKind
    column: int | None  # of the source
    values: Array  # (parts,): 0 on good parts, with a standard deviation of about 1
    noise: float  # the same for the mean of many, times the root of their number
    size: float = 0.0  # of a source: the root mean square by which one σ of it changes a part


def in_sigmas(values: Array, behaviour: Behaviour) -> Array:
    return np.asarray((values - behaviour.mean) / behaviour.overall)


def _levels(readings: Readings, reference: InControl, column: int) -> Array:
    return tamed(in_sigmas(readings.coordinates[:, column], reference.sources[column]))


def candidates(
    readings: Readings, reference: InControl, earlier: Earlier, sizes: Array
) -> list[Lead]:
    """What was already off is measured from where it stood, and only if it has gone elsewhere."""

    def from_level(values: Array, statistic: int) -> Array:
        return values - earlier.level(values) if statistic in earlier.statistics else values

    leads, count, aside = [], len(reference.sources), earlier.still + earlier.back
    for column in range(count):
        if column not in aside:
            values = from_level(_levels(readings, reference, column), column)
            spread = from_level((np.abs(values) - _SCATTER_MEAN) / _SCATTER_SIGMA, column)
            # Less is mostly chance, and would make the good parts after a change look unsettled.
            noise = max(reference.sources[column].inertia, 1)
            leads += [
                Lead("shift", column, values, noise, sizes[column]),
                Lead("scatter", column, spread, noise, sizes[column]),
            ]
    residuals = (readings.residual, reference.residual), (readings.local, reference.local)
    on_top = standardised(readings, reference)[:, count:].T
    for (values, behaviour), unbounded in zip(residuals, on_top, strict=True):
        if behaviour and count not in aside:
            # Normal scores level off, and so would hide a second rise.
            scores = unbounded if count in earlier.statistics else behaviour.scores(values)
            scores = from_level(tamed(np.nan_to_num(scores)), count)
            leads.append(Lead("residual", None, scores, behaviour.inertia))
    return leads


def choose(
    leads: list[Lead],
    readings: Readings,
    reference: InControl,
    earliest: int,
    raised: int,
    until: int,
) -> Lead:
    """Of the clear changes in the rows before `until`, the one that changes the part most.

    Not the one with the most evidence: a large move of one source can move a small source, or the
    residual, by many of their σ.
    """
    weights = []
    for lead in leads:
        onset = locate(lead.values[:until], earliest, raised, lead.noise)
        weights.append(_weigh(lead, onset, readings, reference))
    # A source that leaves the baseline's range also scatters more, and so may the others.
    shifted = max(w[0] * (lead.kind == "shift") for lead, w in zip(leads, weights, strict=True))
    weights = [
        (evidence * (lead.kind != "scatter" or evidence > shifted), size)
        for lead, (evidence, size) in zip(leads, weights, strict=True)
    ]
    best = max(evidence for evidence, _ in weights)
    enough = min(best, float(np.clip(best / 3, CLEAR, _BEYOND_DOUBT)))
    return leads[int(np.argmax([size if e >= enough else -np.inf for e, size in weights]))]


def mean_square(
    lead: Lead, onset: Onset, rows: Array | slice, readings: Readings, reference: InControl
) -> float:
    """What a shift, or a rise in the residual, adds to each of the changed parts."""
    if lead.column is not None:
        return (onset.size * lead.size) ** 2
    assert reference.residual
    return float(np.median(readings.residual[rows]) ** 2 - reference.residual.median**2)


def _weigh(
    lead: Lead, onset: Onset, readings: Readings, reference: InControl
) -> tuple[float, float]:
    """The evidence for a change, and the mean square that it adds to a part."""
    if lead.column is None or lead.kind == "shift":
        counts = lead.kind == "shift" or onset.size > 0
        return onset.evidence * counts, mean_square(lead, onset, onset.rows, readings, reference)
    sigma = reference.sources[lead.column].overall
    # From one part to the next, so that a shift or a drift doesn't pass for scatter.
    steps = np.diff(_levels(readings, reference, lead.column)[onset.rows])
    within = reference.sources[lead.column].within / sigma
    ratio = max(float(steps @ steps / max(len(steps), 1) / 2 / within**2), 1)
    return len(steps) / 3 * (ratio - 1 - float(np.log(ratio))), (ratio - 1) * lead.size**2

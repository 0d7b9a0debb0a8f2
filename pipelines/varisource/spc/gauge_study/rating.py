"""Whether the measuring is good enough for one quantity, and why."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from varisource.readers.reading import counted
from varisource.scans import LARGEST_READING, Array
from varisource.spc.gauge_study.crossed import SPREAD, crossed
from varisource.spc.gauge_study.design import Design
from varisource.spc.gauge_study.type_1 import type_1
from varisource.units import quantity
from varisource_schemas.gauge_studies import Crossed, Rating, StudiedQuantity, TypeOne

LEAST_CG = 1.33
GOOD_GRR, WORST_GRR = 0.1, 0.3
LEAST_NDC = 5
_RARE = 0.001  # how often a sound study gets each warning
_ROUNDING = 1e-12  # of a value: a smaller difference comes from the arithmetic
_UNLIKE = 2  # times the baseline's sigma, or a half of it


@dataclass(frozen=True)
class Measured:
    name: str
    label: str
    unit: str
    values: Array  # (parts, operators, trials), with NaN for no value
    tolerance: float | None = None
    reference: float | None = None
    process: float | None = None  # a source's sigma in the baseline


@dataclass(frozen=True)
class _Finding:
    rating: Rating
    message: str
    warnings: list[str] = field(default_factory=list)


def rate(measured: Measured, design: Design) -> StudiedQuantity:
    values, one, many = measured.values, None, None
    known = np.abs(values) < LARGEST_READING
    if not known.all():
        lacking = f"{counted((~known).sum(), 'scan')} gave no value"
        found = _Finding("undecided", f"{lacking}: {design.scans_in_words(~known)}. Scan again.")
    elif np.ptp(values, axis=2).max() <= _ROUNDING * np.abs(values).max() + 1 / LARGEST_READING:
        found = _Finding(
            "undecided",
            "Every repeat gave the same value, so the resolution is too coarse to show the "
            "repeatability.",
        )
    elif design.kind == "type_1":
        spread = measured.tolerance or (measured.process and SPREAD * measured.process)
        one = type_1(values.ravel(), spread, measured.reference)
        found = _of_type_1(one, measured)
    else:
        many = crossed(values, measured.tolerance, measured.process)
        found = _of_crossed(many, measured)
    return StudiedQuantity(
        **{name: getattr(measured, name) for name in ("name", "label", "unit", "tolerance")},
        rating=found.rating,
        message=found.message,
        warnings=found.warnings + (_strays(values, design) if one or many else []),
        type_1=one,
        crossed=many,
        values=np.where(known, values, np.array(None)).tolist(),
    )


def index_in_words(index: float) -> str:
    """Rounded down, so that no index that falls short reads as 1.33."""
    return f"{math.floor(round(100 * index, 6)) / 100:.2f}"


def _of_type_1(found: TypeOne, measured: Measured) -> _Finding:
    values, warnings = measured.values.ravel(), []
    trend = stats.linregress(np.arange(len(values)), values)
    if trend.pvalue < _RARE:
        drift = quantity(trend.slope * (len(values) - 1), measured.unit)
        warnings.append(f"The values drift by {drift} from the first scan to the last.")
    if found.bias and (found.bias_p or 0) < 0.05:
        warnings.append(f"The bias of {quantity(found.bias, measured.unit)} is significant.")
    if found.cg is None:
        return _Finding("undecided", "Cg needs a tolerance. Give its width.", warnings)

    basis = "the tolerance" if measured.tolerance else "six sigmas of the baseline"
    indices = f"Against {basis}, Cg is {index_in_words(found.cg.value)}"
    if found.cgk is not None:
        indices += f" and Cgk is {index_in_words(found.cgk)}"
    if found.cg.value < LEAST_CG:
        why = f"The repeats scatter too much to reach {LEAST_CG}."
        return _Finding("not_acceptable", f"{indices}. {why}", warnings)
    if found.cgk is not None and found.cgk < LEAST_CG:
        return _Finding(
            "not_acceptable", f"{indices}. The bias puts Cgk under {LEAST_CG}.", warnings
        )
    if found.cgk is not None:
        return _Finding("acceptable", f"{indices}. Both reach {LEAST_CG}.", warnings)
    # A chart needs only repeatability, but a limit is no good with an unknown bias.
    indices += f", which reaches {LEAST_CG}. With no reference value, bias and Cgk are unknown."
    return _Finding("undecided" if measured.tolerance else "acceptable", indices, warnings)


def _of_crossed(found: Crossed, measured: Measured) -> _Finding:
    grr, warnings = found.components["grr"], []
    share = grr.of_tolerance or grr.of_study
    basis = "the tolerance" if measured.tolerance else "the study's variation"
    rating: Rating = "acceptable" if share < GOOD_GRR else "marginal"
    band = f"under {GOOD_GRR:.0%}" if share < GOOD_GRR else f"{GOOD_GRR:.0%} to {WORST_GRR:.0%}"
    if share > WORST_GRR:
        rating, band = "not_acceptable", f"over {WORST_GRR:.0%}"
    message = f"Gauge R&R takes {share:.2%} of {basis} ({band})."
    if found.ndc < LEAST_NDC:
        too_few = f"ndc is {found.ndc}, and a chart of such parts needs {LEAST_NDC}."
        if measured.tolerance:
            warnings.append(f"The {too_few}")
        else:
            rating, message = "not_acceptable", f"{message} The {too_few}"
    if rating != "acceptable" and (between := found.components.get("reproducibility")):
        by_operators = between.sigma > found.components["repeatability"].sigma
        where = "between operators" if by_operators else "between one operator's repeats"
        message += f" Most of the error lies {where}."
    ratio = found.components["total"].of_process
    if ratio is not None and not measured.tolerance and not 1 / _UNLIKE <= ratio <= _UNLIKE:
        warnings.append(
            f"The study's values spread {quantity(ratio, '')} times as wide as the baseline's, "
            f"which makes the gauge look {'better' if ratio > 1 else 'worse'} than it is on the "
            f"line. Of the baseline's variation it takes {grr.of_process:.2%}."
        )
    return _Finding(rating, message, warnings)


def _strays(values: Array, design: Design) -> list[str]:
    """Grubbs's test, on the distances from the other trials of the same part and operator."""
    trials = values.shape[2]
    errors, df = values - values.mean(axis=2, keepdims=True), values.size - values.size // trials
    shares = errors**2 / (errors**2).sum() * trials / (trials - 1)
    stray = stats.beta.sf(shares, 0.5, (df - 1) / 2) < _RARE / values.size
    if not stray.any():
        return []
    return [
        f"Unusually far from the other repeats: {design.scans_in_words(stray)}. Check for a "
        "mixed-up part or a bad seating. No scan was left out."
    ]

"""A chart of one of a model's statistics, by name, as the report and the API show it."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from varisource.calibration.in_control import Behaviour
from varisource.calibration.limits import Limits
from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource.scoring.assessment import Columns, charted_columns, source_columns, stacked
from varisource.scoring.statistics import CHARTED, STORED
from varisource.spc.charts.base import ControlChart, Trace
from varisource.spc.charts.cusum import Cusum
from varisource.spc.charts.ewma import USUAL_WEIGHT, Ewma
from varisource.spc.charts.hotelling import Hotelling
from varisource.spc.charts.mewma import Mewma
from varisource.spc.charts.process import MOVING_RANGE, JointProcess, Process
from varisource.spc.charts.shewhart import WIDTH, Individuals, MovingRange, XbarR, XbarS
from varisource_schemas.charts import ChartOptions, Scale

_WANDERING = 1.15  # overall over within; good parts then signal three times as often
_LOPSIDED = 1.3  # the long side over the short one
_BY_CHANCE = 7  # over √parts: about three standard errors of that ratio's logarithm
_MEMORY = 2000
_SKEWED: dict[Scale, str] = {"log": "logarithm", "cube_root": "cube root"}


@dataclass(frozen=True, eq=False)
class Drawing:
    process: Process | JointProcess  # on `scale`
    scale: Scale
    traces: list[Trace]
    last_rows: Array  # (points,): the position in the table of each point's last part
    readings: Array  # (points,): how many of its parts have a value
    notes: list[str]


def draw(
    limits: Limits, assessed: Columns, statistic: str, options: ChartOptions | None = None
) -> Drawing:
    """One pass over a table from `assess`, in its order. Parts left over at its end give no point.

    The types `t2` and `mewma` take all sources together, as the statistic `t2`.
    """
    options, sources = options or ChartOptions(), source_columns(assessed)
    scale = (CHARTED[statistic].scale if statistic in CHARTED else None) or "linear"
    if len(sources) != len(limits.centre):
        raise VarisourceError(
            f"The table has {len(sources)} sources, but the limits are for {len(limits.centre)}. "
            "Give the table that this model's assess returns."
        )
    size = options.parts_per_point
    chart: ControlChart[Process] | ControlChart[JointProcess]
    if options.type in ("t2", "mewma"):
        if statistic != "t2":
            raise VarisourceError(
                f"A chart of type {options.type} takes all sources together. Ask for it on the "
                f"statistic t2, not on {statistic}."
            )
        values, scale = stacked(assessed, charted_columns(assessed)), "linear"
        chart = _joint_chart(limits, options)
    else:
        chart = _chart(_process(limits, sources, statistic), options, scale != "linear")
        values = _rescaled(charted(assessed, statistic), scale)
    whole = len(values) - len(values) % size
    present = np.isfinite(values if values.ndim == 1 else values.sum(axis=1))
    behaviours = dict(zip(sources, limits.reference.sources, strict=True))
    notes = adjustment_notes(limits, statistic) + _notes(statistic, scale, behaviours)
    return Drawing(
        chart.process,
        scale,
        chart.run(values),
        np.arange(size - 1, whole, size),
        present[:whole].reshape(-1, size).sum(axis=1),
        notes,
    )


def charted(assessed: Columns, statistic: str) -> Array:
    """(parts,): its values as the limits mean them, which for a source are the adjusted ones."""
    columns = dict(zip(source_columns(assessed), charted_columns(assessed), strict=True))
    return np.asarray(assessed[columns.get(statistic, statistic)], np.float64)


def adjustment_notes(limits: Limits, statistic: str) -> list[str]:
    if not limits.accepted or (statistic in STORED and statistic != "t2"):
        return []
    tags = " and ".join(each.tag for each in limits.accepted)
    return [
        f"Sources are adjusted for {tags}: each part is taken less what is normal for its tags."
    ]


def _process(limits: Limits, sources: list[str], statistic: str) -> Process:
    if statistic in sources:
        source = limits.reference.sources[sources.index(statistic)]
        return Process(source.mean, source.within, source.overall, MOVING_RANGE)
    if statistic == "t2":  # Wilson and Hilferty: the cube root of a χ² is nearly normal
        variance, size = 2 / (9 * len(sources)), np.cbrt(len(sources))
        centre = float(size * (1 - variance))
        # Sources that aren't normal give a longer tail, which the limit for flags has measured.
        sigma = float(max(size * np.sqrt(variance), (np.cbrt(limits.t2) - centre) / WIDTH))
        return Process(centre, sigma, sigma, "χ² theory, widened to reach the limit for flags")
    if statistic not in CHARTED:
        known = ", ".join([*sources, *CHARTED])
        raise VarisourceError(f"There is no chart of {statistic!r}. Choose from {known}.")
    behaviour: Behaviour | None = getattr(limits.reference, statistic, None)
    if behaviour is None or behaviour.median <= 0:
        raise VarisourceError(
            f"These limits don't record how {statistic} varies on good parts. Take new limits, "
            "or fit the model again."
        )
    overall = float(np.log(behaviour.knots[-1] / behaviour.median) / behaviour.reach)
    within = overall * float(np.sqrt(1 - _lag_one(behaviour)))
    estimator = "upper quantile of held-out parts × √(1 − lag-one autocorrelation)"
    return Process(float(np.log(behaviour.median)), within, overall, estimator)


def _lag_one(behaviour: Behaviour) -> float:
    echo = signal.lfilter([1.0], np.append(1, -np.array(behaviour.lags)), np.eye(1, _MEMORY)[0])
    return float(echo[1:] @ echo[:-1] / (echo @ echo))


def _rescaled(values: Array, scale: Scale) -> Array:
    if scale == "log":
        return np.asarray(np.log(np.where(values > 0, values, np.nan)))
    return np.asarray(np.cbrt(values)) if scale == "cube_root" else values


def _chart(process: Process, options: ChartOptions, upper_only: bool) -> ControlChart[Process]:
    size = options.parts_per_point
    match options.type:
        case "individuals":
            return Individuals(process, options.rules, upper_only)
        case "moving_range":
            return MovingRange(process)
        case "ewma":
            return Ewma(process, size, options.weight or USUAL_WEIGHT, upper_only=upper_only)
        case "cusum":
            return Cusum(process, size, upper_only=upper_only)
    return (XbarR if options.type == "xbar_r" else XbarS)(process, size, options.rules, upper_only)


def _joint_chart(limits: Limits, options: ChartOptions) -> ControlChart[JointProcess]:
    parts = limits.reference.sources[0].parts
    process = JointProcess(np.array(limits.centre), np.array(limits.covariance), parts)
    if options.type == "t2":
        return Hotelling(process, options.parts_per_point)
    return Mewma(process, options.parts_per_point, options.weight or USUAL_WEIGHT)


def _notes(statistic: str, scale: Scale, sources: dict[str, Behaviour]) -> list[str]:
    notes = []
    if scale in _SKEWED:
        notes.append(
            f"The statistic is skewed, so the chart shows its {_SKEWED[scale]}, and only high "
            "values signal."
        )
    for name, source in sources.items():
        if statistic not in (name, "t2"):
            continue
        if source.overall > _WANDERING * source.within:
            notes.append(
                f"In the baseline, {name} wandered: its overall sigma is "
                f"{source.overall / source.within:.1f} times its within sigma. Good parts signal "
                "more often than the textbook says."
            )
        sides = np.abs(np.array(source.knots)[[0, -1]] - source.median)
        if sides.max() / sides.min() > max(_LOPSIDED, np.exp(_BY_CHANCE / np.sqrt(source.parts))):
            notes.append(
                f"In the baseline, {name} was skewed, and these limits assume a normal one. "
                "Good parts signal more often on its long side."
            )
    return notes

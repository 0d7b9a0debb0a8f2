"""The charts of a run of parts. Points are columns here, which `report.js` turns into rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.report.figures import Figure, numbers
from varisource.report.options import ReportOptions
from varisource.report.rendering import label_of
from varisource.scans import Array, Scan
from varisource.scoring.assessment import Assessment
from varisource.spc.charts import ChartOptions, Drawing, Process, Trace, draw
from varisource.spc.charts.drawing import adjustment_notes, charted
from varisource.spc.charts.flag_charts import flag_charts
from varisource.spc.charts.rules import run_rules
from varisource.spc.charts.thinning import thin
from varisource.units import quantity
from varisource_schemas.charts import RULES, ChartType
from varisource_schemas.diagnoses import Suspect

_MOST_PARTS = 4000
_MOST_TRACE_POINTS = 1500
_NAMES: dict[ChartType, str] = {
    "individuals": "Individuals",
    "moving_range": "Moving range",
    "xbar_r": "X̄–R, subgroups of {}",
    "xbar_s": "X̄–S, subgroups of {}",
    "ewma": "EWMA",
    "cusum": "CUSUM",
    "mewma": "MEWMA of all sources",
}
_SCALES = {"linear": "", "log": " of the logarithm", "cube_root": " of the cube root"}


@dataclass(frozen=True)
class Choice:
    """The charts of one statistic, of which the page shows one at a time."""

    names: list[str]
    figures: list[Figure]


class Charts:
    """`scans` are in order, and a part's sequence number is its place among them, from 1."""

    def __init__(
        self,
        model: VariationModel,
        scans: Sequence[Scan],
        assessed: Assessment,
        options: ReportOptions,
    ) -> None:
        self._model, self._scans, self._assessed, self._options = model, scans, assessed, options
        self.limited, self._flags = flag_charts(model), assessed.flags
        self._drawn = np.zeros(len(scans), bool)

    def parts(self) -> dict[str, Any]:
        """What the page needs to know of each part that is on a chart so far."""
        labels = {}
        for row in np.flatnonzero(self._drawn).tolist():
            time = self._scans[row].measured_at
            labels[row + 1] = label_of(self._scans[row], row), time and f"{time:%Y-%m-%d %H:%M:%S}"
        flagged = np.flatnonzero(self._drawn & self._flags) + 1
        return {"parts": labels, "flagged": flagged.tolist(), "rules": RULES}

    def choice(self, statistic: str) -> Choice:
        names, figures = ["Parts and their limits"], [self.control(statistic)]
        figures[0]["caption"] = self._about_limits(statistic)
        for kind, name in _NAMES.items():
            if kind == "mewma" and statistic != "t2":
                continue
            subgroup = self._options.subgroup if kind in ("xbar_r", "xbar_s") else None
            rules = run_rules(self._options.rules) if subgroup or kind == "individuals" else []
            options = ChartOptions(type=kind, subgroup=subgroup, rules=list(rules))
            try:
                drawing = draw(self._model.limits_, self._assessed, statistic, options)
            except VarisourceError as error:
                figures[0]["caption"] += f" {error}"
                break
            if len(drawing.last_rows):
                names.append(name.format(subgroup))
                figures.append(self._textbook(statistic, options, drawing))
        return Choice(names, figures)

    def control(
        self, statistic: str, within: slice = slice(None), group: Suspect | None = None
    ) -> Figure:
        values, limited = charted(self._assessed, statistic), self.limited[statistic]
        every = np.arange(len(values))[within]
        rows = every[thin(values[every], self._flags[every], _MOST_PARTS)]
        points = self._points(rows, value=values[rows])
        if statistic in self._assessed.applied:
            applied = self._assessed.applied[statistic][rows]
            points["limit"] = numbers(np.where(applied == limited.high, np.nan, applied))
        if group:
            points["group"] = [_text(self._scans[row].tags.get(group.tag)) for row in rows]
        chart = {
            "statistic": statistic,
            "low": limited.low,
            "high": limited.high,
            "centre": limited.centre,
        }
        return {
            "kind": "controlChart",
            "chart": chart | {"points": points},
            "title": limited.title,
            "unit": limited.unit,
            "thinned": len(rows) < len(every),
            "group": group and {"tag": group.tag, "value": _text(group.value)},
        }

    def scatter(self, x: Array, y: Array) -> Figure:
        """The points for `x` and `y` (parts,), evenly thinned apart from the flagged ones."""
        chosen = [np.flatnonzero(np.isfinite(y) & (self._flags == flag)) for flag in (False, True)]
        rows = np.concatenate([each[:: len(each) // _MOST_PARTS + 1] for each in chosen])
        return {"kind": "scatter", "points": self._points(rows, x=x[rows], y=y[rows])}

    def _textbook(self, statistic: str, options: ChartOptions, drawing: Drawing) -> Figure:
        chart = {
            "statistic": statistic,
            "type": options.type,
            "subgroup": options.parts_per_point,
            "scale": drawing.scale,
            "traces": [self._trace(trace, drawing.last_rows) for trace in drawing.traces],
        }
        unit = self.limited[statistic].unit
        caption = _about(drawing, unit if drawing.scale == "linear" else "")
        return {"kind": "textbookChart", "chart": chart, "unit": unit, "caption": caption}

    def _trace(self, trace: Trace, last_rows: Array) -> Figure:
        kept = thin(trace.values, trace.signals, _MOST_TRACE_POINTS)
        kept = kept[np.isfinite(trace.values[kept])]
        lines = {"centre": trace.centre[kept], "low": trace.low[kept], "high": trace.high[kept]}
        points = self._points(last_rows[kept], value=trace.values[kept], **lines)
        bits = [marks[kept] * 2 ** RULES.index(rule) for rule, marks in trace.broken.items()]
        return {"name": trace.name, "points": points | {"broken": np.sum(bits, axis=0).tolist()}}

    def _points(self, rows: Array, **columns: Array) -> dict[str, Any]:
        self._drawn[rows] = True
        points: dict[str, Any] = {"sequence": (rows + 1).tolist()}
        for name, column in columns.items():
            cells = numbers(column)
            points[name] = cells[0] if len(set(cells)) == 1 else cells
        return points

    def _about_limits(self, statistic: str) -> str:
        chart, values = self.limited[statistic], charted(self._assessed, statistic)
        beyond = values > self._assessed.applied.get(statistic, chart.high)
        where = "beyond their limit"
        if chart.low is not None:
            beyond, where = beyond | (values < chart.low), "outside its usual range"
        return " ".join(
            [
                f"{beyond.sum():,} of {(~np.isnan(values)).sum():,} parts are {where}. A flagged "
                "part is marked on every chart, whichever statistic flagged it.",
                *adjustment_notes(self._model.limits_, statistic),
            ]
        )


def _about(drawing: Drawing, unit: str) -> str:
    process = drawing.process
    signals = np.logical_or.reduce([trace.signals for trace in drawing.traces]).sum()
    basis = f"By the baseline's {process.estimator}."
    if isinstance(process, Process):
        within, overall = (quantity(each, unit, 3) for each in (process.within, process.overall))
        basis = (
            f"Within sigma{_SCALES[drawing.scale]} {within} ({process.estimator}), "
            f"overall sigma {overall}."
        )
    count = f"{signals:,} of {(drawing.readings > 0).sum():,} points signal."
    return " ".join([count, basis, *drawing.notes])


def _text(value: object) -> str | None:
    return None if value is None else str(value)

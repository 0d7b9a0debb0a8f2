"""Plotly figures as plain JSON values. Colours stay apart for colour-blind readers."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from varisource.scans import Array

Figure: TypeAlias = dict[str, Any]

BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#9aa5b1", "#1f2933"
_CHART_POINTS = 4000


@dataclass(frozen=True)
class Axes:
    x: str
    z: str


@dataclass(frozen=True)
class ChartParts:
    """The parts on a chart, in order."""

    labels: Sequence[str]
    flags: Array


def numbers(values: Array) -> list[Any]:
    """JSON-safe, and rounded to what a figure can show of their range."""
    finite = np.isfinite(values)
    spread = np.ptp(values[finite]) if finite.any() else 0
    rounded = values.round(4 - int(np.floor(np.log10(spread)))) if spread else values
    cells = rounded.astype(object)
    cells[~finite] = None
    return list(cells.tolist())


def titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def source_figure(x: Array, typical: Array, frames: Array, axes: Axes) -> Figure:
    """The last trace is the one that the slider moves through `frames` (frames, points)."""
    traces = [
        line_of(x, frames[0], "lowest", BLUE, width=1, dash="dot"),
        line_of(x, frames[-1], "highest", ORANGE, width=1, dash="dot"),
        line_of(x, typical, "typical part", GREY, width=2),
        line_of(x, typical, "at the slider", INK, width=2.5),
    ]
    layout = layout_of(axes.x, axes.z)
    layout["yaxis"]["range"] = _padded(np.nanmin(frames), np.nanmax(frames))
    layout["xaxis"]["range"] = [x[0], x[-1]]
    return {"data": traces, "layout": layout}


def control_chart(
    values: Array, parts: ChartParts, low: float | None, high: float, title: str
) -> Figure:
    """A value far off the scale is drawn at its edge, so that it can't flatten the rest."""
    floor = 0.0 if low is None else low
    reach = 2 * (high - floor)
    drawn = values.clip(floor - reach, high + reach)
    kept = _thin(values)
    traces = []
    for name, chosen, colour, symbol, size in (
        ("part", ~parts.flags, BLUE, "circle", 4),
        ("flagged part", parts.flags, ORANGE, "diamond", 6),
    ):
        rows = kept[chosen[kept]]
        off_scale = np.sign(values[rows] - drawn[rows]).astype(int)
        symbols = np.array([symbol, "triangle-up", "triangle-down"])[off_scale]
        traces.append(
            {
                "name": name,
                "mode": "markers",
                "x": (rows + 1).tolist(),
                "y": numbers(drawn[rows]),
                # Plotly reads markup in hover text.
                "text": [
                    f"{html.escape(parts.labels[row], False)}<br>{values[row]:.4g}" for row in rows
                ],
                "hoverinfo": "text",
                "cliponaxis": False,
                "marker": {
                    "color": colour,
                    "size": size,
                    "opacity": 0.7,
                    "symbol": symbols.tolist() if off_scale.any() else symbol,
                },
            }
        )
    ends = np.array([0.5, len(values) + 0.5])
    traces.append(line_of(ends, np.full(2, high), "limit", INK, width=1, dash="dash"))
    if low is not None:
        traces.append(traces[-1] | {"y": [low, low], "showlegend": False})
    layout = layout_of("scan number", title)
    layout["yaxis"] |= {"zeroline": True, "zerolinecolor": GREY, "rangemode": "tozero"}
    return {"data": traces, "layout": layout}


def part_figure(x: Array, scan: Array, rebuilt: Array, residual: Array, axes: Axes) -> Figure:
    traces = [
        line_of(x, rebuilt, "as the sources explain it", BLUE, width=2),
        line_of(x, scan, "scan", INK, width=1),
        line_of(x, residual, "residual", ORANGE, width=1) | {"yaxis": "y2", "showlegend": False},
    ]
    layout = layout_of(axes.x, axes.z)
    layout["yaxis2"] = axis_of("residual") | {"domain": [0, 0.28], "zeroline": True}
    layout["yaxis"]["domain"] = [0.36, 1]
    layout["xaxis"]["anchor"] = "y2"
    return {"data": traces, "layout": layout}


def curve_figure(x: Array, z: Array, axes: Axes, colour: str) -> Figure:
    layout = layout_of(axes.x, axes.z) | {"showlegend": False}
    return {"data": [line_of(x, z, "scan", colour, width=1.5)], "layout": layout}


def error_curve_figure(shares: Sequence[float], chosen: int) -> Figure:
    counts = np.arange(1, len(shares) + 1)
    percent = 100 * np.array(shares)
    curve = line_of(counts, percent, "held-out parts", BLUE, width=2) | {"mode": "lines+markers"}
    choice = {"x": [chosen], "y": [percent[chosen - 1]], "name": "chosen", "mode": "markers"}
    layout = layout_of("number of sources", "unexplained variation (%)")
    layout["xaxis"]["dtick"] = 1
    layout["yaxis"]["rangemode"] = "tozero"
    return {"data": [curve, choice | {"marker": {"color": ORANGE, "size": 12}}], "layout": layout}


def _thin(values: Array) -> Array:
    """The rows to draw: all of them, or the lowest and highest of each stretch."""
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) <= _CHART_POINTS:
        return rows
    stretches = np.array_split(rows, _CHART_POINTS // 2)
    return np.unique([[at[values[at].argmin()], at[values[at].argmax()]] for at in stretches])


def line_of(x: Array, y: Array, name: str, colour: str, **style: Any) -> Figure:
    line = {"color": colour, **style}
    return {"x": numbers(x), "y": numbers(y), "name": name, "mode": "lines", "line": line}


def _padded(low: float, high: float) -> list[float]:
    return [low - 0.05 * (high - low), high + 0.05 * (high - low)]


def axis_of(title: str) -> Figure:
    text = html.escape(title, quote=False)
    return {"title": {"text": text}, "gridcolor": "#eef1f4", "zeroline": False, "automargin": True}


def layout_of(x_title: str, y_title: str) -> Figure:
    return {
        "xaxis": axis_of(x_title),
        "yaxis": axis_of(y_title),
        "margin": {"l": 56, "r": 12, "t": 28, "b": 40},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
    }

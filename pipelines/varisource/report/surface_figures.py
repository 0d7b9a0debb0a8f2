"""Figures of surfaces, as plain JSON values. Large arrays are in Plotly's base64 form."""

import base64
import html
from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.report.figures import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    ChartParts,
    Figure,
    layout_of,
    numbers,
    titled,
)
from varisource.report.rasters import Plan, Raster, cloud_from_above
from varisource.scans import Array

DIVERGING = [[0, "#053061"], [0.25, "#4393c3"], [0.5, "#f0f0f0"], [0.75, "#e08214"], [1, "#7f3b08"]]
_DROPOUT, _CLEAR = "#6b7580", "rgba(0,0,0,0)"
_DRAWN_SAMPLES = 25_000
_MOST_MODES = 6
_EXAGGERATIONS = [digit * 10**power for power in range(6) for digit in (1, 2, 5)]
_DRAWN_POSES = 4000


@dataclass(frozen=True)
class Mesh:
    """The samples that are drawn, by their numbers, and the triangles between them."""

    kept: Array
    faces: Array

    @classmethod
    def thinned(cls, samples: Array, faces: Array, step: float) -> Self:
        """One sample stands for each small cube, if there are more than a browser moves quickly."""
        kept = members = np.arange(len(samples))
        cube = step * np.sqrt(len(samples) / _DRAWN_SAMPLES)
        while len(kept) > _DRAWN_SAMPLES:
            cubes = np.floor((samples - samples.min(axis=0)) / cube)
            _, kept, members = np.unique(cubes, axis=0, return_index=True, return_inverse=True)
            cube *= 1.15
        faces = members.ravel()[faces]
        return cls(kept, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])

    def geometry(self, typical: Array, normals: Array) -> Figure:
        """What the figures of all sources share: the typical part, and the way each point moves."""
        return {
            "points": [packed(axis, "f4") for axis in typical[self.kept].T],
            "normals": [packed(np.rint(127 * axis), "i1") for axis in normals[self.kept].T],
            "faces": [packed(corner, "u2") for corner in self.faces.T],
        }


def packed(values: Array, dtype: str) -> Figure:
    with np.errstate(over="ignore"):  # an absurd reading is drawn as no reading
        content = np.ascontiguousarray(values, f"<{dtype}").tobytes()
    shape = ",".join(map(str, values.shape))
    return {"dtype": dtype, "bdata": base64.b64encode(content).decode(), "shape": shape}


def source_figure(deviations: Array, size: float, unit: str) -> Figure:
    """For a mesh's `geometry`. Frame f of `deviations` (frames, points) is `weights[f] @ modes`."""
    left, strengths, modes = np.linalg.svd(deviations, full_matrices=False)
    count = min(_MOST_MODES, int((strengths >= 2e-3 * strengths[0]).sum()))
    scales = np.abs(modes[:count]).max(axis=1) / 32767
    reach = _reach(np.abs(deviations).max(axis=0), 0.998)
    factors = [each for each in _EXAGGERATIONS if each == 1 or each * reach <= 0.4 * size]
    mesh = {
        "type": "mesh3d",
        "colorscale": DIVERGING,
        "cmin": -reach,
        "cmax": reach,
        "colorbar": _colour_bar(titled("deviation", unit)),
        "lighting": {"ambient": 0.55, "diffuse": 0.55, "specular": 0.05, "fresnel": 0},
        "lightposition": {"x": -20_000, "y": 30_000, "z": 40_000},
        "hovertemplate": "(%{x:.4g}, %{y:.4g}): %{intensity:.3g}<extra></extra>",
    }
    layout = layout_of("", "")
    scene = {f"{axis}axis": {"title": _title(titled(axis, unit)), "nticks": 6} for axis in "xyz"}
    camera = {"eye": {"x": 0.45, "y": -1.25, "z": 0.95}, "center": {"x": 0, "y": 0, "z": -0.12}}
    return {
        "data": [mesh],
        "layout": {
            "scene": scene | {"aspectmode": "manual", "camera": camera},
            "font": layout["font"],
            "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
            "uirevision": "kept",
        },
        "modes": [packed(np.rint(mode), "i2") for mode in modes[:count] / scales[:, None]],
        "weights": (left[:, :count] * strengths[:count] * scales).tolist(),
        "exaggerations": factors,
        "exaggeration": max(each for each in factors if each == 1 or each * reach <= 0.06 * size),
    }


def sample_map(
    plan: Plan,
    values: Array,
    name: str,
    unit: str,
    *,
    signed: bool = True,
    least_reach: float = 0.0,
    spot: Array | None = None,
) -> Figure:
    """`values` (points,) over the part, with NaN shown as a dropout and `spot` (3,) ringed."""
    raster = plan.raster
    reach = max(_reach(np.abs(values), 0.998), least_reach)
    colours = {"colorscale": DIVERGING, "zmin": -reach, "zmax": reach} if signed else {}
    dropouts = {
        "type": "heatmap",
        "z": packed(raster.image(np.isnan(values)) == 1, "u1"),
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, _CLEAR], [1, _DROPOUT]],
        "showscale": False,
        "hoverinfo": "skip",
    }
    traces = [
        dropouts | _cells(raster),
        _heatmap(raster, values, titled(name, unit)) | colours,
        outline(plan),
        _markers([None], [None], "no reading", color=_DROPOUT, symbol="square", size=10),
    ]
    if spot is not None:
        x, y = plan.place_of(spot).tolist()
        ring = {"symbol": "circle-open", "size": 26, "color": INK, "line": {"width": 2}}
        traces.append(_markers([x], [y], "most unusual spot", **ring) | {"hoverinfo": "skip"})
    layout = _plan_layout(unit)
    layout["annotations"] = [
        {"x": x, "y": y, "text": side, "showarrow": False, "font": {"size": 10}, "opacity": 0.8}
        | {"textangle": -90 * ("x" in side)}
        for side, (x, y) in ((side, at.tolist()) for side, at in plan.sides.items())
    ]
    return {"data": traces, "layout": layout}


def outline(plan: Plan) -> Figure:
    """The typical part's edge and a few lines of equal height, to find one's way by."""
    heights = plan.shape[:, 2]
    relief = plan.raster.image(60 + 195 * (heights - heights.min()) / (np.ptp(heights) or 1))
    return _cells(plan.raster) | {
        "type": "contour",
        "z": packed(np.nan_to_num(relief), "u1"),
        "contours": {"coloring": "none", "start": 40, "end": 240, "size": 50},
        "line": {"color": "rgba(31,41,51,0.3)", "width": 0.7},
        "showlegend": False,
        "hoverinfo": "skip",
    }


def cloud_map(points: Array, unit: str, *, from_camera: bool = False) -> Figure:
    """`points` (n, 3) from above; or as a camera sees them, which looks along z with y down."""
    raster = cloud_from_above(points * [1, 1, -1] if from_camera else points)
    heatmap = _heatmap(raster, points[:, 2], titled("depth" if from_camera else "z", unit))
    layout = _plan_layout(unit)
    if from_camera:
        heatmap["reversescale"], layout["yaxis"]["autorange"] = True, "reversed"
    return {"data": [heatmap], "layout": layout}


def pose_figure(offsets: Array, parts: ChartParts, unit: str) -> Figure:
    """`offsets` (parts, 2) on the table."""
    layout = _plan_layout(unit)
    return {"data": _by_flag(offsets[:, 0], offsets[:, 1], parts), "layout": layout}


def turn_figure(turns: Array, parts: ChartParts) -> Figure:
    traces = _by_flag(np.arange(len(turns)) + 1.0, turns, parts)
    return {"data": traces, "layout": layout_of("scan number", "turn (°)")}


def _by_flag(x: Array, y: Array, parts: ChartParts) -> list[Figure]:
    traces = []
    for name, chosen, style in (
        ("part", ~parts.flags, {"color": BLUE, "size": 4}),
        ("flagged part", parts.flags, {"color": ORANGE, "size": 6, "symbol": "diamond"}),
    ):
        rows = np.flatnonzero(chosen & np.isfinite(y))
        rows = rows[:: len(rows) // _DRAWN_POSES + 1]
        text = [html.escape(parts.labels[row], False) for row in rows.tolist()]
        trace = _markers(numbers(x[rows]), numbers(y[rows]), name, opacity=0.7, **style)
        traces.append(trace | {"text": text})
    return traces


def _markers(x: list[float | None], y: list[float | None], name: str, **style: object) -> Figure:
    return {"x": x, "y": y, "name": name, "mode": "markers", "marker": style}


def _heatmap(raster: Raster, values: Array, title: str) -> Figure:
    return _cells(raster) | {
        "type": "heatmap",
        "z": packed(raster.image(values), "f4"),
        "colorscale": "Viridis",
        "colorbar": _colour_bar(title),
        "hoverongaps": False,
        "hovertemplate": "%{z:.4g}<extra></extra>",
    }


def _cells(raster: Raster) -> Figure:
    x0, y0 = raster.origin.tolist()
    return {"x0": x0, "y0": y0, "dx": raster.cell, "dy": raster.cell}


def _plan_layout(unit: str) -> Figure:
    layout = layout_of(titled("x", unit), titled("y", unit))
    layout["yaxis"] |= {"scaleanchor": "x", "linecolor": GREY}
    layout["xaxis"] |= {"linecolor": GREY}
    return layout


def _colour_bar(title: str) -> Figure:
    return {"title": _title(title) | {"side": "right"}, "thickness": 10, "outlinewidth": 0}


def _title(text: str) -> Figure:
    return {"text": html.escape(text, quote=False)}


def _reach(sizes: Array, share: float) -> float:
    """Where the colours end. A few stray points must not leave the rest pale."""
    sizes = sizes[np.isfinite(sizes)]
    return (float(np.quantile(sizes, share)) if len(sizes) else 0.0) or 1e-9

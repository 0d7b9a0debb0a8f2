"""The data of figures of surfaces. Large arrays are in Plotly's base64 form."""

import base64
from dataclasses import dataclass
from typing import Self

import numpy as np

from varisource.report.figures import Figure
from varisource.report.rasters import Plan, cloud_from_above
from varisource.scans import Array

_DRAWN_SAMPLES = 25_000
_MOST_MODES = 6
_EXAGGERATIONS = [digit * 10**power for power in range(6) for digit in (1, 2, 5)]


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
    return {
        "kind": "sourceSurface",
        "unit": unit,
        "reach": reach,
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
    raster, missing = plan.raster, np.isnan(values)
    return {
        "kind": "surfaceMap",
        "title": name,
        "unit": unit,
        "cells": raster.cells,
        "values": packed(raster.image(values), "f4"),
        "dropouts": packed(raster.image(missing) == 1, "u1") if missing.any() else None,
        "relief": packed(plan.relief(), "u1"),
        "reach": max(_reach(np.abs(values), 0.998), least_reach) if signed else None,
        "sides": [{"name": side, "x": x, "y": y} for side, (x, y) in plan.sides.items()],
        "spot": None if spot is None else plan.place_of(spot).tolist(),
    }


def cloud_map(points: Array, unit: str, *, from_camera: bool = False) -> Figure:
    """`points` (n, 3) from above; or as a camera sees them, which looks along z with y down."""
    raster = cloud_from_above(points * [1, 1, -1] if from_camera else points)
    return {
        "kind": "cloudMap",
        "unit": unit,
        "cells": raster.cells,
        "values": packed(raster.image(points[:, 2]), "f4"),
        "from_camera": from_camera,
    }


def _reach(sizes: Array, share: float) -> float:
    """Where the colours end. A few stray points must not leave the rest pale."""
    sizes = sizes[np.isfinite(sizes)]
    return (float(np.quantile(sizes, share)) if len(sizes) else 0.0) or 1e-9

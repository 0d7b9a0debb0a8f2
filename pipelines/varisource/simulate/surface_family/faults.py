"""Faults of one part. Small ones are pressed into the rays' hits, so no mesh limits their size."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from varisource.prepare.surfaces.geometry import unit_length
from varisource.scans import Array
from varisource.simulate.surface_family.bodies import Body
from varisource.simulate.surface_family.sensor import Hits, Sensor

FaultKind = Literal["dent", "cut", "hole", "burr", "bend", "thread"]

_CUT_LENGTH = 4  # in widths
_FLAP = 0.2  # the share of the part's length that bends
_WELL_SEEN = np.cos(np.radians(50))
_CREST = 0.85  # of a thread's height


@dataclass(frozen=True)
class Fault:
    """`depth` is in multiples of the sensor's noise, and `width` in readings from rim to rim.

    A dent is a bowl, a burr the same raised, and a cut a long bowl. A hole gives no readings,
    whatever the depth. A bend lifts one end, whatever the width. A thread loses some of a crest.
    """

    kind: FaultKind
    depth: float = 4.0
    width: float = 3.0


@dataclass(frozen=True, eq=False)
class PlantedFault:
    kind: FaultKind
    place: Array  # (3,) in the part's frame: its middle, or that of a bend's flap
    width: float
    length: float
    depth: float  # at its deepest, outward positive; NaN for a hole


def bend(
    fault: Fault, vertices: Array, sensor: Sensor, rng: np.random.Generator
) -> tuple[Array, PlantedFault]:
    side, half, depth = rng.choice([-1, 1]), vertices[:, 0].max(), fault.depth * sensor.noise
    flap = 2 * half * _FLAP
    share = np.maximum(side * vertices[:, 0] - half + flap, 0) / flap
    bent = vertices[share > 0]
    place = np.array([side * (half - flap / 2), 0, np.quantile(bent[:, 2], 0.75)])
    planted = PlantedFault("bend", place, flap, float(np.ptp(bent[:, 1])), depth)
    return vertices + np.outer(share, [0, 0, depth]), planted


def press(
    fault: Fault, body: Body, hits: Hits, sensor: Sensor, rng: np.random.Generator
) -> tuple[Array, PlantedFault]:
    """How far each hit moves outward. The fault lies anywhere that the sensor sees well."""
    width = fault.width * sensor.spacing
    length = width * (_CUT_LENGTH if fault.kind == "cut" else 1)
    chosen = rng.choice(_sites(fault, body, hits))
    normal = hits.normals[chosen]
    along = unit_length(np.cross(normal, rng.normal(size=3)))
    across = np.cross(normal, along)
    place = hits.points[chosen] + sensor.spacing * rng.uniform(-0.5, 0.5, 2) @ [along, across]
    axes = np.array([along / length, across / width, normal / length])
    bowl = np.maximum(1 - 4 * (((hits.points - place) @ axes.T) ** 2).sum(axis=1), 0)
    depth = fault.depth * sensor.noise * {"burr": 1, "hole": np.nan}.get(fault.kind, -1)
    planted = PlantedFault(fault.kind, place, width, length, depth)
    return np.where(bowl > 0, depth * bowl, 0), planted


def _sites(fault: Fault, body: Body, hits: Hits) -> Array:
    seen = np.flatnonzero(hits.cosines > _WELL_SEEN)
    if fault.kind != "thread":
        return seen
    threads = [feature.kind == "thread" for feature in body.features]
    if not any(threads):
        raise ValueError(f"This {body.kind} has no thread to damage. Plant one of its `faults`.")
    nearest = KDTree(body.vertices).query(hits.points[seen])[1]
    return np.asarray(seen[body.reliefs[threads].max(axis=0)[nearest] > _CREST])

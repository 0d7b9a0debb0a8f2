"""Deciding where parts are compared: how far apart, and on a grid or along the normals."""

from dataclasses import replace

import numpy as np

from varisource.errors import FitError
from varisource.prepare.surfaces import averaging, sites
from varisource.prepare.surfaces.fusing import Fuser
from varisource.prepare.surfaces.geometry import (
    dot,
    size_of,
    some,
    spacing_of,
)
from varisource.prepare.surfaces.sampling import Sampler
from varisource.prepare.surfaces.storing import MOST_CELLS
from varisource.scans import Array, Scan
from varisource_schemas.views import HeightMap

FARTHEST = 0.1  # of the part's size
_STEEP = 0.35  # the z of a normal on a wall of 70°
_STEEP_SHARE = 0.1
_LATTICE_PARTS = 8


def step_for(parts: list[Array], max_points: int) -> float:
    """The sensor's own spacing, unless that gives too many samples."""
    steps = []
    for part in parts[:5]:
        few = some(part, 2 * max_points)
        spacing = spacing_of(few)
        steps.append(
            spacing * max(1.05 * np.sqrt(len(few) / len(part)), np.sqrt(len(few) / max_points))
        )
    if not (step := float(np.median(steps))) > 0:
        raise FitError("The readings of a scan all lie at one place. Check the files.")
    return step


def is_low(points: Array, step: float, from_above: bool) -> bool:
    """Whether a height grid would miss little of the surface."""
    surface = sites.on_surface(some(points, 30_000), max(2 * step, size_of(points) / 100))
    upward = sites.outward(surface.sites, surface.normals, from_above)[:, 2]
    return bool((upward[surface.assign(some(points, 10_000))[0]] < _STEEP).mean() < _STEEP_SHARE)


def lattice_of(scan: Scan, fuser: Fuser) -> tuple[Array, Array] | None:
    """A height map's first position and its pitch."""
    view = scan.views[0]
    if len(scan.views) > 1 or not isinstance(view, HeightMap) or view.pose is not None:
        return None
    axes = [
        np.arange(count, dtype=np.float64)
        if given is None
        else np.unique(given) * fuser.scale(view)
        for given, count in zip((view.x, view.y), view.z.shape[::-1], strict=True)
    ]
    if min(map(len, axes)) < 2:
        raise FitError(
            "A height map needs two rows and two columns; read a single line as a profile."
        )
    steps = [np.diff(axis) for axis in axes]
    pitch = [step[step <= 1.5 * np.median(step)].mean() for step in steps]
    return np.array([axis[0] for axis in axes]), np.array(pitch)


def on_lattice(parts: list[Array], lattice: tuple[Array, Array], max_points: int) -> Sampler:
    """The sensor's own cells, or whole blocks of them, as square as they can be."""
    (corner, pitch), block = lattice, np.ones(2)
    readings = np.median([len(part) for part in parts])
    while readings / block.prod() > max_points:
        block[(block * pitch).argmin()] += 1
    points = np.concatenate(parts[:_LATTICE_PARTS])
    sampler = on_grid(points, corner + pitch * (block - 1) / 2, pitch * block)
    # Lines at an encoder's uneven steps fall between the rows, and would leave some empty.
    rows = (some(points, 2000)[:, 1] - corner[1]) / pitch[1]
    return replace(sampler, blends=bool(np.quantile(np.abs(rows - rows.round()), 0.9) > 0.25))


def on_grid(points: Array, corner: Array, pitch: Array) -> Sampler:
    if (np.ptp(points[:, :2], axis=0) / pitch + 3).prod() > MOST_CELLS:
        raise FitError(
            "The parts lie too far apart for one grid. Crop them, or turn registration on."
        )
    return sites.on_grid(points, corner, pitch)


def on_mesh(sampler: Sampler, mesh: tuple[Array, Array]) -> Sampler:
    points, normals = averaging.snapped(sampler.sites, *mesh)
    if np.median(np.linalg.norm(points - sampler.sites, axis=1)) > FARTHEST * size_of(points):
        raise FitError(
            "The scans lie far from the nominal shape. Give it in the scans' frame and unit, "
            "or turn registration on."
        )
    normals *= np.copysign(1, dot(normals, sampler.normals))[:, None]
    return replace(sampler, sites=points, normals=normals)

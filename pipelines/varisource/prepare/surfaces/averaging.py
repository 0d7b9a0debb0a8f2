"""Making the reference: a typical part, refined by averaging, or the nominal shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from varisource.errors import FitError
from varisource.prepare.surfaces import outline, sites
from varisource.prepare.surfaces.datum import with_datum
from varisource.prepare.surfaces.geometry import (
    UP,
    dot,
    motion,
    moved,
    normals_of,
    size_of,
    some,
    spreads_of,
    turns,
    unit_length,
    upright,
    voxel_means,
)
from varisource.prepare.surfaces.nominal import Nominal
from varisource.prepare.surfaces.reference import Reference
from varisource.prepare.surfaces.registration import FEWEST_ON_PART, Fit, refine, register, shortly
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array
from varisource.units import quantity
from varisource_schemas.recipe import Region

_POOLED_POINTS = 250_000
_SHEET_POINTS = 30_000  # of each part
_CANDIDATES = 4
_FEWEST_SITES = 10
_SEATED_DEGREES = 0.5
_TOLERANCE = 0.025  # of the part's size


@dataclass(frozen=True, eq=False)
class Average:
    reference: Reference
    parts: list[Array]  # those that registered
    motions: Array  # (parts, 4, 4): from each to the reference

    def placed(self) -> list[Array]:
        return [moved(part, by) for part, by in zip(self.parts, self.motions, strict=True)]


def pool(parts: list[Array]) -> Array:
    return np.concatenate([some(part, _POOLED_POINTS // len(parts)) for part in parts])


def mean_sheet(parts: list[Array], step: float) -> Sampler:
    """One sheet of sites on the parts' mean surface.

    Pooled readings are a thick layer wherever a source moves the surface. So each part is first
    pressed onto a central one, and the sites laid on the result then move to the mean.
    """
    parts = [some(part, _SHEET_POINTS) for part in parts]
    probes = some(pool(parts), 3000)
    central = min(parts[:16], key=lambda part: (KDTree(part).query(probes)[0] ** 2).mean())
    guide = sites.on_surface(central, 1.5 * step)
    sheet = sites.on_surface(pool([_pressed(part, guide) for part in parts]), step)
    sheet = replace(sheet, farthest=max(size_of(central) / 10, 5 * step))
    deviations = np.array([sheet.sample(part).deviations for part in parts])
    lift = np.nansum(deviations, axis=0) / np.maximum((~np.isnan(deviations)).sum(axis=0), 1)
    points = sheet.sites + lift[:, None] * sheet.normals
    return replace(sheet, sites=points, normals=normals_of(points, 14), farthest=0.0)


def _pressed(part: Array, guide: Sampler) -> Array:
    """Less its local distance from the guide. Walls and gaps that the guide lacks stay put."""
    site, distance, kept = guide.locate(part)
    means, roughness = guide.average(site[kept], distance[kept])
    kept &= roughness[site] < guide.step**2
    return np.asarray(part - np.where(kept, means[site], 0)[:, None] * guide.normals[site])


def average(parts: list[Array], step: float, on_table: bool) -> Average:
    reference = _typical(parts, step, on_table)
    fits = [register(part, reference, on_table) for part in parts]
    if on_table and _sit_alike(_fitting(reference, parts, fits)):
        reference = replace(reference, seated=True)
        fits = [refine(part, reference, fit.motion) for part, fit in zip(parts, fits, strict=True)]
    reference = _averaged(_fitting(reference, parts, fits), step)
    # Against the average, a part that was unlike the first one may now find its pose.
    usual = 2 * np.median([fit.misfit for fit in fits]) + 0.01
    fits = [
        fit if fit.misfit <= usual else register(part, reference, on_table)
        for part, fit in zip(parts, fits, strict=True)
    ]
    found = _fitting(reference, parts, fits)
    if 2 * len(found.parts) < len(parts):
        raise FitError(
            f"Only {len(found.parts)} of {len(parts)} scans register to one another. Fit one "
            "part type at a time, crop away what is not the part, or turn registration off."
        )
    # So far the parts have followed whatever is steepest, and their average is blurred elsewhere.
    found = on_datum(found, on_table)
    return _squared_up(replace(found, reference=_averaged(found, step)), on_table)


def on_datum(found: Average, on_table: bool, regions: Sequence[Region] = ()) -> Average:
    """The parts registered by the `regions`, or else by the largest area that is rigid."""
    # An outline that stays put while the parts move is the edge of the sensor's view.
    by_outline = on_table or not outline.repeats(found.parts[:9])
    reference, changes = with_datum(found.reference, found.placed(), by_outline, regions)
    return _refitted(replace(found, motions=changes @ found.motions), reference)


def with_short_search(found: Average) -> Reference:
    """For parts on a table: it is allowed if it places each of them as the full one did."""
    reference = found.reference
    for part, full in zip(found.parts, found.motions, strict=True):
        few = some(part, 20)
        apart = moved(few, shortly(part, reference).motion) - moved(few, full)
        if np.abs(apart).max() > reference.step:
            return reference
    return replace(reference, plain_turn=True)


def to_nominal(
    found: Average, vertices: Array, faces: Array, on_table: bool
) -> tuple[Average, Array]:
    """The same parts against the side of the mesh that they show, and the mesh's motion.

    The frame is the mesh's own, moved only as far as it takes to stand on the table.
    """
    seen, step = found.reference, found.reference.step
    corners = vertices[faces]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1) / 2
    coarse = max(step, float(np.sqrt(areas.sum() / 30_000)))
    rng, count = np.random.default_rng(0), int(4 * areas.sum() / coarse**2) + 100
    chosen = corners[rng.choice(len(faces), count, p=areas / areas.sum())]
    spread = np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), count), chosen)
    points, normals = snapped(voxel_means(spread, coarse)[0], vertices, faces)
    whole = Reference(points, normals, np.ones(len(points)), coarse, seen.tolerance, 0.0)
    fit = register(seen.points, whole, False) if 0.2 < seen.size / whole.size < 2 else None
    if fit is None or fit.on_part < FEWEST_ON_PART:
        raise FitError(
            f"The scans won't register to the nominal shape, which is about "
            f"{quantity(whole.size, '', 3)} across where they are {quantity(seen.size, '', 3)}. "
            "Check that it is this part, in this unit."
        )
    points, normals = snapped(moved(seen.points, fit.motion), vertices, faces)
    reference = replace(seen, points=points, normals=normals, seated=False)
    found = replace(found, motions=fit.motion @ found.motions)
    found = _refitted(found, reference)
    if not on_table:
        return found, np.eye(4)
    # The search on the table starts from z = 0, so the mesh has to stand on it.
    table = np.linalg.inv(found.motions)[:, 2].mean(axis=0)
    frame = motion(upright(unit_length(table[:3])), UP * table[3])
    found = _reframed(found, frame)
    return _refitted(found, replace(found.reference, seated=seen.seated)), frame


def snapped(points: Array, vertices: Array, faces: Array) -> tuple[Array, Array]:
    """The nearest places on a mesh, and its normals there."""
    return Nominal(vertices, faces, np.eye(4)).nearest(points)[:2]


def _typical(parts: list[Array], step: float, on_table: bool) -> Reference:
    """Of the parts of most usual size, one that most of the others fit."""
    traits = np.array([[np.sqrt(len(part)), *spreads_of(part)] for part in parts])
    usual = np.median(traits, axis=0)
    oddness = (np.abs(traits - usual) / np.maximum(usual, 1e-9)[[0, 3, 3, 3]]).sum(axis=1)
    others = parts[:5]
    tried: list[tuple[float, Reference]] = []
    for index in np.argsort(oddness, kind="stable")[:_CANDIDATES]:
        surface = sites.on_surface(some(parts[index], _POOLED_POINTS), 1.5 * step)
        if tried and len(surface.sites) < _FEWEST_SITES:
            continue
        reference = _reference(surface, 0.02)
        fits = [register(part, reference, on_table) for part in others]
        misfit = float(np.median([fit.misfit for fit in fits]))
        tried.append((misfit, replace(reference, usual_misfit=misfit)))
        if np.median([fit.on_part for fit in fits]) > 0.95:
            break
    return min(tried, key=lambda each: each[0])[1]


def _sit_alike(found: Average) -> bool:
    """Then the table is their datum, and a taller part is another shape, not another pose.

    A tilt counts by how far it lifts the surface off itself, which the roll of a shaft doesn't.
    """
    reference, tables = found.reference, np.linalg.inv(found.motions)[:, 2]
    tilts = tables[:, :2] - np.median(tables[:, :2], axis=0)
    offsets, normals = reference.points - reference.centre, reference.normals
    lifts = offsets[:, :2] * normals[:, 2:] - offsets[:, 2:] * normals[:, :2]
    lifts -= normals @ np.linalg.lstsq(normals, lifts)[0]
    shown = np.median(np.abs(lifts @ tilts.T), axis=0) / np.median(
        np.abs(offsets[:, :2] @ unit_length(tilts + 1e-12).T), axis=0
    )
    return bool(np.median(shown) < np.radians(_SEATED_DEGREES))


def _fitting(reference: Reference, parts: list[Array], fits: list[Fit]) -> Average:
    # Anything small enough fits some patch of the reference.
    whole = [size_of(some(part, 1000)) > 0.6 * reference.size for part in parts]
    # A like part, such as one without a boss, registers but would spoil the mean.
    worst = 4 * np.quantile([fit.misfit for fit in fits], 0.75) + 0.01
    fitting = [fit.on_part >= FEWEST_ON_PART and fit.misfit < worst for fit in fits]
    kept = np.flatnonzero(np.logical_and(whole, fitting)).tolist()
    if not kept:
        raise FitError(
            "The scans don't register to one another, since their points form no common "
            "surface. Check the files, or turn registration off."
        )
    return Average(reference, [parts[i] for i in kept], np.array([fits[i].motion for i in kept]))


def _averaged(found: Average, step: float) -> Reference:
    points = pool(found.placed())
    points = points[found.reference.distances(points) < 2 * found.reference.tolerance]
    surface = sites.on_surface(points, step)
    site, distance = surface.assign(some(points, _POOLED_POINTS // 2))
    count, squares = (
        surface.kernel @ (surface.kernel @ np.bincount(site, term, len(surface.sites)))
        for term in (None, distance**2)
    )
    solid = count > 0.15 * np.median(count)
    usual = np.median(squares[solid] / count[solid]) + (step / 100) ** 2
    surface = replace(surface, sites=surface.sites[solid], normals=surface.normals[solid])
    reference = _reference(surface, found.reference.usual_misfit)
    tolerance = max(reference.tolerance, 5 * float(np.sqrt(usual)))
    return replace(reference, tolerance=tolerance, seated=found.reference.seated)


def _reference(surface: Sampler, misfit: float) -> Reference:
    if len(surface.sites) < _FEWEST_SITES:
        raise FitError("The scans have too few points to register; turn registration off.")
    tolerance = max(_TOLERANCE * size_of(surface.sites), surface.step)
    weights = np.ones(len(surface.sites))
    return Reference(surface.sites, surface.normals, weights, surface.step, tolerance, misfit)


def _refitted(found: Average, reference: Reference) -> Average:
    fits = [refine(p, reference, by) for p, by in zip(found.parts, found.motions, strict=True)]
    usual = float(np.median([fit.misfit for fit in fits]))
    return _fitting(replace(reference, usual_misfit=usual), found.parts, fits)


def _squared_up(found: Average, on_table: bool) -> Average:
    """Parts that lie any way round have no frame of their own, so they get a tidy one: the
    seen side up, the long side along x, and the middle at the origin."""
    reference = found.reference
    if np.median(np.trace(found.motions[:, :3, :3], axis1=1, axis2=2)) > 2.8:
        return found
    rotation = np.eye(3)
    if not on_table:
        facing = sites.outward(reference.points, reference.normals, False).mean(axis=0)
        rotation = upright(
            unit_length(facing) if dot(facing, facing) > 0.04 else reference.axes[:, 2]
        )
    flat = (reference.points - reference.centre) @ rotation.T * [1, 1, 0]
    spins = turns(np.radians(np.arange(0, 180, 0.5)))
    extents = np.ptp(some(flat, 3000) @ spins[:, :2].swapaxes(1, 2), axis=1)
    spin = spins[np.where(extents[:, 0] >= extents[:, 1], extents.prod(axis=1), np.inf).argmin()]
    side = np.copysign(1, ((flat @ spin[0]) ** 3).sum())
    rotation = np.diag([side, side, 1]) @ spin @ rotation
    return _reframed(found, motion(rotation, -rotation @ reference.centre * [1, 1, not on_table]))


def _reframed(found: Average, by: Array) -> Average:
    return Average(found.reference.moved(by), found.parts, by @ found.motions)

"""Deciding a surface recipe from the baseline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from varisource.errors import FitError
from varisource.prepare.surfaces import averaging, planes, rounding, sites
from varisource.prepare.surfaces.fusing import Fuser, size_in_points
from varisource.prepare.surfaces.geometry import (
    moved,
    size_of,
    some,
    spreads_of,
)
from varisource.prepare.surfaces.nominal import Nominal
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.sampler_setup import (
    FARTHEST,
    is_low,
    lattice_of,
    on_grid,
    on_lattice,
    on_mesh,
    step_for,
)
from varisource.prepare.surfaces.scene import FEWEST_POINTS, GLIMPSE_POINTS
from varisource.prepare.surfaces.scene_setup import set_up_scene
from varisource.prepare.surfaces.used_sites import dependable
from varisource.progress import Progress, silent
from varisource.scans import Array, Scan
from varisource.units import METRES
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, View

_SAMPLE_PARTS, _FEWEST_PARTS, _SAMPLE_POINTS = 48, 8, 3_000_000
_PROFILE_STEPS = ("crop", "level", "align", "despike", "reindex", "lengths")


def set_up_surface_recipe(
    scans: Sequence[Scan],
    options: RecipeOptions,
    unit: str,
    nominal: Cloud | None = None,
    progress: Progress = silent,
) -> SurfaceRecipe:
    progress(0.0, "Finding the part")
    sample, fuser = _sample(scans, options, unit)
    glimpses = [fuser.glimpse(scan, GLIMPSE_POINTS) for scan in sample]
    sample = [scan for scan, alike in zip(sample, _alike(glimpses), strict=True) if alike]
    asked, view = options.surface, sample[0].views[0]
    mesh = _mesh(nominal, fuser) if nominal else None
    size = float(np.median([size_of(points) for points in glimpses]))
    scene = replace(set_up_scene(sample, fuser), size=size)
    registers = asked.registration
    if registers is None:
        held = scene.fixtured or isinstance(view, HeightMap)
        registers = scene.has_table or bool(mesh or asked.datum) or not held
    if asked.datum and not registers:
        raise FitError("A datum places parts as they are registered. Turn registration on.")
    parts = [scene.cut(fuser, scan, not registers).part for scan in sample]
    parts = [part for part in parts if len(part) >= (FEWEST_POINTS if registers else 4)]
    if not parts:
        raise FitError(
            f"No scan has the {FEWEST_POINTS} readings of a part that registering needs."
        )
    parts = [part for part, alike in zip(parts, _alike(parts), strict=True) if alike]
    from_above = scene.has_table or not isinstance(view, Cloud)

    reference, home, frame = None, np.zeros(3), np.eye(4)
    lattice = None if registers or scene.has_table else lattice_of(sample[0], fuser)
    if asked.sampling == "normals" or mesh:
        lattice = None
    step = 0.0 if lattice else step_for(parts, asked.max_points)
    if registers:
        progress(0.2, "Registering the first parts")
        found = averaging.average(parts, step_for(parts, 20_000), scene.has_table)
        if mesh:
            found, frame = averaging.to_nominal(found, *mesh, scene.has_table)
            mesh = moved(mesh[0], frame), mesh[1]
        found = averaging.on_datum(found, scene.has_table, asked.datum)
        reference, parts = found.reference, found.placed()
        if scene.has_table:
            reference = averaging.with_short_search(found)
        home = np.median(moved(reference.centre[None], np.linalg.inv(found.motions)), axis=0)[0]
    elif mesh:
        frame = planes.levelling(scene.plane)
        mesh = moved(mesh[0], frame), mesh[1]

    progress(0.7, "Choosing where to compare parts")
    pooled = averaging.pool(parts)
    if lattice:
        sampler = on_lattice(parts, lattice, asked.max_points)
    elif asked.sampling == "grid" or (
        asked.sampling == "auto" and not mesh and is_low(pooled, step, from_above)
    ):
        sampler = on_grid(pooled, np.zeros(2), np.full(2, step))
    else:
        sampler = averaging.mean_sheet(parts, step)
        normals = sites.outward(sampler.sites, sampler.normals, from_above)
        sampler = replace(sampler, normals=normals)
    kept = Nominal(*mesh, frame).seen_side(sampler.sites, sampler.normals, step) if mesh else None
    if kept and reference:
        kept = kept.fitted_to(pooled, reference)
    if kept and not sampler.is_grid:
        sampler = on_mesh(sampler, (kept.vertices, kept.faces))
    if registers or not sampler.is_grid:
        sampler = replace(sampler, farthest=max(FARTHEST * size_of(sampler.sites), 5 * step))
    rounded = float(np.median([rounding.step_of(scan, fuser) for scan in sample[:5]]))
    sampler = replace(sampler, rounding=min(rounded, size_of(sampler.sites) / 10))
    sampler, used = dependable(sampler, parts, registers, asked.max_points)
    faces = sites.triangles(sampler, used)
    return SurfaceRecipe(
        options, fuser.unit, scene, reference, sampler, used, faces, home, bool(mesh), kept
    )


def _sample(scans: Sequence[Scan], options: RecipeOptions, unit: str) -> tuple[list[Scan], Fuser]:
    """Scans from all through the baseline, as many as is quick."""
    for name in _PROFILE_STEPS:
        if getattr(options, name) != RecipeOptions.model_fields[name].default:
            raise FitError(
                f"The option {name} is for profiles, and these are surfaces; leave it out."
            )
    sample, points, fuser = [], 0, Fuser(options, unit)
    for index in np.random.default_rng(0).permutation(len(scans))[: 4 * _SAMPLE_PARTS]:
        scan = scans[int(index)]
        if any(view.metres for view in scan.views):
            if unit and unit not in METRES:
                raise FitError(
                    f"The scans state their unit, which can't be converted to {unit!r}. "
                    "Choose m, cm, mm, um, nm or in."
                )
            fuser = Fuser(options, unit or "mm")
        if scan.views and len(fuser.glimpse(scan, 100)) >= 4:
            sample.append(scan)
            points += sum(map(_part_points, scan.views))
        if len(sample) == _SAMPLE_PARTS or (
            len(sample) >= _FEWEST_PARTS and points > _SAMPLE_POINTS
        ):
            break
    if not sample:
        raise FitError(
            "No scan has readings of a surface. Check the files, and any crop and its unit."
        )
    return sample, fuser


def _alike(things: list[Array]) -> Array:
    """(things,) bool: false for the few whose points spread unlike the others', as those of
    another part do, or those in another unit."""
    spreads = np.array([spreads_of(some(points, GLIMPSE_POINTS)) for points in things])
    usual = np.median(spreads, axis=0)
    off = np.abs(spreads - usual)
    allowed = 5 * np.quantile(off, 0.75, axis=0) + 0.1 * usual + 0.002 * usual.max()
    return np.asarray((off <= allowed).all(axis=1))


def _part_points(view: View) -> int:
    """Roughly: most of a depth frame is background."""
    return size_in_points(view) // (5 if isinstance(view, DepthFrame) else 1)


def _mesh(nominal: Cloud, fuser: Fuser) -> tuple[Array, Array]:
    """The vertices in the model's unit, and the triangles that have an area."""
    if nominal.faces is not None:
        vertices = moved(nominal.xyz.reshape(-1, 3) * fuser.scale(nominal), fuser.pose(nominal))
        a, b, c = vertices[nominal.faces].swapaxes(0, 1)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        if np.isfinite(vertices).all() and (areas > 0).any():
            return vertices, nominal.faces[areas > 1e-9 * areas.max()]
    raise FitError("The nominal shape has no sound triangles. Give a mesh, as STL or PLY.")

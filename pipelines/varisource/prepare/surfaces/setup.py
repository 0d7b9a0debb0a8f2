"""Deciding a surface recipe from the baseline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from varisource.errors import FitError
from varisource.prepare.surfaces import averaging, planes, rounding, sites
from varisource.prepare.surfaces.datum import with_datum
from varisource.prepare.surfaces.fusing import METRES, Fuser
from varisource.prepare.surfaces.geometry import (
    dot,
    moved,
    size_of,
    some,
    spacing_of,
)
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.prepare.surfaces.sampling import Sampler
from varisource.prepare.surfaces.scene import FEWEST_POINTS
from varisource.prepare.surfaces.scene_setup import set_up_scene
from varisource.prepare.surfaces.storing import MOST_CELLS
from varisource.progress import Progress, silent
from varisource.scans import Array, Scan
from varisource.views import Cloud, DepthFrame, HeightMap, View
from varisource_schemas.recipe import RecipeOptions

_SAMPLE_PARTS, _FEWEST_PARTS, _SAMPLE_POINTS = 48, 8, 3_000_000
_PROFILE_STEPS = ("crop", "level", "align", "despike", "reindex", "lengths")
_STEEP = 0.35  # the z of a normal on a wall of 70°
_STEEP_SHARE = 0.1
_SLOPING = 0.64  # likewise, 50°
_FARTHEST = 0.1  # of the part's size


def set_up_surface_recipe(
    scans: Sequence[Scan],
    options: RecipeOptions,
    unit: str,
    nominal: Cloud | None = None,
    progress: Progress = silent,
) -> SurfaceRecipe:
    progress(0.0, "Finding the part")
    sample, fuser = _sample(scans, options, unit)
    asked, view = options.surface, sample[0].views[0]
    mesh = _mesh(nominal, fuser) if nominal else None
    scene = set_up_scene(sample, fuser)
    registers = asked.registration
    if registers is None:
        held = scene.fixtured or isinstance(view, HeightMap)
        registers = scene.has_table or bool(mesh) or not held
    parts = [scene.cut(fuser, scan, not registers).part for scan in sample]
    parts = [part for part in parts if len(part) >= (FEWEST_POINTS if registers else 4)]
    if not parts:
        raise FitError(
            f"No scan has the {FEWEST_POINTS} readings of a part that registering needs."
        )
    from_above = scene.has_table or not isinstance(view, Cloud)

    reference, home = None, np.zeros(3)
    lattice = None if registers or scene.has_table else _lattice(sample[0], fuser)
    if asked.sampling == "normals" or mesh:
        lattice = None
    step = 0.0 if lattice else _step(parts, asked.max_points)
    if registers:
        progress(0.2, "Registering the first parts")
        found = averaging.average(parts, _step(parts, 20_000), scene.has_table)
        if mesh:
            found, frame = averaging.to_nominal(found, *mesh, scene.has_table)
            mesh = moved(mesh[0], frame), mesh[1]
        reference, parts = found.reference, found.placed()
        home = np.median(moved(reference.centre[None], np.linalg.inv(found.motions)), axis=0)[0]
    elif mesh:
        mesh = moved(mesh[0], planes.levelling(scene.plane)), mesh[1]

    progress(0.7, "Choosing where to compare parts")
    pooled = averaging.pool(parts)
    if lattice:
        sampler = _on_lattice(parts, lattice, asked.max_points)
    elif asked.sampling == "grid" or (
        asked.sampling == "auto" and not mesh and _low(pooled, step, from_above)
    ):
        sampler = _on_grid(pooled, np.zeros(2), np.full(2, step))
    else:
        sampler = averaging.mean_sheet(parts, step)
        normals = sites.outward(sampler.sites, sampler.normals, from_above)
        sampler = replace(sampler, normals=normals)
        if mesh:
            sampler = _on_mesh(sampler, mesh)
    if registers or not sampler.is_grid:
        sampler = replace(sampler, farthest=max(_FARTHEST * size_of(sampler.sites), 5 * step))
    rounded = float(np.median([rounding.step_of(scan, fuser) for scan in sample[:5]]))
    sampler = replace(sampler, rounding=min(rounded, size_of(sampler.sites) / 10))
    sampler, used = _dependable(sampler, parts, registers, asked.max_points)
    if reference:
        reference = with_datum(reference, sampler, used, parts)
        used = _without_grazed(sampler, used, parts)
    faces = sites.triangles(sampler, used)
    return SurfaceRecipe(
        options, fuser.unit, scene, reference, sampler, used, faces, home, bool(mesh)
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


def _part_points(view: View) -> int:
    """Roughly: most of a depth frame is background."""
    if isinstance(view, DepthFrame):
        return view.depth.size // 5
    return view.z.size if isinstance(view, HeightMap) else view.xyz.size // 3


def _mesh(nominal: Cloud, fuser: Fuser) -> tuple[Array, Array]:
    """The vertices in the model's unit, and the triangles that have an area."""
    if nominal.faces is not None:
        vertices = moved(nominal.xyz.reshape(-1, 3) * fuser.scale(nominal), fuser.pose(nominal))
        a, b, c = vertices[nominal.faces].swapaxes(0, 1)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        if np.isfinite(vertices).all() and (areas > 0).any():
            return vertices, nominal.faces[areas > 1e-9 * areas.max()]
    raise FitError("The nominal shape has no sound triangles. Give a mesh, as STL or PLY.")


def _step(parts: list[Array], max_points: int) -> float:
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


def _low(points: Array, step: float, from_above: bool) -> bool:
    """Whether a height grid would miss little of the surface."""
    surface = sites.on_surface(some(points, 30_000), max(2 * step, size_of(points) / 100))
    upward = sites.outward(surface.sites, surface.normals, from_above)[:, 2]
    return bool((upward[surface.assign(some(points, 10_000))[0]] < _STEEP).mean() < _STEEP_SHARE)


def _lattice(scan: Scan, fuser: Fuser) -> tuple[Array, Array] | None:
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


def _on_lattice(parts: list[Array], lattice: tuple[Array, Array], max_points: int) -> Sampler:
    """The sensor's own cells, or whole blocks of them, as square as they can be."""
    (corner, pitch), block = lattice, np.ones(2)
    readings = np.median([len(part) for part in parts])
    while readings / block.prod() > max_points:
        block[(block * pitch).argmin()] += 1
    points = np.concatenate(parts[:_FEWEST_PARTS])
    sampler = _on_grid(points, corner + pitch * (block - 1) / 2, pitch * block)
    return replace(sampler, blends=False)


def _on_grid(points: Array, corner: Array, pitch: Array) -> Sampler:
    if (np.ptp(points[:, :2], axis=0) / pitch + 3).prod() > MOST_CELLS:
        raise FitError(
            "The parts lie too far apart for one grid. Crop them, or turn registration on."
        )
    return sites.on_grid(points, corner, pitch)


def _on_mesh(sampler: Sampler, mesh: tuple[Array, Array]) -> Sampler:
    points, normals = averaging.snapped(sampler.sites, *mesh)
    if np.median(np.linalg.norm(points - sampler.sites, axis=1)) > _FARTHEST * size_of(points):
        raise FitError(
            "The scans lie far from the nominal shape. Give it in the scans' frame and unit, "
            "or turn registration on."
        )
    normals *= np.copysign(1, dot(normals, sampler.normals))[:, None]
    return replace(sampler, sites=points, normals=normals)


def _without_grazed(sampler: Sampler, used: Array, parts: list[Array]) -> Array:
    """A slope that the sensor sometimes sees at a grazing angle helps to place a part, but its
    occasional false readings would set the limit for dents everywhere."""
    sloping = sampler.normals[:, 2] < _SLOPING
    if not sampler.is_grid or not 0 < sloping[used].mean() < 0.35:
        return used

    def smoothed(values: Array) -> Array:
        for _ in range(3):
            values = sampler.kernel @ (values * used) / np.maximum(sampler.kernel @ used, 1e-9)
        return values

    deviations = np.nan_to_num([sampler.sample(part).deviations for part in parts])
    noise = smoothed(np.var([each - smoothed(each) for each in deviations], axis=0))
    ordinary = max(1.3 * float(np.median(noise[used & ~sloping])), (sampler.step / 20) ** 2)
    if np.median(noise[used & sloping]) <= ordinary:
        return used
    # All of them: one that the first scans happened to see well will be grazed in its turn.
    kept = used & ~sloping
    return np.asarray(kept & ~sites.on_rim(sampler, kept))


def _dependable(
    sampler: Sampler, parts: list[Array], registered: bool, max_points: int
) -> tuple[Sampler, Array]:
    """The sampler, and which of its sites nearly every scan measures well.

    A dropout is costly downstream. On an edge, what a site reads depends on how the part lay,
    which would pass for a source; only for fixtured parts is that wanted.
    """
    count = len(sampler.sites)
    own = np.array([np.bincount(sampler.assign(part)[0], minlength=count) for part in parts[:8]])
    if own.any() and np.median(own[own > 0]) >= 6:
        sampler = replace(sampler, blends=False)
    seen, roughness = np.zeros(count), np.zeros((len(parts), count), np.float32)
    for row, part in enumerate(parts):
        sampled = sampler.sample(part)
        seen += ~np.isnan(sampled.deviations) / len(parts)
        roughness[row] = np.nan_to_num(sampled.roughness)
    usual = min(float(np.quantile(seen[seen > 0], 0.75)), 1.0) if seen.any() else 1.0
    slack = max(0.07, 1.01 / len(parts), 4 * np.sqrt(usual * (1 - usual) / len(parts)))
    used = (seen >= max(usual - slack, usual / 2)) & (seen > 0)
    if registered and used.any():
        rough = np.quantile(roughness, 0.8, axis=0)
        least = max(0.3 * sampler.step, 0.6 * sampler.rounding) ** 2
        used &= rough <= max(6 * float(np.median(rough[used])), least)
        if sampler.is_grid:
            used &= sampler.normals[:, 2] > _STEEP
        used &= ~sites.on_rim(sampler, used)
    if used.sum() < 4:
        raise FitError(
            "The scans share too few places with readings. Check that they show one part, and "
            "that it lies still if registration is off."
        )
    used[np.setdiff1d(np.flatnonzero(used), some(np.flatnonzero(used), max_points))] = False
    return sampler, used

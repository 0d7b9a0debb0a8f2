"""A surface recipe as JSON fields and named arrays, and back with every value checked."""

from collections.abc import Mapping
from dataclasses import fields as fields_of
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from varisource.prepare.surfaces.geometry import dot, size_of
from varisource.prepare.surfaces.nominal import Nominal
from varisource.prepare.surfaces.outline import Outline
from varisource.prepare.surfaces.pose_effects import PoseEffects
from varisource.prepare.surfaces.pose_terms import CANDIDATES, INPUTS, PoseTerms
from varisource.prepare.surfaces.reference import Reference
from varisource.prepare.surfaces.sampling import Sampler
from varisource.prepare.surfaces.scene import Scene
from varisource.scans import LARGEST_READING, Array
from varisource_schemas.recipe import RecipeOptions

MOST_CELLS = 20_000_000
_Positive = Annotated[float, Field(gt=1 / LARGEST_READING, lt=LARGEST_READING)]
_NotNegative = Annotated[float, Field(ge=0, lt=LARGEST_READING)]


class _Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Scene(_Checked):
    clearance: _NotNegative
    table_share: _NotNegative
    gap: _NotNegative
    part_points: _Positive
    part_size: _Positive
    size: _NotNegative = 0.0


class _Reference(_Checked):
    step: _Positive
    tolerance: _Positive
    usual_misfit: _NotNegative
    seated: bool
    plain_turn: bool = False


class _Sampler(_Checked):
    step: _Positive
    blends: bool
    farthest: _NotNegative
    rounding: _NotNegative = 0.0
    by_distance: bool = False


class _Recipe(_Checked):
    options: RecipeOptions
    unit: str
    from_nominal: bool
    scene: _Scene
    reference: _Reference | None
    sampler: _Sampler


def flatten(recipe: Any) -> tuple[dict[str, JsonValue], dict[str, Array]]:
    holders = {"": recipe, "scene_": recipe.scene, "sampler_": recipe.sampler}
    holders["nominal_"], holders["pose_"] = recipe.nominal, recipe.pose_effects
    holders["reference_"] = recipe.reference
    holders["terms_"] = recipe.pose_effects and recipe.pose_effects.terms
    holders["outline_"] = recipe.reference and recipe.reference.outline
    arrays = {
        prefix + field.name: np.ascontiguousarray(value)
        for prefix, holder in holders.items()
        for field in (fields_of(holder) if holder else ())
        if isinstance(value := getattr(holder, field.name), np.ndarray)
    }
    return _Recipe.model_validate(recipe, from_attributes=True).model_dump(mode="json"), arrays


def restore(fields: Mapping[str, JsonValue], arrays: Mapping[str, Array]) -> dict[str, Any]:
    """The arguments of a SurfaceRecipe."""

    def take(name: str, *shape: int | None, kind: str = "f") -> Array:
        _require(name in arrays, f"{name} is missing")
        array = arrays[name]
        sizes = all(want in (None, got) for want, got in zip(shape, array.shape, strict=False))
        _require(array.ndim == len(shape) and sizes, f"{name} has the wrong shape")
        _require(array.dtype.kind == kind, f"{name} has the wrong type")
        array = array.astype(np.float64) if kind == "f" else array
        _require((np.abs(array) < LARGEST_READING).all(), f"{name} is out of range")
        return array

    stored = _Recipe.model_validate(fields)
    plane, sites = take("scene_plane", 4), take("sampler_sites", None, 3)
    normals, pitch = take("sampler_normals", len(sites), 3), take("sampler_pitch", None)
    used, faces = take("used", len(sites), kind="b"), take("faces", None, 3, kind="i")
    _require(used.sum() >= 2, "it has no samples")
    _require(((faces >= 0) & (faces < used.sum())).all(), "a face has no sample")
    _require(_unit_length(plane[:3]) and _unit_length(normals), "a normal is not of unit length")
    if pitch.size:
        _require(len(pitch) == 2 and (pitch > 0).all(), "the grid has no pitch")
        _require((normals[:, 2] > 0).all(), "the grid has an overhang")
        cells = (np.ptp(sites[:, :2], axis=0) / pitch + 1).prod()
        _require(cells <= MOST_CELLS, "the grid is too large")
    reference = None
    if stored.reference:
        points = take("reference_points", None, 3)
        facing = take("reference_normals", len(points), 3)
        weights = take("reference_weights", len(points))
        _require(len(points) > 3 and size_of(points) > 0, "the reference has no extent")
        _require(_unit_length(facing) and (weights > 0).all(), "the reference is unsound")
        outline = None
        if "outline_segment" in arrays:
            ends = take("outline_points", None, 3)
            outline = Outline(
                take("outline_segment", len(points), kind="i"),
                ends,
                take("outline_directions", len(ends), 3),
                take("outline_weights", len(ends)),
            )
            sound = (outline.segment < len(ends)).all() and (outline.weights > 0).all()
            _require(sound, "the outline is unsound")
        reference = Reference(points, facing, weights, outline=outline, **dict(stored.reference))
    nominal = None
    if "nominal_frame" in arrays:
        vertices, frame = take("nominal_vertices", None, 3), take("nominal_frame", 4, 4)
        nominal = Nominal(vertices, take("nominal_faces", None, 3, kind="i"), frame)
        known = (nominal.faces >= 0) & (nominal.faces < len(vertices))
        _require(known.size > 0 and known.all(), "a face of the nominal mesh has no vertex")
        _require(abs(np.linalg.det(frame) - 1) < 1e-3, "the nominal mesh's frame is not rigid")
    effects = None
    if "pose_biases" in arrays:
        _require(reference is not None, "it has the effects of a pose, but no reference")
        whitening, count = take("terms_whitening", CANDIDATES + 1, None), int(used.sum())
        n_terms, patterns = whitening.shape[1], take("pose_patterns", None, count)
        terms = PoseTerms(take("terms_centre", INPUTS), whitening, take("terms_bounds", 2, n_terms))
        jitter = take("pose_jitter", len(patterns) + n_terms, None)
        looks = take("pose_looks", None, 2, kind="i")
        _require(((looks >= 0) & (looks < [len(patterns), n_terms])).all(), "a look has no source")
        biases = take("pose_biases", n_terms + len(looks) + jitter.shape[1], count)
        mean, weights = take("pose_mean", count), take("pose_weights", count)
        effects = PoseEffects(terms, mean, weights, patterns, jitter, looks, biases)
    return dict(stored) | {
        "pose_effects": effects,
        "scene": Scene(plane=plane, part_place=take("scene_part_place", 3), **dict(stored.scene)),
        "reference": reference,
        "sampler": Sampler(sites, normals, pitch, **dict(stored.sampler)),
        "used": used,
        "faces": faces,
        "home": take("home", 3),
        "nominal": nominal,
    }


def _unit_length(normals: Array) -> bool:
    return bool(np.allclose(dot(normals, normals), 1, atol=1e-4))


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise ValueError(f"the surface recipe is unsound: {fault}")

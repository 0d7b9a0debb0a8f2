"""Scans and decoded shapes of surfaces, as the API sends them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Scan
from varisource.spc.tolerances import NominalGauge
from varisource_schemas.capability import PartTolerance, Specification
from varisource_schemas.parts import Score
from varisource_schemas.shapes import PreparedSurface, RawSurface, ReferenceSurface, ViewSummary
from varisource_services.errors import ConflictError
from varisource_services.scoring import Scorer, or_none
from varisource_services.shapes.curves import decoded_vector


def raw_surface(scan: Scan) -> RawSurface:
    return RawSurface(
        views=[
            ViewSummary(
                kind=view.kind, shape=getattr(view, view.array_names[0]).shape, metres=view.metres
            )
            for view in scan.views
        ]
    )


@np.errstate(all="ignore")  # absurd readings overflow, and are sent as null
def prepared_surface(
    scorer: Scorer, scan: Scan, stored: Sequence[Score], specifications: Mapping[str, Specification]
) -> PreparedSurface | None:
    """Rebuilt from the stored coordinates, or from fresh ones if this model has stored none."""
    recipe = surface_recipe(scorer)
    if recipe.mismatch(scan) or (prepared := recipe.prepare([scan])).failures:
        return None
    (score,) = [score for score in stored if score.model == scorer.model_id] or scorer.score([scan])
    deviation = prepared.vectors[0]
    rebuilt = decoded_vector(scorer, score.coordinates) if score.coordinates else None
    return PreparedSurface(
        model=scorer.model_id,
        unit=recipe.unit,
        deviation=or_none(deviation),
        reconstruction=None if rebuilt is None else or_none(rebuilt),
        residual=None if rebuilt is None else or_none(deviation - rebuilt),
        tolerances=list(_tolerances(recipe, scan, specifications)),
    )


def _tolerances(
    recipe: SurfaceRecipe, scan: Scan, specifications: Mapping[str, Specification]
) -> Iterator[PartTolerance]:
    gauge = NominalGauge(recipe)
    measured = cache(lambda: gauge.measure(recipe.stages(scan).registered))
    for name, each in specifications.items():
        if each.quantity == "deviation" and not gauge.fault(each):
            found = gauge.deviations(measured(), each)
            yield PartTolerance(
                name=name,
                definition=each,
                within=None if np.isnan(float(found)) else not found.out.any(),
                words=gauge.in_words(found),
                deviation=or_none(found.values),
                out=np.flatnonzero(found.out).tolist(),
            )


def reference_surface(scorer: Scorer) -> ReferenceSurface:
    recipe = surface_recipe(scorer)
    return ReferenceSurface(
        model=scorer.model_id,
        unit=recipe.unit,
        step=recipe.step,
        samples=recipe.samples.tolist(),
        normals=recipe.normals.tolist(),
        faces=recipe.faces.tolist(),
    )


def surface_recipe(scorer: Scorer) -> SurfaceRecipe:
    recipe = scorer.model.recipe_
    if not isinstance(recipe, SurfaceRecipe):
        raise ConflictError(f"Model {scorer.model_id} is of profiles, so it has no surface.")
    return recipe

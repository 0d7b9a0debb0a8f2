"""Sources and surfaces, cut down to what a page draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varisource.errors import VarisourceError
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.report.figures import numbers
from varisource.report.rasters import Plan, cloud_from_above
from varisource.report.surface_figures import Mesh
from varisource.scans import LARGEST_READING, Array
from varisource.sources.steering_words import with_setting
from varisource_schemas.exploring import (
    Cells,
    ChannelSweep,
    DrawnMesh,
    DrawnPlan,
    Side,
    SourceMove,
    SurfaceDrawing,
    Sweep,
    SweptChannel,
    ViewPicture,
)
from varisource_schemas.views import DepthFrame, View
from varisource_services.errors import NotFoundError
from varisource_services.scoring import Scorer, or_none
from varisource_services.shapes.curves import moved_sources
from varisource_services.shapes.surfaces import surface_recipe

_STEPS_PER_SIDE = 4, 16
_VALUES_PER_SIDE = 40_000
_FURTHEST_SIGMAS = 1_000


def sweep(scorer: Scorer, source: int) -> Sweep | ChannelSweep:
    model, recipe = scorer.model, scorer.model.recipe_
    try:
        column = model.column_of(source)
    except VarisourceError as error:
        raise NotFoundError(str(error)) from None
    low, high = model.sources_[column].span
    steps = int(np.clip(_VALUES_PER_SIDE // len(model.x_), *_STEPS_PER_SIDE))
    along = np.unique(np.outer([low, high], np.linspace(0, 1, steps + 1))) + 0.0
    frames = recipe.curves(model.decode(np.outer(along, np.eye(model.n_sources_)[column])))
    if isinstance(recipe, SurfaceRecipe):
        frames = frames[:, _mesh(recipe).kept]
    about: dict[str, Any] = {
        "model": scorer.model_id,
        "source": source,
        "coordinates": along.tolist(),
    }
    if not isinstance(recipe, ChannelRecipe):
        return Sweep(**about, frames=_rounded(frames))
    channels = [
        SweptChannel(name=n, frames=_rounded(own)) for n, own in recipe.split(frames).items()
    ]
    return ChannelSweep(**about, channels=channels)


def _rounded(frames: Array) -> list[list[float | None]]:
    """As differences would be, since a move may be tiny beside the shape itself."""
    reach = np.nanmax(np.abs(np.diff(frames, axis=0)), initial=0.0) or 1.0
    return list(map(or_none, frames.round(min(3 - int(np.floor(np.log10(reach))), 200))))


@np.errstate(all="ignore")
def moves(scorer: Scorer, coordinates: Sequence[float | None]) -> list[SourceMove]:
    """For each coordinate that is not typical."""
    model, found = scorer.model, []
    for source, coordinate in moved_sources(scorer, coordinates).items():
        own = model.sources_[model.column_of(source)]
        sigmas = coordinate / own.sigma
        words = "far beyond any part that the model has seen"
        if abs(sigmas) <= _FURTHEST_SIGMAS:
            words = with_setting(model.describe_move(source, coordinate), own, coordinate)
        found.append(SourceMove(source=source, coordinate=coordinate, sigmas=sigmas, words=words))
    return found


def surface_drawing(scorer: Scorer) -> SurfaceDrawing:
    model, recipe = scorer.model, surface_recipe(scorer)
    shape = recipe.shapes(model.decode(np.zeros((1, model.n_sources_))))[0]
    mesh, plan = _mesh(recipe), Plan.of(shape, recipe.normals, recipe.step, recipe.faces)
    return SurfaceDrawing(
        model=scorer.model_id,
        unit=recipe.unit,
        mesh=DrawnMesh(
            kept=mesh.kept.tolist(),
            points=[numbers(axis) for axis in shape[mesh.kept].astype(float).T],
            normals=recipe.normals[mesh.kept].astype(float).T.round(3).tolist(),
            faces=mesh.faces.T.tolist(),
            places=[numbers(axis) for axis in plan.places[mesh.kept].T],
        ),
        plan=DrawnPlan(
            cells=Cells(**plan.raster.cells),
            samples=plan.raster.shown.tolist(),
            relief=plan.relief().tolist(),
            sides=[Side(name=name, x=x, y=y) for name, (x, y) in plan.sides.items()],
        ),
    )


@np.errstate(all="ignore")
def view_picture(view: View, stream_unit: str) -> ViewPicture:
    """A view that states its unit is drawn in millimetres, and any other as it came."""
    scale, unit = (1000 * view.metres, "mm") if view.metres else (1.0, stream_unit)
    points, from_camera = scale * view.points().astype(float), isinstance(view, DepthFrame)
    points = points.reshape(-1, 3)
    points = points[(np.abs(points) < LARGEST_READING).all(axis=1)]
    if not len(points):
        return ViewPicture(unit=unit, from_camera=from_camera, cells=None, values=[])
    raster = cloud_from_above(points * [1, 1, -1] if from_camera else points)
    cells, values = Cells(**raster.cells), numbers(raster.image(points[:, 2]))
    return ViewPicture(unit=unit, from_camera=from_camera, cells=cells, values=values)


def _mesh(recipe: SurfaceRecipe) -> Mesh:
    return Mesh.thinned(recipe.samples, recipe.faces, recipe.step)

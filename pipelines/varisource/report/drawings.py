"""What differs between the reports on profiles, on channels and on surfaces."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy.interpolate import make_interp_spline

from varisource.model import VariationModel
from varisource.prepare.channels.layout import Slot, slots_of
from varisource.prepare.recipe import Recipe, RecipeKind
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.report import surface_figures
from varisource.report.charts import Charts
from varisource.report.figures import Figure, channels_figure, profile_figure
from varisource.report.rasters import Plan
from varisource.report.surface_figures import Mesh
from varisource.scans import LARGEST_READING, Array, Scan
from varisource.scoring.assessment import NOT_SCORED, Assessment, stacked
from varisource.spc.causes.diagnosis import Finding
from varisource.spc.reconstruction import Reconstruction
from varisource.spc.tolerances import NominalGauge
from varisource.units import place_on_surface, quantity
from varisource_schemas.capability import Specification

_UNSEEN = 0.002  # of a panel's height
_UNSEEN_END = 0.03  # of a curve's length


class ProfileDrawings:
    frames_per_side = 20

    def __init__(self, model: VariationModel, recipe: Recipe) -> None:
        self._model, self._recipe, self._units = model, recipe, model.units_

    def geometry(self) -> None:
        return None

    def source(self, vectors: Array) -> Figure:
        """`vectors` (frames, features) has the typical part in the middle."""
        figure = self._figure("sourceProfile", frames=self._recipe.curves(vectors))
        return figure | {"start": self.frames_per_side}

    def change(self, finding: Finding) -> Figure:
        curves = {"before": finding.before, "after": finding.after, "pattern": finding.pattern}
        return self._figure("changeProfile", **curves) | {"words": finding.diagnosis.sentence}

    def traits(self, scans: list[Scan], assessed: Assessment) -> Array:
        """(parts, any): close together for parts with the same kind of fault."""
        vectors = np.nan_to_num(self._recipe.prepare(scans).vectors)
        return np.asarray(vectors.clip(-LARGEST_READING, LARGEST_READING))

    def part(self, rebuilt: Reconstruction, spot: Array, scored: bool) -> Figure:
        return self._figure(
            "partProfile",
            prepared=rebuilt.prepared,
            reconstruction=rebuilt.reconstruction,
            residual=rebuilt.residual,
        )

    def noise(self, sigmas: Array) -> Figure:
        typical = self._model.decode(np.zeros((1, self._model.n_sources_)))
        return self._figure("noiseProfile", typical=self._recipe.curves(typical)[0], sigmas=sigmas)

    def spot_in_words(self, assessed: Assessment, row: int) -> str:
        return ""

    def unregistered(self, assessed: Assessment) -> dict[int, str]:
        return {}

    def pose(self, assessed: Assessment, charts: Charts) -> None:
        return None

    def _figure(self, kind: str, **curves: Array | None) -> Figure:
        return profile_figure(kind, self._units.x, self._units.z, x=self._recipe.points, **curves)


class ChannelDrawings(ProfileDrawings):
    def _figure(self, kind: str, **curves: Array | None) -> Figure:
        return channels_figure(
            {each.name: self._panel(each, kind, curves) for each in slots_of(self._recipe)}
        )

    def _panel(self, slot: Slot, kind: str, curves: Mapping[str, Array | None]) -> Figure:
        own = {name: each[..., slot.points] for name, each in curves.items() if each is not None}
        figure, units = {"noise": slot.noise}, self._units.of(slot.name)
        if "frames" in own:
            figure["steps"], own["frames"] = len(own["frames"]) - 1, _fewest(own["frames"])
        return profile_figure(kind, units.x, units.z, x=slot.recipe.points, **own) | figure


def _fewest(frames: Array) -> Array:
    """Evenly spaced ones, with the middle one, between which straight lines give the rest. A source
    hardly moves most channels, and they would fill the file."""
    side, steps = len(frames) // 2, np.arange(len(frames))
    allowed = _UNSEEN * np.ptp(frames[np.isfinite(frames)])
    for stride in (each for each in range(side, 1, -1) if side % each == 0):
        between = make_interp_spline(steps[::stride], frames[::stride], 1, check_finite=False)
        drawn = between(steps)
        cut_short = (np.isnan(drawn) != np.isnan(frames)).mean(axis=1).max()
        if cut_short <= _UNSEEN_END and not (np.abs(drawn - frames) > allowed).any():
            return frames[::stride]
    return frames


class SurfaceDrawings:
    frames_per_side = 8

    def __init__(self, model: VariationModel, recipe: SurfaceRecipe) -> None:
        self._model, self._recipe, self._unit = model, recipe, recipe.unit
        self._typical = model.decode(np.zeros((1, model.n_sources_)))
        self._shape = recipe.shapes(self._typical)[0]
        self._size = float(np.ptp(self._shape, axis=0).max())
        self._mesh = Mesh.thinned(recipe.samples, recipe.faces, recipe.step)
        self._plan = Plan.of(self._shape, recipe.normals, recipe.step, recipe.faces)
        self._nominal = NominalGauge(recipe)

    def geometry(self) -> Figure:
        return self._mesh.geometry(self._shape, self._recipe.normals)

    def source(self, vectors: Array) -> Figure:
        """It opens at its highest, since the typical part has no colour."""
        deviations = (vectors - self._typical)[:, self._mesh.kept]
        figure = surface_figures.source_figure(deviations, self._size, self._unit)
        return figure | {"start": len(vectors) - 1}

    def change(self, finding: Finding) -> Figure:
        """Two maps of one part would look alike, so this is their difference."""
        found = finding.diagnosis.pattern
        if finding.pattern is not None:
            spot = np.array(found.at) if found else None
            return surface_figures.sample_map(
                self._plan, finding.pattern, "new pattern", self._unit, spot=spot
            )
        difference = finding.after - finding.before
        return surface_figures.sample_map(self._plan, difference, "after − before", self._unit)

    def traits(self, scans: list[Scan], assessed: Assessment) -> Array:
        """From the scores alone, so that no scan is registered again just to be passed over."""
        model = self._model
        sigmas = [source.sigma for source in model.sources_]
        scaled = (
            assessed.coordinates / sigmas / 3,
            stacked(assessed, ["residual", "spot_depth"]) / model.limits_.residual / (1, 3),
            assessed["missing"][:, None] / model.limits_.missing,
            assessed.spots[:, :2] / self._size,
        )
        return np.asarray(np.arcsinh(np.nan_to_num(np.hstack(scaled))))

    def part(self, rebuilt: Reconstruction, spot: Array, scored: bool) -> Figure:
        """A scan with no coordinates is set against the typical part."""
        return surface_figures.sample_map(
            self._plan,
            rebuilt.residual if scored else rebuilt.prepared - self._typical[0],
            "residual" if scored else "deviation",
            self._unit,
            least_reach=max(4 * self._model.limits_.residual, abs(np.nan_to_num(spot[-1]))),
            spot=spot[:-1] if scored else None,
        )

    def noise(self, sigmas: Array) -> Figure:
        name = "sigma of repeats"
        return surface_figures.sample_map(self._plan, sigmas, name, self._unit, signed=False)

    def shares_out(self, shares: Array) -> Figure:
        figure = surface_figures.sample_map(self._plan, 100 * shares, "", self._unit)
        return figure | {"kind": "sharesOutMap"}

    def deviation(self, scan: Scan, tolerance: Specification) -> tuple[bool, str, Figure]:
        """Whether the part is out of this tolerance, that in words, and its map."""
        gauge = self._nominal
        found = gauge.deviations(gauge.measure(self._recipe.stages(scan).registered), tolerance)
        figure = surface_figures.sample_map(self._plan, found.values, "", self._unit) | {
            "kind": "toleranceMap",
            "out": surface_figures.packed(self._plan.raster.image(found.out) == 1, "u1"),
            "definition": tolerance.model_dump(mode="json"),
        }
        return bool(found.out.any()), gauge.in_words(found), figure

    def spot_in_words(self, assessed: Assessment, row: int) -> str:
        (x, y, _, depth), wide = assessed.spots[row], assessed.spot_sizes[row]
        if np.isnan(depth):
            return ""
        size, way = quantity(abs(depth), self._unit), "deep" if depth < 0 else "high"
        place = place_on_surface(x, y, self._unit)
        what = f"{size} {way}"
        if not np.isnan(wide):
            what = "a hole" if assessed.holes[row] else f"{what} and"
            what += f" {quantity(wide, self._unit)} wide"
        return f"The most unusual spot is {what}, at {place}."

    def unregistered(self, assessed: Assessment) -> dict[int, str]:
        """The reason, by row."""
        rows = np.flatnonzero(np.isnan(assessed["pose_x"]) & ~assessed.scored).tolist()
        return {row: assessed.reasons[row].removeprefix(NOT_SCORED) for row in rows}

    def pose(self, assessed: Assessment, charts: Charts) -> dict[str, Figure] | None:
        x, y, turns = stacked(assessed, ["pose_x", "pose_y", "pose_turn"]).T
        if self._recipe.reference is None or np.isnan(turns).all():
            return None
        on_table = {axis: {"title": axis, "unit": self._unit} for axis in "xy"}
        over_time = {"x": {"title": "scan number"}, "y": {"title": "turn", "unit": "°"}}
        return {
            "offsets": charts.scatter(x, y) | on_table | {"equal": True},
            "turns": charts.scatter(np.arange(len(turns)) + 1.0, turns) | over_time,
        }


Drawings: TypeAlias = ProfileDrawings | SurfaceDrawings
_DRAWINGS: dict[RecipeKind, Callable[[VariationModel, Any], Drawings]] = {
    "profile": ProfileDrawings,
    "channels": ChannelDrawings,
    "surface": SurfaceDrawings,
}


def drawings_for(model: VariationModel) -> Drawings:
    return _DRAWINGS[model.recipe_.kind](model, model.recipe_)

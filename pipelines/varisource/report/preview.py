"""The preview: what each step of a recipe makes of a few scans, before any training."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from varisource.prepare.channels.recipe import ChannelRecipe, channel_of
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.recipe import Recipe, RecipeKind
from varisource.prepare.surfaces.recipe import Stages, SurfaceRecipe
from varisource.progress import Progress, silent
from varisource.report import surface_figures
from varisource.report.figures import Figure, channels_figure, profile_figure
from varisource.report.rasters import Plan
from varisource.report.rendering import label_of, render
from varisource.scans import Array, Scan
from varisource.units import Units, place_on_surface, quantity
from varisource_schemas.channels import Channel
from varisource_schemas.views import DepthFrame

_DRAWN_FAILURES = 4
_MOSTLY_MISSING = 0.5


@dataclass(frozen=True)
class Panel:
    title: str
    note: str = ""
    figure: Figure | None = None


_Outcome: TypeAlias = tuple[str, Callable[[], list[Panel]]]
"""Why a scan failed, if it did, and a way to draw it without preparing it again."""


@dataclass(frozen=True)
class Row:
    label: str
    failure: str
    panels: list[Panel]


@dataclass(frozen=True)
class Trial:
    recipe_in_words: str
    good: list[Row]
    failed: list[Row]
    failures: list[tuple[str, str]]  # the part, and the reason


@dataclass(frozen=True)
class Preview:
    page: str
    recipe_in_words: str
    failures: list[tuple[str, str]]  # the part, and the reason


def render_preview(
    recipe: Recipe,
    scans: Sequence[Scan],
    title: str = "Preview",
    *,
    n_parts: int = 3,
    unit: str = "",
    x_unit: str | None = None,
    progress: Progress = silent,
) -> Preview:
    trial = try_recipe(recipe, scans, n_parts, unit, x_unit, progress)
    page = render(
        "preview.html",
        title=title,
        recipe=trial.recipe_in_words,
        n_scans=len(scans),
        good=trial.good,
        failed=trial.failed,
        failures=trial.failures,
    )
    return Preview(page, trial.recipe_in_words, trial.failures)


def try_recipe(
    recipe: Recipe,
    scans: Sequence[Scan],
    n_parts: int,
    unit: str,
    x_unit: str | None,
    progress: Progress = silent,
) -> Trial:
    """Tries every scan. Draws `n_parts` from across them, and the first few that fail.

    The units label profiles; a surface recipe has its own.
    """
    units = recipe.units(unit, x_unit)
    steps = _STEPS[recipe.kind](recipe, units)
    turns = np.linspace(0, len(scans), min(n_parts, len(scans)), endpoint=False).astype(int)
    good: list[Row] = []
    failed: list[Row] = []
    failures = []
    for row, scan in enumerate(scans):
        progress(row / len(scans), "Trying the recipe on each scan")
        failure, panels = steps.run(scan)
        label = label_of(scan, row)
        if failure:
            failures.append((label, failure))
            if len(failed) < _DRAWN_FAILURES:
                failed.append(Row(label, failure, panels()))
        elif len(good) < len(turns) and row >= turns[len(good)]:
            good.append(Row(label, "", panels()))
    return Trial(recipe.describe(units.x), good, failed, failures)


class _ProfileSteps:
    def __init__(self, recipe: ProfileRecipe, units: Units) -> None:
        self._recipe, self._curve = recipe, partial(profile_figure, "curve", units.x, units.z)

    def run(self, scan: Scan) -> _Outcome:
        recipe, mismatch = self._recipe, self._recipe.mismatch(scan)
        vectors = None if mismatch else recipe.prepare([scan]).vectors

        def panels() -> list[Panel]:
            x = np.arange(len(scan.z)) if scan.x is None else scan.x
            curve = self._curve(x=x, z=scan.z) | {"raw": True}
            raw = Panel("Raw", f"{np.isfinite(scan.z).sum():,} readings", curve)
            if vectors is None:
                return [raw, Panel("Prepared")]
            z = recipe.curves(vectors)[0]
            curve = self._curve(x=recipe.grid, z=z)
            heights = vectors[0, : recipe.used.sum()]
            return [raw, Panel("Prepared", _coverage(heights), curve)]

        return f"the scan {mismatch}" if vectors is None else _too_little(vectors[0]), panels


class _ChannelSteps:
    def __init__(self, recipe: ChannelRecipe, units: Units) -> None:
        self._recipe, self._units = recipe, units

    def run(self, scan: Scan) -> _Outcome:
        recipe, mismatch = self._recipe, self._recipe.mismatch(scan)
        vectors = None if mismatch else recipe.prepare([scan]).vectors

        def panels() -> list[Panel]:
            curves = recipe.unfolded(scan)
            given = {
                name: channel_of(curves, name) or Channel(np.empty(0)) for name in recipe.channels
            }
            count = sum(np.isfinite(each.z).sum() for each in given.values())
            raw = Panel("Raw", f"{count:,} readings", self._figure(given) | {"raw": True})
            if vectors is None:
                return [raw, Panel("Prepared")]
            shapes = recipe.split(recipe.curves(vectors)[0])
            prepared = {name: Channel(z, recipe.channels[name].grid) for name, z in shapes.items()}
            return [
                raw,
                Panel("Prepared", _coverage(vectors[0, : len(recipe.x)]), self._figure(prepared)),
            ]

        if vectors is None:
            return f"the scan {mismatch}", panels
        # One channel is enough to score a part on.
        faults = [_too_little(vectors[0, own]) for own in recipe.columns.values()]
        return _too_little(vectors[0]) if all(faults) else "", panels

    def _figure(self, channels: Mapping[str, Channel]) -> Figure:
        panels = {}
        for name, each in channels.items():
            x, units = np.arange(len(each.z)) if each.x is None else each.x, self._units.of(name)
            stated = each.x_unit or units.x, each.unit or units.z
            panels[name] = profile_figure("curve", *stated, x=x, z=each.z)
        return channels_figure(panels)


class _SurfaceSteps:
    def __init__(self, recipe: SurfaceRecipe, units: Units) -> None:
        self._recipe, self._unit = recipe, units.z
        self._plan = Plan.of(recipe.samples, recipe.normals, recipe.step, recipe.faces)
        self._on_a_grid = recipe.sampler.is_grid

    def run(self, scan: Scan) -> _Outcome:
        if mismatch := self._recipe.mismatch(scan):
            return f"the scan {mismatch}", list
        stages = self._recipe.stages(scan)
        return stages.failure or _too_little(stages.vector), lambda: self._panels(scan, stages)

    def _panels(self, scan: Scan, stages: Stages) -> list[Panel]:
        camera = all(isinstance(view, DepthFrame) and view.pose is None for view in scan.views)
        panels = [
            self._cloud("Raw", stages.raw, from_camera=camera),
            self._cloud("Cropped", stages.cropped),
        ]
        if stages.registered is None:
            return [*panels, Panel("Registered"), Panel("Reindexed")]
        x, y, _, turn, *_ = stages.pose
        lay = f"lay at {place_on_surface(x, y, self._unit)}, turned {quantity(turn, '', 3)}°"
        note = lay if self._recipe.reference else "left where it lay"
        name = "height" if self._on_a_grid else "from the reference"
        vector = surface_figures.sample_map(
            self._plan, stages.vector, name, self._unit, signed=not self._on_a_grid
        )
        return [
            *panels,
            Panel("Registered", note, self._cloud("", stages.registered).figure),
            Panel("Reindexed", _coverage(stages.vector), vector),
        ]

    def _cloud(self, title: str, points: Array, *, from_camera: bool = False) -> Panel:
        if not len(points):
            return Panel(title, "no points")
        figure = surface_figures.cloud_map(points, self._unit, from_camera=from_camera)
        return Panel(title, f"{len(points):,} points", figure)


_STEPS: dict[RecipeKind, Callable[[Any, Units], _ProfileSteps | _ChannelSteps | _SurfaceSteps]] = {
    "profile": _ProfileSteps,
    "channels": _ChannelSteps,
    "surface": _SurfaceSteps,
}


def _coverage(vector: Array) -> str:
    return f"{len(vector):,} samples, {np.isnan(vector).mean():.1%} missing"


def _too_little(vector: Array) -> str:
    missing = np.isnan(vector).mean()
    return f"{missing:.0%} of the scan is missing" if missing > _MOSTLY_MISSING else ""

"""The options that say how a scan becomes a vector, for every command that sets up a recipe."""

import inspect
import re
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from varisource.errors import FitError
from varisource.readers import ReadOptions, read_mesh
from varisource_schemas.recipe import Range, RecipeOptions, SurfaceOptions
from varisource_schemas.views import Cloud
from varisource_services.cli.groups import Command, flag_of, option, with_group

_SURFACE_PANEL, _PROFILE_PANEL = "Recipe for surfaces", "Recipe for profiles"
_SURFACE = list(SurfaceOptions.model_fields)
_NOT_FOR_PROFILES_ALONE = ("no_reading", "builtin_codes", "surface")
_PROFILE = [name for name in RecipeOptions.model_fields if name not in _NOT_FOR_PROFILES_ALONE]


@dataclass(frozen=True)
class RecipeChoices:
    options: RecipeOptions
    unit: str
    x_unit: str | None
    nominal: Path | None
    given: tuple[str, ...]  # the names of the options that the user set

    def check_fits(self, kind: str) -> None:
        """An option that would be ignored is a mistake worth hearing of."""
        others = (*_PROFILE, "x_unit") if kind == "surface" else (*_SURFACE, "nominal")
        if idle := [name for name in self.given if name in others]:
            raise FitError(
                f"{flag_of(idle[0])} does nothing for {kind}s, which DATA holds. "
                f"See --help for the recipe for {kind}s."
            )

    def recipe(self, read_options: ReadOptions) -> RecipeOptions:
        return self.options.model_copy(update={"builtin_codes": read_options.builtin_codes})

    def read_nominal(self) -> Cloud | None:
        return read_mesh(self.nominal) if self.nominal else None


def _step(name: str, panel: str | None, metavar: str | None = None) -> inspect.Parameter:
    field = (RecipeOptions.model_fields | SurfaceOptions.model_fields)[name]
    kind: object = field.annotation
    metavar = "FROM TO" if kind == Range | None else metavar
    return option(
        name, kind, field.default, help=field.description, metavar=metavar, rich_help_panel=panel
    )


_OPTIONS = (
    option(
        "unit",
        str,
        "",
        help="The unit of the readings. For profiles it is only a label. A surface whose file "
        "states a unit is converted to this one, or to mm.",
    ),
    option(
        "x_unit",
        str | None,
        None,
        help="The unit of x. By default it is --unit, if that is a length.",
    ),
    _step("no_reading", None, "VALUE"),
    *(_step(name, _PROFILE_PANEL) for name in _PROFILE),
    *(_step(name, _SURFACE_PANEL) for name in _SURFACE if name != "datum"),
    option(
        "datum",
        tuple[str, ...],
        (),
        help="A region by which parts are aligned, such as x=-50:-20,y=0:30. By default it is the "
        "largest rigid area. May be repeated.",
        metavar="REGION",
        rich_help_panel=_SURFACE_PANEL,
    ),
    option(
        "nominal",
        Path | None,
        None,
        help="An STL or PLY mesh to align parts with, in place of a reference part.",
        metavar="MESH",
        rich_help_panel=_SURFACE_PANEL,
    ),
)


def with_recipe_options(command: Command) -> Command:
    """Give a command the recipe's options in place of its `choices: RecipeChoices` parameter."""
    return with_group(command, "choices", _OPTIONS, _choices)


def _region(text: str) -> dict[str, tuple[str, ...]]:
    ranges = [re.fullmatch(r"([xyz])=([^:]+):([^:]+)", each.strip()) for each in text.split(",")]
    region = {found[1]: found.groups()[1:] for found in ranges if found}
    if len(region) < len(ranges):
        raise FitError(
            f"--datum: {text!r} is no region. Give ranges of x, y or z, such as x=-50:-20,y=0:30."
        )
    return region


def _choices(given: dict[str, Any]) -> RecipeChoices:
    def steps(names: Container[str]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if name in names}

    datum = list(map(_region, given.get("datum", ())))
    try:
        surface = SurfaceOptions(**steps(_SURFACE) | {"datum": datum})
        options = RecipeOptions(**steps(RecipeOptions.model_fields), surface=surface)
    except ValidationError as error:
        first = error.errors()[0]
        named = f"{flag_of(str(first['loc'][0]))}: " if first["loc"] else ""
        raise FitError(f"{named}{first['msg'].removeprefix('Value error, ')}.") from error
    unit, x_unit = given.get("unit", ""), given.get("x_unit")
    return RecipeChoices(options, unit, x_unit, given.get("nominal"), tuple(given))

"""The options that say how a scan becomes a vector, for every command that sets up a recipe."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from varisource.errors import FitError
from varisource.readers import ReadOptions, read_mesh
from varisource_schemas.recipe import (
    Alignment,
    Lengths,
    Levelling,
    RecipeOptions,
    Sampling,
    SurfaceOptions,
)
from varisource_schemas.views import Cloud
from varisource_services.cli.groups import Command, keyword_option, with_group

_Range = tuple[float, float] | None
_SURFACE_PANEL, _PROFILE_PANEL = "Recipe for surfaces", "Recipe for profiles"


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


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _step(name: str, kind: Any, opposite: str = "", **more: Any) -> inspect.Parameter:
    on_surfaces = name in SurfaceOptions.model_fields
    field = (SurfaceOptions if on_surfaces else RecipeOptions).model_fields[name]
    panel = _SURFACE_PANEL if on_surfaces else _PROFILE_PANEL
    more = {"help": field.description, "rich_help_panel": panel} | more
    default = None if field.default == () else field.default
    return keyword_option(name, kind, default, flag_of(name) + opposite, **more)


_PROFILE = {
    each.name: each
    for each in (
        _step("crop", _Range, metavar="FROM TO"),
        _step("level", Levelling),
        _step("align", Alignment),
        _step("despike", bool | None, "/--no-despike"),
        _step("reindex", bool),
        _step("lengths", Lengths),
    )
}
_SURFACE = {
    each.name: each
    for each in (
        *(_step(f"crop_{axis}", _Range, metavar="FROM TO") for axis in "xyz"),
        _step("table", bool | None, "/--no-table"),
        _step("registration", bool | None, "/--no-registration"),
        _step("sampling", Sampling),
        _step("max_points", int),
    )
}
_OPTIONS = (
    keyword_option(
        "unit",
        str,
        "",
        "--unit",
        help="Unit of the readings. A surface whose file states its own is converted to it, "
        "or to mm.",
    ),
    keyword_option(
        "x_unit", str | None, None, "--x-unit", help="Unit of a profile's x, if it differs."
    ),
    _step("no_reading", list[float] | None, metavar="VALUE", rich_help_panel=None),
    *_PROFILE.values(),
    *_SURFACE.values(),
    keyword_option(
        "nominal",
        Path | None,
        None,
        "--nominal",
        help="An STL or PLY mesh to register to, in place of a reference part.",
        metavar="MESH",
        rich_help_panel=_SURFACE_PANEL,
    ),
)


def with_recipe_options(command: Command) -> Command:
    """Give a command the recipe's options in place of its `choices: RecipeChoices` parameter."""
    return with_group(command, "choices", _OPTIONS, _choices)


def _choices(values: dict[str, Any]) -> RecipeChoices:
    try:
        options = RecipeOptions(
            **{name: values[name] for name in _PROFILE},
            no_reading=tuple(values["no_reading"] or ()),
            surface=SurfaceOptions(**{name: values[name] for name in _SURFACE}),
        )
    except ValidationError as error:
        first = error.errors()[0]
        named = f"{flag_of(str(first['loc'][0]))}: " if first["loc"] else ""
        raise FitError(f"{named}{first['msg'].removeprefix('Value error, ')}.") from error
    given = tuple(each.name for each in _OPTIONS if values[each.name] != each.default)
    return RecipeChoices(options, values["unit"], values["x_unit"], values["nominal"], given)

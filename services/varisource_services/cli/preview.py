"""`varisource preview`: check a recipe by eye, before any training."""

from pathlib import Path
from typing import Annotated

import typer

from varisource.errors import FitError, VarisourceError
from varisource.files import write_whole
from varisource.progress import portion
from varisource.readers import ReadOptions
from varisource_services.cli.groups import flag_of
from varisource_services.cli.outputs import check_output
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import Data, read_data, with_read_options
from varisource_services.cli.recipes import RecipeChoices, with_recipe_options
from varisource_services.terminal import printable

_LISTED_PARTS = 10


@with_read_options
@with_recipe_options
def preview(
    data: Data,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    model: Annotated[
        Path | None, typer.Option(help="Use this model's recipe, in place of a new one.")
    ] = None,
    parts: Annotated[int, typer.Option(min=1, max=12, help="How many parts to draw.")] = 3,
    *,
    choices: RecipeChoices,
    read_options: ReadOptions,
) -> None:
    """Show what each step of the recipe makes of the scans in DATA, without training."""
    check_output(out, data, *filter(None, [model, choices.nominal]))
    if model and choices.given:
        raise VarisourceError(
            f"A model's recipe is frozen. Leave out {flag_of(choices.given[0])} or --model."
        )
    nominal = choices.read_nominal()
    if model:
        from varisource.model import load

        fitted = load(model)
        read_options = read_options.for_recipe(fitted.recipe_.options.builtin_codes)
    reading = read_data(data, read_options)
    choices.check_fits(reading.kind)

    from varisource.prepare.kinds import set_up
    from varisource.report.preview import render_preview

    with show_progress() as progress:
        first, rest = portion(progress, 0, 0.3), portion(progress, 0.3, 1)
        if model:
            recipe, unit, x_unit = fitted.recipe_, fitted.unit, fitted.x_unit
        else:
            options = choices.recipe(read_options)
            try:
                recipe = set_up(list(reading), options, choices.unit, nominal, first)
            except FitError as error:
                raise FitError(f"{data}: {error}") from error
            unit, x_unit = choices.unit, choices.x_unit
        shown = render_preview(
            recipe, reading, Path(data).name, n_parts=parts, unit=unit, x_unit=x_unit, progress=rest
        )
    write_whole(out, shown.page.encode())
    print(shown.recipe_in_words)
    for label, reason in shown.failures[:_LISTED_PARTS]:
        print(printable(f"  {label}: {reason}"))
    print(
        f"{len(reading) - len(shown.failures):,} of {len(reading):,} scans can be used. Saved {out}"
    )

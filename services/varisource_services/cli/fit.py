"""`varisource fit`: learn the sources from a baseline, and save the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from varisource.errors import FitError
from varisource.readers import ReadOptions
from varisource_services.cli.outputs import check_output
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import printable, read_data, with_read_options
from varisource_services.cli.recipes import RecipeChoices, with_recipe_options

if TYPE_CHECKING:
    from varisource.model import VariationModel

_LISTED_PARTS = 10


@with_read_options
@with_recipe_options
def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Good parts: file, folder or glob.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    sources: Annotated[int | None, typer.Option(min=1, help="Found if not given.")] = None,
    method: Annotated[str, typer.Option(help="auto, pca, or a published method.")] = "auto",
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    *,
    choices: RecipeChoices,
    read_options: ReadOptions,
) -> None:
    """Learn the sources of variation from the parts in DATA."""
    check_output(out, data, *filter(None, [choices.nominal]))
    nominal = choices.read_nominal()
    reading = read_data(data, read_options)
    choices.check_fits(reading.kind)

    from varisource.model import VariationModel

    model = VariationModel(
        sources,
        method,
        seed,
        recipe=choices.options,
        unit=choices.unit,
        x_unit=choices.x_unit,
        nominal=nominal,
        device=device,
    )
    with show_progress() as progress:
        try:
            model.fit(reading, progress=progress)
        except FitError as error:
            raise FitError(f"{data}: {error}") from error
    model.save(out)
    _print_findings(model)
    print(f"Saved {out}")


def _print_findings(model: "VariationModel") -> None:
    from varisource.prepare.recipe import Recipe

    summary = model.summary_
    recipe = model.recipe_
    print(recipe.describe(model.units_.x) if isinstance(recipe, Recipe) else recipe.describe())
    print(f"The sources explain {1 - summary.unexplained:.1%} of the parts' variation.")
    table = Table("Source", "Name", "Share", "Stability", "One sigma up means", box=None)
    for source in model.sources_:
        stability = "" if source.stability is None else f"{source.stability:.2f}"
        move = model.describe_sigma(source.number)
        table.add_row(str(source.number), source.name, f"{source.share:.1%}", stability, move)
    Console(markup=False, highlight=False, emoji=False).print(table)
    for note in summary.notes:
        print(note)
    for part in summary.left_out[:_LISTED_PARTS]:
        print(printable(f"  {part.part_id}: {part.reason}"))
    if len(summary.left_out) > _LISTED_PARTS:
        print("  ... the report lists them all.")

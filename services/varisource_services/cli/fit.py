"""`varisource fit`: learn the sources from a baseline, and save the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from varisource.errors import FitError
from varisource.readers import ReadOptions
from varisource_schemas.sizes import DEFAULT_FLAG_RATE, FLAG_RATE_RANGE
from varisource_services.cli.outputs import check_output
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import read_data, with_read_options
from varisource_services.cli.recipes import RecipeChoices, with_recipe_options
from varisource_services.terminal import printable

if TYPE_CHECKING:
    from varisource.model import VariationModel
    from varisource_schemas.reviews import BaselineReview

_LISTED = 10


@with_read_options
@with_recipe_options
def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Scans of at least 30 good parts.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    sources: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="How many sources to learn: at most 12, a tenth of the parts, and one "
            "fewer than the points. By default the data decide, up to 8.",
        ),
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            help="auto, pca, or a published method: reindexed-pca, tied, nlpca, deep, manifold, "
            "alternating or regularized."
        ),
    ] = "auto",
    seed: Annotated[
        int, typer.Option(min=0, help="The same seed, data and machine give the same model.")
    ] = 0,
    device: Annotated[
        str, typer.Option(help="Where to train: auto, cpu, cuda or cuda:N.")
    ] = "auto",
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PARTS=REASON",
            help="Leave out a part or a range, such as p17 or 'p1..p80=warm-up'. May be repeated.",
        ),
    ] = None,
    flag_rate: Annotated[
        float,
        typer.Option(
            min=FLAG_RATE_RANGE[0], max=FLAG_RATE_RANGE[1], help="The share of good parts to flag."
        ),
    ] = DEFAULT_FLAG_RATE,
    adjust_for: Annotated[
        str | None,
        typer.Option(
            metavar="TAG,…",
            help="The tags whose effect is accepted as normal, or '' for none. By default the "
            "model chooses.",
        ),
    ] = None,
    causes: Annotated[
        str | None,
        typer.Option(
            metavar="TAG,…",
            help="The tags, such as machine settings, that sources should follow, or '' for none. "
            "By default the model chooses.",
        ),
    ] = None,
    *,
    choices: RecipeChoices,
    read_options: ReadOptions,
) -> None:
    """Learn the sources of variation from the parts in DATA."""
    check_output(out, data, *filter(None, [choices.nominal]))
    nominal = choices.read_nominal()
    reading = read_data(data, read_options)
    choices.check_fits(reading.kind)
    reading.check_units(choices.unit, choices.x_unit)

    from varisource.calibration.exclusions import excluded_rows, with_exclusions
    from varisource.model import VariationModel

    excluded = excluded_rows(reading, exclude or [])
    kept = [scan for row, scan in enumerate(reading) if row not in excluded]
    model = VariationModel(
        sources,
        method,
        seed,
        recipe=choices.recipe(read_options),
        unit=choices.unit,
        x_unit=choices.x_unit,
        nominal=nominal,
        device=device,
        flag_rate=flag_rate,
        adjust_for=_tag_names(adjust_for),
        causes=_tag_names(causes),
    )
    with show_progress() as progress:
        try:
            model.fit(kept, progress=progress)
        except FitError as error:
            without = f" without the {len(excluded):,} excluded scans" if excluded else ""
            raise FitError(f"{data}{without}: {error}") from error
    if excluded:
        model.summary_ = with_exclusions(model.summary_, model.sources_, reading, excluded)
    model.save(out)
    _print_findings(model)
    print(f"Saved {out}")


def _tag_names(listed: str | None) -> list[str] | None:
    if listed is None:
        return None
    return [name for each in listed.split(",") if (name := each.strip())]


def _print_findings(model: "VariationModel") -> None:
    from varisource.calibration.exclusions import by_reason
    from varisource.calibration.summary import LEFT_OUT
    from varisource.units import percent

    summary = model.summary_
    print(model.recipe_.describe(model.units_.x))
    print(f"The sources explain {percent(1 - summary.unexplained)} of the parts' variation.")
    table = Table("Source", "Name", "Share", "Stability", "One sigma up means", box=None)
    for source in model.sources_:
        stability = "" if source.stability is None else f"{source.stability:.2f}"
        move = model.describe_sigma(source.number)
        table.add_row(
            str(source.number), printable(source.name), percent(source.share), stability, move
        )
    Console(markup=False, highlight=False, emoji=False).print(table)
    for number in model.source_numbers_:
        if words := model.describe_steering(number):
            print(printable(f"Source {number}: {words}"))
    for note in summary.notes:
        print(printable(note))
        if note.startswith(LEFT_OUT):
            for reason, parts in by_reason(summary.left_out).items():
                more = f" and {len(parts) - _LISTED:,} more" if len(parts) > _LISTED else ""
                print(printable(f"  {', '.join(parts[:_LISTED])}{more}: {reason}"))
    if summary.review:
        _print_review(summary.review)


def _print_review(review: "BaselineReview") -> None:
    from varisource.calibration.exclusions import proposed_options

    order = "time" if review.by_time else "file"
    print(f"Baseline review, in {order} order: {'stable' if review.stable else 'not stable'}.")
    _print_some(
        [span.reason for span in review.spans]
        + [f"{part.part_id or part.row + 1}: {part.reason}" for part in review.wild]
    )
    if options := proposed_options(review):
        print("These parts are still in. If you know why they differ, fit again with:")
        _print_some(options)


def _print_some(lines: list[str]) -> None:
    for line in lines[:_LISTED]:
        print(printable(f"  {line}"))
    if len(lines) > _LISTED:
        print("  ... the report lists them all.")

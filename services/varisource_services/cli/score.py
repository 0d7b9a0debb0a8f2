"""`varisource score` and `varisource report`: a saved model applied to new parts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from varisource.errors import ScanMismatchError
from varisource.files import write_whole
from varisource.readers import Reading, ReadOptions
from varisource_services.cli.outputs import check_output
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import read_data, with_read_options

if TYPE_CHECKING:
    from varisource.model import VariationModel

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a glob.")]


@with_read_options
def score(
    model_path: ModelPath,
    data: Data,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    *,
    read_options: ReadOptions,
) -> None:
    """Give each part in DATA its coordinates, and flag the unusual ones."""
    from varisource.score_table import scores_csv

    model, reading = _open(model_path, data, out, read_options)
    with show_progress() as progress:
        assessed = model.assess(reading, progress=progress)
    write_whole(out, scores_csv(reading, assessed))
    print(f"Flagged {assessed.flag.sum():,} of {len(assessed):,} scans. Saved {out}")


@with_read_options
def report(
    model_path: ModelPath,
    data: Data,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    *,
    read_options: ReadOptions,
) -> None:
    """Write one offline page: the sources, their charts for DATA, and the most unusual parts."""
    from varisource.report import render_report

    model, reading = _open(model_path, data, out, read_options)
    with show_progress() as progress:
        page = render_report(model, reading, Path(data).name, progress)
    write_whole(out, page.encode())
    print(f"Saved {out}")


def _open(
    model_path: Path, data: str, out: Path, read_options: ReadOptions
) -> tuple["VariationModel", Reading]:
    from varisource.model import load
    from varisource.prepare.recipe import Recipe

    check_output(out, model_path, data)
    model = load(model_path)
    reading = read_data(data, read_options)
    if reading.kind != model.kind_:
        raise ScanMismatchError(
            f"{data}: holds {reading.kind}s, but {model_path} was fitted on {model.kind_}s."
        )
    try:
        if isinstance(model.recipe_, Recipe):
            model.recipe_.check_layout(list(reading))
    except ScanMismatchError as error:
        raise ScanMismatchError(f"{data}: {error}") from error
    return model, reading

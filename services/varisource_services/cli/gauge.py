"""`varisource gauge`: how good the measuring is, from repeat scans."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from varisource.errors import VarisourceError
from varisource.files import write_whole
from varisource.readers import ReadOptions
from varisource_schemas.base import explain
from varisource_schemas.gauge_studies import GaugeOptions, GaugeSheet, GaugeStudy
from varisource_services.cli.groups import Command, option, with_group
from varisource_services.cli.outputs import check_output
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import Data, with_read_options
from varisource_services.cli.score import ModelPath, SpecificationFile, Specifications, open_inputs
from varisource_services.terminal import printable


def _with_gauge_options(command: Command) -> Command:
    def combine(given: dict[str, object]) -> GaugeOptions:
        try:
            return GaugeOptions.model_validate(given)
        except ValidationError as error:
            raise VarisourceError(explain(error.errors())) from None

    options = [
        option(
            name,
            list[str] | None if each.default == [] else str | None,
            None,
            help=each.description,
        )
        for name, each in GaugeOptions.model_fields.items()
    ]
    return with_group(command, "options", options, combine)


@with_read_options
@_with_gauge_options
def gauge(
    model_path: ModelPath,
    data: Data,
    out: Annotated[
        Path | None, typer.Option(help="The HTML page to write, or a .json file.")
    ] = None,
    spec: Specifications = None,
    spec_file: SpecificationFile = None,
    *,
    options: GaugeOptions,
    read_options: ReadOptions,
) -> None:
    """Run a gauge study on repeat scans, for each source and specification.

    One part in DATA gives a Type 1 study (Cg, Cgk). Several give a gauge R&R (%GRR, ndc).
    """
    from varisource.report.gauge_study import noise_figure, render_gauge_study, sheet_of
    from varisource.spc.gauge_study.study import gauge_study
    from varisource.spc.specifications import rules_of

    specifications = rules_of(spec or [], spec_file).specifications
    if out and spec_file:
        check_output(out, spec_file)
    model, reading = open_inputs(model_path, data, out, read_options)
    with show_progress() as progress:
        study = gauge_study(model, reading, specifications, options, progress=progress)
    sheet = sheet_of(study, noise_figure(model, study))
    print(*map(printable, _lines(study, sheet)), sep="\n")
    if out:
        if out.suffix.lower() == ".json":
            text = study.model_dump_json(indent=1)
        else:
            text = render_gauge_study(study, sheet, Path(data).name, model_path.name)
        write_whole(out, text.encode())
        print(f"Saved {out}")


def _lines(study: GaugeStudy, sheet: GaugeSheet) -> list[str]:
    rows = [sheet.summary.headers, *sheet.summary.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [sheet.title, *study.warnings, ""]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for each in study.quantities:
        lines += ["", each.label, *(f"  {text}" for text in (each.message, *each.warnings))]
    return [*lines, "", *study.noise]

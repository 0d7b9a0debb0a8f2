"""`varisource score` and `varisource report`: a saved model applied to new parts."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from varisource.errors import ScanMismatchError
from varisource.files import write_whole
from varisource.readers import Reading, ReadOptions
from varisource_schemas.charts import MAX_SUBGROUP
from varisource_schemas.diagnoses import BUDGET_RANGE, DEFAULT_BUDGET
from varisource_services.cli.outputs import check_output
from varisource_services.cli.progress import show_progress
from varisource_services.cli.reading import Data, read_data, with_read_options
from varisource_services.terminal import printable

if TYPE_CHECKING:
    from varisource.model import VariationModel
    from varisource.scoring.assessment import Assessment

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit.")]
Budget = Annotated[
    int,
    typer.Option(
        min=BUDGET_RANGE[0],
        max=BUDGET_RANGE[1],
        metavar="PARTS",
        help="Good parts for each false alarm, all charts together.",
    ),
]

Specifications = Annotated[
    list[str] | None,
    typer.Option(
        "--spec",
        metavar="NAME=LOW..HIGH",
        help="Limits, of which either may be left out, such as source_1=-0.1..0.1, "
        "height_at(0.4)=0.7.., window(2..5)=10..20 or, on a "
        "channel, force:peak_height=..20. Against the nominal mesh: deviation=-0.2..0.2, "
        "or in a zone deviation(X,Y,RADIUS)=… or deviation(X1..X2,Y1..Y2)=…",
    ),
]
SpecificationFile = Annotated[
    Path | None, typer.Option(help="Rules as JSON, such as a stream's from /rules/VERSION.")
]

_LISTED_ALARMS = 20


@with_read_options
def score(
    model_path: ModelPath,
    data: Data,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    budget: Budget = DEFAULT_BUDGET,
    spec: Specifications = None,
    spec_file: SpecificationFile = None,
    fail_flagged: Annotated[
        bool, typer.Option("--fail-flagged", help="A flagged part fails.")
    ] = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Give each part in DATA its coordinates, flag the unusual ones, and say what changed.

    With specifications or --fail-flagged, each also gets a verdict: pass, fail or none.
    """
    from varisource.report.score_table import scores_csv
    from varisource.spc import verdicts
    from varisource.spc.specifications import rules_of

    rules = rules_of(spec or [], spec_file, fail_flagged)
    model, reading = open_inputs(model_path, data, out, read_options)
    with show_progress() as progress:
        assessed = model.assessment(reading, progress=progress)
    columns, judged = dict[str, Any](assessed.columns), []
    if rules.specifications or rules.fail_flagged:
        judged = verdicts.judge(model, rules, reading, assessed)
        columns |= verdicts.as_columns(judged, rules.specifications)
    write_whole(out, scores_csv(reading, columns))
    print(f"Flagged {assessed.flags.sum():,} of {len(reading):,} scans. Saved {out}")
    if judged:
        print(verdicts.tally(Counter(each.verdict for each in judged)))
    _print_alarms(model, reading, assessed, budget)


@with_read_options
def report(
    model_path: ModelPath,
    data: Data,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    budget: Budget = DEFAULT_BUDGET,
    rules: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="Run rules to mark: western_electric, nelson, or some such as 2_of_3,4_of_5. "
            "They raise no alarm.",
        ),
    ] = None,
    subgroup: Annotated[
        int, typer.Option(min=2, max=MAX_SUBGROUP, help="Consecutive parts for each X-bar point.")
    ] = 5,
    event: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TIME=KIND",
            help="What was done to the line, such as '2026-03-01 14:05=tool_change:New nozzle'. "
            "TIME has a zone only if the scans' times have one. KIND is tool_change, "
            "recalibration, changeover, maintenance, material_change or other.",
        ),
    ] = None,
    spec: Specifications = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Write one offline page on DATA: its alarms, the sources, their charts, unusual parts."""
    from varisource.report.options import ReportOptions
    from varisource.report.page import render_report
    from varisource.spc.causes.events import parse_event
    from varisource.spc.specifications import parse_specification

    options = ReportOptions(
        budget,
        [name.strip() for listed in rules or [] for name in listed.split(",") if name.strip()],
        subgroup,
        [parse_event(text) for text in event or []],
        [parse_specification(text) for text in spec or []],
    )
    model, reading = open_inputs(model_path, data, out, read_options)
    with show_progress() as progress:
        page = render_report(model, reading, Path(data).name, progress, options)
    write_whole(out, page.encode())
    print(f"Saved {out}")


def _print_alarms(
    model: "VariationModel", reading: Reading, assessed: "Assessment", budget: int
) -> None:
    from varisource.spc.episodes import find_alarms

    alarms = find_alarms(model, reading, assessed, budget)
    if not alarms:
        print("No alarm.")
    for number, alarm in enumerate(alarms[:_LISTED_ALARMS], start=1):
        print(printable(f"Alarm {number}: {alarm.finding.diagnosis.sentence}"))
        if alarm.finding.diagnosis.knobs:
            print(printable(f"  {alarm.finding.diagnosis.advice}"))
        first, last = (reading[alarm.suspects[at]].part_id for at in (0, -1))
        print(printable(f"  Suspect: {len(alarm.suspects):,} scans, from {first} to {last}."))
    if len(alarms) > _LISTED_ALARMS:
        print(f"... and {len(alarms) - _LISTED_ALARMS:,} more. `varisource report` lists them all.")


def open_inputs(
    model_path: Path, data: str, out: Path | None, read_options: ReadOptions
) -> tuple["VariationModel", Reading]:
    from varisource.model import load
    from varisource.prepare.channels.layout import sent_channels

    if out:
        check_output(out, model_path, data)
    model = load(model_path)
    if not read_options.channels:
        read_options = replace(read_options, channels=sent_channels(model.recipe_))
    reading = read_data(data, read_options.for_recipe(model.recipe_.options.builtin_codes))
    if reading.kind != model.kind_:
        raise ScanMismatchError(
            f"{data}: holds {reading.kind}s, but {model_path} was fitted on {model.kind_}s."
        )
    try:
        model.recipe_.check_layout(list(reading))
    except ScanMismatchError as error:
        raise ScanMismatchError(f"{data}: {error}") from error
    return model, reading

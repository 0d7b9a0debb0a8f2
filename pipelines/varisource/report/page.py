"""The report: one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from varisource.model import VariationModel
from varisource.progress import Progress, portion, silent
from varisource.rebuilding import rebuild
from varisource.report import figures
from varisource.report.drawings import Drawings, drawings_for
from varisource.report.figures import ChartParts, Figure, titled
from varisource.report.rendering import label_of, render
from varisource.scans import Scan
from varisource.sources.readouts import quantity
from varisource.sources.summary import Source

_UNUSUAL_PARTS = 8
_CONSIDERED_PARTS = 500
_SLIDER_SIGMAS = 3


@dataclass(frozen=True)
class SourceView:
    source: Source
    one_sigma: str
    figure: Figure
    chart: Figure


@dataclass(frozen=True)
class PartView:
    label: str
    scan: Scan
    severity: float
    reason: str
    spot: str
    figure: Figure


def render_report(
    model: VariationModel,
    scans: Sequence[Scan],
    title: str = "Report",
    progress: Progress = silent,
) -> str:
    scans = list(scans)
    timed = all(scan.measured_at for scan in scans)
    if timed:
        scans.sort(key=lambda scan: pd.Timestamp(scan.measured_at).value)
    assessed = model.assess(scans, progress=portion(progress, 0, 0.8))
    progress(0.8, "Drawing the report")
    labels = [label_of(scan, row) for row, scan in enumerate(scans)]
    hover = [
        f"{label}, {scan.measured_at:%Y-%m-%d %H:%M:%S}" if timed else label
        for label, scan in zip(labels, scans, strict=True)
    ]
    parts = ChartParts(hover, assessed.flag.to_numpy())
    limits, curve = model.limits_, model.summary_.error_curve
    drawings = drawings_for(model)
    unregistered = drawings.unregistered(assessed)
    worst = _most_unusual(drawings, scans, assessed.drop(list(unregistered)))

    return render(
        "report.html",
        title=title,
        model=model,
        recipe=drawings.recipe_in_words(),
        geometry=drawings.geometry(),
        scans=scans,
        timed=timed,
        flagged=int(assessed.flag.sum()),
        unscored=int(assessed.t2.isna().sum()),
        sources=[_source_view(model, each, assessed, parts, drawings) for each in model.sources_],
        residual_chart=figures.control_chart(
            assessed.residual.to_numpy(),
            parts,
            None,
            limits.residual,
            titled("residual", model.units_.z),
        ),
        t2_chart=figures.control_chart(assessed.t2.to_numpy(), parts, None, limits.t2, "T²"),
        unusual=[
            _part_view(model, labels[row], scans[row], assessed.loc[row], drawings) for row in worst
        ],
        unregistered=[(hover[row], reason) for row, reason in unregistered.items()],
        pose=drawings.pose(assessed, parts),
        error_curve=figures.error_curve_figure(curve, model.n_sources_) if len(curve) > 1 else None,
    )


def _most_unusual(drawings: Drawings, scans: list[Scan], assessed: pd.DataFrame) -> list[int]:
    """The worst few, then the flagged parts least like them, so that each kind of fault shows."""
    flagged = int(np.clip(assessed.flag.sum(), _UNUSUAL_PARTS, _CONSIDERED_PARTS))
    rows = assessed.severity.nlargest(flagged).index
    traits = drawings.traits([scans[row] for row in rows], assessed.loc[rows])
    shown = list(range(min(_UNUSUAL_PARTS // 2, len(rows))))
    while len(shown) < min(_UNUSUAL_PARTS, len(rows)):
        unlike = cdist(traits, traits[shown]).min(axis=1)
        unlike[shown] = -1
        shown.append(int(unlike.argmax()))
    return [rows[index] for index in sorted(shown)]


def _source_view(
    model: VariationModel,
    source: Source,
    assessed: pd.DataFrame,
    parts: ChartParts,
    drawings: Drawings,
) -> SourceView:
    # The slider stays where the baseline has parts, since beyond them the shapes are guesses.
    low, high = np.clip(source.span, -_SLIDER_SIGMAS * source.sigma, _SLIDER_SIGMAS * source.sigma)
    side = drawings.frames_per_side
    steps = np.interp(np.arange(-side, side + 1), [-side, 0, side], [low, 0, high])
    coordinates = np.zeros((len(steps), model.n_sources_))
    column, unit = model.column_of(source.number), model.units_.z
    coordinates[:, column] = steps
    figure = drawings.source(model.decode(coordinates))
    figure["captions"] = [
        f"{step / source.sigma:+.1f}σ ({quantity(step, unit)}): "
        f"{model.describe_move(source.number, step)}"
        if step
        else "The typical part"
        for step in steps
    ]
    chart = figures.control_chart(
        assessed[f"source_{source.number}"].to_numpy(),
        parts,
        *model.limits_.sources[column],
        titled("coordinate", unit),
    )
    return SourceView(source, model.describe_sigma(source.number), figure, chart)


def _part_view(
    model: VariationModel, label: str, scan: Scan, row: pd.Series, drawings: Drawings
) -> PartView:
    rebuilt = rebuild(model, scan, row.iloc[: model.n_sources_].to_numpy(float))
    figure = drawings.part(rebuilt, row)
    return PartView(label, scan, row.severity, row.reason, drawings.spot_in_words(row), figure)
